/* Loads, stores and casts of float4 e2m1. Codes travel eight to a word, the first lowest. */
#ifndef UM_KERNEL_FLOAT4_H
#define UM_KERNEL_FLOAT4_H

#include "kernel/kernel.h"

/* The values of um_dtype: a code to a byte, and two. */
enum { UM_KERNEL_E2M1 = 7, UM_KERNEL_E2M1_X2 = 8 };

/* Code `i` of a word. Its bits go to their places in an f16, whose bias is 14 more. */
UM_INLINE float um_unpack_float4(uint32_t word, int i) {
    const uint32_t code = word >> 4 * i;
    return um_f16_to_f32((uint16_t)((code & 8) << 12 | (code & 7) << 9)) * 0x1p14f;
}

#define UM_FLOAT4_ANCHOR 0x1p23f /* from here on, the low bits of an f32 count whole numbers */

/* The anchor's bits plus the code of a value's magnitude. As a function of the magnitude, the code
 * is the least of four straight lines, and adding the anchor rounds each. */
UM_INLINE uint32_t um_anchored_float4(float value) {
    const float size = um_fabs(value);
    const uint32_t to_two = um_f32_bits(um_fma(size, 2.0f, UM_FLOAT4_ANCHOR)),
                   to_four = um_f32_bits(size + (UM_FLOAT4_ANCHOR + 2)),
                   to_six = um_f32_bits(um_fma(size, 0.5f, UM_FLOAT4_ANCHOR + 4));
    return um_min_u32(um_min_u32(to_two, to_four),
                      um_min_u32(to_six, um_f32_bits(UM_FLOAT4_ANCHOR + 7)));
}

/* To nearest, ties to the even code. It saturates, as does a NaN, and keeps the sign. */
UM_INLINE uint32_t um_round_float4(float value) {
    return (um_anchored_float4(value) & 7) | um_f32_bits(value) >> 31 << 3;
}

/* The same for eight values. A sign and a magnitude each shift in with one instruction, and the
 * anchors come off together. */
UM_INLINE uint32_t um_pack_float4(const float *values) {
    uint32_t word = 0;
    UM_UNROLL
    for (int i = 7; i >= 0; i--)
        word = (word << 1 | um_f32_bits(values[i]) >> 31) * 8 + um_anchored_float4(values[i]);
    return word - um_f32_bits(UM_FLOAT4_ANCHOR) * 0x11111111u;
}

/* The code of value `index`. */
UM_INLINE uint32_t um_load_float4(const UM_GLOBAL uint8_t *array, int dtype, int64_t index) {
    return (dtype == UM_KERNEL_E2M1 ? array[index] : array[index >> 1] >> 4 * (index & 1)) & 15;
}

/* The first `count` codes of a word. With two to a byte, `index` and `count` are even. */
UM_INLINE void um_store_float4(UM_GLOBAL uint8_t *array, int dtype, int64_t index, uint32_t word,
                               int count) {
    for (int i = 0; i < count; i++)
        if (dtype == UM_KERNEL_E2M1)
            array[index + i] = (uint8_t)(word >> 4 * i & 15);
        else if (i % 2 == 0)
            array[(index + i) >> 1] = (uint8_t)(word >> 4 * i);
}

UM_INLINE uint32_t um_bytes_to_nibbles(uint32_t bytes) {
    const uint32_t pairs = (bytes & 0x000f000f) | (bytes >> 4 & 0x00f000f0);
    return (pairs | pairs >> 8) & 0xffff;
}

UM_INLINE uint32_t um_nibbles_to_bytes(uint32_t nibbles) {
    const uint32_t pairs = (nibbles & 0xff) | (nibbles & 0xff00) << 8;
    return (pairs | pairs << 4) & 0x0f0f0f0f;
}

/* The next two move a word at an index that is a multiple of 8. */
UM_INLINE uint32_t um_load8_float4(const UM_GLOBAL uint8_t *array, int dtype, int64_t index) {
    if (dtype == UM_KERNEL_E2M1_X2)
        return *(const UM_GLOBAL uint32_t *)(array + (index >> 1));
    const um_u32x2 bytes = *(const UM_GLOBAL um_u32x2 *)(array + index);
    return um_bytes_to_nibbles(bytes.at[0]) | um_bytes_to_nibbles(bytes.at[1]) << 16;
}

UM_INLINE void um_store8_float4(UM_GLOBAL uint8_t *array, int dtype, int64_t index, uint32_t word) {
    if (dtype == UM_KERNEL_E2M1_X2) {
        *(UM_GLOBAL uint32_t *)(array + (index >> 1)) = word;
        return;
    }
    const um_u32x2 bytes = {{um_nibbles_to_bytes(word), um_nibbles_to_bytes(word >> 16)}};
    *(UM_GLOBAL um_u32x2 *)(array + index) = bytes;
}

#endif
