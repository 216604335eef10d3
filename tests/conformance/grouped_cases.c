/* The shapes on which `grouped_linear` is tested. Columns: dtype, tokens, n, k, encoding, routing
 * (experts, top_k, ids). */
#include "linear.h"

/* clang-format off */

/* Each runs in both directions. */
static const linear_case edge_cases[] = {
    /* Sizes of 0 and 1. */
    {UM_BF16, 0, 8, 64, MXFP4(PLAIN), .routing = {3, 2, IDS_EVEN, UM_I32}, .bias = true},
    {UM_F16, 3, 8, 64, MXFP4(PLAIN), .routing = {3, 0, IDS_EVEN, UM_I64}, .bias = true},
    {UM_BF16, 3, 8, 32, MXFP4(CDNA4), .routing = {0, 2, IDS_NO_EXPERT, UM_I32}, .bias = true},
    {UM_BF16, 3, 0, 64, NF4(64, NESTED), .routing = {3, 2, IDS_EVEN, UM_I32}, .bias = true},
    {UM_BF16, 5, 17, 0, MXFP4(PLAIN), .routing = {3, 2, IDS_WILD, UM_I32}, .bias = true},
    {UM_F32, 1, 1, 1, NF4(64, PLAIN), .routing = {1, 1, IDS_EVEN, UM_I64}, .own_rows = true},

    /* Every format. */
    {UM_BF16, 1, 130, 96, MXFP4(PLAIN), .routing = {8, 4, IDS_EVEN, UM_I32}, .bias = true},
    {UM_F16, 2, 67, 160, MXFP4(CDNA4), .routing = {5, 3, IDS_REPEATED, UM_I64}, .bias = true},
    {UM_F32, 5, 40, 64, MXFP4(CDNA4), .routing = {6, 2, IDS_SKEWED, UM_I32}, .own_rows = true},
    {UM_BF16, 16, 48, 128, NF4(64, PLAIN), .routing = {4, 2, IDS_EVEN, UM_I64}, .bias = true},
    {UM_F16, 5, 130, 96, NF4(64, NESTED), .routing = {3, 2, IDS_EVEN, UM_I32}, .own_rows = true},
    {UM_BF16, 5, 33, 71, NF4(32, NESTED_OWN_MAP), .routing = {5, 2, IDS_WILD, UM_I32},
     .bias = true},
    {UM_F32, 16, 17, 33, {UM_FP4, 64, PLAIN}, .routing = {4, 1, IDS_EVEN, UM_I32},
     .own_rows = true},
    {UM_BF16, 5, 35, 80, NVFP4(SCALED_CDNA4), .routing = {3, 2, IDS_EVEN, UM_I64}, .bias = true},
    {UM_F16, 5, 64, 64, NVFP4(PLAIN), .routing = {3, 2, IDS_EVEN, UM_I32}},
    {UM_F16, 5, 33, 96, E4M3(CDNA4), .routing = {3, 2, IDS_EVEN, UM_I32}, .bias = true},
    {UM_BF16, 5, 64, 32, E5M2(PLAIN), .routing = {3, 2, IDS_EVEN, UM_I32}, .own_rows = true},

    {UM_BF16, 9, 40, 96, MXFP4(PLAIN), .routing = {3, 3, IDS_WILD, UM_I64}, .bias = true,
     .pattern = LINEAR_EXACT},
    {UM_BF16, 5, 37, 224, MXFP4(CDNA4), .routing = {3, 2, IDS_EVEN, UM_I32},
     .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 9, 37, 160, MXFP4(PLAIN), .routing = {3, 1, IDS_EVEN, UM_I32},
     .pattern = LINEAR_NAN_SCALES},
    {UM_F32, 9, 20, 160, MXFP4(CDNA4), .routing = {3, 1, IDS_EVEN, UM_I32},
     .pattern = LINEAR_NAN_SCALES},

    /* Ids that name no expert, and the laws. */
    {UM_BF16, 4, 24, 32, MXFP4(PLAIN), .routing = {3, 3, IDS_NO_EXPERT, UM_I64}, .bias = true},
    {UM_BF16, 8, 40, 96, MXFP4(PLAIN), .routing = {4, 4, IDS_WILD, UM_I64, NAN_TOKENS_STAY_APART},
     .bias = true},
    {UM_F32, 8, 24, 32, MXFP4(PLAIN), .routing = {5, 2, IDS_EVEN, UM_I32, HALVES_ADD_UP},
     .bias = true},
    {UM_BF16, 2, 32, 32, MXFP4(PLAIN), .routing = {2, 2, IDS_EVEN, UM_I32, WORKSPACE_FOLLOWS_IDS}},

    /* Hundreds of tokens or of experts, and tiles of every height. */
    {UM_BF16, 40, 24, 64, MXFP4(PLAIN), .routing = {3, 2, IDS_EVEN, UM_I32}, .bias = true},
    {UM_F16, 75, 24, 64, NF4(64, NESTED), .routing = {3, 2, IDS_EVEN, UM_I32}},
    {UM_BF16, 129, 40, 32, MXFP4(CDNA4), .routing = {3, 1, IDS_ONE_EXPERT, UM_I32},
     .own_rows = true},
    {UM_BF16, 130, 17, 64, MXFP4(PLAIN), .routing = {2, 2, IDS_ONE_EXPERT, UM_I64}, .bias = true},
    {UM_BF16, 350, 16, 32, MXFP4(PLAIN), .routing = {12, 3, IDS_SKEWED, UM_I32}, .bias = true},
    {UM_F16, 12, 16, 32, MXFP4(PLAIN), .routing = {520, 2, IDS_EVEN, UM_I64}, .bias = true},

    {UM_BF16, 5, 24, 64, MXFP4(PLAIN), .routing = {3, 2, IDS_WILD, UM_I32}, .bias = true,
     .view = VIEW_SHIFTED},
    {UM_F16, 3, 24, 32, NF4(32, NESTED), .routing = {3, 2, IDS_EVEN, UM_I64}, .bias = true,
     .view = VIEW_GAPPED},
    {UM_BF16, 3, 40, 64, MXFP4(CDNA4), .routing = {3, 2, IDS_EVEN, UM_I32}, .view = VIEW_PADDED},
    {UM_BF16, 3, 24, 32, MXFP4(PLAIN), .routing = {3, 2, IDS_ONE_EXPERT, UM_I32},
     .view = VIEW_REPEATED},
};

