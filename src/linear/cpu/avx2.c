#include "core/simd/avx2.h"

enum { LOOKUP_ROUNDS = true, SLAB_WORDS = 128, PANEL_STRIPS = 2, OUTER_ROWS = 4 };

#include "linear/cpu/words_f32.h"

#include "linear/cpu/few_body.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/outer_body.h"

/* Two byte planes in place of four, and a shift or a mask in place of the second unpacking.
 * Lane 4h + i of vector v gets weight 16 (v / 2) + 4i + 2 (v % 2) + h. */
UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]) {
    if (!rounded) {
        um_table_decode(table, bytes, false, 1, words);
        return;
    }
    const um_uvec high_then_low = {4, 4, 4, 4, 0, 0, 0, 0};
    __m256i codes = (__m256i)((um_uvec)um_load_twice(bytes) >> high_then_low & 0x0f0f0f0f);
    __m256i low = _mm256_shuffle_epi8(table->bf16_planes[0], codes);
    __m256i high = _mm256_shuffle_epi8(table->bf16_planes[1], codes);
    um_uvec first = (um_uvec)_mm256_unpacklo_epi8(low, high);
    um_uvec second = (um_uvec)_mm256_unpackhi_epi8(low, high);
    words[0] = (um_vec)(first << 16);
    words[1] = (um_vec)(first & 0xffff0000);
    words[2] = (um_vec)(second << 16);
    words[3] = (um_vec)(second & 0xffff0000);
}

UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded) {
    const __m256i pair_up = _mm256_setr_epi32(0, 4, 2, 6, 1, 5, 3, 7);
    for (int v = 0; rounded && v < GROUP_WORD_VECTORS; v += 2) {
        __m256 a = _mm256_permutevar8x32_ps(words[v], pair_up);
        __m256 b = _mm256_permutevar8x32_ps(words[v + 1], pair_up);
        words[v] = _mm256_shuffle_ps(a, b, _MM_SHUFFLE(1, 0, 1, 0));
        words[v + 1] = _mm256_shuffle_ps(a, b, _MM_SHUFFLE(3, 2, 3, 2));
    }
}

const um_few_kernel um_few_avx2 = {token_bytes, arrange, multiply_few};
const um_many_kernel um_many_avx2 = {OUTER_KERNEL};
