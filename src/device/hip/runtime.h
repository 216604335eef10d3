/* The part of the HIP runtime that we use, declared by hand so that no ROCm is needed. It is the
 * same from ROCm 5 on, but where a name has a version. tests/hip compares it with real headers. */
#ifndef UM_DEVICE_HIP_RUNTIME_H
#define UM_DEVICE_HIP_RUNTIME_H

#include "core/status.h"
#include "device/library.h"

/* Our name after "UM_HIP_", the value, and HIP's name. */
#define UM_HIP_CONSTANTS(X)                                                                        \
    X(INVALID_VALUE, 1, hipErrorInvalidValue)                                                      \
    X(OUT_OF_MEMORY, 2, hipErrorOutOfMemory)                                                       \
    X(NO_DEVICE, 100, hipErrorNoDevice)                                                            \
    X(INVALID_IMAGE, 200, hipErrorInvalidImage)                                                    \
    X(NO_BINARY, 209, hipErrorNoBinaryForGpu)                                                      \
    X(INVALID_KERNEL_FILE, 218, hipErrorInvalidKernelFile)                                         \
    X(OBJECT_INIT_FAILED, 303, hipErrorSharedObjectInitFailed)                                     \
    X(NOT_READY, 600, hipErrorNotReady)                                                            \
    X(CAPTURED_EVENT, 907, hipErrorCapturedEvent)                                                  \
    X(PEER_ACCESS_IS_ON, 704, hipErrorPeerAccessAlreadyEnabled)                                    \
    X(UNITS, 63, hipDeviceAttributeMultiprocessorCount)                                            \
    X(L2_BYTES, 19, hipDeviceAttributeL2CacheSize)                                                 \
    X(HOST_TO_DEVICE, 1, hipMemcpyHostToDevice)                                                    \
    X(DEVICE_TO_HOST, 2, hipMemcpyDeviceToHost)                                                    \
    X(FINE_GRAINED, 1, hipDeviceMallocFinegrained)                                                 \
    X(HOST_PORTABLE, 1, hipHostMallocPortable)                                                     \
    X(HOST_MAPPED, 2, hipHostMallocMapped)                                                         \
    X(HOST_COHERENT, 0x40000000, hipHostMallocCoherent)                                            \
    X(UNTIMED_EVENT, 2, hipEventDisableTiming)                                                     \
    X(RELAXED_CAPTURE, 2, hipStreamCaptureModeRelaxed)

#define UM_HIP_ENUMERATOR(name, value, theirs) UM_HIP_##name = (value),
enum { UM_HIP_CONSTANTS(UM_HIP_ENUMERATOR) };

/* Where gcnArchName lies in hipDeviceProp_t, and room for any version of that struct. */
enum {
    UM_HIP_5_ARCHITECTURE_AT = 396,
    UM_HIP_6_ARCHITECTURE_AT = 1160,
    UM_HIP_PROPERTIES_BYTES = 4096
};

/* hipDeviceMallocUncached, and hipIpcMemLazyEnablePeerAccess. A runtime refuses another's value. */
enum { UM_HIP_6_UNCACHED = 3, UM_HIP_5_LAZY_PEER_ACCESS = 0, UM_HIP_6_LAZY_PEER_ACCESS = 1 };

#ifndef UM_HIP_REAL_TYPES
typedef unsigned hipError_t, hipDeviceAttribute_t, hipMemcpyKind, hipStreamCaptureMode,
    hipStreamCaptureStatus;
typedef void hipDeviceProp_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct {
    char reserved[64];
} hipIpcMemHandle_t;
#endif

