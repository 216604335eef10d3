/* The stand-in driver's peer access. Without this file it is a driver too old to have that. */
#include "../stand_in_peers.h"

#include <stdlib.h>
#include <string.h>

#include "device/cuda/driver.h"
#include "stand_in_driver.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define DECLARE(result, name, parameters) result name parameters;
UM_CUDA_PEER_FUNCTIONS(DECLARE)

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, ALREADY_MAPPED = 208, NO_PEER_ACCESS = 217 };

stand_in_peer_state stand_in_peers;

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, int device) {
    return memset(uuid, 'a' + device, sizeof *uuid), 0;
}
CUresult cuDeviceCanAccessPeer(int *can, int device, int peer) {
    return *can = device != peer && !stand_in_peers.denies_access, 0;
}
CUresult cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
    return *is_active = stand_in.retains[device] > 0, 0;
}
CUresult cuDevicePrimaryCtxRelease_v2(int device) { return stand_in.retains[device]--, 0; }

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    bool *reaches = &stand_in_peers.reaches[stand_in.current][(int *)peer - stand_in.retains];
    if (!stand_in.depth)
        return INVALID_CONTEXT;
    return *reaches ? UM_CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : (*reaches = true, 0);
}

CUresult cuCtxSynchronize(void) { return stand_in_peers.waits[stand_in.current]++, 0; }

CUresult cuMemsetD8Async(um_cuda_address to, unsigned char value, size_t bytes, CUstream stream) {
    return memset((void *)(uintptr_t)to, value, bytes), 0;
}

CUresult cuMemHostAlloc(void **base, size_t bytes, unsigned flags) {
    *base = flags & UM_CU_MEMHOSTALLOC_DEVICEMAP ? malloc(bytes) : NULL;
    if (!*base)
        return INVALID_VALUE;
    return memset(*base, 0xff, bytes), 0;
}
CUresult cuMemFreeHost(void *base) { return free(base), 0; }

CUresult cuMemGetAddressRange_v2(um_cuda_address *base, size_t *bytes, um_cuda_address address) {
    *base = (uintptr_t)stand_in.memory;
    *bytes = sizeof stand_in.memory;
    return address - *base < *bytes ? 0 : INVALID_VALUE;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, um_cuda_address base) {
    memcpy(handle, &base, sizeof base);
    return base == (uintptr_t)stand_in.memory ? 0 : INVALID_VALUE;
}

CUresult cuIpcOpenMemHandle_v2(um_cuda_address *base, CUipcMemHandle handle, unsigned flags) {
    if (stand_in_peers.opened)
        return ALREADY_MAPPED;
    if (stand_in_peers.denies_access || flags != UM_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return NO_PEER_ACCESS;
    memcpy(base, &handle, sizeof *base);
    stand_in_peers.opened = (void *)(uintptr_t)*base;
    return 0;
}

CUresult cuIpcCloseMemHandle(um_cuda_address base) {
    return base == (uintptr_t)stand_in_peers.opened ? (stand_in_peers.opened = NULL, 0)
                                                    : INVALID_VALUE;
}
