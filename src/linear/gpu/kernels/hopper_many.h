/* A turn of the Hopper kernel for 32 to 64 tokens, on wgmma: the weights come from registers, and
 * the activations straight from shared memory.
 *
 * That fixes the order along k. Lane t of a quad needs byte t of every word, so the quad loads
 * the same codes and each lane picks its own. A slice is decoded while the one before multiplies.
 */
#ifndef UM_LINEAR_HOPPER_MANY_H
#define UM_LINEAR_HOPPER_MANY_H

#include "linear/gpu/kernels/hopper_block.h"

UM_INLINE um_hopper_reader um_hopper_many_reader(const um_hopper_block *h) {
    /* A wave with no rows must still take part. It repeats the first, and is not stored. */
    const int lane = h->b.lane, tile_row = um_matrix_tile_row(&h->b, 0);
    const int row = (tile_row < h->b.rows ? tile_row : 0) + um_tile_row(lane, 0);
    um_hopper_reader reader = {0};
    reader.table = um_keep(lane * 4);
    reader.codes = um_keep(um_hopper_activation_bytes(h->b.g.tokens) + um_hopper_swizzle(row, 0));
    reader.scales = um_keep(row * um_hopper_scale_stride(h));
    reader.pick = um_hopper_own_pick(lane);
    return reader;
}

/* Into the four registers of each of four wgmma. */
UM_INLINE void um_hopper_decode_slice(const um_hopper_block *h, const um_hopper_reader *reader,
                                      const uint8_t *stage, int slice, uint32_t *weights) {
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        const int piece = i / 2, row = i % 2;
        um_u32x4 words = *(const um_u32x4 *)(stage + (reader->codes ^ (slice * 2 + piece) * 16) +
                                             row * 8 * UM_HOPPER_ROW_BYTES);
        UM_UNROLL
        for (int j = 0; j < 4; j++)
            weights[piece * 8 + j * 2 + row] =
                um_hopper_decode(h, words.at[j], reader->pick, reader->table);
    }
}

UM_INLINE void um_hopper_start_slice(const um_hopper_block *h, float *sums, const uint32_t *weights,
                                     const uint8_t *stage, int slice, bool adds) {
    um_ptx_wgmma_fence();
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        um_ptx_wgmma(h->b.dtype, h->b.g.tokens, sums, weights + i * 4, stage,
                     slice * h->b.g.tokens * UM_HOPPER_ROW_BYTES + i * 32, adds || i > 0);
    um_ptx_wgmma_commit();
}

UM_INLINE void um_hopper_add_part(const um_hopper_block *h, um_matrix_sums *sums, float *part,
                                  int pending, const um_f32x4 *row_scales, int slice) {
    um_ptx_wgmma_wait(pending, part, h->b.g.tokens / 2);
    UM_UNROLL
    for (int i = 0; i < h->b.g.tokens / 2; i++)
        sums->at[0][i / 4][i % 4] =
            um_fma(part[i], row_scales[i / 2 % 2].at[slice], sums->at[0][i / 4][i % 4]);
}

/* The sums of two slices on their way. They outlive a turn only so as to be set up once. */
typedef struct {
    float at[2][UM_MATRIX_MAX_TOKENS / 2];
} um_hopper_parts;

UM_INLINE void um_hopper_many_turn(const um_hopper_block *h, const um_hopper_reader *reader,
                                   um_matrix_sums *sums, um_hopper_parts *parts,
                                   const uint8_t *stage, const float *scales) {
    const int last = UM_HOPPER_STAGE_SLICES - 1;
    const um_f32x4 row_scales[2] = {
        *(const um_f32x4 *)(scales + reader->scales),
        *(const um_f32x4 *)(scales + reader->scales + 8 * um_hopper_scale_stride(h))};
    uint32_t weights[UM_HOPPER_STAGE_SLICES][16];
    UM_UNROLL
    for (int slice = 0; slice <= last; slice++) {
        um_hopper_decode_slice(h, reader, stage, slice, weights[slice]);
        um_hopper_start_slice(h, parts->at[slice % 2], weights[slice], stage, slice, false);
        if (slice > 0)
            um_hopper_add_part(h, sums, parts->at[(slice - 1) % 2], 1, row_scales, slice - 1);
    }
    um_hopper_add_part(h, sums, parts->at[last % 2], 0, row_scales, last);
}

/* MXFP4's scales are powers of two, so in bf16 the weights take them exactly, and wgmma adds
 * straight into the sums. */
UM_INLINE void um_hopper_many_mxfp4_turn(const um_hopper_block *h, const um_hopper_reader *reader,
                                         float *sums, const uint8_t *stage, const float *scales) {
    const int tokens = h->b.g.tokens;
    const um_u32x4 row_scales[2] = {
        *(const um_u32x4 *)(scales + reader->scales),
        *(const um_u32x4 *)(scales + reader->scales + 8 * um_hopper_scale_stride(h))};
    uint32_t weights[UM_HOPPER_STAGE_SLICES][16];
    UM_UNROLL
    for (int slice = 0; slice < UM_HOPPER_STAGE_SLICES; slice++) {
        um_hopper_decode_slice(h, reader, stage, slice, weights[slice]);
        UM_UNROLL
        for (int i = 0; i < 16; i++)
            weights[slice][i] =
                um_ptx_multiply_pairs(UM_KERNEL_BF16, weights[slice][i],
                                      um_ptx_repeat_half(row_scales[i % 2].at[slice], i / 8));
        um_hopper_start_slice(h, sums, weights[slice], stage, slice, true);
        um_ptx_wgmma_wait(1, 0, 0);
    }
    um_ptx_wgmma_wait(0, sums, tokens / 2);
}

#endif
