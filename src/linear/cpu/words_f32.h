/* Products are written over 32-bit words. Here a word is one f32, which serves every dtype. */
#ifndef UM_LINEAR_CPU_WORDS_F32_H
#define UM_LINEAR_CPU_WORDS_F32_H

#include "quant/cpu/group_body.h"

enum { WORD_VALUES = 1, VECTOR_VALUES = UM_LANES, GROUP_WORD_VECTORS = UM_GROUP_VECTORS };

UM_INLINE um_vec dot(um_vec a, um_vec b, um_vec sum) { return um_vec_fma(a, b, sum); }
UM_INLINE um_vec first_dot(um_vec a, um_vec b) { return a * b; }

UM_INLINE um_vec broadcast_word(const float *word) { return um_vec_splat(*word); }

/* Zero past the `count` values that are left. */
UM_INLINE um_vec load_words(const void *array, int32_t dtype, int64_t index, int64_t count) {
    return um_vec_load_some(array, dtype, index, count);
}

UM_INLINE void decode_words(const um_table *table, int32_t format, const uint8_t *bytes,
                            um_group_scales scales, um_vec words[GROUP_WORD_VECTORS]) {
    decode_group(table, format, bytes, scales, words);
}

/* For WORD_VALUES decoded groups, the words that join their values at [first, first + lanes). */
UM_INLINE um_vec join_groups(const um_vec *groups, int64_t first) {
    return groups[first / UM_LANES];
}

#endif
