#include "device/hip/code.h"

#include <stdio.h>
#include <string.h>

#include "device/hip/runtime.h"
#include "kernel/targets.h"

/* The build makes the same choice when it compiles an architecture. */
static const struct {
    const char *prefix;
    int32_t target;
} families[] = {
    {"gfx90a", UM_TARGET_CDNA}, {"gfx94", UM_TARGET_CDNA},  {"gfx95", UM_TARGET_CDNA4},
    {"gfx10", UM_TARGET_RDNA2}, {"gfx11", UM_TARGET_RDNA3}, {"gfx120", UM_TARGET_RDNA4},
};

static int32_t target_of(const char *architecture) {
    for (int i = 0; i < UM_COUNT(families); i++)
        if (strncmp(architecture, families[i].prefix, strlen(families[i].prefix)) == 0)
            return families[i].target;
    return 0;
}

um_status um_hip_choose_code(um_context *context) {
    um_device_info *info = &context->info;
    context->target = target_of(info->architecture);
    if (!context->target)
        return um_fail(
            UM_UNSUPPORTED,
            "%s is %s; the supported families are gfx90a, gfx94x, gfx95x, gfx10, gfx11 and gfx120x",
            info->name, info->architecture);
    if (!um_code_is_embedded(info->architecture))
        return um_fail(
            UM_UNAVAILABLE,
            "this build has no code for %s (%s); rebuild with -DUNMOAT_EXTRA_AMD_TARGETS=%s",
            info->name, info->architecture, info->architecture);
    context->features = UM_TARGET_HAS_TILE(context->target) ? UM_MATRIX : 0;
    if (context->target == UM_TARGET_CDNA4)
        context->features |= UM_SCALED_MFMA;
    info->wave_width = UM_TARGET_WAVE(context->target);
    memcpy(info->code, info->architecture, sizeof info->code);
    return UM_OK;
}

static bool rejects_code(hipError_t result) {
    return result == UM_HIP_INVALID_IMAGE || result == UM_HIP_NO_BINARY ||
           result == UM_HIP_INVALID_KERNEL_FILE || result == UM_HIP_OBJECT_INIT_FAILED;
}

static um_status load(const um_context *context, const void *image, void **module) {
    hipModule_t loaded = NULL;
    hipError_t result = um_hip.hipModuleLoadData(&loaded, image);
    um_status status = um_hip_check(result, "load GPU code");
    *module = loaded;
    if (!rejects_code(result))
        return status;
    return um_fail(UM_UNAVAILABLE,
                   "the HIP runtime is probably too old: %s cannot load code objects of version 5 "
                   "for %s (%s); update ROCm",
                   context->info.driver, context->info.code, um_hip.hipGetErrorName(result));
}

static um_status find(const um_context *context, void *module, const char *name, void **function) {
    hipFunction_t found;
    UM_TRY(um_hip_check(um_hip.hipModuleGetFunction(&found, module, name), "load a GPU kernel"));
    *function = found;
    return UM_OK;
}

static unsigned exchange_capture_mode(unsigned mode) {
    if (um_hip.hipThreadExchangeStreamCaptureMode)
        um_hip.hipThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

const um_loader um_hip_loader = {
    .load = load,
    .find = find,
    .exchange_capture_mode = exchange_capture_mode,
    .relaxed_capture_mode = UM_HIP_RELAXED_CAPTURE,
};
