/* What an OpenCL device says of itself, and how the kernels are built for it. */
#ifndef UM_DEVICE_OPENCL_TRAITS_H
#define UM_DEVICE_OPENCL_TRAITS_H

#include "device/device.h"
#include "device/opencl/loader.h"

typedef struct {
    cl_platform_id platform;
    char name[256], version[256], driver[256], platform_name[256], platform_version[256];
    char extensions[16384];
    uint64_t type, float_config, memory_bytes, cache_bytes, local_bytes, most_buffer_bytes;
    size_t most_threads;
    size_t sub_group_sizes[16]; /* that a kernel may require; the rest are 0 */
    unsigned units, has_compiler;
    unsigned nvidia_major, nvidia_minor; /* 0 on other vendors' devices */
} um_opencl_traits;

typedef struct {
    char text[256];
} um_opencl_options;

um_status um_opencl_read_traits(cl_device_id device, um_opencl_traits *traits);

/* Refuses a device that cannot run the kernels. Otherwise fills in the context's target, features
 * and info, and the compiler's options. */
um_status um_opencl_choose_code(const um_opencl_traits *traits, um_context *context,
                                um_opencl_options *options);

#endif
