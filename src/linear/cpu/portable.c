#include "core/simd/portable.h"

enum { LOOKUP_ROUNDS = false, SLAB_WORDS = 128, PANEL_STRIPS = 2, OUTER_ROWS = 4 };

#include "linear/cpu/words_f32.h"

#include "linear/cpu/few_body.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/outer_body.h"

UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]) {
    um_table_decode(table, bytes, false, 1, words);
}

UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded) {}

const um_few_kernel um_few_portable = {token_bytes, arrange, multiply_few};
const um_many_kernel um_many_portable = {OUTER_KERNEL};
