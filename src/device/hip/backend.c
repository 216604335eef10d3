/* The HIP back end. Every call makes its device current and then restores the caller's, so it works
 * on any thread and changes no thread's device. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/hip/code.h"
#include "device/hip/state.h"

um_status um_hip_enter(const um_context *context, int *callers_device) {
    UM_TRY(um_hip_start()); /* refuses a forked child */
    UM_TRY(um_hip_check(um_hip.hipGetDevice(callers_device), "find the current HIP device"));
    if (*callers_device == context->device.index)
        return UM_OK;
    return um_hip_check(um_hip.hipSetDevice(context->device.index), "use the HIP device");
}

um_status um_hip_leave(const um_context *context, int callers_device, um_status status) {
    if (callers_device != context->device.index)
        um_hip.hipSetDevice(callers_device);
    return status;
}

static um_status count(int32_t *devices) {
    UM_TRY(um_hip_start());
    *devices = um_hip.device_count;
    return UM_OK;
}

static um_status check_query(hipError_t result) {
    return um_hip_check(result, "query the HIP device");
}

/* "gfx942" of "gfx942:sramecc+:xnack-". Our code runs with either setting of each. */
static um_status read_architecture(int device, um_device_info *info) {
    _Alignas(16) char properties[UM_HIP_PROPERTIES_BYTES] = "";
    UM_TRY(check_query(um_hip.get_properties(properties, device)));
    const char *name = properties + um_hip.architecture_at;
    if (strncmp(name, "gfx", 3) != 0)
        return um_fail(UM_UNAVAILABLE,
                       "HIP %s names no AMD architecture for device %d; please report this",
                       info->driver, device);
    snprintf(info->architecture, sizeof info->architecture, "%.*s", (int)strcspn(name, ":"), name);
    return UM_OK;
}

static void warn_of_override(um_device_info *info) {
    const char *version = getenv("HSA_OVERRIDE_GFX_VERSION");
    if (version && *version)
        snprintf(info->warning, sizeof info->warning,
                 "HSA_OVERRIDE_GFX_VERSION is \"%.20s\", so this GPU may not be the %s that it "
                 "claims to be; unset it if results are wrong or kernels fault",
                 version, info->architecture);
}

static um_status describe(int device, um_device_info *info) {
    int cache_bytes;
    size_t memory_bytes;
    snprintf(info->driver, sizeof info->driver, "%d.%d", um_hip.major, um_hip.minor);
    UM_TRY(read_architecture(device, info));
    UM_TRY(check_query(um_hip.hipDeviceGetName(info->name, sizeof info->name - 1, device)));
    UM_TRY(check_query(um_hip.hipDeviceGetAttribute(&info->units, UM_HIP_UNITS, device)));
    UM_TRY(check_query(um_hip.hipDeviceGetAttribute(&cache_bytes, UM_HIP_L2_BYTES, device)));
    UM_TRY(check_query(um_hip.hipDeviceTotalMem(&memory_bytes, device)));
    if (!info->name[0]) /* the runtime's table of names can be older than the card */
        snprintf(info->name, sizeof info->name, "AMD GPU");
    info->evidence = UM_EVIDENCE_SIMULATOR;
    info->memory_bytes = (int64_t)memory_bytes;
    info->cache_bytes = cache_bytes;
    warn_of_override(info);
    return UM_OK;
}

static um_status open_hip(um_context *context) {
    UM_TRY(describe(context->device.index, &context->info));
    UM_TRY(um_hip_choose_code(context));
    context->state = calloc(1, sizeof(um_modules));
    if (!context->state)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while opening a HIP device");
    um_modules_init(context->state, context, &um_hip_loader);
    return UM_OK;
}

static um_status allocate(const um_context *context, int64_t bytes, void **base) {
    int callers;
    char doing[96];
    UM_TRY(um_hip_enter(context, &callers));
    hipError_t result = um_hip.hipMalloc(base, (size_t)bytes);
    if (!result)
        return um_hip_leave(context, callers, UM_OK);
    *base = NULL;
    snprintf(doing, sizeof doing, "allocate %" PRId64 " bytes on %s%s", bytes,
             um_device_label(context->device).text,
             result == UM_HIP_OUT_OF_MEMORY ? ", which is out of memory" : "");
    return um_hip_leave(context, callers, um_hip_check(result, doing));
}

