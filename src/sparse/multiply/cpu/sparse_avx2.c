/* Products with dense operands, for AVX2. A typed file. */
#include <immintrin.h>

#define VECTOR_BYTES 32
#include "sparse/multiply/cpu/vectors.h"

#if UM_IS_DOUBLE
UM_INLINE vector fused(vector a, vector b, vector c) { return _mm256_fmadd_pd(a, b, c); }

UM_INLINE um_number total(vector v) {
    const __m128d half = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return um_number_of(UM_IS_COMPLEX ? half[0] : half[0] + half[1], half[1]);
}
#else
UM_INLINE vector fused(vector a, vector b, vector c) { return _mm256_fmadd_ps(a, b, c); }

UM_INLINE um_number total(vector v) {
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return um_number_of(UM_IS_COMPLEX ? half[0] : half[0] + half[1], half[1]);
}
#endif

UM_INLINE vector load_first(const um_number *from, int64_t count) {
    return (vector)_mm256_maskload_ps((const float *)from, (__m256i)mask_of_first(count));
}

UM_INLINE void load_columns(const um_number *from, int64_t stride, vector columns[CHUNK]) {
    __m256 rows[CHUNK]; /* each half is then transposed in place */
    UM_UNROLL
    for (int i = 0; i < CHUNK; i++)
        rows[i] = _mm256_loadu2_m128((const float *)(from + (i + CHUNK) * stride),
                                     (const float *)(from + i * stride));
#if UM_NUMBER_BYTES == 4
    const __m256 a = _mm256_unpacklo_ps(rows[0], rows[2]), b = _mm256_unpacklo_ps(rows[1], rows[3]);
    const __m256 c = _mm256_unpackhi_ps(rows[0], rows[2]), d = _mm256_unpackhi_ps(rows[1], rows[3]);
    columns[0] = _mm256_unpacklo_ps(a, b);
    columns[1] = _mm256_unpackhi_ps(a, b);
    columns[2] = _mm256_unpacklo_ps(c, d);
    columns[3] = _mm256_unpackhi_ps(c, d);
#elif UM_NUMBER_BYTES == 8
    columns[0] = (vector)_mm256_unpacklo_pd((__m256d)rows[0], (__m256d)rows[1]);
    columns[1] = (vector)_mm256_unpackhi_pd((__m256d)rows[0], (__m256d)rows[1]);
#else
    columns[0] = (vector)rows[0];
#endif
}

UM_INLINE bool is_clear(vector v) { return _mm256_testz_si256((__m256i)v, (__m256i)v); }

/* In halves, since malloc aligns to no more. */
UM_INLINE void stream(um_number *to, vector v) {
    _mm_stream_ps((float *)to, _mm256_castps256_ps128((__m256)v));
    _mm_stream_ps((float *)to + 4, _mm256_extractf128_ps((__m256)v, 1));
}

UM_INLINE void end_streaming(void) { _mm_sfence(); }

#include "sparse/multiply/cpu/loops.h"

const um_sparse_loops UM_TYPED(um_sparse_avx2) = {mark_groups, multiply_rows, sum_part, join_parts,
                                                  sample};
