/* A libamdhip64 that knows only the real headers, and none of our declarations. It is stricter than
 * the real one: to use what belongs to another device than the current one ends the process. */
#include "stand_in_runtime.h"

#include <hip/hip_runtime_api.h>
#include <stdint.h>
#include <string.h>

/* Few enough units that small cases give blocks of many rows, and enough that they split k. */
enum {
    UNITS = 6,
    SHARED_BYTES = 65536,
    MAX_THREADS = 1024,
    MAX_HANDLES = 1024,
    MAX_PARAMETERS = 11
};

stand_in_state stand_in = {
    .version = HIP_VERSION,
    .devices = 2,
    .architectures = {"gfx1030", "gfx1030"},
};

typedef struct allocation {
    struct allocation *next;
    char *base;
    size_t bytes;
    int device;
} allocation;

struct ihipModule_t {
    int device;
};

struct ihipModuleSymbol_t {
    int device;
    const char *name;
};

static allocation *allocations;
static struct ihipModule_t modules[MAX_HANDLES];
static struct ihipModuleSymbol_t functions[MAX_HANDLES];
static int function_count;

static void insist(int holds, const char *otherwise) {
    if (holds)
        return;
    fprintf(stderr, "stand-in HIP runtime: %s\n", otherwise);
    abort();
}

static hipError_t give(unsigned result) {
    if (result)
        stand_in.last_error = result;
    return (hipError_t)result;
}

static allocation **find(const void *address, size_t bytes) {
    allocation **link = &allocations;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->base > (*link)->bytes)
        link = &(*link)->next;
    insist(*link != NULL, "an address that is not in device memory");
    insist((*link)->device == stand_in.current, "memory of another device than the current one");
    insist((size_t)((const char *)address - (*link)->base) + bytes <= (*link)->bytes,
           "a copy past the end of an allocation");
    return link;
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion) {
    return *runtimeVersion = stand_in.version, hipSuccess;
}
const char *hipGetErrorName(hipError_t hip_error) { return "planted"; }

hipError_t hipGetLastError(void) {
    hipError_t last = (hipError_t)stand_in.last_error;
    stand_in.last_error = hipSuccess;
    return last;
}

hipError_t hipGetDeviceCount(int *count) {
    *count = stand_in.count_result ? 0 : stand_in.devices;
    return give(stand_in.count_result);
}

hipError_t hipGetDevice(int *deviceId) { return *deviceId = stand_in.current, hipSuccess; }

hipError_t hipSetDevice(int deviceId) {
    insist(deviceId >= 0 && deviceId < stand_in.devices, "a device that does not exist");
    stand_in.current = deviceId;
    return hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device) {
    snprintf(name, (size_t)len, "Stand-in %d", device);
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    return *bytes = (size_t)1 << 34, hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
    insist(attr == hipDeviceAttributeMultiprocessorCount || attr == hipDeviceAttributeL2CacheSize,
           "an unexpected attribute");
    *pi = attr == hipDeviceAttributeMultiprocessorCount ? UNITS : 1 << 22;
    return hipSuccess;
}

/* From HIP 6 the header renames this. */
hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId) {
    memset(prop, 0, sizeof *prop);
    snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s", stand_in.architectures[deviceId]);
    return hipSuccess;
}

#if HIP_VERSION_MAJOR >= 6
#undef hipGetDeviceProperties
hipError_t hipGetDeviceProperties(void *old_layout, int device) {
    insist(0, "the properties of HIP 5, which are kept only for old programs");
    return hipErrorInvalidValue;
}
#endif

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    hipStreamCaptureMode before = (hipStreamCaptureMode)stand_in.capture_mode;
    stand_in.capture_mode = *mode;
    *mode = before;
    return hipSuccess;
}

hipError_t hipMalloc(void **ptr, size_t size) {
    if (stand_in.allocate_result)
        return give(stand_in.allocate_result);
    allocation *made = malloc(sizeof *made);
    insist(made && !posix_memalign(ptr, 256, size), "the host is out of memory");
    *made = (allocation){allocations, *ptr, size, stand_in.current};
    allocations = made;
    stand_in.allocations++;
    return hipSuccess;
}

hipError_t hipFree(void *ptr) {
    allocation **link = find(ptr, 0), *freed = *link;
    insist(freed->base == ptr, "a free of the middle of an allocation");
    insist(stand_in.capture_mode == hipStreamCaptureModeRelaxed,
           "a free that would spoil a graph's capture");
    *link = freed->next;
    free(freed->base);
    free(freed);
    stand_in.allocations--;
    return hipSuccess;
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream) {
    insist(kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToHost,
           "an unexpected kind of copy");
    find(kind == hipMemcpyHostToDevice ? dst : src, sizeBytes);
    memcpy(dst, src, sizeBytes);
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return hipSuccess; }

/* The tests' images are the names of their architectures. */
hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    const char *architecture = stand_in.architectures[stand_in.current];
    size_t length = strcspn(architecture, ":");
    insist(stand_in.capture_mode == hipStreamCaptureModeRelaxed,
           "a load that would spoil a graph's capture");
    insist(stand_in.loads < MAX_HANDLES, "too many modules");
    if (strlen(image) != length || strncmp(image, architecture, length) != 0)
        return give(hipErrorNoBinaryForGpu);
    if (stand_in.load_result)
        return give(stand_in.load_result);
    *module = &modules[stand_in.loads++];
    (*module)->device = stand_in.current;
    stand_in.loaded_image = image;
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
    insist(module->device == stand_in.current, "a module of another device than the current one");
    insist(function_count < MAX_HANDLES, "too many functions");
    *function = &functions[function_count++];
    **function = (struct ihipModuleSymbol_t){module->device, kname};
    return hipSuccess;
}

/* The real runtime reads the number of parameters from the code object; here a NULL ends them. */
static int unpack(void **given, void **parameters) {
    int count = 0;
    for (; given[count + 1]; count++) {
        insist(count + 1 < MAX_PARAMETERS, "too many parameters");
        parameters[count] = *(void **)given[count];
        if (parameters[count])
            find(parameters[count], 0);
    }
    parameters[count] = given[count];
    return count + 1;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
    void *parameters[MAX_PARAMETERS];
    insist(f->device == stand_in.current, "a function of another device than the current one");
    insist(gridDimY == 1 && gridDimZ == 1 && blockDimY == 1 && blockDimZ == 1 && !extra,
           "an unexpected form of launch");
    insist(gridDimX && blockDimX && blockDimX <= MAX_THREADS &&
               (uint64_t)gridDimX * blockDimX <= UINT32_MAX,
           "a grid that HIP does not take");
    insist(sharedMemBytes <= SHARED_BYTES, "more shared memory than the device has");
    int count = unpack(kernelParams, parameters);
    if (stand_in.launch_result)
        return give(stand_in.launch_result);
    stand_in.launches++;
    stand_in.launch_device = stand_in.current;
    stand_in.launch_stream = stream;
    if (stand_in.run)
        stand_in.run(&(stand_in_launch){f->name, parameters, count, (int)gridDimX, (int)blockDimX,
                                        (int)sharedMemBytes});
    return hipSuccess;
}
