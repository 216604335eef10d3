/* The work of a persistent kernel. Host code and kernels both include this file. */
#ifndef UM_LINEAR_TILE_LIST_H
#define UM_LINEAR_TILE_LIST_H

#include "linear/gating.h"

#define UM_LIST_MOST_TOKENS 128

/* Neighbouring rows of the activations, at least one, that share an expert. A list has the tiles
 * of one expert together, and always a first entry, which says how long it is. */
typedef struct __attribute__((aligned(16))) {
    int32_t expert, first, tokens;
    int32_t list_length; /* in the first entry only */
} um_token_tile;

/* The order of the 32 steps of each group along k, in the activations that a kernel reads. */
enum { UM_STEPS_IN_ORDER = 0, UM_STEPS_FOR_PAIRS = 1, UM_STEPS_FOR_BITS = 2 };

/* The step that lies at `place` of a group. A lane of a matrix unit takes two places of every
 * eight, and these orders give it one word of codes. A pair is the nibbles of a byte, and the
 * e2m1 bit trick pairs nibbles that are four apart. */
UM_INLINE int um_step_at(int order, int place) {
    const int word = place / 2 % 4, pair = place / 8, second = place % 2;
    if (order == UM_STEPS_IN_ORDER)
        return place;
    return word * 8 + (order == UM_STEPS_FOR_PAIRS ? pair * 2 + second : pair + second * 4);
}

UM_INLINE int um_place_of_step(int order, int step) {
    const int word = step / 8, own = step % 8;
    if (order == UM_STEPS_IN_ORDER)
        return step;
    return word * 2 + (order == UM_STEPS_FOR_PAIRS ? own / 2 * 8 + own % 2 : own % 4 * 8 + own / 4);
}

/* What a kernel makes of its sums. Activated, each two neighbours become one step of the next
 * product's input. */
enum { UM_ENDS_IN_F32 = 0, UM_ENDS_ROUNDED = 1, UM_ENDS_ACTIVATED = 2 };

typedef struct {
    um_gating gating;
    int32_t kind, step_order;
} um_list_ending;

#endif
