/* A real driver from one process to the next: the cache, and forks. */
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../check.h"
#include "device/opencl/cache.h"
#include "scratch.h"
#include "unmoat/unmoat.h"

enum { COUNT = 64, PROCESSES = 3, EXIT_SKIPPED = 77 };
static const um_device device = {UM_OPENCL, 0};

static um_tensor upload(um_dtype dtype, int64_t count, const void *host) {
    void *base = NULL;
    um_memory_allocate(device, count * um_dtype_bytes(dtype), &base);
    um_memory_write(device, base, 0, host, count * um_dtype_bytes(dtype), NULL);
    return um_tensor_dense(base, device, dtype, 1, &count);
}

static bool decodes(void) {
    const uint8_t codes[COUNT / 2] = {0xf0};
    float values[COUNT] = {0}, scale = 3;
    um_quantized q = {.size = sizeof q,
                      .format = UM_NF4,
                      .block = COUNT,
                      .ndim = 1,
                      .shape = {COUNT},
                      .data = upload(UM_U8, COUNT / 2, codes),
                      .scales = upload(UM_F32, 1, &scale)};
    um_tensor out = upload(UM_F32, COUNT, values);
    return um_dequantize(&q, &out, NULL) == UM_OK &&
           um_memory_read(device, out.base, 0, values, sizeof values, NULL) == UM_OK &&
           values[0] == 3 && values[COUNT - 1] == -3;
}

static bool has_device(void) {
    int32_t count;
    return um_device_count(UM_OPENCL, &count) == UM_OK;
}

static bool in_children(int count, bool (*body)(void)) {
    fflush(stdout);
    for (int i = 0; i < count; i++)
        if (fork() == 0)
            _exit(!body());
    int succeeded = 0;
    for (int status; wait(&status) > 0;)
        succeeded += status == 0;
    return succeeded == count;
}

/* An entry that is stored again is a new file. */
static struct stat entry_status(void) {
    struct stat status = {0};
    stat(only_match("cache/opencl/*"), &status);
    return status;
}

/* Stores, with a good checksum, a binary that the driver will refuse. */
static bool plant_foreign_binary(void) {
    static char start[1 << 20];
    FILE *file = fopen(only_match("cache/opencl/*"), "rb");
    if (!file)
        return false;
    size_t bytes = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    um_opencl_cache_store(start + sizeof(uint64_t), (const unsigned char[64]){1}, 64);
    return bytes > 0;
}

static void test_cache(void) {
    setenv("UNMOAT_CACHE_DIR", "cache", 1);
    CHECK(in_children(PROCESSES, decodes));
    struct stat built = entry_status();
    CHECK(built.st_size > 0);
    CHECK(in_children(1, decodes) && entry_status().st_ino == built.st_ino);

    CHECK(truncate(only_match("cache/opencl/*"), built.st_size - 100) == 0);
    CHECK(in_children(1, decodes) && entry_status().st_ino != built.st_ino);
    CHECK(plant_foreign_binary());
    struct stat planted = entry_status();
    CHECK(in_children(1, decodes) && entry_status().st_size > planted.st_size);

    setenv("UNMOAT_OPENCL_DISABLE", "division", 1);
    CHECK_THAT(in_children(1, decodes) && !entry_status().st_size, "other options, a second entry");
    unsetenv("UNMOAT_OPENCL_DISABLE");

    setenv("UNMOAT_CACHE_DIR", "/dev/null/unwritable", 1);
    CHECK(in_children(1, decodes));
}

static bool blames_the_fork(void) {
    void *base;
    return !has_device() && um_memory_allocate(device, 1, &base) == UM_UNAVAILABLE &&
           um_stream_wait(device, NULL) == UM_UNAVAILABLE &&
           strstr(um_last_error(), "before a fork") && strstr(um_last_error(), "spawn");
}

static void test_fork(void) {
    CHECK(decodes());
    CHECK(in_children(1, blames_the_fork));
    CHECK(decodes());
}

int main(void) {
    if (!in_children(1, has_device)) {
        puts("skipped: there is no OpenCL device");
        return EXIT_SKIPPED;
    }
    scratch_enter();
    test_cache();
    test_fork();
    scratch_leave();
    return report_checks();
}
