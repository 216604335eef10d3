/* The vocabulary of types.h for AVX2 with FMA and F16C. */
#ifndef UM_CORE_SIMD_AVX2_H
#define UM_CORE_SIMD_AVX2_H

#include <immintrin.h>

#define UM_LANES 8
#include "core/simd/types.h"

UM_INLINE um_vec um_vec_fma(um_vec a, um_vec b, um_vec c) { return _mm256_fmadd_ps(a, b, c); }

UM_INLINE float um_vec_sum(um_vec v) {
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

UM_INLINE um_ivec um_vec_max(um_ivec a, um_ivec b) {
    return (um_ivec)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

UM_INLINE um_ivec um_vec_min(um_ivec a, um_ivec b) {
    return (um_ivec)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

#define UM_HAS_VEC_PICK
UM_INLINE um_vec um_vec_pick(um_vec table, um_ivec lanes) {
    return _mm256_permutevar8x32_ps(table, (__m256i)lanes);
}

UM_INLINE int32_t um_vec_largest(um_ivec v) {
    v = um_vec_max(v, (um_ivec)_mm256_permute2x128_si256((__m256i)v, (__m256i)v, 1));
    v = um_vec_max(v, (um_ivec)_mm256_shuffle_epi32((__m256i)v, _MM_SHUFFLE(1, 0, 3, 2)));
    return um_vec_max(v, (um_ivec)_mm256_shuffle_epi32((__m256i)v, _MM_SHUFFLE(2, 3, 0, 1)))[0];
}

UM_INLINE void um_vec_transpose(um_vec rows[UM_LANES]) {
    __m256 quads[UM_LANES]; /* each 4 x 4 quarter, transposed in place */
    UM_UNROLL
    for (int i = 0; i < UM_LANES; i += 4) {
        __m256 a = _mm256_unpacklo_ps(rows[i], rows[i + 2]);
        __m256 b = _mm256_unpacklo_ps(rows[i + 1], rows[i + 3]);
        __m256 c = _mm256_unpackhi_ps(rows[i], rows[i + 2]);
        __m256 d = _mm256_unpackhi_ps(rows[i + 1], rows[i + 3]);
        quads[i] = _mm256_unpacklo_ps(a, b);
        quads[i + 1] = _mm256_unpackhi_ps(a, b);
        quads[i + 2] = _mm256_unpacklo_ps(c, d);
        quads[i + 3] = _mm256_unpackhi_ps(c, d);
    }
    enum { LOW_HALVES = 0x20, HIGH_HALVES = 0x31 };
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], LOW_HALVES);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], HIGH_HALVES);
    }
}

/* Plain loads: the gather instruction is slower on most processors that stop at AVX2. */
UM_INLINE um_vec um_vec_gather(const float *table, const uint8_t *indices) {
    return (um_vec){table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]],
                    table[indices[4]], table[indices[5]], table[indices[6]], table[indices[7]]};
}

UM_INLINE um_uvec um_vec_load_u16(const uint16_t *from) {
    return (um_uvec)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

UM_INLINE void um_vec_store_u16(uint16_t *to, um_uvec v) {
    _mm_storeu_si128((void *)to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)v),
                                                  _mm256_extracti128_si256((__m256i)v, 1)));
}

UM_INLINE um_vec um_vec_load_f16(const uint16_t *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

UM_INLINE void um_vec_store_f16(uint16_t *to, um_vec v) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

UM_INLINE __m256i um_load_twice(const void *sixteen_bytes) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(sixteen_bytes));
}

/* Byte planes, since the float permute holds only 8 entries and is slow on AMD. */
struct um_table {
    __m256i planes[4], bf16_planes[2];
};

UM_INLINE um_table um_table_load(const um_lookup *lookup) {
    return (um_table){
        {um_load_twice(lookup->planes[0]), um_load_twice(lookup->planes[1]),
         um_load_twice(lookup->planes[2]), um_load_twice(lookup->planes[3])},
        {um_load_twice(lookup->bf16_planes[0]), um_load_twice(lookup->bf16_planes[1])},
    };
}

UM_INLINE void um_table_decode(const um_table *table, const uint8_t *bytes, bool low_first,
                               float scale, um_vec out[UM_GROUP_VECTORS]) {
    /* A byte to each 16-bit word, in the order that the unpacking below undoes. */
    const __m256i spread =
        _mm256_setr_epi8(0, -1, 1, -1, 4, -1, 5, -1, 8, -1, 9, -1, 12, -1, 13, -1, /**/
                         2, -1, 3, -1, 6, -1, 7, -1, 10, -1, 11, -1, 14, -1, 15, -1);
    __m256i words = _mm256_shuffle_epi8(um_load_twice(bytes), spread);
    /* Either leaves a nibble in each byte; the second is (word << 12 | word) >> 4. */
    __m256i codes =
        low_first ? _mm256_and_si256(words | _mm256_slli_epi16(words, 4), _mm256_set1_epi8(15))
                  : _mm256_srli_epi16(_mm256_mullo_epi16(words, _mm256_set1_epi16(0x1001)), 4);
    __m256i planes[4];
    UM_UNROLL
    for (int byte = 0; byte < 4; byte++)
        planes[byte] = _mm256_shuffle_epi8(table->planes[byte], codes);
    __m256i low = _mm256_unpacklo_epi8(planes[0], planes[1]);
    __m256i high = _mm256_unpacklo_epi8(planes[2], planes[3]);
    out[0] = scale * (um_vec)_mm256_unpacklo_epi16(low, high);
    out[1] = scale * (um_vec)_mm256_unpackhi_epi16(low, high);
    low = _mm256_unpackhi_epi8(planes[0], planes[1]);
    high = _mm256_unpackhi_epi8(planes[2], planes[3]);
    out[2] = scale * (um_vec)_mm256_unpacklo_epi16(low, high);
    out[3] = scale * (um_vec)_mm256_unpackhi_epi16(low, high);
}

UM_INLINE __m256i um_narrow_to_bytes(const um_ivec codes[UM_GROUP_VECTORS]) {
    __m256i packed = _mm256_packus_epi16(_mm256_packus_epi32((__m256i)codes[0], (__m256i)codes[1]),
                                         _mm256_packus_epi32((__m256i)codes[2], (__m256i)codes[3]));
    return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

UM_INLINE void um_vec_store_bytes(uint8_t *bytes, const um_ivec codes[UM_GROUP_VECTORS]) {
    _mm256_storeu_si256((void *)bytes, um_narrow_to_bytes(codes));
}

UM_INLINE void um_vec_store_nibbles(uint8_t *bytes, bool low_first,
                                    const um_ivec codes[UM_GROUP_VECTORS]) {
    __m256i pairs = _mm256_maddubs_epi16(um_narrow_to_bytes(codes),
                                         _mm256_set1_epi16(low_first ? 16 << 8 | 1 : 1 << 8 | 16));
    _mm_storeu_si128((void *)bytes, _mm_packus_epi16(_mm256_castsi256_si128(pairs),
                                                     _mm256_extracti128_si256(pairs, 1)));
}

#endif
