/* The part of OpenCL that we use, declared by hand so that no headers are needed.
 * tests/opencl compares it with the real ones. */
#ifndef UM_DEVICE_OPENCL_LOADER_H
#define UM_DEVICE_OPENCL_LOADER_H

#include "core/status.h"
#include "device/library.h"

/* Each is the constant of the same name without "UM_". */
#define UM_OPENCL_CONSTANTS(X)                                                                     \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                        \
    X(CL_OUT_OF_HOST_MEMORY, -6)                                                                   \
    X(CL_INVALID_BUFFER_SIZE, -61)                                                                 \
    X(CL_PLATFORM_VERSION, 0x901)                                                                  \
    X(CL_PLATFORM_NAME, 0x902)                                                                     \
    X(CL_DEVICE_TYPE_CPU, 2)                                                                       \
    X(CL_DEVICE_TYPE_GPU, 4)                                                                       \
    X(CL_DEVICE_TYPE_ACCELERATOR, 8)                                                               \
    X(CL_DEVICE_TYPE, 0x1000)                                                                      \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                         \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                       \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                        \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101b)                                                          \
    X(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101e)                                                     \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f)                                                           \
    X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                            \
    X(CL_DEVICE_COMPILER_AVAILABLE, 0x1028)                                                        \
    X(CL_DEVICE_NAME, 0x102b)                                                                      \
    X(CL_DRIVER_VERSION, 0x102d)                                                                   \
    X(CL_DEVICE_VERSION, 0x102f)                                                                   \
    X(CL_DEVICE_EXTENSIONS, 0x1030)                                                                \
    X(CL_DEVICE_PLATFORM, 0x1031)                                                                  \
    X(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000)                                               \
    X(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0x4001)                                               \
    X(CL_DEVICE_SUB_GROUP_SIZES_INTEL, 0x4108)                                                     \
    X(CL_FP_DENORM, 1)                                                                             \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)                                                    \
    X(CL_CONTEXT_PLATFORM, 0x1084)                                                                 \
    X(CL_QUEUE_CONTEXT, 0x1090)                                                                    \
    X(CL_QUEUE_DEVICE, 0x1091)                                                                     \
    X(CL_QUEUE_PROPERTIES, 0x1093)                                                                 \
    X(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1)                                                   \
    X(CL_MEM_READ_WRITE, 1)                                                                        \
    X(CL_MEM_WRITE_ONLY, 2)                                                                        \
    X(CL_MEM_READ_ONLY, 4)                                                                         \
    X(CL_MEM_USE_HOST_PTR, 8)                                                                      \
    X(CL_MEM_OBJECT_BUFFER, 0x10f0)                                                                \
    X(CL_MEM_TYPE, 0x1100)                                                                         \
    X(CL_MEM_FLAGS, 0x1101)                                                                        \
    X(CL_MEM_SIZE, 0x1102)                                                                         \
    X(CL_MEM_HOST_PTR, 0x1103)                                                                     \
    X(CL_MEM_CONTEXT, 0x1106)                                                                      \
    X(CL_MEM_ASSOCIATED_MEMOBJECT, 0x1107)                                                         \
    X(CL_MEM_OFFSET, 0x1108)                                                                       \
    X(CL_PROGRAM_DEVICES, 0x1163)                                                                  \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165)                                                             \
    X(CL_PROGRAM_BINARIES, 0x1166)                                                                 \
    X(CL_PROGRAM_BUILD_LOG, 0x1183)

#define UM_OPENCL_ENUMERATOR(name, value) UM_##name = (value),
enum { UM_OPENCL_CONSTANTS(UM_OPENCL_ENUMERATOR) };

#ifndef UM_OPENCL_REAL_TYPES
typedef struct um_cl_platform *cl_platform_id;
typedef struct um_cl_device *cl_device_id;
typedef struct um_cl_context *cl_context;
typedef struct um_cl_queue *cl_command_queue;
typedef struct um_cl_memory *cl_mem;
typedef struct um_cl_program *cl_program;
typedef struct um_cl_kernel *cl_kernel;
typedef struct um_cl_event *cl_event;
#endif

