#include "stand_in_driver.h"

#include <stdio.h>
#include <string.h>

#include "device/cuda/driver.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define DECLARE(result, name, parameters) result name parameters;
UM_CUDA_FUNCTIONS(DECLARE)
UM_CUDA_HOPPER_FUNCTIONS(DECLARE)

stand_in_state stand_in = {.version = 99000, .devices = 2, .capability = 90};

static char handle;

CUresult cuInit(unsigned flags) { return stand_in.init_result; }
CUresult cuDriverGetVersion(int *version) { return *version = stand_in.version, 0; }
CUresult cuGetErrorString(CUresult result, const char **text) { return *text = "planted", 0; }
CUresult cuDeviceGetCount(int *count) { return *count = stand_in.devices, 0; }
CUresult cuDeviceGet(int *device, int index) { return *device = index, 0; }
CUresult cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = 1 << 30, 0; }
CUresult cuDeviceGetName(char *name, int bytes, int device) {
    return snprintf(name, (size_t)bytes, "Stand-in"), 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, int device) {
    *value = attribute == UM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? stand_in.capability / 10
             : attribute == UM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
                 ? stand_in.capability % 10
                 : 16;
    return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, int device) {
    stand_in.retains[device]++;
    return *context = (CUcontext)&stand_in.retains[device], 0;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    stand_in.depth++;
    stand_in.current = (int)((int *)context - stand_in.retains);
    return 0;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) { return stand_in.depth--, 0; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode before = stand_in.capture_mode;
    stand_in.capture_mode = *mode;
    return *mode = before, 0;
}
CUresult cuMemAlloc_v2(um_cuda_address *address, size_t bytes) {
    memset(stand_in.memory, 0xff, sizeof stand_in.memory);
    return *address = (uintptr_t)stand_in.memory, stand_in.allocate_result;
}
CUresult cuMemFree_v2(um_cuda_address address) {
    stand_in.frees_safely = stand_in.capture_mode == UM_CU_STREAM_CAPTURE_MODE_RELAXED;
    return 0;
}
CUresult cuMemcpyHtoDAsync_v2(um_cuda_address to, const void *from, size_t bytes, CUstream stream) {
    return 0;
}
CUresult cuMemcpyDtoHAsync_v2(void *to, um_cuda_address from, size_t bytes, CUstream stream) {
    return 0;
}
CUresult cuStreamSynchronize(CUstream stream) { return 0; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return *status = stream && stream == stand_in.captured_stream, 0;
}
CUresult cuStreamQuery(CUstream stream) {
    stand_in.has_spoiled_capture |=
        stand_in.captured_stream && (stream == stand_in.captured_stream ||
                                     stand_in.capture_mode != UM_CU_STREAM_CAPTURE_MODE_RELAXED);
    return stream && stream == stand_in.busy_stream ? UM_CUDA_ERROR_NOT_READY : 0;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)&handle;
    stand_in.loads++;
    stand_in.loaded_image = image;
    return stand_in.load_result;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return *function = (CUfunction)&handle, 0;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return 0;
}
CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config) {
    return *clusters = 2, 0;
}

static CUresult record_launch(CUstream stream, bool overlapped) {
    stand_in.launches++;
    stand_in.launch_device = stand_in.depth ? stand_in.current : -1;
    stand_in.launch_stream = stream;
    stand_in.launch_overlapped = overlapped;
    if (stand_in.during_launch)
        stand_in.during_launch(stream);
    return stand_in.launch_result;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    return record_launch(stream, false);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
    bool overlapped = false;
    for (unsigned i = 0; i < config->attribute_count; i++)
        overlapped |=
            config->attributes[i].id == UM_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    return record_launch(config->stream, overlapped);
}
