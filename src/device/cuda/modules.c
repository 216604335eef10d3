/* Chooses the embedded code for a device, and loads it through the driver. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/state.h"
#include "kernel/targets.h"

typedef struct {
    const char *name;
    int32_t target;
    int lowest, highest; /* compute capabilities */
    int driver_version;
    uint32_t features;
} code_kind;

/* Best first. Machine code needs a driver of its compiler's major version; PTX runs on any later
 * card and driver. */
static const code_kind kinds[] = {
    {"sm_90a", UM_TARGET_SM90, 90, 90, UM_NVCC_MAJOR * 1000, UM_MATRIX | UM_CLUSTERS | UM_HOPPER},
    {"sm_80", UM_TARGET_SM80, 80, 89, UM_NVCC_MAJOR * 1000, UM_MATRIX},
    {"ptx80", UM_TARGET_SM80, 80, INT32_MAX, 0, UM_MATRIX},
    {"ptx70", UM_TARGET_SM70, 70, INT32_MAX, 0, 0},
};

um_status um_cuda_choose_code(um_context *context, int capability) {
    const char *forced = getenv("UNMOAT_CUDA_CODE");
    if (forced && !*forced)
        forced = NULL;
    for (const code_kind *kind = kinds; kind < kinds + UM_COUNT(kinds); kind++) {
        if ((forced && strcmp(forced, kind->name) != 0) || capability < kind->lowest ||
            capability > kind->highest || um_cuda.version < kind->driver_version ||
            !um_code_is_embedded(kind->name))
            continue;
        context->target = kind->target;
        context->features |= kind->features;
        snprintf(context->info.code, sizeof context->info.code, "%s", kind->name);
        return UM_OK;
    }
    if (forced)
        return um_fail(UM_UNAVAILABLE,
                       "UNMOAT_CUDA_CODE=%s names no code in this build that runs on sm_%d", forced,
                       capability);
    if (capability < 70)
        return um_fail(UM_UNSUPPORTED, "%s is sm_%d; the oldest supported is sm_70",
                       context->info.name, capability);
    return um_fail(
        UM_UNAVAILABLE,
        "this build has no code for %s (sm_%d) on a driver for CUDA %s; install clang, and "
        "rebuild with -DUNMOAT_GPU_TARGETS=all",
        context->info.name, capability, context->info.driver);
}

static um_status load(const um_context *context, const void *image, void **module) {
    CUmodule loaded;
    UM_TRY(um_cuda_check(um_cuda.cuModuleLoadData(&loaded, image), "load GPU code"));
    *module = loaded;
    return UM_OK;
}

static um_status find(const um_context *context, void *module, const char *name, void **function) {
    CUfunction found;
    UM_TRY(um_cuda_check(um_cuda.cuModuleGetFunction(&found, module, name), "load a GPU kernel"));
    *function = found;
    return um_cuda_check(
        um_cuda.cuFuncSetAttribute(found, UM_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   UM_TARGET_SHARED_BYTES(context->target)),
        "give a GPU kernel its shared memory");
}

/* Drivers load a module's functions lazily, which may synchronise the device. */
static um_status load_functions(void *module) {
    CUfunction functions[UM_FUNCTION_SLOTS];
    unsigned count = 0;
    if (!um_cuda.cuFuncLoad)
        return UM_OK;
    UM_TRY(um_cuda_check(um_cuda.cuModuleGetFunctionCount(&count, module), "count GPU kernels"));
    count = (unsigned)um_min(count, UM_COUNT(functions));
    UM_TRY(um_cuda_check(um_cuda.cuModuleEnumerateFunctions(functions, count, module),
                         "list GPU kernels"));
    for (unsigned i = 0; i < count; i++)
        UM_TRY(um_cuda_check(um_cuda.cuFuncLoad(functions[i]), "load a GPU kernel"));
    return UM_OK;
}

static unsigned exchange_capture_mode(unsigned mode) {
    um_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

const um_loader um_cuda_loader = {
    .load = load,
    .find = find,
    .finish = load_functions,
    .exchange_capture_mode = exchange_capture_mode,
    .relaxed_capture_mode = UM_CU_STREAM_CAPTURE_MODE_RELAXED,
};
