/* device/peers.h on HIP. */
#include <string.h>

#include "device/hip/state.h"
#include "device/opened_memory.h"

_Static_assert(sizeof(hipIpcMemHandle_t) == sizeof((um_memory_handle){0}.bytes), "they are copied");

static um_status enter(const um_context *context, int *callers_device) {
    if (um_hip.lacks_for_peers)
        return um_fail(UM_UNAVAILABLE,
                       "the HIP runtime is too old for peer access: it lacks %s; update ROCm",
                       um_hip.lacks_for_peers);
    return um_hip_enter(context, callers_device);
}

/* Whether a call gave this result, which is then no error for a framework to find. */
static bool is_forgiven(hipError_t result, hipError_t expected) {
    if (result == expected)
        um_hip.hipGetLastError();
    return result == expected;
}

static um_status identify_index(int index, um_device_identity *identity) {
    *identity = (um_device_identity){0};
    return um_hip_check(
        um_hip.hipDeviceGetPCIBusId(identity->bytes, sizeof identity->bytes - 1, index),
        "identify the HIP device");
}

static um_status identify(const um_context *context, um_device_identity *identity) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers, identify_index(context->device.index, identity));
}

static um_status reach_entered(int own, const um_device_identity *wanted) {
    for (int peer = 0; peer < um_hip.device_count; peer++) {
        um_device_identity identity;
        int can;
        UM_TRY(identify_index(peer, &identity));
        if (peer == own || memcmp(&identity, wanted, sizeof identity) != 0)
            continue;
        UM_TRY(
            um_hip_check(um_hip.hipDeviceCanAccessPeer(&can, own, peer), "query the HIP device"));
        if (!can)
            return um_fail(UM_UNSUPPORTED, "hip:%d has no peer access to hip:%d", own, peer);
        const hipError_t result = um_hip.hipDeviceEnablePeerAccess(peer, 0);
        if (!is_forgiven(result, UM_HIP_PEER_ACCESS_IS_ON))
            UM_TRY(um_hip_check(result, "turn on peer access"));
    }
    return UM_OK;
}

static um_status reach(const um_context *context, const um_device_identity *peer) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers, reach_entered(context->device.index, peer));
}

/* Plain memory is cached, and a running kernel need not see another GPU's stores to it. */
static um_status allocate_entered(const um_context *context, int64_t bytes, void **base) {
    void *made;
    hipError_t result = um_hip.hipExtMallocWithFlags(&made, (size_t)bytes, UM_HIP_6_UNCACHED);
    if (is_forgiven(result, UM_HIP_INVALID_VALUE))
        result = um_hip.hipExtMallocWithFlags(&made, (size_t)bytes, UM_HIP_FINE_GRAINED);
    UM_TRY(um_hip_check(result, "allocate GPU memory for other ranks"));
    result = um_hip.hipMemsetAsync(made, 0, (size_t)bytes, NULL);
    if (!result)
        result = um_hip.hipStreamSynchronize(NULL);
    if (result)
        context->ops->release(context, made);
    else
        *base = made;
    return um_hip_check(result, "clear GPU memory");
}

static um_status allocate_flags(const um_context *context, int64_t bytes, void **base) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers, allocate_entered(context, bytes, base));
}

static um_status allocate_host(const um_context *context, int64_t bytes, void **base) {
    int callers;
    void *made;
    UM_TRY(enter(context, &callers));
    const hipError_t result = um_hip.hipHostMalloc(
        &made, (size_t)bytes, UM_HIP_HOST_PORTABLE | UM_HIP_HOST_MAPPED | UM_HIP_HOST_COHERENT);
    if (!result)
        *base = memset(made, 0, (size_t)bytes);
    return um_hip_leave(context, callers, um_hip_check(result, "allocate host memory for the GPU"));
}

static um_status release_host(const um_context *context, void *base) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers,
                        um_hip_check(um_hip.hipHostFree(base), "free host memory"));
}

/* Failing to share is no fault of the device, and another engine may still serve. */
static um_status check_sharing(hipError_t result, const char *doing) {
    const um_status status = um_hip_check(result, doing);
    return status == UM_DEVICE_FAULT ? UM_UNSUPPORTED : status;
}

static um_status export_memory(const um_context *context, void *address, um_memory_handle *handle) {
    int callers;
    void *base = NULL;
    size_t bytes;
    hipIpcMemHandle_t made = {0};
    UM_TRY(enter(context, &callers));
    hipError_t result = um_hip.hipMemGetAddressRange(&base, &bytes, address);
    if (!result)
        result = um_hip.hipIpcGetMemHandle(&made, base);
    memcpy(handle->bytes, &made, sizeof made);
    handle->offset_bytes = (int64_t)((uintptr_t)address - (uintptr_t)base);
    return um_hip_leave(
        context, callers,
        check_sharing(result, "share this memory, which must come from a plain hipMalloc"));
}

static um_status open_handle(const um_memory_handle *handle, void **base) {
    hipIpcMemHandle_t given;
    memcpy(&given, handle->bytes, sizeof given);
    hipError_t result = um_hip.hipIpcOpenMemHandle(base, given, UM_HIP_6_LAZY_PEER_ACCESS);
    if (is_forgiven(result, UM_HIP_INVALID_VALUE))
        result = um_hip.hipIpcOpenMemHandle(base, given, UM_HIP_5_LAZY_PEER_ACCESS);
    return check_sharing(result, "open another rank's GPU memory");
}

static um_status open_memory(const um_context *context, const um_memory_handle *handle,
                             void **address) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers,
                        um_opened_memory_hold(context, handle, open_handle, address));
}

static um_status close_base(void *base) {
    return um_hip_check(um_hip.hipIpcCloseMemHandle(base), "close another rank's GPU memory");
}

static um_status close_memory(const um_context *context, const um_memory_handle *handle) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers, um_opened_memory_drop(context, handle, close_base));
}

static um_status wait_for_device(const um_context *context) {
    int callers;
    UM_TRY(enter(context, &callers));
    return um_hip_leave(context, callers,
                        um_hip_check(um_hip.hipDeviceSynchronize(), "finish the device's work"));
}

const um_peer_ops um_hip_peers = {
    .identify = identify,
    .reach = reach,
    .allocate_flags = allocate_flags,
    .allocate_host = allocate_host,
    .release_host = release_host,
    .export_memory = export_memory,
    .open_memory = open_memory,
    .close_memory = close_memory,
    .wait_for_device = wait_for_device,
};
