/* A libamdhip64 that the environment sets up. It has a device for each name in FAKE_GFX, and its
 * kernels do nothing. If preloaded, it also answers for /dev/kfd with the errno FAKE_KFD_ERRNO,
 * and with FAKE_NO_ROCM hides an installed runtime. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/hip/runtime.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define DECLARE(result, name, parameters) result name parameters;
UM_HIP_FUNCTIONS(DECLARE)
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_t *properties, int device);

static char handle;

static int number(const char *variable) {
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

/* The rest of FAKE_GFX from that device's name on. */
static const char *architecture(int device) {
    const char *text = getenv("FAKE_GFX");
    for (int i = 0; text && i < device; i++)
        text = strstr(text + 1, "gfx");
    return text;
}

int access(const char *name, int type) {
    if (strcmp(name, "/dev/kfd") != 0)
        return faccessat(AT_FDCWD, name, type, 0);
    errno = number("FAKE_KFD_ERRNO");
    return errno ? -1 : 0;
}

void *dlopen(const char *file, int mode) {
    void *(*next)(const char *, int);
    *(void **)&next = dlsym(RTLD_NEXT, "dlopen");
    if (!file || !number("FAKE_NO_ROCM") || !strstr(file, "libamdhip64"))
        return next(file, mode);
    char absent[4096];
    snprintf(absent, sizeof absent, "%s.absent", file);
    return next(absent, mode);
}

hipError_t hipGetDeviceCount(int *count) {
    *count = 0;
    while (architecture(*count))
        ++*count;
    return *count ? 0 : UM_HIP_NO_DEVICE;
}

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_t *properties, int device) {
    const char *name = architecture(device);
    if (name)
        snprintf((char *)properties + UM_HIP_6_ARCHITECTURE_AT, 256, "%.*s:xnack-",
                 (int)strcspn(name, " "), name);
    return 0;
}

hipError_t hipRuntimeGetVersion(int *version) { return *version = number("FAKE_VERSION"), 0; }
const char *hipGetErrorName(hipError_t error) { return "planted"; }
hipError_t hipGetLastError(void) { return 0; }
hipError_t hipGetDevice(int *device) { return *device = 0, 0; }
hipError_t hipSetDevice(int device) { return 0; }
hipError_t hipDeviceTotalMem(size_t *bytes, int device) { return *bytes = 1 << 30, 0; }
hipError_t hipStreamSynchronize(hipStream_t stream) { return 0; }
hipError_t hipFree(void *base) { return free(base), 0; }

hipError_t hipDeviceGetName(char *name, int bytes, int device) {
    return snprintf(name, (size_t)bytes, "Fake"), 0;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    return *value = 16, 0;
}

hipError_t hipMalloc(void **base, size_t bytes) {
    if (posix_memalign(base, 256, bytes))
        return UM_HIP_OUT_OF_MEMORY;
    return memset(*base, 0, bytes), 0;
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
    return memcpy(to, from, bytes), 0;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    return *module = (hipModule_t)&handle, 0;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    return *function = (hipFunction_t)&handle, 0;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void **parameters, void **extra) {
    return 0;
}
