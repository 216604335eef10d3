/* The HIP back end on cards and faults that the stand-in runtime pretends.
 * Usage: PROGRAM STAND_IN */
#include "../in_child.h"
#include "device/device.h"
#include "device/images.h"
#include "kernel/targets.h"
#include "stand_in_runtime.h"

#define IMAGES(code)                                                                               \
    {code, "memory", code}, { code, "dequantize", code }
const um_image um_images[] = {IMAGES("gfx90a"),  IMAGES("gfx942"),  IMAGES("gfx950"),
                              IMAGES("gfx1030"), IMAGES("gfx1031"), IMAGES("gfx1100"),
                              IMAGES("gfx1151"), IMAGES("gfx1201"), {0}};

static const um_device first = {UM_HIP, 0}, second = {UM_HIP, 1};
static stand_in_state *stand_in;

static um_status dequantize(um_device weights_on, um_device out_on, void *stream) {
    void *data, *scales, *out;
    UM_TRY(um_memory_allocate(weights_on, 32, &data));
    UM_TRY(um_memory_allocate(weights_on, 4, &scales));
    UM_TRY(um_memory_allocate(out_on, 256, &out));
    um_quantized q = {.size = sizeof q,
                      .format = UM_NF4,
                      .block = 64,
                      .ndim = 1,
                      .shape = {64},
                      .data = um_tensor_dense(data, weights_on, UM_U8, 1, (int64_t[]){32}),
                      .scales = um_tensor_dense(scales, weights_on, UM_F32, 1, (int64_t[]){1})};
    um_tensor result = um_tensor_dense(out, out_on, UM_F32, 1, q.shape);
    return um_dequantize(&q, &result, &(um_call){.size = sizeof(um_call), .stream = stream});
}

/* Opens below the registry, which would run kernels to check them. */
static void knows_each_family(void) {
    static const struct {
        const char *reported, *code;
        int32_t target, wave;
        uint32_t features;
    } cases[] = {
        {"gfx90a:sramecc+:xnack-", "gfx90a", UM_TARGET_CDNA, 64, UM_MATRIX},
        {"gfx942:sramecc+:xnack+", "gfx942", UM_TARGET_CDNA, 64, UM_MATRIX},
        {"gfx950", "gfx950", UM_TARGET_CDNA4, 64, UM_MATRIX | UM_SCALED_MFMA},
        {"gfx1030", "gfx1030", UM_TARGET_RDNA2, 32, 0},
        {"gfx1100", "gfx1100", UM_TARGET_RDNA3, 32, UM_MATRIX},
        {"gfx1151", "gfx1151", UM_TARGET_RDNA3, 32, UM_MATRIX},
        {"gfx1201", "gfx1201", UM_TARGET_RDNA4, 32, UM_MATRIX},
    };
    int32_t count;
    REQUIRE(um_device_count(UM_HIP, &count) == UM_OK && count == 2);
    for (int i = 0; i < UM_COUNT(cases); i++) {
        um_context context = {.device = second};
        stand_in->architectures[1] = cases[i].reported;
        REQUIRE(um_hip_backend.open(&context) == UM_OK);
        REQUIRE(context.target == cases[i].target && context.features == cases[i].features);
        REQUIRE(strcmp(context.info.code, cases[i].code) == 0);
        REQUIRE(context.info.wave_width == cases[i].wave);
    }
}

static void describes_the_device(void) {
    um_device_info info = {.size = sizeof info};
    stand_in->version = 100325424;
    REQUIRE(um_device_describe(second, &info) == UM_OK);
    REQUIRE(strcmp(info.name, "Stand-in 1") == 0 && strcmp(info.architecture, "gfx1030") == 0);
    REQUIRE(strcmp(info.driver, "10.3") == 0 && info.evidence == UM_EVIDENCE_SIMULATOR);
    REQUIRE(info.units == 6 && info.memory_bytes == 1LL << 34 && info.cache_bytes == 1 << 22);
    REQUIRE(!info.warning[0]);
}

static void warns_of_an_overridden_version(void) {
    um_device_info info = {.size = sizeof info};
    setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0", 1);
    REQUIRE(um_device_describe(first, &info) == UM_OK);
    REQUIRE(strstr(info.warning, "HSA_OVERRIDE_GFX_VERSION is \"10.3.0\""));
}

static void runs_on_the_tensors_device_and_stream(void) {
    int stream;
    stand_in->architectures[1] = "gfx1031";
    REQUIRE(dequantize(second, second, &stream) == UM_OK && stand_in->current == 0);
    REQUIRE(stand_in->launch_device == 1 && stand_in->launch_stream == &stream);
    REQUIRE(strcmp(stand_in->loaded_image, "gfx1031") == 0);
    stand_in->current = 1;
    REQUIRE(dequantize(first, first, NULL) == UM_OK && stand_in->current == 1);
    REQUIRE(stand_in->launch_device == 0 && strcmp(stand_in->loaded_image, "gfx1030") == 0);
    REQUIRE(refused(dequantize(first, second, NULL), UM_INVALID,
                    "out is on hip:1 but data is on hip:0"));
    REQUIRE(refused(um_device_prepare((um_device){UM_HIP, 2}), UM_INVALID, "no device hip:2"));
    REQUIRE(stand_in->launches == 2 && stand_in->capture_mode == 0);
}

