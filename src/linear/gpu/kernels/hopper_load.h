/* The waves of the Hopper kernel that fill shared memory. */
#ifndef UM_LINEAR_HOPPER_LOAD_H
#define UM_LINEAR_HOPPER_LOAD_H

#include "linear/gpu/kernels/hopper_block.h"

enum { UM_HOPPER_PREFETCH_STAGES = 2 };

UM_INLINE void um_hopper_set_up_barriers(const um_hopper_block *h) {
    const int i = h->b.lane,
              stage_turns = UM_HOPPER_STAGE_SLICES / um_hopper_turn_slices(h->b.g.tokens);
    if (i < UM_HOPPER_MAX_STAGES) {
        um_ptx_mbarrier_init(&h->shared->stage_full[i], 1);
        um_ptx_mbarrier_init(&h->shared->stage_free[i], h->b.g.row_waves * stage_turns);
    }
    if (i < 2) {
        um_ptx_mbarrier_init(&h->shared->span_full[i], UM_HOPPER_SCALE_THREADS);
        um_ptx_mbarrier_init(&h->shared->span_free[i], UM_HOPPER_WAVES * 32);
    }
    um_ptx_publish_mbarriers();
    um_ptx_converge();
    um_ptx_partial_arrive(UM_HOPPER_MULTIPLIERS_READY, UM_HOPPER_WAVES * 32 + 32);
    um_ptx_partial_arrive(UM_HOPPER_SCALE_LOADERS_READY, UM_HOPPER_SCALE_THREADS + 32);
}

/* One lane drives the copy engine, which writes zeros for what lies outside the arrays. */
UM_INLINE void um_hopper_copy_stages(const um_hopper_block *h) {
    const um_hopper_args *args = h->args;
    const int row = (int)h->b.first_row, end = h->b.first_step + h->b.depth;
    const bool drives = um_ptx_elect();
    if (drives) {
        /* Memory is idle while the kernel before drains. */
        UM_UNROLL
        for (int i = 0; i < UM_HOPPER_PREFETCH_STAGES; i++)
            um_ptx_prefetch_box(&args->codes, (h->b.first_step + i * UM_HOPPER_DEPTH) / 2, row);
        um_ptx_prefetch_map(&args->activations);
    }
    um_hopper_set_up_barriers(h);
    um_wait_for_inputs();
    if (!drives)
        return;

    um_ring_place next = {0, 0}, oldest = {0, 0};
    UM_NO_UNROLL
    for (int step = h->b.first_step, started = 0; step < end; step += UM_HOPPER_DEPTH, started++) {
        uint8_t *stage = h->ring + next.slot * h->stage_bytes;
        uint64_t *full = &h->shared->stage_full[next.slot];
        um_ptx_mbarrier_wait(&h->shared->stage_free[next.slot], next.parity ^ 1);
        if (started >= args->stages_on_their_way) {
            um_ptx_mbarrier_wait(&h->shared->stage_full[oldest.slot], oldest.parity);
            um_ring_advance(&oldest, args->stages);
        }
        um_ptx_mbarrier_expect(full, args->stage_copy_bytes);
        um_ptx_copy_box(stage + um_hopper_activation_bytes(h->b.g.tokens), &args->codes, step >> 1,
                        row, full);
        UM_UNROLL
        for (int slice = 0; slice < UM_HOPPER_STAGE_SLICES; slice++)
            um_ptx_copy_box(stage + slice * h->b.g.tokens * UM_HOPPER_ROW_BYTES, &args->activations,
                            step * 2 + slice * UM_HOPPER_ROW_BYTES, (int)h->b.first_token, full);
        um_ring_advance(&next, args->stages);
    }
}

enum {
    UM_HOPPER_QUADS =
        (UM_HOPPER_SPAN_SCALES / 4 + UM_HOPPER_SCALE_THREADS - 1) / UM_HOPPER_SCALE_THREADS
};

/* A thread's share of each span: four neighbouring scales in each of a few rows. It counts slices
 * from the start of a nested group, which keeps them in 32 bits. */
typedef struct {
    const uint8_t *scales;
    const float *nested_scales;
    uint32_t row_starts[UM_HOPPER_QUADS];
    int row, pass_rows, slice;
    int shift; /* from a slice to its scale */
} um_hopper_share;

