/* How Hopper's kernels over a list of tiles store their sums. A lane has two neighbouring outputs,
 * which in GPT-OSS are a gate and its up. */
#ifndef UM_LINEAR_HOPPER_ENDING_H
#define UM_LINEAR_HOPPER_ENDING_H

#include "kernel/floats.h"

#include "linear/activation.h"
#include "linear/gpu/kernels/tile_list.h"

/* Where in its row the result of an even output and the next goes, in units of that result. */
UM_INLINE int um_ending_column(const um_list_ending *ending, int kind, int output) {
    const int pair = output >> 1;
    return kind == UM_ENDS_ACTIVATED
               ? (pair & -32) + um_place_of_step(ending->step_order, pair & 31)
               : pair;
}

/* `kind` is ending->kind, as a constant. */
UM_INLINE void um_ending_store(const um_list_ending *ending, int kind, int dtype, uint8_t *out,
                               int64_t place, float first, float second) {
    const um_u32x2 both = {{um_f32_bits(first), um_f32_bits(second)}};
    if (kind == UM_ENDS_IN_F32)
        ((um_u32x2 *)out)[place] = both;
    else if (kind == UM_ENDS_ROUNDED)
        ((uint32_t *)out)[place] = um_pack(dtype, first, second);
    else
        um_store(out, dtype, place, um_activate(&ending->gating, first, second));
}

#endif