static void loads_nothing_after_preparing(void) {
    REQUIRE(um_device_prepare(second) == UM_OK && stand_in->loads == 2);
    REQUIRE(dequantize(second, second, NULL) == UM_OK && stand_in->loads == 2);
}

static void names_architectures_without_code(void) {
    stand_in->architectures[0] = "gfx1032";
    stand_in->architectures[1] = "gfx908:xnack-";
    REQUIRE(refused(um_device_prepare(first), UM_UNAVAILABLE,
                    "(gfx1032); rebuild with -DUNMOAT_EXTRA_AMD_TARGETS=gfx1032"));
    REQUIRE(refused(um_device_prepare(second), UM_UNSUPPORTED, "Stand-in 1 is gfx908;"));
    stand_in->architectures[1] = "";
    REQUIRE(refused(um_device_prepare(second), UM_UNAVAILABLE, "names no AMD architecture"));
}

static void names_a_runtime_too_old_for_the_code(void) {
    stand_in->version = 50221153;
    stand_in->load_result = 209;
    REQUIRE(refused(um_device_prepare(first), UM_UNAVAILABLE,
                    "too old: 5.2 cannot load code objects of version 5 for gfx1030"));
}

static void refuses_too_many_threads(void) {
    const um_context *context;
    um_launch launch = {.module = "memory", .function = "um_scan", .threads = 256, .args = ""};
    REQUIRE(um_context_get(first, &context) == UM_OK);
    launch.blocks = 1 << 24;
    REQUIRE(refused(context->ops->launch(context, &launch, NULL), UM_UNSUPPORTED, "2^32"));
    launch.blocks--;
    REQUIRE(context->ops->launch(context, &launch, NULL) == UM_OK && stand_in->launches == 1);
}

static void reports_faults_and_recovers(void) {
    void *base = NULL;
    stand_in->load_result = 2;
    REQUIRE(refused(dequantize(second, second, NULL), UM_OUT_OF_MEMORY, "cannot load GPU code"));
    stand_in->load_result = 0;
    stand_in->allocate_result = 2;
    REQUIRE(refused(um_memory_allocate(second, 99, &base), UM_OUT_OF_MEMORY,
                    "99 bytes on hip:1, which is out of memory"));
    stand_in->allocate_result = 0;
    stand_in->launch_result = 719;
    REQUIRE(refused(dequantize(second, second, NULL), UM_DEVICE_FAULT, "planted (HIP error 719)"));
    stand_in->launch_result = 0;
    REQUIRE(dequantize(second, second, NULL) == UM_OK);
    REQUIRE(!base && stand_in->current == 0 && stand_in->last_error == 0);
}

static void is_refused_as_forked(void) {
    int32_t count;
    const char *cause = "the HIP runtime was initialised before a fork";
    REQUIRE(refused(um_device_count(UM_HIP, &count), UM_UNAVAILABLE, cause));
    REQUIRE(refused(dequantize(first, first, NULL), UM_UNAVAILABLE, cause));
    REQUIRE(refused(um_stream_wait(first, NULL), UM_UNAVAILABLE, cause));
    REQUIRE(refused(um_device_prepare(second), UM_UNAVAILABLE, "\"spawn\""));
}

static void names_a_fork(void) {
    REQUIRE(dequantize(first, first, NULL) == UM_OK);
    REQUIRE(passes_in_child(is_refused_as_forked));
    REQUIRE(dequantize(first, first, NULL) == UM_OK);
}

/* Each case runs in a forked child, whose parent might have been using a framework. */
static void suspects_a_fork_when_the_runtime_fails(void) {
    stand_in->allocate_result = 1;
    REQUIRE(refused(dequantize(first, first, NULL), UM_DEVICE_FAULT, "initialised before a fork"));
}

static void (*const tests[])(void) = {
    knows_each_family,
    describes_the_device,
    warns_of_an_overridden_version,
    runs_on_the_tensors_device_and_stream,
    loads_nothing_after_preparing,
    names_architectures_without_code,
    names_a_runtime_too_old_for_the_code,
    refuses_too_many_threads,
    reports_faults_and_recovers,
    names_a_fork,
    suspects_a_fork_when_the_runtime_fails,
};

int main(int argc, char **argv) {
    int failed = 0;
    REQUIRE(argc == 2);
    stand_in = stand_in_load(argv[1]);
    unsetenv("HSA_OVERRIDE_GFX_VERSION");
    for (int i = 0; i < UM_COUNT(tests); i++)
        failed += !passes_in_child(tests[i]);
    printf("%d passed, %d failed\n", UM_COUNT(tests) - failed, failed);
    return failed != 0;
}
