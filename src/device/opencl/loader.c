#include "device/opencl/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PLATFORMS = 32 };

um_opencl_loader um_opencl;

#define ROW(result, name, parameters) {#name, offsetof(um_opencl_loader, name)},
static const um_symbol symbols[] = {UM_OPENCL_FUNCTIONS(ROW)};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char why_unavailable[UM_MESSAGE_BYTES];

um_status um_opencl_check(int result, const char *doing) {
    if (!result)
        return UM_OK;
    if (result == UM_CL_MEM_OBJECT_ALLOCATION_FAILURE || result == UM_CL_OUT_OF_HOST_MEMORY)
        return um_fail(UM_OUT_OF_MEMORY, "cannot %s: out of memory (OpenCL error %d)", doing,
                       result);
    return um_fail(UM_DEVICE_FAULT, "cannot %s: OpenCL error %d", doing, result);
}

static um_status report_no_platform(void) {
    const char *vendors = getenv("OCL_ICD_VENDORS");
    if (vendors && *vendors)
        return um_fail(
            UM_UNAVAILABLE,
            "no OpenCL platform: OCL_ICD_VENDORS is \"%s\", where no driver has a device; "
            "unset it, or name a driver's .icd file",
            vendors);
    return um_fail(
        UM_UNAVAILABLE,
        "no OpenCL platform: no driver in /etc/OpenCL/vendors has a device; for an Intel GPU "
        "install intel-opencl-icd, and join the group that owns /dev/dri/renderD*");
}

static void add_devices(cl_platform_id platform, uint64_t type) {
    unsigned room = (unsigned)(UM_OPENCL_MAX_DEVICES - um_opencl.device_count), found = 0;
    cl_device_id *next = um_opencl.devices + um_opencl.device_count;
    if (room && !um_opencl.clGetDeviceIDs(platform, type, room, next, &found))
        um_opencl.device_count += (int32_t)um_min(found, room);
}

static um_status find_devices(void) {
    static const uint64_t types[] = {UM_CL_DEVICE_TYPE_GPU, UM_CL_DEVICE_TYPE_ACCELERATOR,
                                     UM_CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    unsigned count = 0;
    if (um_opencl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) || !count)
        return report_no_platform();
    for (int t = 0; t < UM_COUNT(types); t++)
        for (int p = 0; p < um_min(count, MAX_PLATFORMS); p++)
            add_devices(platforms[p], types[t]);
    if (um_opencl.device_count)
        return UM_OK;
    char name[256] = "";
    um_opencl.clGetPlatformInfo(platforms[0], UM_CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    return um_fail(
        UM_UNAVAILABLE,
        "the OpenCL platform \"%s\" sees no device; install the driver for your GPU, and "
        "join the group that owns /dev/dri/renderD*",
        name);
}

/* A driver's threads and mappings do not survive a fork, so a call would hang. */
static void disable_in_child(void) {
    snprintf(why_unavailable, sizeof why_unavailable,
             "OpenCL was used before a fork, and cannot work in the child; start workers with "
             "\"spawn\", or fork before the first use of OpenCL");
}

static um_status open_loader(void) {
    void *library = um_library_open((const char *[]){"libOpenCL.so.1", NULL});
    if (!library)
        return um_fail(UM_UNAVAILABLE,
                       "no OpenCL loader (%s); to use an Intel GPU install ocl-icd-libopencl1 and "
                       "intel-opencl-icd, or your distribution's like of them",
                       dlerror());
    const char *missing = um_library_bind(library, symbols, UM_COUNT(symbols), &um_opencl);
    if (missing)
        return um_fail(UM_UNAVAILABLE,
                       "the OpenCL loader is too old: it lacks %s; install ocl-icd-libopencl1",
                       missing);
    UM_TRY(find_devices());
    pthread_atfork(NULL, NULL, disable_in_child);
    return UM_OK;
}

static void start_once(void) {
    if (open_loader() != UM_OK)
        snprintf(why_unavailable, sizeof why_unavailable, "%s", um_last_error());
}

um_status um_opencl_start(void) {
    pthread_once(&once, start_once);
    return why_unavailable[0] ? um_fail(UM_UNAVAILABLE, "%s", why_unavailable) : UM_OK;
}
