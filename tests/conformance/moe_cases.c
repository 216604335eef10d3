/* The shapes on which `moe` is tested. Columns: dtype, tokens, hidden, inner, encoding, routing
 * (experts, top_k, ids), the gammas' dtype. */
#include "moe.h"

#define BIASES .gate_up_bias = true, .down_bias = true

/* clang-format off */

/* Each runs in both directions. */
static const moe_case edge_cases[] = {
    /* Sizes of 0. */
    {UM_BF16, 0, 64, 32, MXFP4(PLAIN), {4, 2, IDS_EVEN, UM_I32}, UM_BF16, BIASES},
    {UM_F16, 3, 64, 32, MXFP4(PLAIN), {4, 0, IDS_EVEN, UM_I64}, UM_F32, BIASES},
    {UM_BF16, 3, 32, 64, MXFP4(CDNA4), {0, 2, IDS_NO_EXPERT, UM_I64}, UM_F32, BIASES},
    {UM_BF16, 3, 32, 0, MXFP4(PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_F32, BIASES},
    {UM_F32, 3, 0, 32, NF4(64, PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_F32, BIASES},

    /* A few tokens, in every format. */
    {UM_BF16, 1, 96, 160, MXFP4(PLAIN), {8, 4, IDS_EVEN, UM_I32}, UM_BF16, BIASES},
    {UM_F16, 1, 128, 64, NF4(64, NESTED), {3, 1, IDS_EVEN, UM_I64}, .silu = true},
    {UM_F32, 2, 64, 96, MXFP4(CDNA4), {5, 3, IDS_EVEN, UM_I64}, UM_F32, BIASES},
    {UM_BF16, 2, 160, 64, MXFP4(CDNA4), {5, 2, IDS_REPEATED, UM_I32}, UM_F32, .silu = true},
    {UM_F16, 5, 96, 32, MXFP4(PLAIN), {6, 2, IDS_SKEWED, UM_I32}, UM_F16, .down_bias = true},
    {UM_BF16, 5, 64, 128, NF4(64, PLAIN), {4, 2, IDS_EVEN, UM_I64}, UM_BF16, .silu = true},
    {UM_BF16, 5, 48, 80, NVFP4(SCALED), {4, 2, IDS_EVEN, UM_I32}, UM_F32, BIASES},
    {UM_F16, 5, 64, 32, NVFP4(CDNA4), {3, 2, IDS_EVEN, UM_I32}, .gate_up_bias = true},
    {UM_BF16, 5, 96, 32, E4M3(PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_F16, BIASES, .silu = true},
    {UM_F16, 5, 32, 96, E5M2(CDNA4), {3, 2, IDS_EVEN, UM_I64}, UM_BF16, BIASES},
    {UM_F32, 5, 33, 47, NF4(64, NESTED), {5, 2, IDS_WILD, UM_I32}, UM_F32, BIASES},
    {UM_BF16, 16, 71, 35, {UM_FP4, 32, PLAIN}, {4, 2, IDS_EVEN, UM_I32}, UM_F32, .silu = true},
    {UM_F16, 5, 96, 32, NF4(128, NESTED_OWN_MAP), {3, 2, IDS_EVEN, UM_I32}, UM_F16, BIASES},
    {UM_BF16, 16, 64, 32, MXFP4(PLAIN), {8, 4, IDS_EVEN, UM_I64}, UM_BF16, BIASES, .alpha = 0.75f,
     .limit = 2.5f},

    /* Two formats in one layer. */
    {UM_BF16, 5, 64, 64, MXFP4(PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_F32, NF4(64, NESTED), BIASES},
    {UM_BF16, 16, 64, 32, NF4(32, PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_F32, MXFP4(CDNA4),
     .silu = true},
    {UM_F16, 2, 64, 48, E4M3(CDNA4), {3, 2, IDS_EVEN, UM_I64}, UM_F16, NVFP4(SCALED_CDNA4), BIASES},

    /* Ids that name no expert, and the laws. */
    {UM_BF16, 1, 64, 32, MXFP4(PLAIN), {3, 8, IDS_WILD, UM_I64}, UM_F32, BIASES},
    {UM_BF16, 4, 32, 32, MXFP4(PLAIN), {3, 3, IDS_NO_EXPERT, UM_I64}, UM_BF16, BIASES},
    {UM_BF16, 8, 64, 32, MXFP4(PLAIN), {32, 4, IDS_WILD, UM_I64, NAN_TOKENS_STAY_APART}, UM_BF16,
     BIASES},
    {UM_F16, 40, 32, 32, NF4(32, PLAIN), {3, 2, IDS_WILD, UM_I32, NAN_TOKENS_STAY_APART}, UM_F32,
     .silu = true},
    {UM_F32, 4, 32, 32, MXFP4(PLAIN), {2, 2, IDS_EVEN, UM_I32, NAN_TOKENS_STAY_APART},
     .no_grad_gammas = true},
    {UM_BF16, 16, 32, 32, MXFP4(CDNA4), {7, 3, IDS_EVEN, UM_I64, HALVES_ADD_UP}, UM_F32, BIASES},
    {UM_BF16, 2, 32, 32, MXFP4(PLAIN), {2, 2, IDS_EVEN, UM_I32, WORKSPACE_FOLLOWS_IDS}, UM_F32,
     BIASES},

    /* Hundreds of tokens or of experts. */
    {UM_BF16, 140, 32, 32, MXFP4(PLAIN), {4, 1, IDS_ONE_EXPERT, UM_I32}, UM_BF16, BIASES},
    {UM_F16, 135, 32, 32, MXFP4(CDNA4), {3, 2, IDS_ONE_EXPERT, UM_I64}, .silu = true},
    {UM_BF16, 300, 32, 32, MXFP4(PLAIN), {12, 2, IDS_SKEWED, UM_I32}, UM_F32, BIASES},
    {UM_BF16, 9, 32, 32, MXFP4(PLAIN), {300, 2, IDS_EVEN, UM_I32}, UM_BF16, BIASES,
     .no_grad_gammas = true},

    /* More work items than a small device has units, and sums long enough for pipelines to wrap. */
    {UM_BF16, 2, 1120, 96, MXFP4(PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_BF16, BIASES},
    {UM_BF16, 3, 544, 512, MXFP4(PLAIN), {2, 2, IDS_EVEN, UM_I32}, UM_BF16, BIASES},

    {UM_BF16, 5, 64, 32, MXFP4(PLAIN), {3, 2, IDS_WILD, UM_I64}, UM_F32, BIASES,
     .view = VIEW_SHIFTED},
    {UM_F16, 3, 32, 32, NF4(32, NESTED), {3, 2, IDS_EVEN, UM_I32}, UM_F16, NF4(32, NESTED_OWN_MAP),
     BIASES, .view = VIEW_REVERSED},
    {UM_BF16, 3, 32, 64, MXFP4(CDNA4), {3, 2, IDS_EVEN, UM_I32}, UM_BF16, BIASES,
     .view = VIEW_TRANSPOSED},
    {UM_BF16, 3, 64, 32, MXFP4(PLAIN), {3, 2, IDS_EVEN, UM_I64}, UM_BF16, BIASES,
     .view = VIEW_ALIGNED_16},
};

static const moe_case rounding_cases[] = {
    {UM_BF16, 2, 544, 512, MXFP4(PLAIN), {3, 2, IDS_EVEN, UM_I32}, UM_BF16, BIASES, .may_round = true},
    {UM_F32, 40, 96, 64, NF4(64, NESTED), {3, 2, IDS_WILD, UM_I64}, UM_F32, .silu = true,
     .may_round = true},
};

static const moe_case layer_cases[] = {
    {UM_BF16, 1, 2880, 2880, MXFP4(PLAIN), {4, 4, IDS_EVEN, UM_I32}, UM_BF16, BIASES},
    {UM_BF16, 128, 2880, 2880, MXFP4(PLAIN), {3, 2, IDS_EVEN, UM_I64}, UM_BF16, BIASES},
    {UM_BF16, 24, 2880, 736, MXFP4(CDNA4), {4, 2, IDS_WILD, UM_I32}, UM_F32, BIASES,
     .backward = true},
    {UM_BF16, 16, 736, 352, MXFP4(CDNA4), {32, 4, IDS_EVEN, UM_I32}, UM_BF16, BIASES},
    {UM_BF16, 256, 352, 288, MXFP4(PLAIN), {32, 4, IDS_EVEN, UM_I32, NAN_TOKENS_STAY_APART},
     UM_BF16, BIASES},
    {UM_BF16, 2000, 352, 288, MXFP4(PLAIN), {32, 4, IDS_SKEWED, UM_I32}, UM_BF16, BIASES},
    {UM_F16, 700, 256, 192, NF4(64, NESTED), {128, 8, IDS_EVEN, UM_I64}, UM_F32, .silu = true},
    {UM_BF16, 700, 288, 352, MXFP4(PLAIN), {32, 4, IDS_SKEWED, UM_I64, HALVES_ADD_UP}, UM_BF16,
     BIASES, .backward = true},
    {UM_BF16, 500, 512, 256, NF4(64, PLAIN), {8, 2, IDS_EVEN, UM_I64}, UM_F32, .silu = true,
     .backward = true},
    {UM_F32, 200, 160, 224, MXFP4(PLAIN), {16, 4, IDS_WILD, UM_I32}, UM_F32, BIASES},
    {UM_BF16, 300, 320, 192, NVFP4(SCALED), {9, 3, IDS_EVEN, UM_I32}, UM_F32, E4M3(PLAIN), BIASES},
    {UM_BF16, 3000, 32, 32, MXFP4(PLAIN), {1100, 4, IDS_WILD, UM_I64}, UM_F32, BIASES},
    {UM_F16, 70001, 32, 32, MXFP4(PLAIN), {5, 2, IDS_WILD, UM_I32}, UM_F16, BIASES},
};

/* clang-format on */

void test_moe(test_suite *suite) {
    suite_begin(suite, "moe", um_moe_kernel_name);
    for (int i = 0; i < 2 * UM_COUNT(edge_cases); i++) {
        moe_case spec = edge_cases[i / 2];
        spec.backward = i % 2;
        run_moe_case(suite, spec);
    }
    for (int i = 0; suite->device.backend == UM_CPU && i < UM_COUNT(rounding_cases); i++)
        run_moe_case(suite, rounding_cases[i]);
    for (int i = 0; suite->full && i < UM_COUNT(layer_cases); i++)
        run_moe_case(suite, layer_cases[i]);
    suite_end(suite);
}
