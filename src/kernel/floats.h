/* Loads and stores of f32, f16 and bf16. 16-bit floats travel as integers. */
#ifndef UM_KERNEL_FLOATS_H
#define UM_KERNEL_FLOATS_H

#include "kernel/kernel.h"

UM_INLINE uint32_t um_pack(int dtype, float low, float high) {
    return dtype == UM_KERNEL_F16 ? um_pack_f16(low, high) : um_pack_bf16(low, high);
}

/* Half 0 or 1 of a pair. */
UM_INLINE float um_unpack(int dtype, uint32_t pair, int which) {
    if (dtype == UM_KERNEL_F16)
        return um_f16_to_f32((uint16_t)(pair >> 16 * which));
    return um_bits_f32(which ? pair & 0xffff0000u : pair << 16);
}

UM_INLINE float um_load(const UM_GLOBAL uint8_t *array, int dtype, int64_t index) {
    if (dtype == UM_KERNEL_F32)
        return ((const UM_GLOBAL float *)array)[index];
    return um_unpack(dtype, ((const UM_GLOBAL uint16_t *)array)[index], 0);
}

UM_INLINE void um_store(UM_GLOBAL uint8_t *array, int dtype, int64_t index, float value) {
    if (dtype == UM_KERNEL_F32)
        ((UM_GLOBAL float *)array)[index] = value;
    else
        ((UM_GLOBAL uint16_t *)array)[index] = (uint16_t)um_pack(dtype, value, 0);
}

/* Eight values from an index that is a multiple of 8. */
UM_INLINE void um_load8(const UM_GLOBAL uint8_t *array, int dtype, int64_t index, float *values) {
    if (dtype == UM_KERNEL_F32) {
        const UM_GLOBAL um_f32x4 *from = (const UM_GLOBAL um_f32x4 *)(array + index * 4);
        um_f32x4 first = from[0], second = from[1];
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            values[i] = first.at[i];
            values[i + 4] = second.at[i];
        }
        return;
    }
    um_u32x4 pairs = *(const UM_GLOBAL um_u32x4 *)(array + index * 2);
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        values[i] = um_unpack(dtype, pairs.at[i / 2], i % 2);
}

/* Four values at an index that is a multiple of 4. */
UM_INLINE void um_store4(UM_GLOBAL uint8_t *array, int dtype, int64_t index, um_f32x4 values) {
    if (dtype == UM_KERNEL_F32) {
        *(UM_GLOBAL um_f32x4 *)(array + index * 4) = values;
        return;
    }
    um_u32x2 pairs = {
        {um_pack(dtype, values.at[0], values.at[1]), um_pack(dtype, values.at[2], values.at[3])}};
    *(UM_GLOBAL um_u32x2 *)(array + index * 2) = pairs;
}

/* Eight values at an index that is a multiple of 8. */
UM_INLINE void um_store8(UM_GLOBAL uint8_t *array, int dtype, int64_t index, const float *values) {
    if (dtype == UM_KERNEL_F32) {
        UM_UNROLL
        for (int i = 0; i < 8; i += 4) {
            const um_f32x4 four = {{values[i], values[i + 1], values[i + 2], values[i + 3]}};
            um_store4(array, dtype, index + i, four);
        }
        return;
    }
    um_u32x4 pairs;
    UM_UNROLL
    for (int i = 0; i < 8; i += 2)
        pairs.at[i / 2] = um_pack(dtype, values[i], values[i + 1]);
    *(UM_GLOBAL um_u32x4 *)(array + index * 2) = pairs;
}

#endif
