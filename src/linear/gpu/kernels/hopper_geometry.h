/* The sizes of the Hopper kernel, shared with the host code that launches it. */
#ifndef UM_LINEAR_HOPPER_GEOMETRY_H
#define UM_LINEAR_HOPPER_GEOMETRY_H

#include "kernel/tile_map.h"
#include "linear/gpu/kernels/matrix_geometry.h"

/* Eight waves multiply, one drives the copy engine, and three load scales. */
#define UM_HOPPER_WAVES 8
#define UM_HOPPER_SCALE_THREADS 96
#define UM_HOPPER_THREADS (UM_HOPPER_WAVES * 32 + 32 + UM_HOPPER_SCALE_THREADS)

/* A stage is 256 steps along k, so that a row's codes are one line. A slice is 64. */
#define UM_HOPPER_DEPTH 256
#define UM_HOPPER_STAGE_SLICES 4
#define UM_HOPPER_ROW_BYTES 128
#define UM_HOPPER_MAX_STAGES 8

/* A block has up to 64 << row_shift rows, and a span 32 >> row_shift scales of each. A scale
 * is an f32, or for MXFP4 the slice's two in bf16. */
#define UM_HOPPER_MAX_ROWS 128
#define UM_HOPPER_SPAN_SCALES 2048
#define UM_HOPPER_SPAN_PADDING 4

typedef struct {
    um_tile_map codes, activations;
    um_matrix_args matrix;
    int32_t row_shift, block_tokens;
    int32_t stages, stages_on_their_way;
    int32_t sums_at;          /* past the ring; or 0, where they wait to take the place of it all */
    int32_t stage_copy_bytes; /* less than the stage, if there are fewer tokens than it holds */
} um_hopper_args;

/* Shared memory. The ring follows: each stage has activations and then codes. */
typedef struct __attribute__((aligned(1024))) {
    uint32_t table[256][32];
    float map[256];
    float spans[2][UM_HOPPER_SPAN_SCALES + UM_HOPPER_MAX_ROWS * UM_HOPPER_SPAN_PADDING];
    uint64_t stage_full[UM_HOPPER_MAX_STAGES], stage_free[UM_HOPPER_MAX_STAGES];
    uint64_t span_full[2], span_free[2];
} um_hopper_shared;

/* Few tokens go to mma, with four tiles of rows to a wave. More go to wgmma, with one. */
UM_INLINE bool um_hopper_is_few(int tokens) { return tokens <= 24; }

/* The slices that a wave takes in one turn. */
UM_INLINE int um_hopper_turn_slices(int tokens) { return um_hopper_is_few(tokens) ? 2 : 4; }

/* log2 of the waves that take different rows. Those that share rows take turns along k. */
UM_INLINE int um_hopper_row_wave_shift(int tokens, int row_shift) {
    return row_shift + (um_hopper_is_few(tokens) ? 0 : 2);
}

/* From one turn of a wave to its next. */
UM_INLINE int um_hopper_turn_stride(int tokens, int row_shift) {
    return (UM_HOPPER_WAVES >> um_hopper_row_wave_shift(tokens, row_shift)) *
           um_hopper_turn_slices(tokens);
}

UM_INLINE um_matrix_geometry um_hopper_geometry_of(int tokens, int row_shift) {
    const int shift = um_hopper_row_wave_shift(tokens, row_shift);
    um_matrix_geometry g = {0};
    g.tokens = tokens;
    g.threads = UM_HOPPER_THREADS;
    g.row_waves = 1 << shift;
    g.wave_tiles = um_hopper_is_few(tokens) ? 4 : 1;
    g.depth_waves = UM_HOPPER_WAVES >> shift;
    g.table_copies = 32;
    return g;
}

UM_INLINE int um_hopper_activation_bytes(int tokens) { return tokens * UM_HOPPER_DEPTH * 2; }

UM_INLINE int um_hopper_stage_bytes(int tokens, int block_rows) {
    return um_hopper_activation_bytes(tokens) + block_rows * UM_HOPPER_ROW_BYTES;
}

/* Every entry point: name, tokens, dtype, and the steps that share a scale, which are 32 for MXFP4.
 */
#define UM_HOPPER_VARIANTS(X)                                                                      \
    X(um_linear_q4_hopper_m8_f16, 8, F16, 64)                                                      \
    X(um_linear_q4_hopper_m8_bf16, 8, BF16, 64)                                                    \
    X(um_linear_q4_hopper_m16_f16, 16, F16, 64)                                                    \
    X(um_linear_q4_hopper_m16_bf16, 16, BF16, 64)                                                  \
    X(um_linear_q4_hopper_m24_f16, 24, F16, 64)                                                    \
    X(um_linear_q4_hopper_m24_bf16, 24, BF16, 64)                                                  \
    X(um_linear_q4_hopper_m32_f16, 32, F16, 64)                                                    \
    X(um_linear_q4_hopper_m32_bf16, 32, BF16, 64)                                                  \
    X(um_linear_q4_hopper_m48_f16, 48, F16, 64)                                                    \
    X(um_linear_q4_hopper_m48_bf16, 48, BF16, 64)                                                  \
    X(um_linear_q4_hopper_m64_f16, 64, F16, 64)                                                    \
    X(um_linear_q4_hopper_m64_bf16, 64, BF16, 64)                                                  \
    X(um_linear_mx_hopper_m8_f16, 8, F16, 32)                                                      \
    X(um_linear_mx_hopper_m8_bf16, 8, BF16, 32)                                                    \
    X(um_linear_mx_hopper_m16_f16, 16, F16, 32)                                                    \
    X(um_linear_mx_hopper_m16_bf16, 16, BF16, 32)                                                  \
    X(um_linear_mx_hopper_m24_bf16, 24, BF16, 32)                                                  \
    X(um_linear_mx_hopper_m32_bf16, 32, BF16, 32)                                                  \
    X(um_linear_mx_hopper_m48_bf16, 48, BF16, 32)                                                  \
    X(um_linear_mx_hopper_m64_bf16, 64, BF16, 32)

#endif
