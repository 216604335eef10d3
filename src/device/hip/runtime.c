#include "device/hip/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/process.h"
#include "device/startup.h"

/* The loader cannot list a library's versions, so we ask for some that are yet to come. */
enum { OLDEST_MAJOR = 5, NEWEST_SONAME = 12 };

um_hip_runtime um_hip;

#define ROW(result, name, parameters) {#name, offsetof(um_hip_runtime, name)},
static const um_symbol required[] = {UM_HIP_FUNCTIONS(ROW)};
static const um_symbol optional[] = {UM_HIP_CAPTURE_FUNCTIONS(ROW)};
static const um_symbol for_peers[] = {UM_HIP_PEER_FUNCTIONS(ROW)};
static const um_symbol for_guests[] = {UM_HIP_GUEST_FUNCTIONS(ROW)};

um_status um_hip_check(hipError_t result, const char *doing) {
    if (!result)
        return UM_OK;
    um_hip.hipGetLastError(); /* or a framework's next check would take our error for its own */
    /* HIP has no code for a runtime that a framework initialised in the parent. */
    const char *hint = um_process_get().forked ? ". This process was forked, and HIP fails if it "
                                                 "was initialised before a fork; " UM_FORK_CURE
                                               : "";
    return um_fail(result == UM_HIP_OUT_OF_MEMORY ? UM_OUT_OF_MEMORY : UM_DEVICE_FAULT,
                   "cannot %s: %s (HIP error %u)%s", doing, um_hip.hipGetErrorName(result), result,
                   hint);
}

/* Under `root`, or on the loader's path if that is NULL. A copy that is there but does not load
 * leaves the loader's reason in `broken`, of UM_MESSAGE_BYTES. */
static void *open_newest(const char *root, const char *stem, char *broken) {
    for (int soname = NEWEST_SONAME; soname >= OLDEST_MAJOR - 1; soname--) {
        char version[16] = "", path[PATH_MAX];
        if (soname >= OLDEST_MAJOR)
            snprintf(version, sizeof version, ".%d", soname);
        snprintf(path, sizeof path, "%s%s%s.so%s", root ? root : "", root ? "/lib/" : "", stem,
                 version);
        void *library = dlopen(path, RTLD_LAZY);
        if (library)
            return library;
        const char *reason = dlerror();
        bool is_absent = root ? access(path, F_OK) != 0 : strncmp(reason, path, strlen(path)) == 0;
        if (!is_absent && !broken[0])
            snprintf(broken, UM_MESSAGE_BYTES, "%s", reason);
    }
    return NULL;
}

/* A second copy beside a framework's would know neither its memory nor its streams. */
static um_status find_library(const char *stem, const char *usual_root, void **library) {
    char broken[UM_MESSAGE_BYTES] = "";
    const char *root = secure_getenv("ROCM_PATH"); /* a setuid program ignores it */
    *library = um_library_loaded(stem);
    if (!*library && root && *root)
        *library = open_newest(root, stem, broken);
    if (!*library)
        *library = open_newest(NULL, stem, broken);
    if (!*library)
        *library = open_newest(usual_root, stem, broken);
    if (*library)
        return UM_OK;
    if (broken[0])
        return um_fail(UM_UNAVAILABLE, "the HIP runtime does not load (%s); reinstall ROCm",
                       broken);
    return um_fail(UM_UNAVAILABLE,
                   "no HIP runtime (%s.so); to use an AMD GPU, install ROCm, set ROCM_PATH to "
                   "where it is, or first import a ROCm build of PyTorch",
                   stem);
}

/* From ROCm 6 the plain name keeps the old layout, for programs built before. */
static const char *bind_properties(void *library) {
    const size_t offset = offsetof(um_hip_runtime, get_properties);
    um_hip.architecture_at = UM_HIP_6_ARCHITECTURE_AT;
    if (!um_library_bind(library, &(um_symbol){"hipGetDevicePropertiesR0600", offset}, 1, &um_hip))
        return NULL;
    um_hip.architecture_at = UM_HIP_5_ARCHITECTURE_AT;
    return um_library_bind(library, &(um_symbol){"hipGetDeviceProperties", offset}, 1, &um_hip);
}

