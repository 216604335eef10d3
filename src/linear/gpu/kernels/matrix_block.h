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
    UM_GLOBAL float *partial_sums; /* [splits][m][n], or NULL if this kernel finishes y */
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
} um_matrix_block;

typedef struct {
    float at[UM_MATRIX_MAX_WAVE_TILES][UM_MATRIX_MAX_TOKENS / UM_TILE_TOKENS][UM_TILE_SUMS];
} um_matrix_sums;

/* Splits are innermost since they form a cluster; then come blocks that read the same weights. */
UM_INLINE um_matrix_block um_matrix_block_of(um_matrix_geometry g, int dtype, int group,
                                             const um_matrix_args *args, um_matrix_operands io) {
    const uint32_t thread = (uint32_t)um_thread(), index = (uint32_t)um_block();
    /* Division would hold up the first loads, so the usual cases do without. */
    const uint32_t place = (uint32_t)((uint64_t)index * args->split_reciprocal >> 31);
    const uint32_t row_block =
        args->token_blocks == 1 ? place : place / (uint32_t)args->token_blocks;
    um_matrix_block b;
    b.g = g;
    b.dtype = dtype;
    b.group = group;
    b.args = args;
    b.io = io;
    b.first_row = (int64_t)row_block * args->block_rows;
    b.first_token = (int64_t)(place - row_block * (uint32_t)args->token_blocks) * g.tokens;
    b.split = (int)(index - place * (uint32_t)args->splits);
    b.first_step = b.split * args->split_depth;
    b.rows = (int)um_min64(args->block_rows, args->n - b.first_row);
    b.tokens = (int)um_min64(g.tokens, args->m - b.first_token);
    b.depth = um_min(args->split_depth, args->k - b.first_step);
    b.lane = (int)(thread % UM_WAVE);
    b.row_wave = (int)(thread / UM_WAVE) / g.depth_waves;
    b.depth_wave = (int)(thread / UM_WAVE) % g.depth_waves;
    b.loader = (int)thread - (g.threads - um_matrix_loaders(g));
    return b;
}

UM_INLINE bool um_matrix_multiplies(const um_matrix_block *b) {
    const int multipliers = um_matrix_waves(UM_TARGET) * UM_WAVE;
    return multipliers == b->g.threads || um_thread() < multipliers;
}

/* Its blocks are 32, so the kernels for larger groups need no code for it. */
UM_INLINE bool um_matrix_is_mxfp4(const um_matrix_block *b) {
    return b->group == 32 && b->args->weight.format == UM_KERNEL_MXFP4;
}

/* Tiles are dealt to the waves in turn, so that a short block shortens them all alike. */
UM_INLINE int um_matrix_tile_row(const um_matrix_block *b, int tile) {
    return (tile * b->g.row_waves + b->row_wave) * 16;
}

/* A byte of two codes indexes their two 16-bit values. The table has a copy in each bank, and a
 * lane uses its own, so lookups never conflict. The first 256 threads fill it. */
UM_INLINE void um_matrix_fill_table(const um_matrix_block *b) {
    const uint32_t thread = (uint32_t)um_thread(), quads = (uint32_t)b->g.table_copies / 4;
    const int format = b->args->weight.format;
    const bool low_first = um_format_is_microscaled(format);
    const float low = um_code_value(format, thread / quads % 16);
    UM_UNROLL
    for (uint32_t pass = 0; pass < quads; pass++) {
        const float high = um_code_value(format, pass * 16 / quads + thread / quads / 16);
        uint32_t pair = um_pack(b->dtype, low_first ? low : high, low_first ? high : low);
        um_u32x4 copies = {{pair, pair, pair, pair}};
        ((UM_LDS um_u32x4 *)b->io.shared)[pass * 256 + thread] = copies;
    }
}

/* Column c of a tile of 8 tokens takes this one, so that neighbouring columns are 4 apart. */
UM_INLINE int um_matrix_interleave(int column) { return column % 2 * 4 + column / 2; }

/* The flat index of the block's first weight in a row. */
UM_INLINE int64_t um_matrix_row_start(const um_matrix_block *b, int row) {
    return (b->first_row + row) * b->args->k + b->first_step;
}

#endif
