/* The waves of the persistent Hopper kernel that stage scales. Those of every format become 16-bit
 * factors here, so the multiplying waves know no format. */
#ifndef UM_LINEAR_HOPPER_LIST_SCALES_H
#define UM_LINEAR_HOPPER_LIST_SCALES_H

#include "linear/gpu/kernels/hopper_bits.h"
#include "linear/gpu/kernels/hopper_list_block.h"

enum { UM_SCALES_BYTES, UM_SCALES_SWIZZLED, UM_SCALES_FLOATS, UM_SCALES_NESTED };

UM_INLINE void um_list_fill_scale_of_byte(const um_list_block *b, int thread) {
    const int format = b->args->weight.format;
    for (uint32_t byte = (uint32_t)thread; byte < 256; byte += UM_HOPPER_SCALE_THREADS)
        um_list_shared_of(b)->scale_of_byte[byte] =
            b->by_bits ? um_bits_factor(byte)
            : um_format_is_microscaled(format)
                ? um_pack(b->dtype, um_microscale(format, byte, um_tensor_scale(&b->weight)), 0)
                : um_f32_bits(um_nested_value(b->weight.nested_map, byte));
}

/* A thread's share of a span: one column of scales, or if `paired` two, in every `pass_rows`-th
 * row. */
typedef struct {
    int expert, first_row, step;
    int own_row, pass_rows;
    int rows, last_row; /* to be filled, and the last that exists */
    uint16_t *to;
} um_span_share;

UM_INLINE um_span_share um_span_share_of(const um_list_block *b, const um_list_item *item,
                                         int first_step, int thread, bool paired, uint8_t *span) {
    const bool fine = um_list_scales_are_fine(b);
    const int column_shift = b->backward ? 3 + fine : 5 - paired;
    const int column = (thread & ((1 << column_shift) - 1)) << paired;
    um_span_share share;
    share.expert = item->expert;
    share.first_row = b->backward ? first_step : item->first_output;
    share.step = um_min((b->backward ? item->first_output : first_step) + (column << (5 - fine)),
                        b->args->k - (paired ? 64 : 1));
    share.own_row = thread >> column_shift;
    share.pass_rows = UM_HOPPER_SCALE_THREADS >> column_shift;
    share.rows = b->backward ? um_min(um_list_span_depth(b), (b->args->n - first_step + 63) & -64)
                             : um_list_block_outputs(b->wave_tiles);
    share.last_row = um_min(share.rows, b->args->n - share.first_row) - 1;
    /* Forward, the fine scales of a stage are parted into those of first halves and of second. */
    share.to = (uint16_t *)span + (b->backward ? column * um_list_backward_stride(b)
                                   : fine      ? (column & 16) + column % 2 * 8 + column % 16 / 2
                                               : column);
    return share;
}

/* Backward, the eight scales that a lane needs for 32 rows lie together. */
UM_INLINE int um_span_row_place(const um_list_block *b, int row) {
    return b->backward ? (row & ~30) | (row & 6) << 2 | (row & 24) >> 2 : row * UM_LIST_SPAN_STRIDE;
}

/* Where a share's scales start. Counting from here keeps the rest in 32 bits. */
typedef struct {
    const uint8_t *scales;
    const float *nested_scales;
    uint32_t start, row_groups; /* in groups of 32 steps, from the start of a nested group */
} um_span_source;

UM_INLINE um_span_source um_span_source_of(const um_list_block *b, const um_span_share *share,
                                           int kind) {
    const um_packed_args *weight = &b->args->weight;
    const int shift = weight->block_shift;
    um_span_source source = {0, 0, 0, (uint32_t)b->args->k >> 5};
    if (kind == UM_SCALES_BYTES || kind == UM_SCALES_SWIZZLED) {
        source.scales = um_ptx_keep_address(
            b->weight.scales + um_scale_row_place(&weight->grid, share->expert, share->first_row) +
            um_scale_column_place(&weight->grid, share->step >> shift));
        return source;
    }
    const int64_t first =
        ((int64_t)share->expert * b->args->n + share->first_row) * b->args->k + share->step;
    const int64_t group = first >> (shift + 8);
    source.start = (uint32_t)((first - (group << (shift + 8))) >> 5);
    source.scales =
        um_ptx_keep_address(b->weight.scales + group * (kind == UM_SCALES_NESTED ? 256 : 1024));
    if (kind == UM_SCALES_NESTED)
        source.nested_scales =
            (const float *)um_ptx_keep_address((const uint8_t *)(b->weight.nested_scales + group));
    return source;
}

/* As it was loaded. */
typedef struct {
    uint32_t byte; /* or two */
    float scale;
} um_raw_scale;

/* `row` counts from the share's first. */
UM_INLINE um_raw_scale um_list_fetch_scale(const um_list_block *b, const um_span_source *source,
                                           int kind, bool paired, uint32_t row) {
    const um_packed_args *weight = &b->args->weight;
    const um_scale_grid swizzled = {0, weight->grid.columns, UM_KERNEL_SCALES_CDNA4, 0};
    const uint32_t block =
        kind == UM_SCALES_BYTES ? row * (uint32_t)weight->grid.columns
        : kind == UM_SCALES_SWIZZLED
            ? (uint32_t)um_scale_row_place(&swizzled, 0, row)
            : (source->start + row * source->row_groups) >> (weight->block_shift - 5);
    um_raw_scale raw = {0, 0};
    if (kind == UM_SCALES_FLOATS)
        raw.scale = ((const float *)source->scales)[block];
    else if (kind == UM_SCALES_BYTES && paired)
        raw.byte = *(const uint16_t *)(source->scales + block);
    else
        raw.byte = source->scales[block];
    if (kind == UM_SCALES_NESTED)
        raw.scale = source->nested_scales[block >> 8];
    return raw;
}

