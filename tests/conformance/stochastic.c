/* Stochastic rounding gives the reference's bits. tests/python shows that those have no bias. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "packed.h"

enum { SOURCE = PACKED_OPERANDS, KEY };

typedef struct {
    packed_layout layout;
    int32_t dtype;
    uint64_t position;
    bool key_on_device;
    view_kind view;
} stochastic_case;

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const stochastic_case *spec = test->details;
    const um_quantized q = packed_quantized(&spec->layout, tensors);
    const um_generator generator = {.size = sizeof generator,
                                    .key = {0x0123456789abcdef},
                                    .counter = {5, 6},
                                    .position = spec->position,
                                    .device_key = tensors[KEY]};
    return plan ? um_quantize_stochastic_plan(&tensors[SOURCE], &q, NULL, &generator, call, plan)
                : um_quantize_stochastic(&tensors[SOURCE], &q, NULL, &generator, call);
}

static void run(test_suite *suite, stochastic_case spec) {
    const packed_layout *layout = &spec.layout;
    test_case test = {
        .view = spec.view, .details = &spec, .invoke = invoke, .judge = judge_same_bits};
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "x%" PRId64,
             encoding_describe(layout->encoding).text, um_dtype_name(spec.dtype), layout->shape[0],
             layout->shape[1]);
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    const host_array source = array_new(spec.dtype, layout->ndim, layout->shape);
    for (int64_t i = 0; i < source.count; i++) /* some fall among the type's subnormals */
        array_set(&source, i,
                  i == 1000 ? NAN
                            : ldexpf(random_normal(&random),
                                     (int)(i / 32 % 9) - 4 - (i % 5 ? 0 : (int)(i % 33))));
    packed_add(test.operands, layout, ROLE_OUTPUT);
    test.operands[SOURCE] = (test_operand){"source", ROLE_INPUT, source};
    if (spec.key_on_device) {
        test.operands[KEY] = (test_operand){"device_key", ROLE_INPUT, array_new_flat(UM_U32, 2)};
        random_fill_bytes(&random, &test.operands[KEY].array);
    }
    host_array arrays[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++)
        arrays[i] = test.operands[i].array;
    run_reference(&test, arrays);
    suite_run(suite, &test);
}

static const stochastic_case cases[] = {
    {{MXFP4(PLAIN), 2, {0, 32}}, UM_F32},
    {{MXFP4(PLAIN), 2, {45, 96}}, UM_F32, .position = 1},
    {{MXFP4(PLAIN), 2, {9, 64}}, UM_BF16, .key_on_device = true, .view = VIEW_TRANSPOSED},
    {{NVFP4(PLAIN), 2, {45, 48}}, UM_F32, .position = 1ull << 40},
    {{NVFP4(SCALED), 2, {101, 48}}, UM_F16, .key_on_device = true},
    {{E4M3(PLAIN), 2, {45, 96}}, UM_F32, .position = 8},
    {{E5M2(PLAIN), 2, {45, 96}}, UM_BF16},
    {{E5M2(PLAIN), 2, {45, 96}}, UM_F32},
};

void test_stochastic(test_suite *suite) {
    suite_begin(suite, "stochastic", NULL);
    for (int i = 0; i < UM_COUNT(cases); i++)
        run(suite, cases[i]);
    if (suite->full)
        run(suite, (stochastic_case){{NVFP4(SCALED), 2, {1001, 1024}}, UM_BF16, .position = 3});
    suite_end(suite);
}
