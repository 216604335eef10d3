/* Turning a group, 32 neighbouring weights of a row, into 16-bit values for the matrix tile. Each
 * is the decoded weight rounded to the dtype, whatever the format. */
#ifndef UM_LINEAR_PERSISTENT_GROUPS_H
#define UM_LINEAR_PERSISTENT_GROUPS_H

#include "linear/gpu/kernels/persistent_weights.h"

enum { UM_GROUP = 32 };

/* Of 8-bit codes it has only the first half. That brings the rest into the cache, and so they need
 * no registers. */
typedef struct {
    um_u32x4 codes;
    um_fetched_scale scale;
    uint32_t second_scale; /* of NVFP4 */
} um_fetched_group;

UM_INLINE const UM_GLOBAL um_u32x4 *um_group_codes(const um_persistent_operands *io,
                                                   um_weight_row row, int column) {
    const int shift = um_format_bits(io->args->weight.format) == 8 ? 0 : 1;
    return (const UM_GLOBAL um_u32x4 *)(io->weight.data + ((row.first + column) >> shift));
}

/* One that is not `present` is not read, and decodes to finite values. */
UM_INLINE um_fetched_group um_fetch_group(const um_persistent_operands *io, um_weight_row row,
                                          int column, bool present) {
    um_fetched_group group = {0};
    if (!present)
        return group;
    group.codes = *um_group_codes(io, row, column);
    group.scale = um_fetch_scale(io, row, column);
    if (io->args->weight.format == UM_KERNEL_NVFP4)
        group.second_scale =
            io->weight.scales[um_microscale_place(io->args, row, (column >> 4) + 1)];
    return group;
}

/* bf16 holds a weight of an MX format exactly, so where rounding is slow it can be cut short. */
UM_INLINE uint32_t um_pack_mx(int dtype, float low, float high) {
#ifndef UM_HAS_PACK_BF16
    if (dtype == UM_KERNEL_BF16)
        return um_f32_bits(low) >> 16 | (um_f32_bits(high) & 0xffff0000u);
#endif
    return um_pack(dtype, low, high);
}

UM_INLINE um_u32x4 um_pack_word(int dtype, bool is_mx, const float *weights) {
    um_u32x4 pairs;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        pairs.at[i] = is_mx ? um_pack_mx(dtype, weights[2 * i], weights[2 * i + 1])
                            : um_pack(dtype, weights[2 * i], weights[2 * i + 1]);
    return pairs;
}

#ifdef UM_HAS_PERMUTE
/* The eight scaled magnitudes become a table of low bytes and one of high bytes, in registers. A
 * code's sign is its top bit, as the value's is. This takes half the instructions of lookups in
 * shared memory. */
UM_INLINE void um_decode_mxfp4(int dtype, um_u32x4 codes, float scale, um_u32x4 *words) {
    const float values[16] = {UM_E2M1_VALUES};
    uint32_t low[2], high[2];
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        const uint32_t a = um_pack_mx(dtype, values[4 * i] * scale, values[4 * i + 1] * scale);
        const uint32_t b = um_pack_mx(dtype, values[4 * i + 2] * scale, values[4 * i + 3] * scale);
        low[i] = um_permute(a, b, 0x6420);
        high[i] = um_permute(a, b, 0x7531);
    }
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        const uint32_t word = codes.at[i / 2];
        const uint32_t signs = um_spread_nibbles(word, i % 2) & 0x80808080u;
        const uint32_t lows = um_look_up_nibbles(low[0], low[1], word, i % 2);
        const uint32_t highs = um_look_up_nibbles(high[0], high[1], word, i % 2) | signs;
        words[i / 2].at[i % 2 * 2] = um_permute(lows, highs, 0x5140);
        words[i / 2].at[i % 2 * 2 + 1] = um_permute(lows, highs, 0x7362);
    }
}
#endif

/* Into four words. The last three arguments are those that fetched it. */
UM_INLINE void um_decode_group(const um_persistent_operands *io,
                               const UM_LDS um_weight_tables *tables, float offset, int dtype,
                               const um_fetched_group *group, um_u32x4 *words, um_weight_row row,
                               int column, bool present) {
    const int format = io->args->weight.format;
    float weights[8];
#ifdef UM_HAS_PERMUTE
    if (format == UM_KERNEL_MXFP4) {
        um_decode_mxfp4(dtype, group->codes, tables->scales[group->scale.code], words);
        return;
    }
#endif
    const float scale = um_decode_scale(io, tables, group->scale, offset);
    if (um_format_bits(format) == 8) {
        um_u32x4 rest = {{0, 0, 0, 0}};
        if (present)
            rest = um_group_codes(io, row, column)[1];
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            um_decode_bytes(tables, (i < 2 ? group->codes.at : rest.at) + i % 2 * 2, scale,
                            weights);
            words[i] = um_pack_word(dtype, true, weights);
        }
        return;
    }
    const float second = format == UM_KERNEL_NVFP4 ? tables->scales[group->second_scale] : scale;
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        um_decode_nibbles(format, tables, group->codes.at[i], i < 2 ? scale : second, weights);
        words[i] = um_pack_word(dtype, false, weights);
    }
}

#endif