/* A garbage collector may call this in the middle of anyone's graph capture. */
static um_status release(const um_context *context, void *base) {
    int callers;
    UM_TRY(um_hip_enter(context, &callers));
    const unsigned mode = um_hip_loader.exchange_capture_mode(UM_HIP_RELAXED_CAPTURE);
    const hipError_t result = um_hip.hipFree(base);
    um_hip_loader.exchange_capture_mode(mode);
    return um_hip_leave(context, callers, um_hip_check(result, "free GPU memory"));
}

static um_status copy(const um_context *context, void *to, const void *from, int64_t bytes,
                      hipMemcpyKind kind, void *stream) {
    int callers;
    UM_TRY(um_hip_enter(context, &callers));
    hipError_t result = um_hip.hipMemcpyAsync(to, from, (size_t)bytes, kind, stream);
    return um_hip_leave(
        context, callers,
        um_hip_check(result ? result : um_hip.hipStreamSynchronize(stream),
                     kind == UM_HIP_HOST_TO_DEVICE ? "copy to the GPU" : "copy from the GPU"));
}

static um_status write_bytes(const um_context *context, um_buffer to, const void *host,
                             int64_t bytes, void *stream) {
    return copy(context, um_buffer_pointer(to), host, bytes, UM_HIP_HOST_TO_DEVICE, stream);
}

static um_status read_bytes(const um_context *context, um_buffer from, void *host, int64_t bytes,
                            void *stream) {
    return copy(context, host, um_buffer_pointer(from), bytes, UM_HIP_DEVICE_TO_HOST, stream);
}

static um_status prepare(const um_context *context) {
    int callers;
    UM_TRY(um_hip_enter(context, &callers));
    return um_hip_leave(context, callers, um_modules_load_all(context->state));
}

static um_status wait_for_stream(const um_context *context, void *stream) {
    int callers;
    UM_TRY(um_hip_enter(context, &callers));
    return um_hip_leave(
        context, callers,
        um_hip_check(um_hip.hipStreamSynchronize(stream), "finish the stream's work"));
}

static um_status launch_entered(const um_context *context, const um_launch *launch, void *stream) {
    void *function;
    UM_TRY(um_modules_function(context->state, launch->module, launch->function, &function));
    void *addresses[UM_MAX_BUFFERS];
    void *parameters[UM_MAX_BUFFERS + 2] = {0}; /* a NULL ends them, for the tests' runtime */
    for (int i = 0; i < launch->buffer_count; i++) {
        addresses[i] = um_buffer_pointer(launch->buffers[i]);
        parameters[i] = (void *)&addresses[i];
    }
    parameters[launch->buffer_count] = (void *)launch->args;
    return um_hip_check(um_hip.hipModuleLaunchKernel(
                            function, (unsigned)launch->blocks, 1, 1, (unsigned)launch->threads, 1,
                            1, (unsigned)launch->shared_bytes, stream, parameters, NULL),
                        "launch a GPU kernel");
}

static um_status launch_kernel(const um_context *context, const um_launch *launch, void *stream) {
    int callers;
    if (launch->blocks > UINT32_MAX / launch->threads)
        return um_fail(UM_UNSUPPORTED,
                       "this call needs %" PRId64
                       " blocks of %d threads, beyond HIP's limit of 2^32 threads",
                       launch->blocks, launch->threads);
    UM_TRY(um_hip_enter(context, &callers));
    return um_hip_leave(context, callers, launch_entered(context, launch, stream));
}

const um_backend_ops um_hip_backend = {
    .count = count,
    .open = open_hip,
    .allocate = allocate,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
    .prepare = prepare,
    .wait = wait_for_stream,
    .launch = launch_kernel,
    .peers = &um_hip_peers,
    .guests = &um_hip_guests,
};
