/* Rows of activations, eight steps to a thread, for the kernels that feed a persistent one. */
#ifndef UM_LINEAR_STEPS_H
#define UM_LINEAR_STEPS_H

#include "kernel/floats.h"

#include "linear/gpu/kernels/tile_list.h"

/* From `first`, a multiple of 8. Steps past the row's end are zeros. */
UM_INLINE void um_load_steps(const UM_GLOBAL uint8_t *rows, int dtype, int64_t width, int64_t row,
                             int64_t first, float *values) {
    if (!(width & 7)) {
        um_load8(rows, dtype, row * width + first, values);
        return;
    }
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        values[i] = first + i < width ? um_load(rows, dtype, row * width + first + i) : 0.0f;
}

/* Any order but UM_STEPS_IN_ORDER needs 16 bits, and whole groups. */
UM_INLINE void um_store_steps(UM_GLOBAL uint8_t *rows, int dtype, int order, int64_t width,
                              int64_t row, int64_t first, const float *values) {
    const int64_t start = row * width + first;
    if (order != UM_STEPS_IN_ORDER) {
        UM_GLOBAL uint32_t *pairs =
            (UM_GLOBAL uint32_t *)rows + (start >> 5 << 4) + (start >> 3 & 3);
        UM_UNROLL
        for (int place = 0; place < 32; place += 8)
            pairs[place / 2] = order == UM_STEPS_FOR_PAIRS
                                   ? um_pack(dtype, values[um_step_at(UM_STEPS_FOR_PAIRS, place)],
                                             values[um_step_at(UM_STEPS_FOR_PAIRS, place + 1)])
                                   : um_pack(dtype, values[um_step_at(UM_STEPS_FOR_BITS, place)],
                                             values[um_step_at(UM_STEPS_FOR_BITS, place + 1)]);
    } else if (!(width & 7)) {
        UM_UNROLL
        for (int i = 0; i < 8; i += 4) {
            const um_f32x4 quad = {{values[i], values[i + 1], values[i + 2], values[i + 3]}};
            um_store4(rows, dtype, start + i, quad);
        }
    } else {
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            if (first + i < width)
                um_store(rows, dtype, start + i, values[i]);
    }
}

#endif
