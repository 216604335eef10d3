/* The shapes on which `linear` is tested. Columns: dtype, m, n, k, encoding. */
#include "linear.h"

static const linear_case edge_cases[] = {
    /* Sizes of 0 and 1. */
    {UM_BF16, 0, 8, 64, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F16, 3, 0, 64, {UM_NF4, 64, NESTED}, .bias = true},
    {UM_BF16, 3, 17, 0, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F16, 20, 5, 0, {UM_FP4, 64, NESTED}, .bias = false},
    {UM_F32, 2, 5, 0, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F32, 1, 1, 1, {UM_NF4, 64, PLAIN}, .bias = false},
    {UM_BF16, 5, 70, 1, {UM_FP4, 32, PLAIN}, .bias = true},
    {UM_BF16, 0, 8, 64, {UM_NF4, 64, PLAIN}, .backward = true},
    {UM_F16, 3, 0, 64, {UM_NF4, 64, NESTED}, .backward = true},
    {UM_F32, 3, 17, 0, {UM_NF4, 64, PLAIN}, .backward = true},
    {UM_F32, 1, 1, 1, {UM_FP4, 64, PLAIN}, .backward = true},

    /* Bytes and blocks that cross rows. */
    {UM_F32, 3, 17, 33, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_BF16, 1, 300, 71, {UM_NF4, 32, NESTED}, .bias = false},
    {UM_F16, 37, 33, 1001, {UM_FP4, 64, NESTED}, .bias = true},
    {UM_BF16, 4, 65, 80, {UM_NF4, 64, PLAIN}, .bias = false},
    {UM_F32, 9, 130, 96, {UM_NF4, 64, NESTED}, .bias = true},
    {UM_BF16, 6, 130, 320, {UM_NF4, 4096, PLAIN}, .bias = true},
    {UM_F16, 2, 130, 96, {UM_FP4, 4096, NESTED}, .bias = false},

    /* f32, and enough tokens for the kernels that decode first. */
    {UM_F32, 1, 300, 1024, {UM_NF4, 64, NESTED_OWN_MAP}, .bias = true},
    {UM_F32, 2, 130, 4160, {UM_FP4, 128, PLAIN}, .bias = false},
    {UM_F32, 70, 130, 320, {UM_NF4, 32, PLAIN}, .bias = true},
    {UM_BF16, 300, 40, 192, {UM_NF4, 64, NESTED}, .bias = true, .batch = 4},
    {UM_F16, 129, 70, 160, {UM_NF4, 256, NESTED_OWN_MAP}, .bias = true},

    /* Many rows and a long k at once, so that pipelines wrap without k being split. */
    {UM_BF16, 1, 1100, 4160, {UM_NF4, 64, NESTED}, .bias = false},
    {UM_F16, 4, 520, 3616, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_BF16, 9, 520, 3648, {UM_FP4, 64, NESTED_OWN_MAP}, .bias = true},
    {UM_BF16, 17, 300, 2880, {UM_NF4, 64, NESTED}, .bias = false},
    {UM_F16, 33, 300, 2080, {UM_NF4, 32, NESTED}, .bias = false},
    {UM_BF16, 65, 260, 1600, {UM_NF4, 64, PLAIN}, .bias = true},

    {UM_F32, 5, 33, 257, {UM_FP4, 32, PLAIN}, .bias = true, .pattern = LINEAR_EXACT},
    {UM_BF16, 8, 130, 1024, {UM_NF4, 64, PLAIN}, .bias = true, .pattern = LINEAR_EXACT},
    {UM_F16, 24, 17, 2912, {UM_FP4, 32, PLAIN}, .bias = true, .pattern = LINEAR_EXACT},
    {UM_BF16, 100, 70, 256, {UM_FP4, 64, PLAIN}, .pattern = LINEAR_EXACT},
    {UM_F32, 3, 100, 33, {UM_NF4, 64, PLAIN}, .pattern = LINEAR_NAN_TOKEN},
    {UM_BF16, 5, 70, 96, {UM_NF4, 64, NESTED}, .bias = true, .pattern = LINEAR_NAN_TOKEN},
    {UM_F16, 40, 17, 320, {UM_FP4, 64, PLAIN}, .pattern = LINEAR_NAN_TOKEN},
    {UM_BF16, 4, 70, 256, {UM_NF4, 64, PLAIN}, .bias = true, .pattern = LINEAR_LARGE_INPUT},
    {UM_F16, 4, 70, 256, {UM_NF4, 64, PLAIN}, .pattern = LINEAR_LARGE_INPUT},
    {UM_F32, 4, 70, 256, {UM_FP4, 64, NESTED}, .pattern = LINEAR_LARGE_INPUT},
    {UM_BF16, 4, 70, 256, {UM_NF4, 64, NESTED}, .pattern = LINEAR_TINY_SCALES},
    {UM_F16, 4, 70, 256, {UM_NF4, 64, PLAIN}, .bias = true, .pattern = LINEAR_TINY_SCALES},
    {UM_BF16, 4, 70, 256, {UM_FP4, 64, PLAIN}, .pattern = LINEAR_LARGE_SCALES},
    {UM_F16, 4, 70, 256, {UM_NF4, 64, NESTED}, .pattern = LINEAR_LARGE_SCALES},

    {UM_BF16, 6, 50, 192, {UM_NF4, 64, NESTED}, .bias = true, .view = VIEW_SHIFTED},
    {UM_F16, 9, 33, 320, {UM_NF4, 64, PLAIN}, .bias = true, .view = VIEW_SHIFTED},
    {UM_BF16, 20, 40, 256, {UM_NF4, 64, PLAIN}, .bias = true, .view = VIEW_ALIGNED_16},
    {UM_F16, 6, 50, 96, {UM_FP4, 64, PLAIN}, .view = VIEW_TRANSPOSED, .batch = 2},
    {UM_F32, 7, 40, 65, {UM_NF4, 32, NESTED_OWN_MAP}, .bias = true, .view = VIEW_REVERSED},
    {UM_BF16, 3, 90, 128, {UM_NF4, 32, NESTED}, .bias = true, .view = VIEW_GAPPED},
    {UM_BF16, 12, 30, 64, {UM_NF4, 64, PLAIN}, .view = VIEW_PADDED, .batch = 3},
    {UM_F16, 5, 60, 64, {UM_NF4, 64, PLAIN}, .view = VIEW_REPEATED},

    {UM_BF16, 1, 130, 320, {UM_NF4, 64, NESTED}, .backward = true},
    {UM_F16, 7, 17, 96, {UM_FP4, 64, PLAIN}, .backward = true},
    {UM_F32, 5, 300, 71, {UM_NF4, 32, NESTED_OWN_MAP}, .backward = true},
    {UM_BF16, 70, 96, 288, {UM_NF4, 32, PLAIN}, .backward = true, .batch = 2},
    {UM_F16, 3, 2880, 130, {UM_NF4, 4096, NESTED}, .backward = true},
    {UM_F32, 33, 64, 512, {UM_FP4, 128, PLAIN}, .backward = true},
    {UM_BF16, 9, 1, 33, {UM_NF4, 64, PLAIN}, .backward = true},
    {UM_BF16, 20, 128, 64, {UM_FP4, 32, PLAIN}, .backward = true, .pattern = LINEAR_EXACT},
    {UM_F16, 5, 33, 96, {UM_NF4, 64, PLAIN}, .backward = true, .pattern = LINEAR_NAN_TOKEN},
    {UM_BF16, 4, 64, 128, {UM_NF4, 64, PLAIN}, .backward = true, .pattern = LINEAR_LARGE_INPUT},
    {UM_BF16, 6, 50, 96, {UM_NF4, 64, NESTED}, .backward = true, .view = VIEW_TRANSPOSED},
    {UM_F32, 6, 50, 64, {UM_NF4, 64, PLAIN}, .backward = true, .view = VIEW_REPEATED},
};

