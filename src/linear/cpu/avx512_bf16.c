#include "core/simd/avx512.h"

enum { LOOKUP_ROUNDS = false, SLAB_WORDS = 128, PANEL_STRIPS = 4, OUTER_ROWS = 8 };

#include "linear/cpu/words_bf16.h"

#include "linear/cpu/few_body.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/outer_body.h"

/* Each quarter of the vector takes one nibble of every 16 bits: half 8q + i gets weight 4i + q. */
UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]) {
    const halves shifts = {4,  4,  4,  4,  4,  4,  4,  4,  0, 0, 0, 0, 0, 0, 0, 0,
                           12, 12, 12, 12, 12, 12, 12, 12, 8, 8, 8, 8, 8, 8, 8, 8};
    __m512i codes = _mm512_srlv_epi16(um_load_four_times(bytes), (__m512i)shifts);
    words[0] = (um_vec)_mm512_permutexvar_epi16(codes, table->bf16);
}

UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded) {
    const halves order = {0, 4, 8,  12, 16, 20, 24, 28, 1, 5, 9,  13, 17, 21, 25, 29,
                          2, 6, 10, 14, 18, 22, 26, 30, 3, 7, 11, 15, 19, 23, 27, 31};
    words[0] = (um_vec)_mm512_permutexvar_epi16((__m512i)order, (__m512i)words[0]);
}

const um_few_kernel um_few_avx512_bf16 = {token_bytes, arrange, multiply_few};
const um_many_kernel um_many_avx512_bf16 = {OUTER_KERNEL};
