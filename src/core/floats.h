/* Scalar conversions between f32 and the 16-bit floats, rounding to nearest, ties to even. */
#ifndef UM_CORE_FLOATS_H
#define UM_CORE_FLOATS_H

#include <string.h>

#include "core/base.h"

UM_INLINE uint32_t um_f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

UM_INLINE float um_bits_f32(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

UM_INLINE float um_bf16_to_f32(uint16_t bits) { return um_bits_f32((uint32_t)bits << 16); }

UM_INLINE uint16_t um_f32_to_bf16(float value) {
    uint32_t bits = um_f32_bits(value);
    if (value != value)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

UM_INLINE float um_f16_to_f32(uint16_t bits) {
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, magnitude = bits & 0x7fff;
    if (magnitude >= 0x7c00)
        return um_bits_f32(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x400)
        return um_bits_f32(sign | um_f32_bits((float)magnitude * 0x1p-24f));
    return um_bits_f32(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

UM_INLINE uint16_t um_f32_to_f16(float value) {
    uint32_t bits = um_f32_bits(value), sign = bits >> 16 & 0x8000;
    float magnitude = um_bits_f32(bits & 0x7fffffff);
    if (value != value)
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 65520.0f)
        return (uint16_t)(sign | 0x7c00);
    /* Next to 0.5 an f32 steps by 2^-24, as subnormal f16 does, so the addition rounds. */
    if (magnitude < 0x1p-14f)
        return (uint16_t)(sign | (um_f32_bits(magnitude + 0.5f) - um_f32_bits(0.5f)));
    bits = (bits & 0x7fffffff) - ((127 - 15) << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

/* Element `index` of a dense array of f32, f16 or bf16. */
UM_INLINE float um_load_float(const void *array, int32_t dtype, int64_t index) {
    if (dtype == UM_F32)
        return ((const float *)array)[index];
    uint16_t bits = ((const uint16_t *)array)[index];
    return dtype == UM_F16 ? um_f16_to_f32(bits) : um_bf16_to_f32(bits);
}

UM_INLINE void um_store_float(void *array, int32_t dtype, int64_t index, float value) {
    if (dtype == UM_F32)
        ((float *)array)[index] = value;
    else
        ((uint16_t *)array)[index] = dtype == UM_F16 ? um_f32_to_f16(value) : um_f32_to_bf16(value);
}

#endif
