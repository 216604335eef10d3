/* The sizes of the persistent kernels on matrix units, shared with the code that launches them. In
 * a kernel every function here folds to a constant. */
#ifndef UM_LINEAR_PERSISTENT_GEOMETRY_H
#define UM_LINEAR_PERSISTENT_GEOMETRY_H

#include "kernel/targets.h"

#include "linear/gpu/kernels/persistent_args.h"

/* Forward for few tokens and for many; the input gradient. */
enum { UM_FORM_NARROW, UM_FORM_WIDE, UM_FORM_BACKWARD, UM_FORMS };

/* Every entry point: name, form and dtype. */
#define UM_PERSISTENT_F16_VARIANTS(X)                                                              \
    X(um_linear_q4_persistent_narrow_f16, UM_FORM_NARROW, F16)                                     \
    X(um_linear_q4_persistent_wide_f16, UM_FORM_WIDE, F16)                                         \
    X(um_linear_q4_persistent_backward_f16, UM_FORM_BACKWARD, F16)
#define UM_PERSISTENT_BF16_VARIANTS(X)                                                             \
    X(um_linear_q4_persistent_narrow_bf16, UM_FORM_NARROW, BF16)                                   \
    X(um_linear_q4_persistent_wide_bf16, UM_FORM_WIDE, BF16)                                       \
    X(um_linear_q4_persistent_backward_bf16, UM_FORM_BACKWARD, BF16)

#define UM_PERSISTENT_THREADS(target)                                                              \
    (UM_TARGET_WAVE(target) < 32 ? 8 * UM_TARGET_WAVE(target) : 256)
#define UM_PERSISTENT_RESIDENT(form) ((form) == UM_FORM_NARROW ? 2 : 1)
#define UM_PERSISTENT_MAX_WAVE_TILES 2

typedef struct {
    int32_t form, threads;
    int32_t tokens, outputs, depth; /* of a block; the last is the steps of a stage */
    int32_t wave_tiles;             /* of 16 outputs */
    int32_t depth_waves;            /* those that share outputs divide each stage between them */
    int32_t row_bytes; /* of a stage's 16-bit values, so that one load's lanes meet no bank twice */
} um_persistent_geometry;

UM_INLINE um_persistent_geometry um_persistent_geometry_of(int target, int form) {
    const bool narrow = form == UM_FORM_NARROW;
    int most_tokens = UM_LIST_MOST_TOKENS, wave_depth = 128;
    if (form == UM_FORM_BACKWARD || (target == UM_TARGET_RDNA3 && !narrow))
        wave_depth = 64;               /* for lack of shared memory; of registers */
    if (UM_TARGET_IS_OPENCL(target)) { /* lanes hold whole rows, and have few registers */
        most_tokens = target == UM_TARGET_XMX16 ? 64 : 32;
        wave_depth = target == UM_TARGET_XMX16 || form == UM_FORM_BACKWARD ? 64 : 32;
    }
    um_persistent_geometry g = {0};
    g.form = form;
    g.threads = UM_PERSISTENT_THREADS(target);
    g.tokens = narrow ? 16 : most_tokens;
    g.wave_tiles = UM_TARGET_WAVE(target) == 64 ? 2 : 1;
    g.depth_waves = narrow ? 4 : 1;
    g.outputs = g.threads / UM_TARGET_WAVE(target) / g.depth_waves * g.wave_tiles * 16;
    g.depth = g.depth_waves * wave_depth;
    g.row_bytes = g.depth * 2 + (UM_TARGET_IS_NVIDIA(target) ? 64 : 16);
    return g;
}

#define UM_SCALED_TERMS 3
#define UM_SCALED_DEPTH 128

/* Of the kernel on gfx950's scaled tile. A row's padding holds its scales. */
UM_INLINE um_persistent_geometry um_scaled_geometry(void) {
    um_persistent_geometry g = um_persistent_geometry_of(UM_TARGET_CDNA4, UM_FORM_WIDE);
    g.tokens = 64;
    g.depth = UM_SCALED_DEPTH;
    g.row_bytes = UM_SCALED_TERMS * UM_SCALED_DEPTH + 16;
    return g;
}

/* Shared memory holds the tables, a stage of activations, and for the gradient a stage of decoded
 * weights. There each 32 outputs start in other banks. */
UM_INLINE int um_persistent_weights_at(um_persistent_geometry g, int output) {
    return (g.tokens + output) * g.row_bytes + output / 32 * 16;
}

/* The sums later take the stage's place, some tokens at a time. */
UM_INLINE um_sums_layout um_persistent_sums_layout(um_persistent_geometry g) {
    const um_sums_layout layout = {g.depth_waves, g.tokens < 32 ? g.tokens : 32, g.outputs};
    return layout;
}

UM_INLINE int um_persistent_shared_bytes(um_persistent_geometry g) {
    const int stage = um_persistent_weights_at(g, g.form == UM_FORM_BACKWARD ? g.outputs : 0);
    const int sums = um_sum_place(um_persistent_sums_layout(g), g.depth_waves, 0, 0) * 4;
    return (int)sizeof(um_weight_tables) + (stage > sums ? stage : sums);
}

#endif
