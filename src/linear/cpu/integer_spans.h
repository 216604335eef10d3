/* Activations as integers, for integer_body.h.
 *
 * The 32 under a block of weights become 16-bit multiples of that block's own power of two, as two
 * planes of bytes. Most are exact; those far below the block's largest may lose bits, which are
 * counted. */
#ifndef UM_LINEAR_CPU_INTEGER_SPANS_H
#define UM_LINEAR_CPU_INTEGER_SPANS_H

#include "linear/cpu/spans.h"

/* The largest doubled weight; adding it makes them all unsigned. */
enum { WEIGHT_OFFSET = 12 };

typedef struct {
    /* Vector 2j meets the low nibbles of each block's word j, and 2j + 1 the high ones. */
    um_uvec high[SPAN_VECTORS], low[SPAN_VECTORS];
    um_ivec high_start, low_start; /* sums that cancel the weights' offset */
    um_vec step;                   /* what a unit of the sums is worth, before the block's scale */
    um_vec least_sum; /* one this large, in those units, would alone excuse the block's lost bits */
} span;

static int64_t integer_token_bytes(int64_t k) {
    return um_ceil_div(k / UM_GROUP, UM_LANES) * (int64_t)sizeof(span);
}

/* Lost bits may move an output by this part of the sum of its terms' magnitudes. With the result's
 * own rounding that is at most three quarters of what is allowed. */
UM_INLINE float allowed_loss(int32_t dtype) { return dtype == UM_BF16 ? 0x1p-9f : 0x1p-10f; }

/* values[i] holds activation i of each lane's block. */
UM_INLINE void split_span(const um_vec values[UM_GROUP], int32_t dtype, span *to) {
    const int32_t infinite = 0x7f800000, step_bits = 14 << 23, least_exponent = 16 << 23;
    const int32_t least_normal = 1 << 23;
    const int32_t headroom = 1 << 17; /* the planes reach only 127 * 257 */
    const float rounder = 0x1.8p23f;
    um_ivec largest = {0};
    for (int i = 0; i < UM_GROUP; i++)
        largest = um_vec_max(largest, (um_ivec)magnitude(values[i]));
    const um_ivec bounded = um_vec_min(largest, infinite + (um_ivec){0});
    const um_ivec exponent =
        um_vec_max((bounded + headroom) & infinite, least_exponent + (um_ivec){0});
    const um_vec per_step = (um_vec)((254U << 23) - (um_uvec)(exponent - step_bits));
    const um_uvec offsets = WEIGHT_OFFSET * 0x01010101 + (um_uvec){0};
    um_ivec high_sums = {0}, low_sums = {0};
    um_vec lost = {0};
    for (int v = 0; v < SPAN_VECTORS; v++) {
        um_uvec high = {0}, low = {0};
        UM_UNROLL
        for (int byte = 0; byte < 4; byte++) {
            const um_vec value = values[v / 2 * 8 + 2 * byte + v % 2], exact = value * per_step;
            const um_ivec vanished = (exact == 0) & (value != 0);
            const um_vec whole = exact + rounder; /* its low 16 bits are the integer */
            lost +=
                (um_vec)((um_ivec)magnitude(exact - (whole - rounder)) | (vanished & least_normal));
            high |= (((um_uvec)whole + 128) >> 8 & 255) << 8 * byte;
            low |= ((um_uvec)whole & 255) << 8 * byte;
        }
        to->high[v] = high;
        to->low[v] = low;
        high_sums = add_products(high_sums, offsets, high);
        low_sums = add_products(low_sums, offsets, low);
    }
    to->high_start = negate_sums(high_sums);
    to->low_start = negate_sums(low_sums);
    to->step = (um_vec)((exponent - step_bits) & (largest != 0)) * 0.5f;
    to->least_sum = lost * (WEIGHT_OFFSET / allowed_loss(dtype));
}

/* The layout is [token][span]. */
static void arrange_integers(const um_cpu_product *product, int64_t token, void *arranged) {
    const int64_t blocks = product->k / UM_GROUP;
    span *to = (span *)arranged + token * um_ceil_div(blocks, UM_LANES);
    for (int64_t fresh = 0; fresh < blocks; fresh += UM_LANES) {
        um_vec values[UM_GROUP];
        load_span_values(product, token, fresh, values);
        split_span(values, product->dtype, to++);
    }
}

#endif
