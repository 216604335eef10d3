/* What one block of the matrix kernel works on. */
#ifndef UM_LINEAR_MATRIX_BLOCK_H
#define UM_LINEAR_MATRIX_BLOCK_H

#include "kernel/floats.h"
#include "kernel/tile.h"
#include "quant/gpu/kernels/packed.h"

#include "linear/gpu/kernels/matrix_geometry.h"

typedef struct {
    um_packed_view weight;
    const UM_GLOBAL uint8_t *x, *bias;
    UM_GLOBAL uint8_t *y;
    UM_GLOBAL float *partial_sums; /* [splits][m][n], when the splits are not a cluster */
    UM_LDS uint8_t *shared;
} um_matrix_operands;

typedef struct {
    /* Constants. */
    um_matrix_geometry g;
    int dtype;
    int group; /* steps along k that surely share a scale: 32 or 64 */

    const um_matrix_args *args;
    um_matrix_operands io;
    int64_t first_row, first_token;
    int split, first_step;
    int rows, tokens, depth; /* those that exist */
    int lane, row_wave, depth_wave;
    int loader; /* this thread's place among those that load; negative for the others */
    bool multiplies;
} um_matrix_block;

typedef struct {
    float at[UM_MATRIX_MAX_WAVE_TILES][UM_MATRIX_MAX_TOKENS / UM_TILE_TOKENS][UM_TILE_SUMS];
} um_matrix_sums;

/* Splits are innermost since they form a cluster; then come blocks that read the same weights. */
UM_INLINE um_matrix_block um_matrix_block_of(um_matrix_geometry g, int dtype, int group,
                                             const um_matrix_args *args, um_matrix_operands io) {
    const uint32_t thread = (uint32_t)um_thread(), index = (uint32_t)um_block();
    const uint32_t place = index / (uint32_t)args->splits;
    um_matrix_block b;
    b.g = g;
    b.dtype = dtype;
    b.group = group;
    b.args = args;
    b.io = io;
    b.first_row = (int64_t)(place / (uint32_t)args->token_blocks) * args->block_rows;
    b.first_token = (int64_t)(place % (uint32_t)args->token_blocks) * g.tokens;
    b.split = (int)(index % (uint32_t)args->splits);
    b.first_step = b.split * args->split_depth;
    b.rows = (int)um_min64(args->block_rows, args->n - b.first_row);
    b.tokens = (int)um_min64(g.tokens, args->m - b.first_token);
    b.depth = um_min(args->split_depth, args->k - b.first_step);
    b.lane = (int)(thread % UM_WAVE);
    b.row_wave = um_keep((int)(thread / UM_WAVE) / g.depth_waves);
    b.depth_wave = (int)(thread / UM_WAVE) % g.depth_waves;
    b.loader = (int)thread - (g.threads - um_matrix_loaders(g));
    b.multiplies = !g.loaders || b.loader < 0;
    return b;
}

/* Tiles are dealt to the waves in turn, so that a short block shortens them all alike. */
UM_INLINE int um_matrix_tile_row(const um_matrix_block *b, int tile) {
    return (tile * b->g.row_waves + b->row_wave) * 16;
}

/* The flat index of the block's first weight in a row. */
UM_INLINE int64_t um_matrix_row_start(const um_matrix_block *b, int row) {
    return (b->first_row + row) * b->args->k + b->first_step;
}

#endif
