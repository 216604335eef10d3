/* The part of NCCL that we use, declared by hand. RCCL's is the same. tests/engines compares it
 * with the real header. */
#ifndef UM_COMM_ENGINES_NCCL_LIBRARY_H
#define UM_COMM_ENGINES_NCCL_LIBRARY_H

#include "device/guests.h"
#include "device/library.h"

/* Our name after "UM_NCCL_", the value, and NCCL's name. */
#define UM_NCCL_CONSTANTS(X)                                                                       \
    X(IN_PROGRESS, 7, ncclInProgress)                                                              \
    X(SUM, 0, ncclSum)                                                                             \
    X(PROD, 1, ncclProd)                                                                           \
    X(MAX, 2, ncclMax)                                                                             \
    X(MIN, 3, ncclMin)                                                                             \
    X(AVG, 4, ncclAvg)                                                                             \
    X(I8, 0, ncclInt8)                                                                             \
    X(U8, 1, ncclUint8)                                                                            \
    X(I32, 2, ncclInt32)                                                                           \
    X(U32, 3, ncclUint32)                                                                          \
    X(I64, 4, ncclInt64)                                                                           \
    X(U64, 5, ncclUint64)                                                                          \
    X(F16, 6, ncclFloat16)                                                                         \
    X(F32, 7, ncclFloat32)                                                                         \
    X(F64, 8, ncclFloat64)                                                                         \
    X(BF16, 9, ncclBfloat16)

#define UM_NCCL_ENUMERATOR(name, value, theirs) UM_NCCL_##name = (value),
enum { UM_NCCL_CONSTANTS(UM_NCCL_ENUMERATOR) };

/* As in 2.14, the first with calls that do not block. Later versions supply the rest. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking;
} um_nccl_config;

#define UM_NCCL_NOT_BLOCKING {sizeof(um_nccl_config), 0xcafebeef, 21400, 0}

#ifndef UM_NCCL_REAL_TYPES
typedef unsigned ncclResult_t, ncclDataType_t, ncclRedOp_t;
typedef struct ncclComm *ncclComm_t;
typedef struct CUstream_st *cudaStream_t;
typedef um_nccl_config ncclConfig_t;
typedef struct {
    char internal[128];
} ncclUniqueId;
#endif

#define UM_NCCL_FUNCTIONS(X)                                                                       \
    X(const char *, ncclGetErrorString, (ncclResult_t))                                            \
    X(const char *, ncclGetLastError, (ncclComm_t))                                                \
    X(ncclResult_t, ncclGetUniqueId, (ncclUniqueId *))                                             \
    X(ncclResult_t, ncclCommInitRankConfig,                                                        \
      (ncclComm_t *, int, ncclUniqueId, int, ncclConfig_t *))                                      \
    X(ncclResult_t, ncclCommGetAsyncError, (ncclComm_t, ncclResult_t *))                           \
    X(ncclResult_t, ncclCommAbort, (ncclComm_t))                                                   \
    X(ncclResult_t, ncclCommDestroy, (ncclComm_t))                                                 \
    X(ncclResult_t, ncclGroupStart, (void))                                                        \
    X(ncclResult_t, ncclGroupEnd, (void))                                                          \
    X(ncclResult_t, ncclBroadcast,                                                                 \
      (const void *, void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t))               \
    X(ncclResult_t, ncclAllGather,                                                                 \
      (const void *, void *, size_t, ncclDataType_t, ncclComm_t, cudaStream_t))                    \
    X(ncclResult_t, ncclReduce,                                                                    \
      (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t, cudaStream_t))  \
    X(ncclResult_t, ncclAllReduce,                                                                 \
      (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t))       \
    X(ncclResult_t, ncclReduceScatter,                                                             \
      (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t))       \
    X(ncclResult_t, ncclSend,                                                                      \
      (const void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t))                       \
    X(ncclResult_t, ncclRecv, (void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t))

typedef struct {
    UM_NCCL_FUNCTIONS(UM_SYMBOL_MEMBER)
    const char *name; /* "NCCL" or "RCCL" */
} um_nccl_library;

/* UNMOAT_NCCL_LIBRARY, or the process's copy, or the system's. */
um_status um_nccl_load(const um_guest_ops *guests, um_nccl_library *library);

/* Turns a result into a status, with a message. A call in progress is no failure. */
um_status um_nccl_check(const um_nccl_library *library, ncclResult_t result);

#endif
