/* What the kernels of byte dot products share. A span is one block of 32 for each lane. Its weights
 * are loaded in order and transposed within each 128 bits, so that a lane's sums all belong to one
 * block. A row's last span ends where the row does, with zeros for the blocks that it repeats.
 *
 * An ISA's bytes header defines the functions declared here. */
#ifndef UM_LINEAR_CPU_SPANS_H
#define UM_LINEAR_CPU_SPANS_H

#include "linear/cpu/product.h"

/* These three work within each 128 bits. A negative index gives 0. */
UM_INLINE um_uvec even_words(um_uvec a, um_uvec b);
UM_INLINE um_uvec odd_words(um_uvec a, um_uvec b);
UM_INLINE um_uvec shuffle_bytes(um_uvec bytes, um_uvec indices);
/* UM_LANES bytes, as often as they fit. */
UM_INLINE um_uvec repeat_bytes(const uint8_t *bytes);
/* The first half of the lanes; the rest are undefined. */
UM_INLINE um_vec load_half(const float *values);

/* Adds unsigned weights times signed activations to sums of the ISA's own form. Those may wrap,
 * and hold a block whose weights are within 12 of their offset. */
UM_INLINE um_ivec add_products(um_ivec sums, um_uvec weights, um_uvec activations);
/* The same for plain sums, and weights of up to 128. */
UM_INLINE um_ivec add_wide_products(um_ivec sums, um_uvec weights, um_uvec activations);
UM_INLINE um_ivec negate_sums(um_ivec sums);
UM_INLINE um_ivec widen_sums(um_ivec sums);
/* 256 * high + low, for each lane. */
UM_INLINE um_ivec join_sums(um_ivec high, um_ivec low);

enum {
    QUARTERS = UM_LANES / 4, /* of 128 bits, in a vector */
    SPAN_WORDS = 4,          /* of 32 bits, in a block */
    SPAN_VECTORS = 8,        /* of a byte to each weight */
    SPAN_BYTES = UM_LANES * UM_GROUP_BYTES,
    LINE_BYTES = 64,
    PREFETCH_BYTES = 2048
};

UM_INLINE int64_t block_in_lane(int lane) { return lane % 4 * QUARTERS + lane / 4; }

UM_INLINE um_vec magnitude(um_vec v) { return (um_vec)((um_uvec)v & 0x7fffffff); }

/* words[j] is word j of each lane's block. */
UM_INLINE void load_span(const uint8_t *bytes, um_uvec words[SPAN_WORDS]) {
    um_uvec rows[SPAN_WORDS];
    UM_UNROLL
    for (int line = 0; line < SPAN_BYTES; line += LINE_BYTES)
        um_prefetch(bytes, PREFETCH_BYTES + line);
    UM_UNROLL
    for (int i = 0; i < SPAN_WORDS; i++)
        rows[i] = (um_uvec)um_vec_load(bytes + i * sizeof(um_vec));
    const um_uvec evens[2] = {even_words(rows[0], rows[1]), even_words(rows[2], rows[3])};
    const um_uvec odds[2] = {odd_words(rows[0], rows[1]), odd_words(rows[2], rows[3])};
    words[0] = even_words(evens[0], evens[1]);
    words[1] = even_words(odds[0], odds[1]);
    words[2] = odd_words(evens[0], evens[1]);
    words[3] = odd_words(odds[0], odds[1]);
}

/* `table` has the 16 values in each 128 bits. */
UM_INLINE um_uvec look_up_nibbles(um_uvec table, um_uvec bytes, int high) {
    return shuffle_bytes(table, bytes >> high * 4 & 0x0f0f0f0f);
}

/* Code 0 gives zero, and code 255 infinity. */
UM_INLINE um_vec span_scales(const uint8_t *codes) {
    um_uvec to_top_byte;
    UM_UNROLL
    for (int lane = 0; lane < UM_LANES; lane++)
        to_top_byte[lane] = (uint32_t)block_in_lane(lane) << 24 | 0xffffff;
    return (um_vec)(shuffle_bytes(repeat_bytes(codes), to_top_byte) >> 1);
}

/* values[i] is activation i of each lane's block, in the span that adds blocks from `fresh` on. */
UM_INLINE void load_span_values(const um_cpu_product *product, int64_t token, int64_t fresh,
                                um_vec values[UM_GROUP]) {
    const int64_t last = product->k / UM_GROUP - UM_LANES, start = um_in_start(product, token);
    for (int i = 0; i < UM_GROUP; i += UM_LANES) {
        for (int lane = 0; lane < UM_LANES; lane++) {
            const int64_t block = um_min(fresh, last) + block_in_lane(lane);
            values[i + lane] = block < fresh ? (um_vec){0}
                                             : um_vec_load_floats(product->in, product->in_dtype,
                                                                  start + block * UM_GROUP + i);
        }
        um_vec_transpose(values + i);
    }
}

#endif