typedef void (*um_opencl_context_callback)(const char *, const void *, size_t, void *);
typedef void (*um_opencl_build_callback)(cl_program, void *);

#define UM_OPENCL_FUNCTIONS(X)                                                                     \
    X(int, clGetPlatformIDs, (unsigned, cl_platform_id *, unsigned *))                             \
    X(int, clGetPlatformInfo, (cl_platform_id, unsigned, size_t, void *, size_t *))                \
    X(int, clGetDeviceIDs, (cl_platform_id, uint64_t, unsigned, cl_device_id *, unsigned *))       \
    X(int, clGetDeviceInfo, (cl_device_id, unsigned, size_t, void *, size_t *))                    \
    X(cl_context, clCreateContext,                                                                 \
      (const intptr_t *, unsigned, const cl_device_id *, um_opencl_context_callback, void *,       \
       int *))                                                                                     \
    X(int, clRetainContext, (cl_context))                                                          \
    X(int, clReleaseContext, (cl_context))                                                         \
    X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, uint64_t, int *))         \
    X(int, clGetCommandQueueInfo, (cl_command_queue, unsigned, size_t, void *, size_t *))          \
    X(int, clFinish, (cl_command_queue))                                                           \
    X(cl_mem, clCreateBuffer, (cl_context, uint64_t, size_t, void *, int *))                       \
    X(int, clReleaseMemObject, (cl_mem))                                                           \
    X(int, clGetMemObjectInfo, (cl_mem, unsigned, size_t, void *, size_t *))                       \
    X(int, clEnqueueReadBuffer,                                                                    \
      (cl_command_queue, cl_mem, unsigned, size_t, size_t, void *, unsigned, const cl_event *,     \
       cl_event *))                                                                                \
    X(int, clEnqueueWriteBuffer,                                                                   \
      (cl_command_queue, cl_mem, unsigned, size_t, size_t, const void *, unsigned,                 \
       const cl_event *, cl_event *))                                                              \
    X(cl_program, clCreateProgramWithSource,                                                       \
      (cl_context, unsigned, const char **, const size_t *, int *))                                \
    X(cl_program, clCreateProgramWithBinary,                                                       \
      (cl_context, unsigned, const cl_device_id *, const size_t *, const unsigned char **, int *,  \
       int *))                                                                                     \
    X(int, clBuildProgram,                                                                         \
      (cl_program, unsigned, const cl_device_id *, const char *, um_opencl_build_callback,         \
       void *))                                                                                    \
    X(int, clGetProgramInfo, (cl_program, unsigned, size_t, void *, size_t *))                     \
    X(int, clGetProgramBuildInfo, (cl_program, cl_device_id, unsigned, size_t, void *, size_t *))  \
    X(int, clReleaseProgram, (cl_program))                                                         \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, int *))                                \
    X(int, clReleaseKernel, (cl_kernel))                                                           \
    X(int, clSetKernelArg, (cl_kernel, unsigned, size_t, const void *))                            \
    X(int, clEnqueueNDRangeKernel,                                                                 \
      (cl_command_queue, cl_kernel, unsigned, const size_t *, const size_t *, const size_t *,      \
       unsigned, const cl_event *, cl_event *))

#define UM_OPENCL_MAX_DEVICES 64

typedef struct {
    UM_OPENCL_FUNCTIONS(UM_SYMBOL_MEMBER)
    cl_device_id devices[UM_OPENCL_MAX_DEVICES]; /* of every platform, GPUs first */
    int32_t device_count;
} um_opencl_loader;

/* Filled in once um_opencl_start has succeeded. */
extern um_opencl_loader um_opencl;

/* Opens the loader and finds the devices the first time, and gives the same answer ever after,
 * except that it fails in a child forked since. */
um_status um_opencl_start(void);

/* Turns a driver's result into a status, with a message that begins "cannot <doing>". */
um_status um_opencl_check(int result, const char *doing);

/* Calls one of the clGet...Info functions to fill in a variable. */
// NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
#define UM_OPENCL_GET(function, object, what, variable)                                            \
    um_opencl.function(object, what, sizeof(__typeof__(variable)), (void *)&(variable), NULL)

#endif
