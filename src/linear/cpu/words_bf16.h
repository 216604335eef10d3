/* What words_f32.h defines, for a word that is two neighbouring bf16. AVX-512 BF16 only, and for
 * bf16 results: f32 activations are rounded. These instructions take subnormals as zero. */
#ifndef UM_LINEAR_CPU_WORDS_BF16_H
#define UM_LINEAR_CPU_WORDS_BF16_H

#include "core/simd/avx512.h"

#include "quant/cpu/group_body.h"

enum { WORD_VALUES = 2, VECTOR_VALUES = 2 * UM_LANES, GROUP_WORD_VECTORS = 1 };

typedef uint16_t halves __attribute__((vector_size(64)));

UM_INLINE um_vec dot(um_vec a, um_vec b, um_vec sum) {
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}

UM_INLINE um_vec first_dot(um_vec a, um_vec b) { return dot(a, b, (um_vec){0}); }

UM_INLINE um_vec broadcast_word(const float *word) {
    return (um_vec)(um_f32_bits(*word) + (um_uvec){0});
}

UM_INLINE um_vec round_to_words(um_vec first, um_vec second) {
    return (um_vec)_mm512_cvtne2ps_pbh(second, first);
}

UM_INLINE um_vec load_words(const void *array, int32_t dtype, int64_t index, int64_t count) {
    if (dtype == UM_F32)
        return round_to_words(um_vec_load_some(array, UM_F32, index, count),
                              um_vec_load_some(array, UM_F32, index + UM_LANES, count - UM_LANES));
    if (count >= VECTOR_VALUES)
        return um_vec_load((const uint16_t *)array + index);
    if (count <= 0)
        return (um_vec){0};
    return (um_vec)_mm512_maskz_loadu_epi16((1U << count) - 1, (const uint16_t *)array + index);
}

UM_INLINE void decode_words(const um_table *table, int32_t format, const uint8_t *bytes,
                            um_group_scales scales, um_vec words[GROUP_WORD_VECTORS]) {
    if (um_format_bits(format) == 8) {
        um_vec values[UM_GROUP_VECTORS];
        decode_group(table, format, bytes, scales, values);
        words[0] = round_to_words(values[0], values[1]);
        return;
    }
    const um_ivec byte_of = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const um_ivec shifts = (um_ivec){0} + (um_format_is_microscaled(format) ? 4 << 16 : 4);
    __m512i pairs =
        _mm512_shuffle_epi8(um_load_four_times(bytes), (__m512i)(byte_of << 16 | byte_of));
    um_ivec codes = (um_ivec)_mm512_srlv_epi16(pairs, (__m512i)shifts);
    if (format == UM_NVFP4) /* a fifth bit picks the table of the second half */
        codes = (codes & 0x000f000f) | ((byte_of >> 3) * 0x00100010);
    um_vec scaled = round_to_words(table->values * scales.first, table->values * scales.second);
    words[0] = (um_vec)_mm512_permutexvar_epi16((__m512i)codes, (__m512i)scaled);
}

UM_INLINE um_vec join_groups(const um_vec *groups, int64_t first) {
    const uint16_t *values = (const uint16_t *)groups + first;
    return (um_vec)(um_vec_load_u16(values) | um_vec_load_u16(values + UM_GROUP) << 16);
}

#endif