/* More work items than a small device has units, and sums long enough for pipelines to wrap. */
static const linear_case long_cases[] = {
    {UM_BF16, 5, 270, 1120, MXFP4(PLAIN), .routing = {4, 2, IDS_EVEN, UM_I32}, .bias = true},
    {UM_BF16, 11, 32, 1120, MXFP4(PLAIN), .routing = {2, 1, IDS_ONE_EXPERT, UM_I32},
     .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 3, 48, 576, MXFP4(PLAIN), .routing = {3, 2, IDS_WILD, UM_I32},
     .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 2, 16, 4064, MXFP4(PLAIN), .routing = {2, 2, IDS_EVEN, UM_I32},
     .pattern = LINEAR_EXACT},
    {UM_BF16, 41, 16, 1344, MXFP4(PLAIN), .routing = {2, 1, IDS_ONE_EXPERT, UM_I32},
     .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 5, 1120, 64, MXFP4(PLAIN), .routing = {2, 2, IDS_EVEN, UM_I32},
     .pattern = LINEAR_SPREAD_SCALES, .backward = true},
    {UM_F16, 24, 20, 1344, NF4(64, NESTED), .routing = {9, 2, IDS_EVEN, UM_I32}},
    {UM_BF16, 8, 1111, 96, MXFP4(CDNA4), .routing = {8, 2, IDS_EVEN, UM_I32}, .backward = true},
};

static const linear_case layer_cases[] = {
    {UM_BF16, 1, 2880, 2880, MXFP4(PLAIN), .routing = {3, 4, IDS_EVEN, UM_I32}, .bias = true},
    {UM_BF16, 128, 1440, 2880, MXFP4(CDNA4), .routing = {4, 4, IDS_EVEN, UM_I64},
     .pattern = LINEAR_EXACT},
    {UM_BF16, 1500, 600, 352, MXFP4(PLAIN), .routing = {32, 4, IDS_SKEWED, UM_I32}, .bias = true},
    {UM_BF16, 100, 520, 288, MXFP4(PLAIN), .routing = {64, 4, IDS_EVEN, UM_I32},
     .pattern = LINEAR_SPREAD_SCALES},
    {UM_F16, 900, 384, 256, NF4(64, NESTED), .routing = {100, 3, IDS_WILD, UM_I64},
     .own_rows = true},
    {UM_BF16, 600, 1200, 544, MXFP4(PLAIN), .routing = {16, 4, IDS_SKEWED, UM_I32},
     .backward = true},
    {UM_F16, 300, 512, 320, NF4(64, PLAIN), .routing = {40, 2, IDS_EVEN, UM_I32}, .backward = true},
};

/* clang-format on */

void test_grouped_linear(test_suite *suite) {
    suite_begin(suite, "grouped_linear", um_grouped_linear_kernel_name);
    for (int i = 0; i < UM_COUNT(edge_cases); i++)
        run_both_directions(suite, edge_cases[i]);
    for (int i = 0; i < UM_COUNT(long_cases); i++)
        run_linear_case(suite, long_cases[i]);
    run_rounding_cases(suite, true);
    for (int i = 0; suite->full && i < UM_COUNT(layer_cases); i++)
        run_linear_case(suite, layer_cases[i]);
    suite_end(suite);
}
