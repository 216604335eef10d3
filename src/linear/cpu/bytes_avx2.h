/* The functions of spans.h for AVX2. */
#ifndef UM_LINEAR_CPU_BYTES_AVX2_H
#define UM_LINEAR_CPU_BYTES_AVX2_H

#include "core/simd/avx2.h"

#include "linear/cpu/spans.h"

UM_INLINE um_uvec even_words(um_uvec a, um_uvec b) {
    return (um_uvec)_mm256_shuffle_ps((um_vec)a, (um_vec)b, _MM_SHUFFLE(2, 0, 2, 0));
}

UM_INLINE um_uvec odd_words(um_uvec a, um_uvec b) {
    return (um_uvec)_mm256_shuffle_ps((um_vec)a, (um_vec)b, _MM_SHUFFLE(3, 1, 3, 1));
}

UM_INLINE um_uvec shuffle_bytes(um_uvec bytes, um_uvec indices) {
    return (um_uvec)_mm256_shuffle_epi8((__m256i)bytes, (__m256i)indices);
}

UM_INLINE um_uvec repeat_bytes(const uint8_t *bytes) {
    int64_t eight;
    memcpy(&eight, bytes, sizeof eight);
    return (um_uvec)_mm256_set1_epi64x(eight);
}

UM_INLINE um_vec load_half(const float *values) {
    return _mm256_castps128_ps256(_mm_loadu_ps(values));
}

/* Sums are 16 bits wide. Each ends as 16 products of at most 12 * 128, so wrapping does no harm. */
UM_INLINE um_ivec add_products(um_ivec sums, um_uvec weights, um_uvec activations) {
    sums = (um_ivec)_mm256_add_epi16((__m256i)sums,
                                     _mm256_maddubs_epi16((__m256i)weights, (__m256i)activations));
    __asm__("" : "+x"(sums)); /* or the compiler would regroup the additions, and spill */
    return sums;
}

UM_INLINE um_ivec negate_sums(um_ivec sums) {
    return (um_ivec)_mm256_sub_epi16(_mm256_setzero_si256(), (__m256i)sums);
}

UM_INLINE um_ivec widen_sums(um_ivec sums) {
    return (um_ivec)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}

UM_INLINE um_ivec join_sums(um_ivec high, um_ivec low) {
    return (um_ivec)_mm256_madd_epi16((__m256i)high, _mm256_set1_epi16(256)) + widen_sums(low);
}

/* Two products of at most 128 * 127 do not saturate. */
UM_INLINE um_ivec add_wide_products(um_ivec sums, um_uvec weights, um_uvec activations) {
    sums += widen_sums((um_ivec)_mm256_maddubs_epi16((__m256i)weights, (__m256i)activations));
    __asm__("" : "+x"(sums));
    return sums;
}

#endif