UM_INLINE int um_hopper_scale_bytes(const um_hopper_block *h, bool nested) {
    return um_hopper_is_mxfp4(h) ? 2 : nested ? 1 : 4;
}

UM_INLINE um_hopper_share um_hopper_share_of(const um_hopper_block *h, int thread, bool nested,
                                             bool wide) {
    const int quad_shift = h->span_shift - 2;
    um_hopper_share share;
    share.shift = wide || um_hopper_is_mxfp4(h) ? 0 : h->b.args->weight.block_shift - 6;
    share.row = thread >> quad_shift;
    share.pass_rows = UM_HOPPER_SCALE_THREADS >> quad_shift;
    share.slice = (thread & ((1 << quad_shift) - 1)) * 4;
    const int64_t start = um_matrix_row_start(&h->b, 0) >> 6, group = start >> (share.shift + 8);
    share.scales = h->b.io.weight.scales + group * 256 * um_hopper_scale_bytes(h, nested);
    share.nested_scales = nested ? h->b.io.weight.nested_scales + group : 0;
    UM_UNROLL
    for (int i = 0; i < UM_HOPPER_QUADS; i++)
        share.row_starts[i] = (uint32_t)((start & ((256 << share.shift) - 1)) +
                                         um_min(share.row + i * share.pass_rows, h->b.rows - 1) *
                                             (h->b.args->k >> 6));
    return share;
}

/* As they were loaded. */
typedef struct {
    um_f32x4 scales; /* or, if nested, the nested scales */
    uint32_t codes[4];
} um_hopper_quad;

/* Slices past the end repeat the last, which costs no branch. */
UM_INLINE uint32_t um_hopper_scale_index(const um_hopper_block *h, const um_hopper_share *share,
                                         bool wide, int i, int slice) {
    slice = um_min(slice + share->slice, (h->b.depth >> 6) - (wide ? 4 : 1));
    return (share->row_starts[i] + (uint32_t)slice) >> share->shift;
}

UM_INLINE um_hopper_quad um_hopper_fetch_quad(const um_hopper_block *h,
                                              const um_hopper_share *share, bool nested, bool wide,
                                              int i, int first) {
    um_hopper_quad quad = {{{0}}, {0}};
    UM_UNROLL
    for (int j = 0; j < (wide ? 1 : 4); j++) {
        const uint32_t index = um_hopper_scale_index(h, share, wide, i, first + j);
        if (um_hopper_is_mxfp4(h) && wide) {
            const um_u32x2 bytes = *(const um_u32x2 *)((const uint16_t *)share->scales + index);
            quad.codes[0] = bytes.at[0];
            quad.codes[1] = bytes.at[1];
        } else if (um_hopper_is_mxfp4(h)) {
            quad.codes[j] = ((const uint16_t *)share->scales)[index];
        } else if (nested) {
            quad.codes[j] =
                wide ? *(const uint32_t *)(share->scales + index) : share->scales[index];
            quad.scales.at[j] = share->nested_scales[index >> 8];
        } else if (wide) {
            quad.scales = *(const um_f32x4 *)((const float *)share->scales + index);
        } else {
            quad.scales.at[j] = ((const float *)share->scales)[index];
        }
    }
    return quad;
}

UM_INLINE void um_hopper_fetch_span(const um_hopper_block *h, const um_hopper_share *share,
                                    bool nested, bool wide, int first, um_hopper_quad *quads) {
    UM_UNROLL
    for (int i = 0; i < UM_HOPPER_QUADS; i++)
        quads[i] = um_hopper_fetch_quad(h, share, nested, wide, i, first);
}

UM_INLINE um_f32x4 um_hopper_unnest(const um_hopper_block *h, bool wide, um_hopper_quad quad,
                                    float offset) {
    um_f32x4 scales;
    UM_UNROLL
    for (int j = 0; j < 4; j++)
        scales.at[j] = h->shared->map[wide ? quad.codes[0] >> 8 * j & 255 : quad.codes[j]] *
                           quad.scales.at[wide ? 0 : j] +
                       offset;
    return scales;
}

