/* device/peers.h on CUDA. */
#include <string.h>

#include "device/cuda/state.h"
#include "device/opened_memory.h"

_Static_assert(sizeof(CUipcMemHandle) == sizeof((um_memory_handle){0}.bytes), "they are copied");

static um_status enter(const um_context *context) {
    if (um_cuda.lacks_for_peers)
        return um_fail(UM_UNAVAILABLE,
                       "the CUDA driver is too old for peer access: it lacks %s; update NVIDIA's "
                       "driver",
                       um_cuda.lacks_for_peers);
    return um_cuda_enter(context);
}

static um_status identify_index(int index, int *device, um_device_identity *identity) {
    CUuuid uuid;
    UM_TRY(um_cuda_check(um_cuda.cuDeviceGet(device, index), "find the CUDA device"));
    UM_TRY(um_cuda_check(um_cuda.cuDeviceGetUuid_v2(&uuid, *device), "identify the CUDA device"));
    *identity = (um_device_identity){0};
    memcpy(identity->bytes, &uuid, sizeof uuid);
    return UM_OK;
}

static um_status identify(const um_context *context, um_device_identity *identity) {
    int device;
    UM_TRY(enter(context));
    return um_cuda_leave(identify_index(context->device.index, &device, identity));
}

/* A GPU with no context here is another process's, and opening its memory gives access. To make a
 * context for each would take hundreds of megabytes of every GPU. */
static um_status enable_access(int peer) {
    unsigned flags;
    int is_active;
    CUcontext theirs;
    UM_TRY(um_cuda_check(um_cuda.cuDevicePrimaryCtxGetState(peer, &flags, &is_active),
                         "query the CUDA device"));
    if (!is_active)
        return UM_OK;
    UM_TRY(um_cuda_check(um_cuda.cuDevicePrimaryCtxRetain(&theirs, peer), "open the CUDA device"));
    const CUresult result = um_cuda.cuCtxEnablePeerAccess(theirs, 0);
    um_cuda.cuDevicePrimaryCtxRelease_v2(peer);
    return um_cuda_check(result == UM_CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? 0 : result,
                         "turn on peer access");
}

static um_status reach_entered(const um_context *context, const um_device_identity *wanted) {
    um_device_identity identity;
    int own, peer, can;
    UM_TRY(identify_index(context->device.index, &own, &identity));
    for (int index = 0; index < um_cuda.device_count; index++) {
        UM_TRY(identify_index(index, &peer, &identity));
        if (peer == own || memcmp(&identity, wanted, sizeof identity) != 0)
            continue;
        UM_TRY(
            um_cuda_check(um_cuda.cuDeviceCanAccessPeer(&can, own, peer), "query the CUDA device"));
        if (!can)
            return um_fail(UM_UNSUPPORTED, "cuda:%d has no peer access to cuda:%d",
                           context->device.index, index);
        return enable_access(peer);
    }
    return UM_OK;
}

static um_status reach(const um_context *context, const um_device_identity *peer) {
    UM_TRY(enter(context));
    return um_cuda_leave(reach_entered(context, peer));
}

static um_status clear(const um_context *context, void *base, int64_t bytes) {
    UM_TRY(enter(context));
    const CUresult result = um_cuda.cuMemsetD8Async((uintptr_t)base, 0, (size_t)bytes, NULL);
    return um_cuda_leave(
        um_cuda_check(result ? result : um_cuda.cuStreamSynchronize(NULL), "clear GPU memory"));
}

static um_status allocate_flags(const um_context *context, int64_t bytes, void **base) {
    void *made;
    UM_TRY(context->ops->allocate(context, bytes, &made));
    const um_status status = clear(context, made, bytes);
    if (status == UM_OK)
        *base = made;
    else
        context->ops->release(context, made);
    return status;
}

static um_status allocate_host(const um_context *context, int64_t bytes, void **base) {
    void *made;
    UM_TRY(enter(context));
    const CUresult result = um_cuda.cuMemHostAlloc(
        &made, (size_t)bytes, UM_CU_MEMHOSTALLOC_PORTABLE | UM_CU_MEMHOSTALLOC_DEVICEMAP);
    if (!result)
        *base = memset(made, 0, (size_t)bytes);
    return um_cuda_leave(um_cuda_check(result, "allocate host memory for the GPU"));
}

static um_status release_host(const um_context *context, void *base) {
    UM_TRY(enter(context));
    return um_cuda_leave(um_cuda_check(um_cuda.cuMemFreeHost(base), "free host memory"));
}

/* Failing to share is no fault of the device, and another engine may still serve. */
static um_status check_sharing(CUresult result, const char *doing) {
    const um_status status = um_cuda_check(result, doing);
    return status == UM_DEVICE_FAULT ? UM_UNSUPPORTED : status;
}

static um_status export_memory(const um_context *context, void *address, um_memory_handle *handle) {
    um_cuda_address base = 0;
    size_t bytes;
    CUipcMemHandle made = {0};
    UM_TRY(enter(context));
    CUresult result = um_cuda.cuMemGetAddressRange_v2(&base, &bytes, (uintptr_t)address);
    if (!result)
        result = um_cuda.cuIpcGetMemHandle(&made, base);
    memcpy(handle->bytes, &made, sizeof made);
    handle->offset_bytes = (int64_t)((uintptr_t)address - base);
    return um_cuda_leave(
        check_sharing(result, "share this memory, which must come from a plain cudaMalloc"));
}

static um_status open_handle(const um_memory_handle *handle, void **base) {
    um_cuda_address address = 0;
    CUipcMemHandle given;
    memcpy(&given, handle->bytes, sizeof given);
    const CUresult result =
        um_cuda.cuIpcOpenMemHandle_v2(&address, given, UM_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    *base = (void *)(uintptr_t)address;
    return check_sharing(result, "open another rank's GPU memory");
}

static um_status open_memory(const um_context *context, const um_memory_handle *handle,
                             void **address) {
    UM_TRY(enter(context));
    return um_cuda_leave(um_opened_memory_hold(context, handle, open_handle, address));
}

static um_status close_base(void *base) {
    return um_cuda_check(um_cuda.cuIpcCloseMemHandle((uintptr_t)base),
                         "close another rank's GPU memory");
}

static um_status close_memory(const um_context *context, const um_memory_handle *handle) {
    UM_TRY(enter(context));
    return um_cuda_leave(um_opened_memory_drop(context, handle, close_base));
}

static um_status wait_for_device(const um_context *context) {
    UM_TRY(enter(context));
    return um_cuda_leave(um_cuda_check(um_cuda.cuCtxSynchronize(), "finish the device's work"));
}

const um_peer_ops um_cuda_peers = {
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