/* Two factors. They differ only for a pair of bytes. */
UM_INLINE uint32_t um_list_factors(const um_list_block *b, int kind, bool paired, um_raw_scale raw,
                                   float offset) {
    const uint32_t *table = um_list_shared_of(b)->scale_of_byte;
    if (kind == UM_SCALES_BYTES && paired)
        return table[raw.byte & 255] | table[raw.byte >> 8] << 16;
    if (kind == UM_SCALES_NESTED)
        raw.scale = um_bits_f32(table[raw.byte]) * raw.scale + offset;
    return kind == UM_SCALES_FLOATS || kind == UM_SCALES_NESTED
               ? um_pack(b->dtype, raw.scale, raw.scale)
               : table[raw.byte];
}

/* With one tile to a wave, a paired span is one batch of loads. A wide variant has registers for
 * only half of it. */
enum { UM_MOST_SCALE_LOADS = 22 };

/* Rows and columns past the end repeat the last, which costs no branch, and meet codes or
 * activations of zero. Backward those codes are another expert's, so their factor must be zero. */
UM_INLINE void um_list_load_span(const um_list_block *b, const um_list_item *item, int step,
                                 int thread, int kind, bool paired, uint32_t count) {
    um_list_barriers *ring = &um_list_shared_of(b)->spans;
    const int slot = (int)(count & 1);
    const int loads = b->wide ? UM_MOST_SCALE_LOADS / 2
                      : kind == UM_SCALES_NESTED || kind == UM_SCALES_SWIZZLED
                          ? 15
                          : UM_MOST_SCALE_LOADS;
    const um_span_share share =
        um_span_share_of(b, item, step, thread, paired, um_list_span(b, slot));
    const um_span_source source = um_span_source_of(b, &share, kind);
    const float offset = kind == UM_SCALES_NESTED ? *b->weight.nested_offset : 0;
    uint32_t signs = 0;
    UM_NO_UNROLL
    for (int first = share.own_row; first < share.rows; first += loads * share.pass_rows) {
        um_raw_scale raw[UM_MOST_SCALE_LOADS];
        UM_UNROLL
        for (int i = 0; i < loads; i++)
            raw[i] =
                um_list_fetch_scale(b, &source, kind, paired,
                                    (uint32_t)um_min(first + i * share.pass_rows, share.last_row));
        um_ptx_mbarrier_wait(&ring->free[slot], (int)(~count >> 1 & 1));
        UM_UNROLL
        for (int i = 0; i < loads; i++) {
            raw[i].byte = um_list_factors(b, kind, paired, raw[i], offset);
            signs |= raw[i].byte;
        }
        UM_UNROLL
        for (int i = 0; i < loads; i++) {
            const int row = first + i * share.pass_rows, place = um_span_row_place(b, row);
            if (row < share.rows && paired)
                *(uint32_t *)(share.to + place) = raw[i].byte;
            else if (row < share.rows)
                share.to[place] = b->backward && row > share.last_row ? 0 : (uint16_t)raw[i].byte;
        }
    }
    if (b->by_bits && signs & UM_BITS_SIGN * 0x10001)
        um_list_shared_of(b)->large_span[slot] = count;
    um_ptx_mbarrier_arrive(&ring->full[slot]);
}

/* A thread takes two columns where one load gives both, which halves its work. */
UM_INLINE bool um_list_scales_pair_up(const um_list_block *b) {
    const um_packed_args *weight = &b->args->weight;
    return !b->backward && b->args->k % 64 == 0 &&
           (um_format_is_microscaled(weight->format) ? weight->format == UM_KERNEL_MXFP4
                                                     : weight->block_shift > 5);
}

UM_INLINE void um_list_load_plain_span(const um_list_block *b, const um_list_item *item, int step,
                                       int thread, bool paired, uint32_t count) {
    if (b->by_bits || um_format_is_microscaled(b->args->weight.format))
        um_list_load_span(b, item, step, thread, UM_SCALES_BYTES, paired, count);
    else if (b->weight.nested_scales)
        um_list_load_span(b, item, step, thread, UM_SCALES_NESTED, paired, count);
    else
        um_list_load_span(b, item, step, thread, UM_SCALES_FLOATS, paired, count);
}

UM_INLINE void um_list_load_scales(const um_list_block *b, int thread) {
    uint32_t count = 0;
    um_list_walk walk = um_list_walk_of(b);
    um_list_fill_scale_of_byte(b, thread);
    um_ptx_partial_barrier(UM_HOPPER_SCALE_LOADERS_READY, UM_HOPPER_SCALE_THREADS);
    while (walk.index < walk.count) {
        const um_list_item item = um_list_take(b, &walk);
        UM_NO_UNROLL
        for (int step = um_list_first_step(b, &item); step < um_list_end_step(b, &item);
             step += um_list_span_depth(b), count++)
            if (b->args->weight.grid.layout != UM_KERNEL_SCALES_PLAIN)
                um_list_load_span(b, &item, step, thread, UM_SCALES_SWIZZLED, false, count);
            else if (um_list_scales_pair_up(b))
                um_list_load_plain_span(b, &item, step, thread, true, count);
            else
                um_list_load_plain_span(b, &item, step, thread, false, count);
    }
}

#endif
