/* Chooses the embedded code for a device, and loads each module when it is first used. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/state.h"
#include "device/images.h"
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

static bool embedded(const char *code) {
    const um_image *image = um_images;
    while (image->code && strcmp(image->code, code) != 0)
        image++;
    return image->code;
}

um_status um_cuda_choose_code(um_context *context, int capability) {
    const char *forced = getenv("UNMOAT_CUDA_CODE");
    if (forced && !*forced)
        forced = NULL;
    for (const code_kind *kind = kinds; kind < kinds + UM_COUNT(kinds); kind++) {
        if ((forced && strcmp(forced, kind->name) != 0) || capability < kind->lowest ||
            capability > kind->highest || um_cuda.version < kind->driver_version ||
            !embedded(kind->name))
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

/* The device's image after `image`, or its first after NULL. */
static const um_image *next_image(const um_context *context, const um_image *image) {
    for (image = image ? image + 1 : um_images; image->code; image++)
        if (strcmp(image->code, context->info.code) == 0)
            return image;
    return NULL;
}

static um_status load_module(const um_context *context, const char *name, CUmodule *module) {
    um_cuda_state *state = context->state;
    const um_image *image = next_image(context, NULL);
    int index = 0;
    for (; image && strcmp(image->module, name) != 0; index++)
        image = next_image(context, image);
    if (!image || index >= UM_CUDA_MAX_MODULES)
        return um_fail(UM_UNSUPPORTED, "this build has no module %s for %s", name,
                       context->info.code);
    if (!state->modules[index]) {
        UM_TRY(um_cuda_check(um_cuda.cuModuleLoadData(module, image->bytes), "load GPU code"));
        state->modules[index] = *module;
    }
    *module = state->modules[index];
    return UM_OK;
}

static um_status load_function(const um_context *context, const char *module_name, const char *name,
                               CUfunction *function) {
    CUmodule module;
    UM_TRY(load_module(context, module_name, &module));
    UM_TRY(um_cuda_check(um_cuda.cuModuleGetFunction(function, module, name), "load a GPU kernel"));
    return um_cuda_check(
        um_cuda.cuFuncSetAttribute(*function, UM_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   UM_TARGET_SHARED_BYTES(context->target)),
        "give a GPU kernel its shared memory");
}

/* The slot that holds the name, or else the empty one where it belongs. */
static size_t find_slot(um_cuda_state *state, const char *name) {
    size_t slot = (uintptr_t)name % UM_CUDA_FUNCTION_SLOTS;
    for (const char *held; (held = state->functions[slot].name) && held != name;)
        slot = (slot + 1) % UM_CUDA_FUNCTION_SLOTS;
    return slot;
}

um_status um_cuda_function(const um_context *context, const char *module, const char *name,
                           CUfunction *function) {
    um_cuda_state *state = context->state;
    um_status status = UM_OK;
    size_t slot = find_slot(state, name);
    if (state->functions[slot].name != name) {
        CUstreamCaptureMode mode = um_cuda_begin_loading(state);
        slot = find_slot(state, name);
        if (!state->functions[slot].name)
            status = load_function(context, module, name, &state->functions[slot].function);
        if (status == UM_OK)
            state->functions[slot].name = name;
        um_cuda_end_loading(state, mode);
    }
    if (status == UM_OK)
        *function = state->functions[slot].function;
    return status;
}

/* Drivers load a module's functions lazily, which may synchronise the device. */
static um_status load_whole_module(const um_context *context, const char *name) {
    CUmodule module;
    CUfunction functions[UM_CUDA_FUNCTION_SLOTS];
    unsigned count = 0;
    UM_TRY(load_module(context, name, &module));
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

um_status um_cuda_load_all(const um_context *context) {
    um_status status = UM_OK;
    CUstreamCaptureMode mode = um_cuda_begin_loading(context->state);
    for (const um_image *image = NULL; status == UM_OK && (image = next_image(context, image));)
        status = load_whole_module(context, image->module);
    um_cuda_end_loading(context->state, mode);
    return status;
}
