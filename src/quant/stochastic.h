/* Stochastic rounding, for the host and for kernels. */
#ifndef UM_QUANT_STOCHASTIC_H
#define UM_QUANT_STOCHASTIC_H

#include "quant/small_floats.h"
#include "random/stream.h"

/* Values are drawn for four at a time, from the first whole block at the stream's position. */
UM_INLINE um_block4x32 um_rounding_draws(const um_stream *stream, int64_t index) {
    return um_block_4x32(stream,
                         stream->counter[0] + ((stream->position + 3) >> 2) + (uint64_t)index / 4);
}

/* One of the type's two values around `value`, the further with the chance that makes the mean
 * right to 2^-24 of their distance. It saturates, as does a NaN. */
UM_INLINE float um_round_stochastically(um_small_float type, float value, uint32_t draw) {
    const uint32_t largest = um_f32_bits(type.largest), least = (uint32_t)type.least_exponent;
    uint32_t bits = um_f32_bits(value) & 0x7fffffffu;
    bits = bits < largest ? bits : largest;
    const uint32_t step = (bits >> 23 > least ? bits >> 23 : least) - (uint32_t)type.mantissa_bits;
    const uint32_t fixed = (uint32_t)(um_bits_f32(bits) * um_bits_f32((254 + 24 - step) << 23));
    const float size = (float)((fixed + (draw >> 8)) >> 24) * um_bits_f32(step << 23);
    return um_bits_f32(um_f32_bits(size) | (um_f32_bits(value) & 0x80000000u));
}

/* The nearest NVFP4 scale may clip, which is a bias. This is the next one if so. `ratio` is the
 * block's greatest magnitude over the tensor's scale. */
UM_INLINE uint32_t um_unclipping_scale(uint32_t nearest, float ratio) {
    const uint32_t size = nearest & 0x7f;
    return nearest + (size + 1 < UM_E4M3_NAN && 6 * um_e4m3_to_f32(size) < um_fabs(ratio));
}

#endif
