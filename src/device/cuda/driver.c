#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "core/process.h"
#include "device/startup.h"

enum { OLDEST_VERSION = 11000 }; /* the first to read PTX 7.0 */

um_cuda_driver um_cuda;

#define ROW(result, name, parameters) {#name, offsetof(um_cuda_driver, name)},
static const um_symbol required[] = {UM_CUDA_FUNCTIONS(ROW)};
static const um_symbol optional[] = {UM_CUDA_HOPPER_FUNCTIONS(ROW) UM_CUDA_LOADING_FUNCTIONS(ROW)};
static const um_symbol for_peers[] = {UM_CUDA_PEER_FUNCTIONS(ROW)};
static const um_symbol for_guests[] = {UM_CUDA_GUEST_FUNCTIONS(ROW)};

um_status um_cuda_check(CUresult result, const char *doing) {
    if (!result)
        return UM_OK;
    const char *text = NULL;
    um_cuda.cuGetErrorString(result, &text);
    return um_fail(result == UM_CUDA_ERROR_OUT_OF_MEMORY ? UM_OUT_OF_MEMORY : UM_DEVICE_FAULT,
                   "cannot %s: %s (CUDA error %u)", doing, text ? text : "unknown error", result);
}

static um_status report_no_device(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        return um_fail(UM_UNAVAILABLE,
                       "the CUDA driver sees no device; CUDA_VISIBLE_DEVICES is \"%s\": unset it, "
                       "or list a device that exists",
                       visible);
    return um_fail(UM_UNAVAILABLE,
                   "the CUDA driver sees no device; if there is an NVIDIA GPU, see that nvidia-smi "
                   "lists it, and start a container with --gpus all");
}

static um_status open_driver(void) {
    void *library = um_library_open((const char *[]){"libcuda.so.1", NULL});
    if (!library)
        return um_fail(UM_UNAVAILABLE,
                       "no CUDA driver (%s); install NVIDIA's driver to use an NVIDIA GPU",
                       dlerror());
    const char *missing = um_library_bind(library, required, UM_COUNT(required), &um_cuda);
    if (missing)
        return um_fail(UM_UNAVAILABLE,
                       "the CUDA driver is too old: it lacks %s; update NVIDIA's driver", missing);
    um_library_bind(library, optional, UM_COUNT(optional), &um_cuda);
    um_cuda.lacks_for_peers = um_library_bind(library, for_peers, UM_COUNT(for_peers), &um_cuda);
    um_cuda.lacks_for_guests = um_library_bind(library, for_guests, UM_COUNT(for_guests), &um_cuda);

    CUresult result = um_cuda.cuInit(0);
    if (result == UM_CUDA_ERROR_NO_DEVICE)
        return report_no_device();
    /* The driver's answer when a framework had initialised it in the parent. */
    if (result == UM_CUDA_ERROR_NOT_INITIALIZED && um_process_get().forked)
        return um_fail(UM_UNAVAILABLE, UM_FORK_REFUSAL, "the CUDA driver");
    UM_TRY(um_cuda_check(result, "start the CUDA driver"));
    UM_TRY(
        um_cuda_check(um_cuda.cuDriverGetVersion(&um_cuda.version), "read the driver's version"));
    if (um_cuda.version < OLDEST_VERSION)
        return um_fail(UM_UNAVAILABLE,
                       "the CUDA driver is too old: it is for CUDA %d.%d, and 11.0 is needed; "
                       "update NVIDIA's driver",
                       um_cuda.version / 1000, um_cuda.version % 1000 / 10);
    UM_TRY(um_cuda_check(um_cuda.cuDeviceGetCount(&um_cuda.device_count), "count CUDA devices"));
    return um_cuda.device_count ? UM_OK : report_no_device();
}

um_status um_cuda_start(void) {
    static um_startup startup = UM_STARTUP("the CUDA driver", open_driver);
    return um_startup_ensure(&startup);
}
