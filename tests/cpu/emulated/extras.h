/* The AVX-512 operations that SIMDe lacks, over its types. */
#ifndef UM_TESTS_EMULATED_EXTRAS_H
#define UM_TESTS_EMULATED_EXTRAS_H

#include <float.h>
#include <math.h>

#include "core/floats.h"

typedef int32_t lanes_i32 __attribute__((vector_size(64)));
typedef uint16_t lanes_u16 __attribute__((vector_size(32)));
typedef uint8_t lanes_u8 __attribute__((vector_size(16)));
typedef uint16_t halves_u16 __attribute__((vector_size(64)));

static inline __m256i emulated_narrow_to_16(__m512i v) {
    return (__m256i) __builtin_convertvector((lanes_i32)v, lanes_u16);
}

static inline __m128i emulated_narrow_to_8(__m512i v) {
    return (__m128i) __builtin_convertvector((lanes_i32)v, lanes_u8);
}

static inline __m512i emulated_widen_16(__m256i v) {
    return (__m512i) __builtin_convertvector((lanes_u16)v, lanes_i32);
}

static inline __m512i emulated_widen_8(__m128i v) {
    return (__m512i) __builtin_convertvector((lanes_u8)v, lanes_i32);
}

static inline halves_u16 emulated_to_bf16(__m512 high, __m512 low) {
    halves_u16 out = {0};
    for (int i = 0; i < 32; i++) {
        float value = i < 16 ? low[i] : high[i - 16];
        out[i] = um_f32_to_bf16(fabsf(value) < FLT_MIN ? copysignf(0, value) : value);
    }
    return out;
}

static inline __m512 emulated_from_f16(__m256i v) {
    __m512 out = {0};
    for (int i = 0; i < 16; i++)
        out[i] = um_f16_to_f32(((lanes_u16)v)[i]);
    return out;
}

/* Unlike um_f32_to_f16, the instruction keeps the top of a NaN's payload. */
static inline __m256i emulated_to_f16(__m512 v) {
    lanes_u16 out = {0};
    for (int i = 0; i < 16; i++)
        out[i] = um_f32_to_f16(v[i]) | (isnan(v[i]) ? um_f32_bits(v[i]) >> 13 & 0x3ff : 0);
    return (__m256i)out;
}

static inline __m512 emulated_gather(__m512i indices, const void *base, int scale) {
    __m512 out = {0};
    for (int i = 0; i < 16; i++)
        out[i] = *(const float *)((const char *)base + ((lanes_i32)indices)[i] * scale);
    return out;
}

static inline __m512i emulated_load_masked(uint32_t mask, const uint16_t *from) {
    halves_u16 out = {0};
    for (int i = 0; i < 32; i++)
        out[i] = mask >> i & 1 ? from[i] : 0;
    return (__m512i)out;
}

static inline float emulated_sum(__m512 v) {
    for (int half = 8; half; half /= 2)
        for (int i = 0; i < half; i++)
            v[i] += v[i + half];
    return v[0];
}

static inline int32_t emulated_largest(__m512i v) {
    int32_t largest = INT32_MIN;
    for (int i = 0; i < 16; i++)
        largest = (int32_t)um_max(largest, ((lanes_i32)v)[i]);
    return largest;
}

#endif
