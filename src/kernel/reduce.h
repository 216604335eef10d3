/* Reductions by lane exchange as far as it reaches and then shared memory. */
#ifndef UM_KERNEL_REDUCE_H
#define UM_KERNEL_REDUCE_H

#include "kernel/kernel.h"

/* The largest value that is not NaN in each run of `width` threads, a power of two. The whole
 * block calls it; `scratch` holds a float a thread. */
UM_INLINE float um_group_max(float value, int width, UM_LDS float *scratch) {
    UM_UNROLL
    for (int mask = 1; mask < UM_EXCHANGE_WIDTH; mask *= 2) {
        if (mask >= width)
            return value;
        value = um_fmax(value, um_exchange(value, mask));
    }
    if (width <= UM_EXCHANGE_WIDTH)
        return value;
    scratch[um_thread()] = value;
    um_barrier();
    UM_NO_UNROLL
    for (int i = 0; i < width; i += UM_EXCHANGE_WIDTH)
        value = um_fmax(value, scratch[(um_thread() & -width) + i]);
    um_barrier();
    return value;
}

/* The sum over the block's `threads`, with the same bits in each. The whole block calls it;
 * `scratch` holds a float a thread, and needs a barrier before its next use. */
UM_INLINE float um_block_sum(float value, int threads, UM_LDS float *scratch) {
    UM_UNROLL
    for (int mask = 1; mask < UM_EXCHANGE_WIDTH; mask *= 2)
        value += um_exchange(value, mask);
    scratch[um_thread()] = value;
    um_barrier();
    value = 0;
    for (int i = 0; i < threads; i += UM_EXCHANGE_WIDTH)
        value += scratch[i];
    return value;
}

#endif