#define UM_HIP_FUNCTIONS(X)                                                                        \
    X(hipError_t, hipRuntimeGetVersion, (int *))                                                   \
    X(const char *, hipGetErrorName, (hipError_t))                                                 \
    X(hipError_t, hipGetLastError, (void))                                                         \
    X(hipError_t, hipGetDeviceCount, (int *))                                                      \
    X(hipError_t, hipGetDevice, (int *))                                                           \
    X(hipError_t, hipSetDevice, (int))                                                             \
    X(hipError_t, hipDeviceGetName, (char *, int, int))                                            \
    X(hipError_t, hipDeviceGetAttribute, (int *, hipDeviceAttribute_t, int))                       \
    X(hipError_t, hipDeviceTotalMem, (size_t *, int))                                              \
    X(hipError_t, hipMalloc, (void **, size_t))                                                    \
    X(hipError_t, hipFree, (void *))                                                               \
    X(hipError_t, hipMemcpyAsync, (void *, const void *, size_t, hipMemcpyKind, hipStream_t))      \
    X(hipError_t, hipStreamSynchronize, (hipStream_t))                                             \
    X(hipError_t, hipModuleLoadData, (hipModule_t *, const void *))                                \
    X(hipError_t, hipModuleGetFunction, (hipFunction_t *, hipModule_t, const char *))              \
    X(hipError_t, hipModuleLaunchKernel,                                                           \
      (hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
       hipStream_t, void **, void **))

/* The first releases of ROCm 5 may lack it. */
#define UM_HIP_CAPTURE_FUNCTIONS(X)                                                                \
    X(hipError_t, hipThreadExchangeStreamCaptureMode, (hipStreamCaptureMode *))

/* Only device/peers.h needs them. */
#define UM_HIP_PEER_FUNCTIONS(X)                                                                   \
    X(hipError_t, hipDeviceGetPCIBusId, (char *, int, int))                                        \
    X(hipError_t, hipDeviceCanAccessPeer, (int *, int, int))                                       \
    X(hipError_t, hipDeviceEnablePeerAccess, (int, unsigned))                                      \
    X(hipError_t, hipDeviceSynchronize, (void))                                                    \
    X(hipError_t, hipExtMallocWithFlags, (void **, size_t, unsigned))                              \
    X(hipError_t, hipMemsetAsync, (void *, int, size_t, hipStream_t))                              \
    X(hipError_t, hipHostMalloc, (void **, size_t, unsigned))                                      \
    X(hipError_t, hipHostFree, (void *))                                                           \
    X(hipError_t, hipMemGetAddressRange, (void **, size_t *, void *))                              \
    X(hipError_t, hipIpcGetMemHandle, (hipIpcMemHandle_t *, void *))                               \
    X(hipError_t, hipIpcOpenMemHandle, (void **, hipIpcMemHandle_t, unsigned))                     \
    X(hipError_t, hipIpcCloseMemHandle, (void *))

/* Only device/guests.h needs them. */
#define UM_HIP_GUEST_FUNCTIONS(X)                                                                  \
    X(hipError_t, hipStreamIsCapturing, (hipStream_t, hipStreamCaptureStatus *))                   \
    X(hipError_t, hipEventCreateWithFlags, (hipEvent_t *, unsigned))                               \
    X(hipError_t, hipEventDestroy, (hipEvent_t))                                                   \
    X(hipError_t, hipEventRecord, (hipEvent_t, hipStream_t))                                       \
    X(hipError_t, hipEventQuery, (hipEvent_t))

typedef struct {
    UM_HIP_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_HIP_CAPTURE_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_HIP_PEER_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_HIP_GUEST_FUNCTIONS(UM_SYMBOL_MEMBER)
    const char *lacks_for_peers, *lacks_for_guests; /* a function's name, or NULL */
    hipError_t (*get_properties)(hipDeviceProp_t *, int);
    int architecture_at; /* in what get_properties writes */
    int major, minor;
    int device_count;
} um_hip_runtime;

/* Filled in once um_hip_start has succeeded. */
extern um_hip_runtime um_hip;

/* Opens and initialises the runtime, by the rules of um_startup_ensure. */
um_status um_hip_start(void);

/* What um_hip_start does the first time, with "libamdhip64", "/opt/rocm" and "/dev/kfd". */
um_status um_hip_open(const char *library_stem, const char *usual_root, const char *device_node);

/* Turns the runtime's result into a status, with a message that begins "cannot <doing>". */
um_status um_hip_check(hipError_t result, const char *doing);

#endif