static um_status bind_functions(void *library) {
    const char *missing = um_library_bind(library, required, UM_COUNT(required), &um_hip);
    if (!missing)
        missing = bind_properties(library);
    if (missing)
        return um_fail(UM_UNAVAILABLE, "the HIP runtime is too old: it lacks %s; update ROCm",
                       missing);
    um_library_bind(library, optional, UM_COUNT(optional), &um_hip);
    um_hip.lacks_for_peers = um_library_bind(library, for_peers, UM_COUNT(for_peers), &um_hip);
    um_hip.lacks_for_guests = um_library_bind(library, for_guests, UM_COUNT(for_guests), &um_hip);
    return UM_OK;
}

static um_status check_version(void) {
    int version = 0;
    /* Without a device this may fail too, and the count then says why. */
    if (um_hip.hipRuntimeGetVersion(&version))
        return UM_OK;
    um_hip.major = version / 10000000;
    um_hip.minor = version / 100000 % 100;
    if (um_hip.major < OLDEST_MAJOR)
        return um_fail(
            UM_UNAVAILABLE,
            "the HIP runtime is too old: it is %d.%d, and %d or later is needed; update ROCm",
            um_hip.major, um_hip.minor, OLDEST_MAJOR);
    return UM_OK;
}

/* Those that are in force: HIP reads CUDA's variable when its own is empty. */
static void list_filters(char *text, size_t bytes) {
    const char *own = getenv("HIP_VISIBLE_DEVICES");
    const char *names[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                           own && *own ? NULL : "CUDA_VISIBLE_DEVICES"};
    for (int i = 0; i < UM_COUNT(names) && names[i]; i++) {
        const char *value = getenv(names[i]);
        size_t used = strlen(text);
        if (value)
            snprintf(text + used, bytes - used, "%s%s is \"%.40s\"", used ? " and " : "", names[i],
                     value);
    }
}

static um_status report_no_device(const char *node, hipError_t result) {
    char filters[256] = "";
    const char *override = getenv("HSA_OVERRIDE_GFX_VERSION");
    if (access(node, R_OK | W_OK) != 0)
        return errno == ENOENT
                   ? um_fail(UM_UNAVAILABLE,
                             "the HIP runtime sees no device: there is no %s; to use an AMD GPU, "
                             "load the amdgpu kernel driver, and start a container with --device "
                             "%s --device /dev/dri",
                             node, node)
                   : um_fail(
                         UM_UNAVAILABLE,
                         "the HIP runtime sees no device: no permission to use %s; join its group "
                         "(usually \"sudo usermod -aG render,video $USER\") and log in again",
                         node);
    list_filters(filters, sizeof filters);
    if (filters[0])
        return um_fail(UM_UNAVAILABLE,
                       "the HIP runtime sees no device; %s: unset it, or list a device that exists",
                       filters);
    if (override && *override)
        return um_fail(UM_UNAVAILABLE,
                       "the HIP runtime sees no device; HSA_OVERRIDE_GFX_VERSION is \"%s\": unset "
                       "it, or name a version that this ROCm supports",
                       override);
    if (result != UM_HIP_NO_DEVICE)
        UM_TRY(um_hip_check(result, "start the HIP runtime"));
    return um_fail(UM_UNAVAILABLE,
                   "the HIP runtime sees no device; see that you may use /dev/dri/renderD*, and "
                   "that rocminfo lists the GPU: this ROCm may be older than it");
}

um_status um_hip_open(const char *library_stem, const char *usual_root, const char *device_node) {
    void *library;
    UM_TRY(find_library(library_stem, usual_root, &library));
    UM_TRY(bind_functions(library));
    UM_TRY(check_version());
    /* This initialises the runtime. hipInit would too, but its errors differ between versions. */
    hipError_t result = um_hip.hipGetDeviceCount(&um_hip.device_count);
    return !result && um_hip.device_count > 0 ? UM_OK : report_no_device(device_node, result);
}

static um_status open_installed(void) {
    return um_hip_open("libamdhip64", "/opt/rocm", "/dev/kfd");
}

um_status um_hip_start(void) {
    static um_startup startup = UM_STARTUP("the HIP runtime", open_installed);
    return um_startup_ensure(&startup);
}
