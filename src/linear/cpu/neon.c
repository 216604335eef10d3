#include "core/simd/neon.h"

enum { LOOKUP_ROUNDS = true, SLAB_WORDS = 128, PANEL_STRIPS = 2, OUTER_ROWS = 8 };

#include "linear/cpu/words_f32.h"

#include "linear/cpu/few_body.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/outer_body.h"

/* Two byte planes in place of four; the even weights, then the odd ones. */
UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]) {
    if (!rounded) {
        um_table_decode(table, bytes, false, 1, words);
        return;
    }
    uint8x16_t pairs = vld1q_u8(bytes), codes[2] = {pairs >> 4, pairs & 15};
    UM_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        uint8x16x2_t halves = um_look_up_halves(table->bf16_planes, codes[odd]);
        UM_UNROLL
        for (int i = 0; i < 2; i++) {
            *words++ = (um_vec)vzip1q_u16(vdupq_n_u16(0), (uint16x8_t)halves.val[i]);
            *words++ = (um_vec)vzip2q_u16(vdupq_n_u16(0), (uint16x8_t)halves.val[i]);
        }
    }
}

UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded) {
    if (!rounded)
        return;
    um_vec given[GROUP_WORD_VECTORS];
    memcpy(given, words, sizeof given);
    for (int v = 0; v < GROUP_WORD_VECTORS; v += 2) {
        words[v / 2] = vuzp1q_f32(given[v], given[v + 1]);
        words[(GROUP_WORD_VECTORS + v) / 2] = vuzp2q_f32(given[v], given[v + 1]);
    }
}

const um_few_kernel um_few_neon = {token_bytes, arrange, multiply_few};
const um_many_kernel um_many_neon = {OUTER_KERNEL};
