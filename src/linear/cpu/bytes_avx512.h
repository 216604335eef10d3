/* The functions of spans.h for AVX-512 VNNI. */
#ifndef UM_LINEAR_CPU_BYTES_AVX512_H
#define UM_LINEAR_CPU_BYTES_AVX512_H

#include "core/simd/avx512.h"

#include "linear/cpu/spans.h"

UM_INLINE um_uvec even_words(um_uvec a, um_uvec b) {
    return (um_uvec)_mm512_shuffle_ps((um_vec)a, (um_vec)b, _MM_SHUFFLE(2, 0, 2, 0));
}

UM_INLINE um_uvec odd_words(um_uvec a, um_uvec b) {
    return (um_uvec)_mm512_shuffle_ps((um_vec)a, (um_vec)b, _MM_SHUFFLE(3, 1, 3, 1));
}

UM_INLINE um_uvec shuffle_bytes(um_uvec bytes, um_uvec indices) {
    return (um_uvec)_mm512_shuffle_epi8((__m512i)bytes, (__m512i)indices);
}

UM_INLINE um_uvec repeat_bytes(const uint8_t *bytes) { return (um_uvec)um_load_four_times(bytes); }

UM_INLINE um_vec load_half(const float *values) {
    return _mm512_castps256_ps512(_mm256_loadu_ps(values));
}

UM_INLINE um_ivec add_products(um_ivec sums, um_uvec weights, um_uvec activations) {
    return (um_ivec)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)activations);
}

UM_INLINE um_ivec negate_sums(um_ivec sums) { return -sums; }
UM_INLINE um_ivec widen_sums(um_ivec sums) { return sums; }
UM_INLINE um_ivec join_sums(um_ivec high, um_ivec low) { return high * 256 + low; }

UM_INLINE um_ivec add_wide_products(um_ivec sums, um_uvec weights, um_uvec activations) {
    return add_products(sums, weights, activations);
}

#endif
