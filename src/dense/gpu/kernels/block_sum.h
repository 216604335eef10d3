/* The including file defines um_real. */
#ifndef UM_DENSE_GPU_BLOCK_SUM_H
#define UM_DENSE_GPU_BLOCK_SUM_H

#include "dense/args.h"

/* Replaces each of a thread's `count` values by its sum over the block, in a fixed order. The whole
 * block calls it; `scratch` holds `count` reals a thread, and is free again on return. */
UM_INLINE void um_block_sums(um_real *values, int count, UM_LDS um_real *scratch) {
    UM_LDS um_real *own = scratch + um_thread();
    UM_UNROLL
    for (int i = 0; i < count; i++)
        own[i * UM_DENSE_THREADS] = values[i];
    um_barrier();
    UM_NO_UNROLL
    for (int step = UM_DENSE_THREADS / 4; step; step /= 4) {
        for (int i = 0; i < count && um_thread() < step; i++) {
            UM_LDS um_real *sum = own + i * UM_DENSE_THREADS;
            *sum = (sum[0] + sum[step]) + (sum[2 * step] + sum[3 * step]);
        }
        um_barrier();
    }
    UM_UNROLL
    for (int i = 0; i < count; i++)
        values[i] = scratch[i * UM_DENSE_THREADS];
    um_barrier();
}

#endif
