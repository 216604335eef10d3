/* The stand-in runtime's peer access. Without this file it is a runtime too old to have that. */
#include "../stand_in_peers.h"

#include <hip/hip_runtime_api.h>
#include <stdint.h>
#include <string.h>

#include "stand_in_runtime.h"

extern stand_in_state stand_in;
stand_in_peer_state stand_in_peers;

static char *flags_base;
static size_t flags_bytes;

static hipError_t refuse(hipError_t error) { return stand_in.last_error = error; }

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device) {
    return snprintf(pciBusId, (size_t)len, "0000:0%d:00.0", device), hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int *canAccessPeer, int deviceId, int peerDeviceId) {
    return *canAccessPeer = deviceId != peerDeviceId && !stand_in_peers.denies_access, hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peerDeviceId, unsigned flags) {
    bool *reaches = &stand_in_peers.reaches[stand_in.current][peerDeviceId];
    return *reaches ? refuse(hipErrorPeerAccessAlreadyEnabled) : (*reaches = true, hipSuccess);
}

hipError_t hipDeviceSynchronize(void) {
    return stand_in_peers.waits[stand_in.current]++, hipSuccess;
}

/* It takes only the most coherent kind that its version has. */
hipError_t hipExtMallocWithFlags(void **ptr, size_t sizeBytes, unsigned flags) {
#ifdef hipDeviceMallocUncached
    const unsigned best = hipDeviceMallocUncached;
#else
    const unsigned best = hipDeviceMallocFinegrained;
#endif
    if (flags != best || hipMalloc(ptr, sizeBytes))
        return refuse(hipErrorInvalidValue);
    flags_base = memset(*ptr, 0xff, flags_bytes = sizeBytes);
    return hipSuccess;
}

hipError_t hipMemsetAsync(void *dst, int value, size_t sizeBytes, hipStream_t stream) {
    return memset(dst, value, sizeBytes), hipSuccess;
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags) {
    *ptr = flags & hipHostMallocCoherent ? malloc(size) : NULL;
    if (!*ptr)
        return refuse(hipErrorInvalidValue);
    return memset(*ptr, 0xff, size), hipSuccess;
}

hipError_t hipHostFree(void *ptr) { return free(ptr), hipSuccess; }

hipError_t hipMemGetAddressRange(hipDeviceptr_t *pbase, size_t *psize, hipDeviceptr_t dptr) {
    *pbase = flags_base;
    *psize = flags_bytes;
    return (uintptr_t)dptr - (uintptr_t)flags_base < flags_bytes ? hipSuccess
                                                                 : refuse(hipErrorNotFound);
}

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *devPtr) {
    memcpy(handle, (const void *)&devPtr, sizeof devPtr);
    return devPtr == flags_base ? hipSuccess : refuse(hipErrorInvalidValue);
}

hipError_t hipIpcOpenMemHandle(void **devPtr, hipIpcMemHandle_t handle, unsigned flags) {
    if (flags != hipIpcMemLazyEnablePeerAccess)
        return refuse(hipErrorInvalidValue);
    if (stand_in_peers.opened || stand_in_peers.denies_access)
        return refuse(hipErrorInvalidDevicePointer);
    memcpy((void *)devPtr, &handle, sizeof *devPtr);
    stand_in_peers.opened = *devPtr;
    return hipSuccess;
}

hipError_t hipIpcCloseMemHandle(void *devPtr) {
    return devPtr == stand_in_peers.opened ? (stand_in_peers.opened = NULL, hipSuccess)
                                           : refuse(hipErrorInvalidValue);
}
