/* e2m1, e4m3fn, e5m2 and e8m0, and the rule for an MX scale. Host code and kernels both include
 * this file, after the header that gives them um_f32_bits. No step depends on whether the device
 * flushes subnormals. */
#ifndef UM_QUANT_SMALL_FLOATS_H
#define UM_QUANT_SMALL_FLOATS_H

#include "quant/formats.h"

#define UM_F32_NAN_BITS 0x7fc00000u
#define UM_F32_INFINITY_BITS 0x7f800000u
#define UM_E8M0_NAN 255
#define UM_E4M3_NAN 0x7f

typedef struct {
    int mantissa_bits, sign_bit;
    int least_exponent; /* of its normal values, with f32's bias */
    float largest;
} um_small_float;

UM_INLINE um_small_float um_e2m1(void) {
    const um_small_float type = {1, 3, 127, 6.0f};
    return type;
}

UM_INLINE um_small_float um_e4m3(void) {
    const um_small_float type = {3, 7, 127 - 6, 448.0f};
    return type;
}

UM_INLINE um_small_float um_e5m2(void) {
    const um_small_float type = {2, 7, 127 - 14, 57344.0f};
    return type;
}

/* The type of a microscaled format's values. */
UM_INLINE um_small_float um_element_type(int format) {
    return format == UM_KERNEL_MXFP8_E4M3   ? um_e4m3()
           : format == UM_KERNEL_MXFP8_E5M2 ? um_e5m2()
                                            : um_e2m1();
}

/* The f32 whose last bit is worth the type's smallest subnormal. */
UM_INLINE uint32_t um_small_float_anchor(um_small_float type) {
    return (uint32_t)(type.least_exponent + 23 - type.mantissa_bits) << 23;
}

/* To nearest, ties to the even code. It saturates, as does a NaN, and keeps the sign. */
UM_INLINE uint32_t um_small_float_encode(um_small_float type, float value) {
    const uint32_t sign = um_f32_bits(value) >> 31 << type.sign_bit;
    const uint32_t largest = um_f32_bits(type.largest), anchor = um_small_float_anchor(type);
    const int dropped = 23 - type.mantissa_bits;
    uint32_t bits = um_f32_bits(value) & 0x7fffffffu;
    bits = bits < largest ? bits : largest;
    if (bits < (uint32_t)type.least_exponent << 23)
        return sign | (um_f32_bits(um_bits_f32(bits) + um_bits_f32(anchor)) - anchor);
    bits -= (uint32_t)(type.least_exponent - 1) << 23;
    return sign | (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

/* Takes every code for a finite one. */
UM_INLINE float um_small_float_decode(um_small_float type, uint32_t code) {
    const uint32_t magnitude = code & ((1u << type.sign_bit) - 1);
    const uint32_t anchor = um_small_float_anchor(type);
    const uint32_t bits =
        magnitude >> type.mantissa_bits
            ? (magnitude << (23 - type.mantissa_bits)) + ((uint32_t)(type.least_exponent - 1) << 23)
            : um_f32_bits(um_bits_f32(anchor + magnitude) - um_bits_f32(anchor));
    return um_bits_f32(bits | code >> type.sign_bit << 31);
}

UM_INLINE float um_e2m1_to_f32(uint32_t code) { return um_small_float_decode(um_e2m1(), code); }

UM_INLINE float um_e4m3_to_f32(uint32_t code) {
    return (code & 0x7f) == UM_E4M3_NAN ? um_bits_f32(UM_F32_NAN_BITS)
                                        : um_small_float_decode(um_e4m3(), code);
}

UM_INLINE float um_e5m2_to_f32(uint32_t code) {
    return (code & 0x7c) == 0x7c
               ? um_bits_f32(code >> 7 << 31 | UM_F32_INFINITY_BITS | (code & 3) << 21)
               : um_small_float_decode(um_e5m2(), code);
}

/* Code 0 is 2^-127, a subnormal. */
UM_INLINE float um_e8m0_to_f32(uint32_t code) {
    return um_bits_f32(code == UM_E8M0_NAN ? UM_F32_NAN_BITS : code ? code << 23 : 1u << 22);
}

UM_INLINE float um_element_to_f32(int format, uint32_t code) {
    return format == UM_KERNEL_MXFP8_E4M3   ? um_e4m3_to_f32(code)
           : format == UM_KERNEL_MXFP8_E5M2 ? um_e5m2_to_f32(code)
                                            : um_e2m1_to_f32(code);
}

/* The e8m0 scale of a block, from the greatest of its values' bits without their signs. */
UM_INLINE uint32_t um_mx_scale(um_small_float type, uint32_t greatest, bool rounds_down) {
    const uint32_t largest = um_f32_bits(type.largest);
    if (greatest >= UM_F32_INFINITY_BITS)
        return UM_E8M0_NAN;
    const bool would_clip = (greatest & 0x7fffff) > (largest & 0x7fffff);
    const int scale =
        127 + (int)(greatest >> 23) - (int)(largest >> 23) + (would_clip && !rounds_down);
    return scale > 0 ? (uint32_t)scale : 0;
}

/* For a scale that um_mx_scale gave, other than NaN. */
UM_INLINE float um_mx_reciprocal(uint32_t scale) { return um_bits_f32((254 - scale) << 23); }

#endif
