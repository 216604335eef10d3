/* Shared by Hopper's kernel for narrow tiles and the host code that launches it. */
#ifndef UM_LINEAR_NARROW_ARGS_H
#define UM_LINEAR_NARROW_ARGS_H

#include "linear/gpu/kernels/tile_list.h"

#define UM_NARROW_WAVES 8
#define UM_NARROW_THREADS (UM_NARROW_WAVES * 32)
#define UM_NARROW_UNIT_BLOCKS 2
#define UM_NARROW_ROWS 16
#define UM_NARROW_TOKENS 8
#define UM_NARROW_MOST_STAGES 8
/* A turn is four groups of 32 steps. A wave keeps the activations of all its turns in registers. */
#define UM_NARROW_MOST_TURNS 4
#define UM_NARROW_MOST_DEPTH (UM_NARROW_MOST_TURNS * UM_NARROW_WAVES * 128)

typedef struct {
    um_list_ending ending;
    int32_t n, groups; /* of 32 steps, in a row */
    int32_t stages;
    int32_t list_is_settled;
} um_narrow_args;

/* The ring follows. Each stage has its rows' codes, their scales, and their biases. */
typedef struct __attribute__((aligned(128))) {
    float sums[2][UM_NARROW_THREADS][4];
    uint64_t full[UM_NARROW_MOST_STAGES];
} um_narrow_shared;

UM_INLINE int um_narrow_scales_at(int groups) { return UM_NARROW_ROWS * groups * 16; }
UM_INLINE int um_narrow_biases_at(int groups) { return UM_NARROW_ROWS * groups * 17; }
UM_INLINE int um_narrow_stage_bytes(int groups) {
    return (um_narrow_biases_at(groups) + UM_NARROW_ROWS * 2 + 127) & -128;
}

#endif
