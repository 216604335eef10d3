/* Decoding MXFP4 to bf16 by moving bits, which needs no table in shared memory. */
#ifndef UM_LINEAR_HOPPER_BITS_H
#define UM_LINEAR_HOPPER_BITS_H

#include "linear/gpu/kernels/hopper_block.h"

/* Nibbles i and i + 4, times 2^-126; e2m1's subnormal stays subnormal. In bf16 the sign lies six
 * bits further from the rest, so each byte is put below a copy that is shifted by two. */
UM_INLINE uint32_t um_e2m1_pair_by_bits(uint32_t word, int i) {
    const uint32_t spread = um_permute(word, word >> 2, i / 2 ? 0x7351 : 0x6240);
    return spread << (i % 2 ? 2 : 6) & 0x81c081c0u;
}

/* The factor for such a pair is 2^126 times the scale, which bf16 holds up to this byte. */
#define UM_BITS_LARGEST_SCALE 128u
#define UM_BITS_SIGN 0x8000u

UM_INLINE uint32_t um_bits_small_factor(uint32_t scale) { return (scale + 126) << 7; }

/* A larger scale becomes its own negative, which asks for a second factor of -2^126. */
UM_INLINE uint32_t um_bits_factor(uint32_t scale) {
    return scale == UM_E8M0_NAN             ? UM_F32_NAN_BITS >> 16
           : scale <= UM_BITS_LARGEST_SCALE ? um_bits_small_factor(scale)
                                            : UM_BITS_SIGN | scale << 7;
}

/* For a pair of factors. */
UM_INLINE uint32_t um_bits_second_factors(uint32_t factors) {
    const uint32_t one = 0x3f80, minus_2_to_126 = 0xfe80;
    return one * 0x10001 + (factors >> 15 & 0x10001) * (minus_2_to_126 - one);
}

#endif
