/* The CPU back end. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/threads.h"
#include "device/device.h"

#if defined(__x86_64__)
#define ARCHITECTURE "x86_64"
#define EVIDENCE UM_EVIDENCE_HARDWARE
#else
#define ARCHITECTURE "aarch64"
#define EVIDENCE UM_EVIDENCE_SIMULATOR /* qemu */
#endif

static um_status count(int32_t *devices) {
    *devices = 1;
    return UM_OK;
}

static void read_model_name(um_device_info *info) {
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file) &&
           sscanf(line, "model name : %127[^\n]", info->name) != 1)
        continue;
    fclose(file);
}

static int64_t last_cache_bytes(void) {
#ifdef _SC_LEVEL3_CACHE_SIZE
    return um_max(um_max(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE)), 0);
#else
    return 0;
#endif
}

static um_status open_cpu(um_context *context) {
    context->features = um_cpu_features();
    context->info = (um_device_info){
        .evidence = EVIDENCE,
        .units = um_thread_count(&(um_call){0}),
        .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
        .cache_bytes = last_cache_bytes(),
        .name = "CPU",
        .architecture = ARCHITECTURE,
        .code = "native",
    };
    read_model_name(&context->info);
    return UM_OK;
}

static um_status allocate(const um_context *context, int64_t bytes, void **base) {
    if (posix_memalign(base, 64, (size_t)bytes))
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on cpu: cannot allocate %" PRId64 " bytes",
                       bytes);
    return UM_OK;
}

static um_status release(const um_context *context, void *base) {
    free(base);
    return UM_OK;
}

static um_status write_bytes(const um_context *context, um_buffer to, const void *host,
                             int64_t bytes, void *stream) {
    memmove((char *)to.base + to.offset_bytes, host, (size_t)bytes);
    return UM_OK;
}

static um_status read_bytes(const um_context *context, um_buffer from, void *host, int64_t bytes,
                            void *stream) {
    memmove(host, (const char *)from.base + from.offset_bytes, (size_t)bytes);
    return UM_OK;
}

const um_backend_ops um_cpu_backend = {
    .count = count,
    .open = open_cpu,
    .allocate = allocate,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
};
