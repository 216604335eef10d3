/* Products that may round their activations. Columns: dtype, m, n, k, encoding. */
#include "linear.h"

static const linear_case cases[] = {
    /* Whole spans, spans that overlap, and slabs that end within a vector. */
    {UM_F32, 1, 131, 512, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F32, 2, 67, 576, {UM_NF4, 64, NESTED}, .bias = false},
    {UM_F32, 3, 33, 544, {UM_NF4, 64, NESTED_OWN_MAP}, .bias = true},
    {UM_F32, 4, 1, 1120, {UM_NF4, 32, PLAIN}, .bias = true},
    {UM_F32, 7, 40, 640, {UM_NF4, 256, PLAIN}, .bias = false},
    {UM_F32, 5, 35, 704, {UM_FP4, 64, PLAIN}, .bias = true},
    {UM_F32, 16, 18, 608, {UM_FP4, 32, NESTED}, .bias = false},
    {UM_F32, 1, 70, 1056, MXFP4(PLAIN), .bias = true},
    {UM_F32, 6, 33, 544, MXFP4(CDNA4), .bias = false},
    {UM_F32, 49, 33, 32, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F32, 35, 65, 608, MXFP4(CDNA4), .bias = true},
    {UM_BF16, 1, 300, 576, {UM_NF4, 64, NESTED}, .bias = true, .view = VIEW_SHIFTED},
    {UM_F16, 70, 40, 576, {UM_NF4, 64, PLAIN}, .bias = true, .view = VIEW_REVERSED},
    {UM_BF16, 600, 17, 96, MXFP4(PLAIN), .bias = true},

    {UM_F32, 3, 20, 512, {UM_NF4, 64, PLAIN}, .pattern = LINEAR_NAN_TOKEN},
    {UM_F32, 3, 48, 576, MXFP4(PLAIN), .pattern = LINEAR_NAN_SCALES},
    {UM_F32, 3, 20, 1120, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_F32, 2, 20, 512, {UM_NF4, 64, PLAIN}, .pattern = LINEAR_LARGE_INPUT},
    {UM_F32, 2, 20, 512, {UM_NF4, 64, NESTED}, .pattern = LINEAR_TINY_SCALES},
    {UM_F32, 2, 20, 512, {UM_FP4, 64, PLAIN}, .pattern = LINEAR_LARGE_SCALES},
};

void run_rounding_cases(test_suite *suite, bool grouped) {
    for (int i = 0; suite->device.backend == UM_CPU && i < UM_COUNT(cases); i += 1 + grouped) {
        linear_case spec = cases[i];
        spec.may_round = true;
        if (grouped)
            spec.routing = (routing){3, 2, i % 4 ? IDS_WILD : IDS_EVEN, UM_I32};
        run_linear_case(suite, spec);
    }
}
