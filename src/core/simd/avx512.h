/* The vocabulary of types.h for AVX-512 F, BW, DQ and VL. */
#ifndef UM_CORE_SIMD_AVX512_H
#define UM_CORE_SIMD_AVX512_H

#include <immintrin.h>

#define UM_LANES 16
#include "core/simd/types.h"

UM_INLINE um_vec um_vec_fma(um_vec a, um_vec b, um_vec c) { return _mm512_fmadd_ps(a, b, c); }
UM_INLINE float um_vec_sum(um_vec v) { return _mm512_reduce_add_ps(v); }

#define UM_HAS_VEC_PICK
UM_INLINE um_vec um_vec_pick(um_vec table, um_ivec lanes) {
    return _mm512_permutexvar_ps((__m512i)lanes, table);
}

UM_INLINE um_ivec um_vec_max(um_ivec a, um_ivec b) {
    return (um_ivec)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

UM_INLINE um_ivec um_vec_min(um_ivec a, um_ivec b) {
    return (um_ivec)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

UM_INLINE int32_t um_vec_largest(um_ivec v) { return _mm512_reduce_max_epi32((__m512i)v); }

/* Deals the 32 lanes of a and b into the even ones and the odd ones. */
UM_INLINE void um_vec_unzip(um_vec a, um_vec b, um_vec *even, um_vec *odd) {
    const um_ivec evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    *even = _mm512_permutex2var_ps(a, (__m512i)evens, b);
    *odd = _mm512_permutex2var_ps(a, (__m512i)(evens + 1), b);
}

/* Each round rotates the bits of (row, lane) by one place. */
UM_INLINE void um_vec_transpose(um_vec rows[UM_LANES]) {
    UM_UNROLL
    for (int round = 0; round < 4; round++) {
        um_vec dealt[UM_LANES];
        UM_UNROLL
        for (int i = 0; i < UM_LANES; i += 2)
            um_vec_unzip(rows[i], rows[i + 1], &dealt[i / 2], &dealt[(UM_LANES + i) / 2]);
        UM_UNROLL
        for (int i = 0; i < UM_LANES; i++)
            rows[i] = dealt[i];
    }
}

UM_INLINE __m512i um_load_bytes_as_lanes(const uint8_t *bytes) {
    return _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)bytes));
}

UM_INLINE __m512i um_load_four_times(const uint8_t *sixteen_bytes) {
    return _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)sixteen_bytes));
}

UM_INLINE um_vec um_vec_gather(const float *table, const uint8_t *indices) {
    return _mm512_i32gather_ps(um_load_bytes_as_lanes(indices), table, sizeof(float));
}

UM_INLINE um_uvec um_vec_load_u16(const uint16_t *from) {
    return (um_uvec)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}

UM_INLINE void um_vec_store_u16(uint16_t *to, um_uvec v) {
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)v));
}

UM_INLINE um_vec um_vec_load_f16(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

UM_INLINE void um_vec_store_f16(uint16_t *to, um_vec v) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

struct um_table {
    um_vec values;
    __m512i bf16; /* twice over, since the 16-bit permute reads a fifth bit of each index */
};

UM_INLINE um_table um_table_load(const um_lookup *lookup) {
    return (um_table){um_vec_load(lookup->values),
                      _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)lookup->bf16))};
}

UM_INLINE void um_table_decode(const um_table *table, const uint8_t *bytes, bool low_first,
                               float scale, um_vec out[UM_GROUP_VECTORS]) {
    const um_ivec byte_of = {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7};
    const um_uvec high_then_low = {4, 0, 4, 0, 4, 0, 4, 0, 4, 0, 4, 0, 4, 0, 4, 0};
    const um_uvec shifts = low_first ? 4 - high_then_low : high_then_low;
    __m512i all = um_load_four_times(bytes);
    UM_UNROLL
    for (int v = 0; v < UM_GROUP_VECTORS; v++) {
        /* The permute ignores the bits above the nibble. */
        um_uvec codes = (um_uvec)_mm512_shuffle_epi8(all, (__m512i)(byte_of + 8 * v)) >> shifts;
        out[v] = _mm512_permutexvar_ps((__m512i)codes, table->values * scale);
    }
}

UM_INLINE void um_vec_store_bytes(uint8_t *bytes, const um_ivec codes[UM_GROUP_VECTORS]) {
    UM_UNROLL
    for (int v = 0; v < UM_GROUP_VECTORS; v++, bytes += UM_LANES)
        _mm_storeu_si128((void *)bytes, _mm512_cvtepi32_epi8((__m512i)codes[v]));
}

UM_INLINE void um_vec_store_nibbles(uint8_t *bytes, bool low_first,
                                    const um_ivec codes[UM_GROUP_VECTORS]) {
    um_vec high, low;
    um_vec_unzip((um_vec)codes[0], (um_vec)codes[1], low_first ? &low : &high,
                 low_first ? &high : &low);
    um_ivec pairs = (um_ivec)high << 4 | (um_ivec)low;
    _mm_storeu_si128((void *)bytes, _mm512_cvtepi32_epi8((__m512i)pairs));
}

#endif