/* Each runs in both directions. */
static const linear_case microscaled_cases[] = {
    {UM_BF16, 0, 8, 64, MXFP4(PLAIN), .bias = true},
    {UM_F16, 3, 0, 64, MXFP4(CDNA4), .bias = true},
    {UM_BF16, 3, 17, 0, NVFP4(SCALED), .bias = true},
    {UM_F32, 1, 1, 16, NVFP4(PLAIN), .bias = false},

    /* Every format and layout, with k at each distance from a multiple of 256. */
    {UM_BF16, 1, 300, 96, MXFP4(PLAIN), .bias = true},
    {UM_F16, 1, 131, 320, MXFP4(CDNA4), .bias = false},
    {UM_F32, 3, 67, 384, MXFP4(CDNA4), .bias = true},
    {UM_F32, 20, 33, 160, MXFP4(PLAIN), .bias = false},
    {UM_BF16, 2, 70, 48, NVFP4(PLAIN), .bias = true},
    {UM_F16, 17, 33, 208, NVFP4(SCALED_CDNA4), .bias = true},
    {UM_BF16, 7, 130, 320, NVFP4(SCALED), .bias = false},
    {UM_F32, 4, 65, 96, NVFP4(SCALED), .bias = true},
    {UM_F16, 3, 48, 256, NVFP4(CDNA4), .bias = false},
    {UM_BF16, 1, 130, 192, E4M3(PLAIN), .bias = true},
    {UM_F16, 18, 33, 96, E4M3(CDNA4), .bias = false},
    {UM_F32, 5, 40, 288, E4M3(PLAIN), .bias = false},
    {UM_BF16, 33, 35, 160, E5M2(CDNA4), .bias = true},
    {UM_F16, 4, 70, 128, E5M2(PLAIN), .bias = true},
    {UM_F32, 2, 17, 32, E5M2(PLAIN), .bias = true},

    {UM_BF16, 8, 70, 352, MXFP4(PLAIN), .bias = true, .pattern = LINEAR_EXACT},
    {UM_F16, 20, 40, 128, MXFP4(CDNA4), .pattern = LINEAR_EXACT},
    {UM_F32, 3, 33, 96, MXFP4(PLAIN), .bias = true, .pattern = LINEAR_EXACT},
    {UM_BF16, 5, 33, 112, NVFP4(SCALED), .bias = true, .pattern = LINEAR_EXACT},
    {UM_F16, 5, 33, 96, E4M3(PLAIN), .pattern = LINEAR_EXACT},
    {UM_BF16, 5, 33, 96, E5M2(CDNA4), .pattern = LINEAR_EXACT},
    {UM_BF16, 1, 70, 288, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 20, 40, 320, MXFP4(CDNA4), .pattern = LINEAR_SPREAD_SCALES},
    {UM_F32, 4, 70, 224, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 4, 70, 96, NVFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 4, 40, 224, E4M3(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_F32, 4, 40, 224, E5M2(CDNA4), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 1, 130, 352, MXFP4(PLAIN), .bias = true, .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 18, 37, 288, MXFP4(CDNA4), .pattern = LINEAR_NAN_SCALES},
    {UM_F32, 3, 37, 224, MXFP4(PLAIN), .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 3, 37, 112, NVFP4(SCALED), .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 3, 37, 224, E4M3(PLAIN), .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 5, 37, 96, MXFP4(PLAIN), .bias = true, .pattern = LINEAR_NAN_TOKEN},
    {UM_BF16, 4, 40, 128, MXFP4(PLAIN), .pattern = LINEAR_LARGE_INPUT},
    {UM_F16, 4, 40, 128, MXFP4(PLAIN), .pattern = LINEAR_LARGE_INPUT},
    {UM_BF16, 4, 40, 128, MXFP4(PLAIN), .pattern = LINEAR_TINY_SCALES},
    {UM_F16, 4, 40, 128, MXFP4(PLAIN), .pattern = LINEAR_TINY_SCALES},
    {UM_BF16, 4, 40, 128, NVFP4(SCALED), .pattern = LINEAR_LARGE_SCALES},
    {UM_F16, 4, 40, 128, MXFP4(PLAIN), .pattern = LINEAR_LARGE_SCALES},

    {UM_BF16, 6, 50, 96, MXFP4(PLAIN), .bias = true, .view = VIEW_SHIFTED},
    {UM_BF16, 6, 50, 96, MXFP4(PLAIN), .bias = true, .view = VIEW_ALIGNED_16},
    {UM_F16, 6, 40, 64, NVFP4(SCALED_CDNA4), .view = VIEW_TRANSPOSED, .batch = 2},
    {UM_BF16, 3, 20, 64, E4M3(PLAIN), .bias = true, .view = VIEW_REVERSED},
};

/* More work items than a small device has units, and sums long enough for pipelines to wrap. */
static const linear_case long_cases[] = {
    {UM_BF16, 2, 1700, 1120, MXFP4(PLAIN), .bias = true},
    {UM_BF16, 5, 70, 2880, MXFP4(CDNA4), .bias = true},
    {UM_F16, 17, 130, 1408, MXFP4(PLAIN), .bias = false},
    {UM_BF16, 130, 24, 1216, MXFP4(PLAIN), .bias = true},
    /* Rows of whole pairs of scales, and of whole quads of pairs. */
    {UM_BF16, 1, 260, 4352, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_F16, 13, 70, 2368, MXFP4(PLAIN), .bias = true, .pattern = LINEAR_EXACT},
    {UM_BF16, 9, 40, 768, MXFP4(PLAIN), .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 21, 260, 3072, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 29, 140, 2304, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 50, 37, 320, MXFP4(PLAIN), .bias = true, .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 20, 40, 256, MXFP4(PLAIN), .pattern = LINEAR_TINY_SCALES},
    {UM_BF16, 800, 17, 96, MXFP4(PLAIN), .bias = true},
    /* On six units, each width of Hopper's wide tiles: split, halved, and halved to no token. */
    {UM_BF16, 200, 24, 1056, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 550, 24, 96, {UM_FP4, 32, PLAIN}, .pattern = LINEAR_EXACT},
    {UM_F16, 900, 24, 96, {UM_NF4, 64, PLAIN}, .pattern = LINEAR_NAN_TOKEN},
    {UM_F16, 1537, 24, 96, MXFP4(CDNA4), .bias = true, .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 1300, 24, 96, MXFP4(PLAIN), .bias = true},
    {UM_BF16, 1000, 130, 96, {UM_NF4, 32, NESTED}, .bias = true},
    {UM_BF16, 3, 40, 1168, NVFP4(SCALED), .bias = true},
    {UM_BF16, 3, 1111, 352, MXFP4(PLAIN), .backward = true},
    {UM_F16, 9, 40, 1824, MXFP4(CDNA4), .backward = true},
};

static const linear_case layer_cases[] = {
    {UM_BF16, 1, 14336, 4096, {UM_NF4, 64, NESTED}, .bias = false},
    {UM_BF16, 16, 4096, 14336, {UM_NF4, 64, NESTED}, .bias = false},
    {UM_F16, 4, 4096, 4096, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_BF16, 8, 1024, 4096, {UM_FP4, 64, NESTED}, .bias = true},
    {UM_F16, 24, 6144, 4096, {UM_NF4, 64, NESTED}, .bias = true},
    {UM_BF16, 17, 1200, 18944, {UM_FP4, 64, PLAIN}, .pattern = LINEAR_EXACT},
    {UM_BF16, 19, 80000, 256, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_BF16, 23, 9000, 2112, MXFP4(PLAIN), .pattern = LINEAR_NAN_SCALES},
    {UM_BF16, 32, 6144, 4096, {UM_NF4, 64, PLAIN}, .bias = false},
    {UM_F16, 64, 2880, 2880, {UM_NF4, 32, NESTED}, .bias = true},
    {UM_BF16, 128, 4096, 4096, {UM_FP4, 64, PLAIN}, .pattern = LINEAR_EXACT},
    {UM_BF16, 515, 1536, 4096, {UM_NF4, 128, NESTED}, .bias = true},
    {UM_F16, 4099, 1536, 576, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_BF16, 3, 49152, 576, {UM_NF4, 64, NESTED}, .bias = false},
    {UM_BF16, 7, 64, 65536, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_BF16, 70001, 24, 64, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F32, 1, 1024, 14336, {UM_NF4, 64, PLAIN}, .bias = true},
    {UM_F32, 200, 1000, 2049, {UM_NF4, 64, NESTED}, .bias = true, .view = VIEW_TRANSPOSED},
    {UM_BF16, 2, 4096, 4096, {UM_NF4, 64, NESTED}, .backward = true},
    {UM_F16, 300, 1536, 2880, {UM_NF4, 64, PLAIN}, .backward = true},
    {UM_F32, 17, 14336, 515, {UM_FP4, 64, NESTED}, .backward = true},
    {UM_BF16, 1, 5760, 2880, MXFP4(PLAIN), .bias = true},
    {UM_BF16, 16, 20011, 4352, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_BF16, 64, 20011, 2112, MXFP4(PLAIN), .bias = true},
    {UM_BF16, 128, 2880, 2880, MXFP4(CDNA4), .bias = true, .pattern = LINEAR_EXACT},
    {UM_BF16, 256, 20011, 384, MXFP4(PLAIN), .pattern = LINEAR_SPREAD_SCALES},
    {UM_F16, 3000, 1500, 1184, MXFP4(PLAIN), .bias = true},
    {UM_BF16, 200, 20000, 320, {UM_NF4, 64, NESTED}, .bias = true},
    {UM_BF16, 1100, 7000, 320, {UM_NF4, 64, PLAIN}, .pattern = LINEAR_EXACT},
    {UM_F16, 90, 16000, 320, {UM_NF4, 64, NESTED}, .bias = true},
    {UM_F16, 220, 16000, 320, MXFP4(PLAIN), .bias = true},
    {UM_BF16, 190, 14336, 1024, MXFP4(PLAIN), .pattern = LINEAR_TINY_SCALES},
    {UM_BF16, 40, 1024, 4096, NVFP4(SCALED), .bias = true},
    {UM_BF16, 300, 1000, 2080, E4M3(PLAIN), .bias = true},
    {UM_BF16, 700, 2880, 2880, MXFP4(PLAIN), .backward = true},
};

/* Matrix kernels come in these numbers of tokens, and are tried at each one and just under it. */
static const int64_t token_tiles[] = {8, 16, 32, 64, 128, 48};

static const struct {
    int64_t n, k;
    int32_t block;
} tile_shapes[] = {
    /* A scale changes every 32 values, or rows start within a block of 64. */
    {300, 32, 32},
    {17, 96, 64},
    {130, 320, 32},
    {17, 4128, 64},
    /* Every 64 values of a row share a scale. */
    {1, 64, 64},
    {260, 320, 64},
    {17, 4160, 64},
    {24, 2880, 128},
};

/* Bit 0 of `variant` picks the dtype, bit 1 nesting, and bit 2 the format. */
static void run_tile_case(test_suite *suite, int tile, int shape, int variant) {
    encoding as = {variant & 4 ? UM_FP4 : UM_NF4, tile_shapes[shape].block,
                   variant & 2 ? NESTED : PLAIN};
    int64_t m = token_tiles[tile] - ((shape + tile) % 3 ? 3 : 0);
    run_linear_case(suite, (linear_case){variant & 1 ? UM_F16 : UM_BF16, m, tile_shapes[shape].n,
                                         tile_shapes[shape].k, as, .bias = (shape / 2 + tile) % 2});
}

/* MXFP4 on both sides of each height of tile. */
static void run_token_counts(test_suite *suite) {
    static const int64_t widths[] = {96, 192, 384, 32, 320};
    for (int i = 0; i < 15; i++) {
        linear_case spec = {i % 4 == 3 ? UM_F16 : UM_BF16, (16 << i / 3) + i % 3 - 1,
                            i < 6 ? 131 + i : 17 + i,      widths[i % 5],
                            MXFP4(i % 2 ? CDNA4 : PLAIN),  .bias = i % 4 < 2};
        (suite->full || i % 3 == 2 ? run_both_directions : run_linear_case)(suite, spec);
    }
}

void test_linear(test_suite *suite) {
    suite_begin(suite, "linear", um_linear_kernel_name);
    for (int i = 0; i < UM_COUNT(edge_cases); i++)
        run_linear_case(suite, edge_cases[i]);
    for (int tile = 0; tile < UM_COUNT(token_tiles); tile++)
        for (int shape = 0; shape < UM_COUNT(tile_shapes); shape++)
            for (int turn = 0; turn < (suite->full ? 4 : 1); turn++)
                run_tile_case(suite, tile, shape, shape + 3 * tile + turn);
    for (int i = 0; i < UM_COUNT(microscaled_cases); i++)
        run_both_directions(suite, microscaled_cases[i]);
    run_token_counts(suite);
    run_rounding_cases(suite, false);
    for (int i = 0; i < UM_COUNT(long_cases); i++)
        run_linear_case(suite, long_cases[i]);
    for (int i = 0; suite->full && i < UM_COUNT(layer_cases); i++)
        run_linear_case(suite, layer_cases[i]);
    suite_end(suite);
}
