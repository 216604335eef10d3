/* The CUDA back end on cards, drivers and faults that the stand-in driver pretends. The driver is
 * opened once in a process, so each case runs in a child. */
#include <stdlib.h>

#include "../in_child.h"
#include "device/images.h"
#include "stand_in_driver.h"
#include "unmoat/unmoat.h"

#define IMAGES(code)                                                                               \
    {code, "memory", code}, { code, "dequantize", code }
const um_image um_images[] = {
    IMAGES("sm_90a"), IMAGES("sm_80"), IMAGES("ptx80"), IMAGES("ptx70"), {0}};

static const um_device first = {UM_CUDA, 0}, second = {UM_CUDA, 1};

/* The buffers are never read, so host memory stands in for the device's. */
static um_status dequantize(um_device weights_on, um_device out_on, void *stream) {
    static _Alignas(16) float data[8], scales[4], out[64];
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

typedef struct {
    int capability, driver;
    const char *forced, *code;
} code_case;

static const code_case code_cases[] = {
    {90, 99000, NULL, "sm_90a"}, {89, 99000, NULL, "sm_80"},    {120, 99000, NULL, "ptx80"},
    {75, 99000, NULL, "ptx70"},  {90, 99000, "ptx70", "ptx70"}, {90, 99000, "", "sm_90a"},
#if UM_NVCC_MAJOR >= 12
    {90, 11080, NULL, "ptx80"},
#endif
};

static const code_case *wanted;

static void runs_the_right_code(void) {
    stand_in.capability = wanted->capability;
    stand_in.version = wanted->driver;
    if (wanted->forced)
        setenv("UNMOAT_CUDA_CODE", wanted->forced, 1);
    REQUIRE(dequantize(first, first, NULL) == UM_OK);
    REQUIRE(strcmp(stand_in.loaded_image, wanted->code) == 0);
    REQUIRE(stand_in.launch_overlapped == (strcmp(wanted->code, "sm_90a") == 0));
}

static void runs_on_the_tensors_device_and_stream(void) {
    int stream;
    REQUIRE(dequantize(second, second, &stream) == UM_OK);
    REQUIRE(stand_in.launch_device == 1 && stand_in.launch_stream == &stream &&
            stand_in.depth == 0);
    REQUIRE(refused(dequantize(first, second, NULL), UM_INVALID,
                    "out is on cuda:1 but data is on cuda:0"));
    REQUIRE(refused(um_device_prepare((um_device){UM_CUDA, 2}), UM_INVALID, "no device cuda:2"));
    REQUIRE(stand_in.launches == 1);
}

static void loads_nothing_after_preparing(void) {
    stand_in.capability = 80;
    stand_in.version = 11000; /* too old for any cuBLASLt that this machine may have */
    REQUIRE(um_device_prepare(first) == UM_OK);
    REQUIRE(stand_in.loads == 2);
    REQUIRE(dequantize(first, first, NULL) == UM_OK && stand_in.loads == 2);
}

static void names_an_old_driver(void) {
    stand_in.version = 10020;
    REQUIRE(refused(um_device_prepare(first), UM_UNAVAILABLE, "too old: it is for CUDA 10.2"));
}

static void names_an_old_card(void) {
    stand_in.capability = 61;
    REQUIRE(refused(um_device_prepare(first), UM_UNSUPPORTED, "Stand-in is sm_61"));
}

static void names_hidden_devices(void) {
    int32_t count = 7;
    stand_in.init_result = 100;
    setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
    REQUIRE(refused(um_device_count(UM_CUDA, &count), UM_UNAVAILABLE,
                    "CUDA_VISIBLE_DEVICES is \"-1\""));
    REQUIRE(count == 0);
}

static void names_code_that_cannot_run(void) {
    setenv("UNMOAT_CUDA_CODE", "sm_80", 1);
    REQUIRE(refused(um_device_prepare(first), UM_UNAVAILABLE, "UNMOAT_CUDA_CODE=sm_80"));
}

static void reports_faults_and_recovers(void) {
    void *base = NULL;
    stand_in.allocate_result = stand_in.load_result = 2;
    REQUIRE(refused(dequantize(first, first, NULL), UM_OUT_OF_MEMORY, "cannot load GPU code"));
    stand_in.load_result = 0;
    REQUIRE(refused(um_memory_allocate(first, 99, &base), UM_OUT_OF_MEMORY,
                    "cuda:0: cannot allocate 99"));
    stand_in.launch_result = 719;
    REQUIRE(refused(dequantize(first, first, NULL), UM_DEVICE_FAULT, "planted (CUDA error 719)"));
    stand_in.launch_result = 0;
    REQUIRE(dequantize(first, first, NULL) == UM_OK && !base && stand_in.depth == 0);
}

static void frees_without_spoiling_a_capture(void) {
    void *base;
    REQUIRE(um_memory_allocate(first, 99, &base) == UM_OK && um_memory_free(first, base) == UM_OK);
    REQUIRE(stand_in.frees_safely && stand_in.capture_mode == 0);
}

static void is_refused_as_forked(void) {
    int32_t count;
    const char *cause = "the CUDA driver was initialised before a fork";
    REQUIRE(refused(um_device_count(UM_CUDA, &count), UM_UNAVAILABLE, cause));
    REQUIRE(refused(dequantize(first, first, NULL), UM_UNAVAILABLE, cause));
    REQUIRE(refused(um_device_prepare(second), UM_UNAVAILABLE, "\"spawn\""));
}

static void names_a_fork(void) {
    REQUIRE(dequantize(first, first, NULL) == UM_OK);
    REQUIRE(passes_in_child(is_refused_as_forked));
    REQUIRE(dequantize(first, first, NULL) == UM_OK);
}

static void names_a_fork_after_a_framework_started_the_driver(void) {
    stand_in.init_result = 3;
    is_refused_as_forked();
}

static void (*const tests[])(void) = {
    runs_on_the_tensors_device_and_stream,
    loads_nothing_after_preparing,
    names_an_old_driver,
    names_an_old_card,
    names_hidden_devices,
    names_code_that_cannot_run,
    reports_faults_and_recovers,
    frees_without_spoiling_a_capture,
    names_a_fork,
    names_a_fork_after_a_framework_started_the_driver,
};

int main(void) {
    const int count = UM_COUNT(tests) + UM_COUNT(code_cases);
    int failed = 0;
    unsetenv("UNMOAT_CUDA_CODE");
    for (int i = 0; i < UM_COUNT(tests); i++)
        failed += !passes_in_child(tests[i]);
    for (wanted = code_cases; wanted < code_cases + UM_COUNT(code_cases); wanted++)
        failed += !passes_in_child(runs_the_right_code);
    printf("%d passed, %d failed\n", count - failed, failed);
    return failed != 0;
}
