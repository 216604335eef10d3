/* Both sides of a product as bytes, for a caller who allows 8-bit activations.
 *
 * Each block of 32 activations becomes multiples of a 127th of its largest. A table value becomes a
 * multiple of the format's unit, plus an offset that makes it unsigned. Sums of a block are exact.
 */
#ifndef UM_LINEAR_CPU_ROUNDED_H
#define UM_LINEAR_CPU_ROUNDED_H

#include "linear/cpu/spans.h"

/* A block of activations in each lane. */
typedef struct {
    /* Vector 2j meets the low nibbles of the block's word j, and 2j + 1 the high ones. */
    um_uvec values[SPAN_VECTORS];
    um_ivec start; /* a sum that cancels the weights' offset */
    um_vec step;   /* what a unit of the sums is worth, before the block's scale */
} rounded_blocks;

/* NF4 gets the most that AVX2 can multiply. The others lose nothing, but for FP4's 1/192. */
UM_INLINE float units_in_one(int32_t format) {
    return format == UM_NF4 ? 64 : format == UM_FP4 ? 12 : 2;
}

UM_INLINE uint32_t weight_offset(bool wide) { return wide ? 64 : 12; }
UM_INLINE bool has_wide_weights(int32_t format) { return format == UM_NF4; }

UM_INLINE um_uvec byte_table(const um_decoder *weight) {
    const int32_t format = weight->packed->format;
    const float offset = (float)weight_offset(has_wide_weights(format));
    uint8_t bytes[sizeof(um_uvec)];
    for (int code = 0; code < 16; code++)
        bytes[code] = (uint8_t)(weight->lookup.values[code] * units_in_one(format) + offset + 0.5f);
    for (int64_t quarter = 1; quarter < QUARTERS; quarter++)
        memcpy(bytes + 16 * quarter, bytes, 16);
    return (um_uvec)um_vec_load(bytes);
}

UM_INLINE um_ivec add_bytes(um_ivec sums, um_uvec weights, um_uvec activations, bool wide) {
    return wide ? add_wide_products(sums, weights, activations)
                : add_products(sums, weights, activations);
}

UM_INLINE um_vec sums_as_floats(um_ivec sums, bool wide) {
    return __builtin_convertvector(wide ? sums : widen_sums(sums), um_vec);
}

/* values[i] holds activation i of each lane's block. An infinity makes its block NaN. */
UM_INLINE void round_blocks(const um_vec values[UM_GROUP], int32_t format, rounded_blocks *to) {
    const float rounder = 0x1.8p23f, least = 0x1p-112f; /* keeps every step a normal number */
    const bool wide = has_wide_weights(format);
    um_ivec largest = {0};
    for (int i = 0; i < UM_GROUP; i++)
        largest = um_vec_max(largest, (um_ivec)magnitude(values[i]));
    const um_vec bound = (um_vec)um_vec_max(largest, (um_ivec)um_vec_splat(least));
    const um_vec per_step = 127 / bound;
    const um_uvec offsets = weight_offset(wide) * 0x01010101 + (um_uvec){0};
    um_ivec sums = {0};
    for (int v = 0; v < SPAN_VECTORS; v++) {
        const um_vec *from = values + v / 2 * 8 + (v % 2 == (format == UM_MXFP4));
        um_uvec bytes = {0};
        UM_UNROLL
        for (int64_t byte = 0; byte < 4; byte++)
            bytes |= ((um_uvec)(from[2 * byte] * per_step + rounder) & 255) << 8 * (int)byte;
        to->values[v] = bytes;
        sums = add_bytes(sums, offsets, bytes, wide);
    }
    to->start = wide ? -sums : negate_sums(sums);
    const um_vec step = bound / (127 * units_in_one(format)) + bound * 0;
    to->step = (um_vec)((um_ivec)step & (largest != 0));
}

#endif
