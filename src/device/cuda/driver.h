/* The part of the CUDA driver that we use, declared by hand so that no toolkit is needed.
 * tests/cuda compares it with the real header. */
#ifndef UM_DEVICE_CUDA_DRIVER_H
#define UM_DEVICE_CUDA_DRIVER_H

#include "core/status.h"
#include "device/library.h"

/* Each is the constant of the same name without "UM_". */
#define UM_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                               \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_NOT_READY, 600)                                                                   \
    X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)                                                 \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                                       \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                    \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)                                    \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                                                       \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                 \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                            \
    X(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                                                            \
    X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                                                               \
    X(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                                                       \
    X(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)

#define UM_CUDA_ENUMERATOR(name, value) UM_##name = (value),
enum { UM_CUDA_CONSTANTS(UM_CUDA_ENUMERATOR) };

#ifndef UM_CUDA_REAL_TYPES
typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUstreamCaptureMode,
    CUstreamCaptureStatus;
typedef unsigned CUtensorMapDataType, CUtensorMapInterleave, CUtensorMapSwizzle,
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill;
typedef void CUtensorMap;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct um_cuda_launch CUlaunchConfig;
typedef struct {
    char bytes[16];
} CUuuid;
typedef struct {
    char reserved[64];
} CUipcMemHandle;
#endif
typedef unsigned long long um_cuda_address;

typedef struct {
    int id;
    _Alignas(8) unsigned value[16];
} um_cuda_attribute;

typedef struct um_cuda_launch {
    unsigned grid[3], block[3], shared_bytes;
    CUstream stream;
    um_cuda_attribute *attributes;
    unsigned attribute_count;
} um_cuda_launch;

#define UM_CUDA_FUNCTIONS(X)                                                                       \
    X(CUresult, cuInit, (unsigned))                                                                \
    X(CUresult, cuDriverGetVersion, (int *))                                                       \
    X(CUresult, cuGetErrorString, (CUresult, const char **))                                       \
    X(CUresult, cuDeviceGetCount, (int *))                                                         \
    X(CUresult, cuDeviceGet, (int *, int))                                                         \
    X(CUresult, cuDeviceGetName, (char *, int, int))                                               \
    X(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, int))                            \
    X(CUresult, cuDeviceTotalMem_v2, (size_t *, int))                                              \
    X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, int))                                      \
    X(CUresult, cuCtxPushCurrent_v2, (CUcontext))                                                  \
    X(CUresult, cuCtxPopCurrent_v2, (CUcontext *))                                                 \
    X(CUresult, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *))                        \
    X(CUresult, cuMemAlloc_v2, (um_cuda_address *, size_t))                                        \
    X(CUresult, cuMemFree_v2, (um_cuda_address))                                                   \
    X(CUresult, cuMemcpyHtoDAsync_v2, (um_cuda_address, const void *, size_t, CUstream))           \
    X(CUresult, cuMemcpyDtoHAsync_v2, (void *, um_cuda_address, size_t, CUstream))                 \
    X(CUresult, cuStreamSynchronize, (CUstream))                                                   \
    X(CUresult, cuStreamQuery, (CUstream))                                                         \
    X(CUresult, cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *))                          \
    X(CUresult, cuModuleLoadData, (CUmodule *, const void *))                                      \
    X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                       \
    X(CUresult, cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int))                       \
    X(CUresult, cuLaunchKernel,                                                                    \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **, void **))

/* Every driver that runs our sm_90a code has these; older ones need not. */
#define UM_CUDA_HOPPER_FUNCTIONS(X)                                                                \
    X(CUresult, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **))          \
    X(CUresult, cuTensorMapEncodeTiled,                                                            \
      (CUtensorMap *, CUtensorMapDataType, uint32_t, void *, const uint64_t *, const uint64_t *,   \
       const uint32_t *, const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,              \
       CUtensorMapL2promotion, CUtensorMapFloatOOBfill))                                           \
    X(CUresult, cuOccupancyMaxActiveClusters, (int *, CUfunction, const CUlaunchConfig *))

/* From CUDA 12.4. */
#define UM_CUDA_LOADING_FUNCTIONS(X)                                                               \
    X(CUresult, cuModuleGetFunctionCount, (unsigned *, CUmodule))                                  \
    X(CUresult, cuModuleEnumerateFunctions, (CUfunction *, unsigned, CUmodule))                    \
    X(CUresult, cuFuncLoad, (CUfunction))

/* From CUDA 11.4. Only device/peers.h needs them. */
#define UM_CUDA_PEER_FUNCTIONS(X)                                                                  \
    X(CUresult, cuDeviceGetUuid_v2, (CUuuid *, int))                                               \
    X(CUresult, cuDeviceCanAccessPeer, (int *, int, int))                                          \
    X(CUresult, cuDevicePrimaryCtxGetState, (int, unsigned *, int *))                              \
    X(CUresult, cuDevicePrimaryCtxRelease_v2, (int))                                               \
    X(CUresult, cuCtxEnablePeerAccess, (CUcontext, unsigned))                                      \
    X(CUresult, cuCtxSynchronize, (void))                                                          \
    X(CUresult, cuMemsetD8Async, (um_cuda_address, unsigned char, size_t, CUstream))               \
    X(CUresult, cuMemHostAlloc, (void **, size_t, unsigned))                                       \
    X(CUresult, cuMemFreeHost, (void *))                                                           \
    X(CUresult, cuMemGetAddressRange_v2, (um_cuda_address *, size_t *, um_cuda_address))           \
    X(CUresult, cuIpcGetMemHandle, (CUipcMemHandle *, um_cuda_address))                            \
    X(CUresult, cuIpcOpenMemHandle_v2, (um_cuda_address *, CUipcMemHandle, unsigned))              \
    X(CUresult, cuIpcCloseMemHandle, (um_cuda_address))

/* Only device/guests.h needs them. */
#define UM_CUDA_GUEST_FUNCTIONS(X)                                                                 \
    X(CUresult, cuEventCreate, (CUevent *, unsigned))                                              \
    X(CUresult, cuEventDestroy_v2, (CUevent))                                                      \
    X(CUresult, cuEventRecord, (CUevent, CUstream))                                                \
    X(CUresult, cuEventQuery, (CUevent))

typedef struct {
    UM_CUDA_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_CUDA_HOPPER_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_CUDA_LOADING_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_CUDA_PEER_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_CUDA_GUEST_FUNCTIONS(UM_SYMBOL_MEMBER)
    const char *lacks_for_peers, *lacks_for_guests; /* a function's name, or NULL */
    int version;                                    /* 1000 * major + 10 * minor */
    int device_count;
} um_cuda_driver;

/* Filled in once um_cuda_start has succeeded. */
extern um_cuda_driver um_cuda;

/* Opens and initialises the driver, by the rules of um_startup_ensure. */
um_status um_cuda_start(void);

/* Turns a driver's result into a status, with a message that begins "cannot <doing>". */
um_status um_cuda_check(CUresult result, const char *doing);

#endif
