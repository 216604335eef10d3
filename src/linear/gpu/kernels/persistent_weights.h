/* Reading weights of any format in two steps, so that a kernel can work while its loads are on
 * their way: fetching computes nothing from what it loads, and decoding needs only shared memory.
 */
#ifndef UM_LINEAR_PERSISTENT_WEIGHTS_H
#define UM_LINEAR_PERSISTENT_WEIGHTS_H

#include "linear/gpu/kernels/persistent_work.h"

/* After um_wait_for_inputs. A barrier must follow. */
UM_INLINE void um_fill_weight_tables(const um_persistent_operands *io, int threads,
                                     UM_LDS um_weight_tables *tables) {
    const int format = io->args->weight.format;
    UM_NO_UNROLL
    for (uint32_t code = (uint32_t)um_thread(); code < 256; code += (uint32_t)threads) {
        tables->values[code] = um_format_bits(format) == 8 ? um_element_to_f32(format, code)
                                                           : um_code_value(format, code % 16);
        if (um_format_is_microscaled(format))
            tables->scales[code] = um_microscale(format, code, um_tensor_scale(&io->weight));
        else if (io->weight.nested_scales)
            tables->scales[code] = um_nested_value(io->weight.nested_map, code);
    }
}

UM_INLINE float um_nested_offset(const um_persistent_operands *io) {
    return io->weight.nested_scales ? *io->weight.nested_offset : 0.0f;
}

/* Where a row starts: its flat index, and for a microscaled format the place of its scales. */
typedef struct {
    int64_t first, scales;
} um_weight_row;

UM_INLINE um_weight_row um_weight_row_of(const um_persistent_args *args, int expert, int64_t row) {
    const um_weight_row start = {(expert * args->n + row) * args->k,
                                 um_scale_row_place(&args->weight.grid, expert, row)};
    return start;
}

UM_INLINE int64_t um_microscale_place(const um_persistent_args *args, um_weight_row row,
                                      int64_t block) {
    return row.scales + um_scale_column_place(&args->weight.grid, block);
}

/* A nested scale has both parts, and the others one. Zeros stand for a finite scale. */
typedef struct {
    uint32_t code;
    float factor;
} um_fetched_scale;

UM_INLINE um_fetched_scale um_fetch_scale(const um_persistent_operands *io, um_weight_row row,
                                          int64_t column) {
    const um_packed_view *weight = &io->weight;
    const bool microscaled = um_format_is_microscaled(io->args->weight.format);
    const int shift = io->args->weight.block_shift;
    const int64_t block = (row.first + column) >> shift;
    um_fetched_scale scale = {0, 0};
    if (microscaled || weight->nested_scales)
        scale.code =
            weight
                ->scales[microscaled ? um_microscale_place(io->args, row, column >> shift) : block];
    if (!microscaled)
        scale.factor = *(weight->nested_scales ? weight->nested_scales + (block >> 8)
                                               : (const UM_GLOBAL float *)weight->scales + block);
    return scale;
}

/* `offset` is um_nested_offset. */
UM_INLINE float um_decode_scale(const um_persistent_operands *io,
                                const UM_LDS um_weight_tables *tables, um_fetched_scale scale,
                                float offset) {
    if (um_format_is_microscaled(io->args->weight.format))
        return tables->scales[scale.code];
    return io->weight.nested_scales ? tables->scales[scale.code] * scale.factor + offset
                                    : scale.factor;
}

/* The eight weights of a word of 4-bit codes. */
UM_INLINE void um_decode_nibbles(int format, const UM_LDS um_weight_tables *tables, uint32_t word,
                                 float scale, float *weights) {
    const uint32_t low = word << 2 & 0x3c3c3c3cu, high = word >> 2 & 0x3c3c3c3cu; /* in bytes */
    const uint32_t even = um_format_is_microscaled(format) ? low : high, odd = even ^ low ^ high;
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        weights[i] = *(const UM_LDS float *)((const UM_LDS uint8_t *)tables->values +
                                             um_byte_times(i % 2 ? odd : even, i / 2, 1, 0)) *
                     scale;
}

/* Those of two words of 8-bit codes. */
UM_INLINE void um_decode_bytes(const UM_LDS um_weight_tables *tables, const uint32_t *words,
                               float scale, float *weights) {
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        weights[i] = tables->values[words[i / 4] >> 8 * (i % 4) & 255] * scale;
}

#endif
