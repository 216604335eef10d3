/* A model of intel_sub_group_*_matrix_mad_k16, with the lane layouts of its extension. */
#ifndef UM_SIMULATOR_MODELS_XMX_H
#define UM_SIMULATOR_MODELS_XMX_H

#include "models/language.h"

/* Lane l has column l of B and of the sums. Of each row of A it has step l, or in a sub-group of
 * eight steps 2l and 2l + 1. */
UM_INLINE void sim_dpas(void *const *lanes, int wave) {
    sim_matrices m;
    for (int lane = 0; lane < wave; lane++) {
        const sim_matrix_lane *own = lanes[lane];
        for (int k = 0; k < 16; k++)
            m.b[lane][k] = sim_widen(own->is_f16, own->b[k]);
        for (int row = 0; row < 8; row++)
            for (int i = 0; i < 16 / wave; i++)
                m.a[row][lane * (16 / wave) + i] = sim_widen(own->is_f16, own->a[2 * row + i]);
    }
    for (int lane = 0; lane < wave; lane++)
        for (int row = 0; row < 8; row++)
            ((sim_matrix_lane *)lanes[lane])->sums[row] += sim_dot(&m, row, lane);
}

UM_INLINE void um_xmx_multiply(int dtype, float *sums, const uint32_t *tokens,
                               const uint32_t *weights) {
    sim_matrix(sim_dpas, dtype == UM_KERNEL_F16, tokens, 32, weights, 32, sums, 32);
}

UM_INLINE void um_xmx_multiply_bytes(uint32_t *sums, const uint32_t *tokens,
                                     const uint32_t *weights) {
    sim_byte_matrix(sim_dpas, 2, tokens, 32, weights, 32, sums, 32);
}

#endif
