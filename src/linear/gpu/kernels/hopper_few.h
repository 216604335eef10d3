/* A turn of the Hopper kernel for up to 24 tokens, on mma. A wave holds the activations in
 * registers and uses them for four tiles of rows, which spares shared memory, the bottleneck. */
#ifndef UM_LINEAR_HOPPER_FEW_H
#define UM_LINEAR_HOPPER_FEW_H

#include "linear/gpu/kernels/hopper_block.h"

enum { UM_FEW_TILES = 4, UM_FEW_TOKEN_TILES = 3, UM_FEW_SLICES = 2 };

UM_INLINE um_hopper_reader um_hopper_few_reader(const um_hopper_block *h) {
    const int lane = h->b.lane, row = um_matrix_tile_row(&h->b, 0);
    um_hopper_reader reader = {0};
    reader.table = um_keep(lane * 4);
    reader.codes = um_keep(um_hopper_activation_bytes(h->b.g.tokens) +
                           um_hopper_swizzle(row + lane % 16, lane / 16));
    reader.tokens =
        um_keep(um_hopper_swizzle(um_matrix_interleave(um_tile_token(lane)), um_tile_word(lane)));
    reader.scales = um_keep((row + um_tile_sum_row(lane, 0)) * um_hopper_scale_stride(h));
    return reader;
}

typedef struct {
    um_u32x4 at[UM_FEW_TOKEN_TILES][2];
} um_few_activations;

/* With three tiles of tokens, MXFP4's weights take their scales in fewer steps than its sums. In
 * bf16 that is exact. */
UM_INLINE void um_hopper_add_scaled_tile(const um_hopper_block *h, um_matrix_sums *sums, int tile,
                                         um_u32x4 *weights, const uint32_t *row_scales,
                                         const um_few_activations *x) {
    UM_UNROLL
    for (int i = 0; i < 16; i++)
        weights[i / 4].at[i % 4] =
            um_ptx_multiply_pairs(UM_KERNEL_BF16, weights[i / 4].at[i % 4],
                                  um_ptx_repeat_half(row_scales[i / 4 % 2], i / 8));
    UM_UNROLL
    for (int i = 0; i < h->b.g.tokens / 4; i++)
        um_tile_multiply(UM_KERNEL_BF16, sums->at[tile][i / 2], weights + i % 2 * 2,
                         &x->at[i / 2][i % 2]);
}

/* One slice of 16 rows. */
UM_INLINE void um_hopper_add_tile(const um_hopper_block *h, const um_hopper_reader *reader,
                                  um_matrix_sums *sums, int tile, const uint32_t *codes,
                                  const uint32_t *row_scales, const um_few_activations *x) {
    um_u32x4 weights[4];
    UM_UNROLL
    for (int i = 0; i < 16; i++)
        weights[i / 4].at[i % 4] =
            um_hopper_decode(h, codes[i / 4], 128u << i % 4 * 8, reader->table);
    const bool paired = um_hopper_is_mxfp4(h);
    if (paired && h->b.g.tokens > 16) {
        um_hopper_add_scaled_tile(h, sums, tile, weights, row_scales, x);
        return;
    }
    UM_UNROLL
    for (int t = 0; t < h->b.g.tokens / 8; t++) {
        float parts[2][4] = {{0}};
        um_tile_multiply(h->b.dtype, parts[0], weights, &x->at[t][0]);
        um_tile_multiply(h->b.dtype, parts[paired], weights + 2, &x->at[t][1]);
        UM_UNROLL
        for (int i = 0; i < (paired ? 8 : 4); i++) {
            const uint32_t bits = row_scales[i / 2 % 2];
            const float scale = paired ? um_unpack(UM_KERNEL_BF16, bits, i / 4) : um_bits_f32(bits);
            sums->at[tile][t][i % 4] = um_fma(parts[i / 4][i % 4], scale, sums->at[tile][t][i % 4]);
        }
    }
}

UM_INLINE void um_hopper_add_tiles(const um_hopper_block *h, const um_hopper_reader *reader,
                                   um_matrix_sums *sums, int tiles, const uint8_t *stage,
                                   int first_slice, const float *scales) {
    const int tokens = h->b.g.tokens, tile_rows = h->b.g.row_waves * 16;
    um_u32x2 both_slices[UM_FEW_TILES][2]; /* the scales of a lane's two rows */
    UM_UNROLL
    for (int i = 0; i < 2 * tiles; i++)
        both_slices[i / 2][i % 2] =
            *(const um_u32x2 *)(scales + reader->scales +
                                (i / 2 * tile_rows + i % 2 * 8) * um_hopper_scale_stride(h));
    UM_UNROLL
    for (int s = 0; s < UM_FEW_SLICES; s++) {
        const int slice = first_slice + s;
        uint32_t codes[UM_FEW_TILES][4];
        um_few_activations x;
        UM_UNROLL
        for (int tile = 0; tile < tiles; tile++)
            um_ptx_ldmatrix_x4(codes[tile], stage + (reader->codes ^ slice * 32) +
                                                tile * tile_rows * UM_HOPPER_ROW_BYTES);
        UM_UNROLL
        for (int i = 0; i < tokens / 4; i++)
            x.at[i / 2][i % 2] =
                *(const um_u32x4 *)(stage + (slice * tokens + i / 2 * 8) * UM_HOPPER_ROW_BYTES +
                                    (reader->tokens ^ i % 2 * 64));
        UM_UNROLL
        for (int tile = 0; tile < tiles; tile++) {
            const uint32_t row_scales[2] = {both_slices[tile][0].at[s], both_slices[tile][1].at[s]};
            um_hopper_add_tile(h, reader, sums, tile, codes[tile], row_scales, &x);
        }
    }
}

/* The count of tiles must be a constant for their loads to overlap, so each has its own copy. */
UM_INLINE void um_hopper_few_turn(const um_hopper_block *h, const um_hopper_reader *reader,
                                  um_matrix_sums *sums, const uint8_t *stage, int first_slice,
                                  const float *scales) {
    if (um_matrix_tile_row(&h->b, 3) < h->b.rows)
        um_hopper_add_tiles(h, reader, sums, 4, stage, first_slice, scales);
    else if (um_matrix_tile_row(&h->b, 2) < h->b.rows)
        um_hopper_add_tiles(h, reader, sums, 3, stage, first_slice, scales);
    else if (um_matrix_tile_row(&h->b, 1) < h->b.rows)
        um_hopper_add_tiles(h, reader, sums, 2, stage, first_slice, scales);
    else if (um_matrix_tile_row(&h->b, 0) < h->b.rows)
        um_hopper_add_tiles(h, reader, sums, 1, stage, first_slice, scales);
}

#endif
