/* Status, tensors and call options: what every family shares.
 *
 * Every function is thread-safe, keeps no pointer that it was given, and never prints or exits.
 * An operation runs on its tensors' device. On the CPU it is complete on return; on a GPU it is
 * queued on the caller's stream, and its tensors and workspace must live until it has run.
 * After a refusal nothing has been written.
 *
 * Structs that begin with `size` may grow: zero them and set `size` to their sizeof. */
#ifndef UNMOAT_CORE_H
#define UNMOAT_CORE_H

#include <stdint.h>

#define UM_VERSION_MAJOR 0
#define UM_VERSION_MINOR 1
#define UM_VERSION_PATCH 0

#define UM_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define UM_BEGIN_DECLS extern "C" {
#define UM_END_DECLS }
#else
#define UM_BEGIN_DECLS
#define UM_END_DECLS
#endif

UM_BEGIN_DECLS

typedef enum {
    UM_OK = 0,
    UM_INVALID = 1,       /* an argument breaks a rule */
    UM_UNSUPPORTED = 2,   /* valid, but this device or kernel cannot do it */
    UM_UNAVAILABLE = 3,   /* a driver, device or library is missing */
    UM_OUT_OF_MEMORY = 4, /* on the host or the device */
    UM_DEVICE_FAULT = 5,  /* the driver reported a failure */
    UM_COMM_FAULT = 6     /* a rank is missing or late, or ranks disagree */
} um_status;

/* The version of the loaded library, as "major.minor.patch". */
UM_API const char *um_version(void);

/* Why this thread's last failed call failed. Valid until the thread's next call. */
UM_API const char *um_last_error(void);

typedef enum {
    UM_F32 = 1,
    UM_F16 = 2,
    UM_BF16 = 3,
    UM_U8 = 4,
    UM_I32 = 5,
    UM_I64 = 6,
    UM_E2M1 = 7,    /* a float4 in the low bits of a byte, as in NumPy and JAX */
    UM_E2M1_X2 = 8, /* two, the first in the low bits, as in PyTorch */
    UM_I8 = 9,
    UM_F64 = 10,
    UM_C64 = 11, /* a real f32, then an imaginary one */
    UM_C128 = 12,
    UM_I16 = 13,
    UM_U16 = 14,
    UM_U32 = 15,
    UM_U64 = 16
} um_dtype;

/* The size of one element, or 0 for an unknown dtype. */
UM_API int64_t um_dtype_bytes(int32_t dtype);
/* "f32", "bf16" and so on, or "unknown". */
UM_API const char *um_dtype_name(int32_t dtype);

typedef enum { UM_CPU = 0, UM_CUDA = 1, UM_HIP = 2, UM_OPENCL = 3 } um_backend;

/* A zeroed um_device is the CPU. */
typedef struct {
    int32_t backend; /* um_backend */
    int32_t index;
} um_device;

#define UM_MAX_DIMS 8

/* A view of memory that the caller owns. Element (i, j, ...) lies
 * offset_bytes + (i * strides[0] + j * strides[1] + ...) * um_dtype_bytes(dtype) past base, and
 * must be aligned to its own size. Strides may be negative, and zero in inputs. Every view gives
 * the same bits as its dense copy; one that is not dense, or on a GPU not aligned to 16 bytes,
 * is copied through the workspace. A zeroed um_tensor means "absent". */
typedef struct {
    void *base; /* a pointer, or for OpenCL a cl_mem */
    int64_t offset_bytes;
    um_device device;
    int32_t dtype; /* um_dtype */
    int32_t ndim;
    int64_t shape[UM_MAX_DIMS];
    int64_t strides[UM_MAX_DIMS]; /* in elements */
} um_tensor;

/* A row-major view. An ndim out of range is kept, for the operation to refuse. */
UM_API um_tensor um_tensor_dense(void *base, um_device device, int32_t dtype, int32_t ndim,
                                 const int64_t *shape);

typedef void (*um_task)(void *argument, int32_t index);

/* Runs task(argument, i) once for each i in [0, count), on any threads and in any order, and
 * returns when all have ended. Tasks never wait for one another. */
typedef void (*um_parallel_for)(void *context, int32_t count, um_task task, void *argument);

enum {
    /* Lets forward products with NF4, FP4 and MXFP4 weights round activations to 8 bits, and the
     * table of NF4 or FP4 to 7, where that is faster. It costs an error of about 1%. */
    UM_CALL_8BIT_ACTIVATIONS = 1
};

/* How to run an operation. NULL stands for a zeroed one. */
typedef struct {
    uint32_t size;
    uint32_t flags; /* UM_CALL_ ones */
    /* A CUstream or cudaStream_t, a hipStream_t, or an in-order cl_command_queue. NULL is the
     * default stream, or for OpenCL a queue of our own. */
    void *stream;
    /* Scratch on the tensors' device, aligned to 16 bytes, of at least the plan's size. It may
     * hold garbage, and serves one running call at a time. */
    void *workspace;
    int64_t workspace_offset_bytes;
    int64_t workspace_bytes;
    const char *kernel; /* forces the kernel of this name; NULL chooses the best */
    /* CPU threads. Without parallel_for: the process's OpenMP if loaded, else our own pool. */
    um_parallel_for parallel_for;
    void *parallel_context;
    int64_t threads; /* at most this many; 0 is the default. Results do not depend on it */
} um_call;

/* What an operation would do. Each operation has a `_plan` twin that takes the same arguments,
 * checks them, and touches no memory; there a NULL base stands for a fresh allocation. */
typedef struct {
    uint32_t size;
    uint32_t flags;     /* none yet */
    const char *kernel; /* lives as long as the library */
    int64_t workspace_bytes;
} um_plan;

UM_END_DECLS

#endif