/* Two e8m0 at once. Codes 0 and 255, a subnormal and NaN, both need the mantissa's top bit. */
UM_INLINE um_f32x4 um_hopper_widen(bool wide, um_hopper_quad quad) {
    um_f32x4 pairs;
    UM_UNROLL
    for (int j = 0; j < 4; j++) {
        const uint32_t codes =
            um_permute(quad.codes[wide ? j / 2 : j], 0, wide && j % 2 ? 0x4342 : 0x4140);
        const uint32_t at_an_end = ((codes + 0x00010001) | (0x01000100 - codes)) & 0x01000100;
        pairs.at[j] = um_bits_f32(codes << 7 | at_an_end >> 2);
    }
    return pairs;
}

UM_INLINE void um_hopper_prefetch_span(const um_hopper_block *h, const um_hopper_share *share,
                                       bool nested, bool wide) {
    UM_UNROLL
    for (int i = 0; i < UM_HOPPER_QUADS; i++) {
        const int64_t index = um_hopper_scale_index(h, share, wide, i, 0);
        um_prefetch(share->scales + index * um_hopper_scale_bytes(h, nested));
        if (nested)
            um_prefetch(share->nested_scales + (index >> 8));
    }
    if (nested)
        um_prefetch(h->b.io.weight.nested_offset);
}

/* Loads first and stores after, so that the loads overlap. */
UM_INLINE void um_hopper_fill_map(const um_hopper_block *h, uint32_t thread) {
    float values[3];
    UM_UNROLL
    for (uint32_t i = 0; i < 3; i++)
        values[i] = um_nested_value(h->b.io.weight.nested_map,
                                    (thread + i * UM_HOPPER_SCALE_THREADS) % 256);
    UM_UNROLL
    for (uint32_t i = 0; i < 3; i++)
        if (thread + i * UM_HOPPER_SCALE_THREADS < 256)
            h->shared->map[thread + i * UM_HOPPER_SCALE_THREADS] = values[i];
}

/* A stage needs only a few bytes of each row's scales, so they come a span of stages at a time.
 * Each span is on its way while the two before it are in use. */
UM_INLINE void um_hopper_load_spans(const um_hopper_block *h, int thread, bool nested, bool wide) {
    const um_hopper_share share = um_hopper_share_of(h, thread, nested, wide);
    um_hopper_prefetch_span(h, &share, nested, wide);
    um_wait_for_inputs();
    um_hopper_quad quads[UM_HOPPER_QUADS];
    um_hopper_fetch_span(h, &share, nested, wide, 0, quads);
    const float offset = nested ? *h->b.io.weight.nested_offset : 0;
    if (nested)
        um_hopper_fill_map(h, (uint32_t)thread);
    um_ptx_partial_barrier(UM_HOPPER_SCALE_LOADERS_READY, UM_HOPPER_SCALE_THREADS + 32);
    UM_NO_UNROLL
    for (int span = 0;; span++) {
        um_ptx_mbarrier_wait(&h->shared->span_free[span & 1], (span >> 1 & 1) ^ 1);
        UM_UNROLL
        for (int i = 0; i < UM_HOPPER_QUADS; i++) {
            const int row = share.row + i * share.pass_rows;
            if (row < h->b.rows)
                *(um_f32x4 *)&h->shared
                     ->spans[span & 1][row * um_hopper_scale_stride(h) + share.slice] =
                    um_hopper_is_mxfp4(h) ? um_hopper_widen(wide, quads[i])
                    : nested              ? um_hopper_unnest(h, wide, quads[i], offset)
                                          : quads[i].scales;
        }
        um_ptx_mbarrier_arrive(&h->shared->span_full[span & 1]);
        const int next = (span + 1) << h->span_shift;
        if (next >= h->b.depth >> 6)
            break;
        um_hopper_fetch_span(h, &share, nested, wide, next, quads);
    }
}

/* Four scales are one `wide` load if every row starts on a multiple of four. */
UM_INLINE void um_hopper_load_scales(const um_hopper_block *h, int thread) {
    const bool nested = !um_hopper_is_mxfp4(h) && h->b.io.weight.nested_scales;
    const bool wide = h->b.args->weight.block_shift <= 6 && !(h->b.args->k & 255);
    if (nested && wide)
        um_hopper_load_spans(h, thread, true, true);
    else if (wide)
        um_hopper_load_spans(h, thread, false, true);
    else if (nested)
        um_hopper_load_spans(h, thread, true, false);
    else
        um_hopper_load_spans(h, thread, false, false);
}

#endif
