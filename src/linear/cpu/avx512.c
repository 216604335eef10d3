#include "core/simd/avx512.h"

enum { LOOKUP_ROUNDS = false, SLAB_WORDS = 128, PANEL_STRIPS = 4, OUTER_ROWS = 8 };

#include "linear/cpu/words_f32.h"

#include "linear/cpu/few_body.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/outer_body.h"

/* The even weights, then the odd ones. The permute ignores the bits above the nibble. */
UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]) {
    um_uvec pairs = (um_uvec)um_load_bytes_as_lanes(bytes);
    words[0] = _mm512_permutexvar_ps((__m512i)(pairs >> 4), table->values);
    words[1] = _mm512_permutexvar_ps((__m512i)pairs, table->values);
}

UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded) {
    um_vec_unzip(words[0], words[1], &words[0], &words[1]);
}

const um_few_kernel um_few_avx512 = {token_bytes, arrange, multiply_few};
const um_many_kernel um_many_avx512 = {OUTER_KERNEL};
