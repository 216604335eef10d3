/* What the lanes of a wave do together, and counts of bits. Each vendor supplies:
 *
 *   um_shuffle(bits, lane)   from that lane of the UM_EXCHANGE_WIDTH; the wave calls it
 *   um_count_bits, um_leading_zeros (32 for 0)
 *
 * and with UM_HAS_VOTES, for all UM_WAVE lanes to call:
 *
 *   um_vote(yes)   a uint64_t with a bit for each lane */
#ifndef UM_KERNEL_LANES_H
#define UM_KERNEL_LANES_H

#include "kernel/kernel.h"

#if !UM_TARGET_IS_OPENCL(UM_TARGET)
#define UM_HAS_VOTES
#endif

#ifdef UM_SIMULATED
#include "models/lanes.h"
#elif UM_TARGET_IS_NVIDIA(UM_TARGET)
#include "kernel/vendor/nvidia_lanes.h"
#elif UM_TARGET_IS_AMD(UM_TARGET)
#include "kernel/vendor/amd_lanes.h"
#else
#include "kernel/vendor/opencl_lanes.h"
#endif

UM_INLINE int um_lane(void) { return um_thread() & (UM_EXCHANGE_WIDTH - 1); }

UM_INLINE uint32_t um_exchange_bits(uint32_t bits, int mask) {
    return um_f32_bits(um_exchange(um_bits_f32(bits), mask));
}

/* How far below lies the nearest lane that says yes, this one included, or else the first. The wave
 * calls it. */
UM_INLINE int um_lanes_since(bool yes) {
    const int lane = um_lane();
#if defined(UM_HAS_VOTES) && UM_WAVE == 32
    return um_leading_zeros(((uint32_t)um_vote(yes) | 1) << (31 - lane));
#else
    int nearest = yes ? lane : 0;
    UM_UNROLL
    for (int step = 1; step < UM_EXCHANGE_WIDTH; step *= 2) {
        const int below = (int)um_shuffle((uint32_t)nearest, lane >= step ? lane - step : lane);
        nearest = below > nearest ? below : nearest;
    }
    return lane - nearest;
#endif
}

/* The sum of `count` over the threads before this one, and over all in `total`. The whole block
 * of `threads` calls it; `scratch` holds a word a thread, and is free again on return. */
UM_INLINE uint32_t um_block_prefix_sum(uint32_t count, int threads, UM_LDS uint32_t *scratch,
                                       uint32_t *total) {
    const int lane = um_lane(), own = um_thread() / UM_EXCHANGE_WIDTH;
    uint32_t sum = count;
    UM_UNROLL
    for (int step = 1; step < UM_EXCHANGE_WIDTH; step *= 2) {
        const uint32_t below = um_shuffle(sum, (lane - step) & (UM_EXCHANGE_WIDTH - 1));
        sum += lane >= step ? below : 0;
    }
    if (lane == UM_EXCHANGE_WIDTH - 1)
        scratch[own] = sum;
    um_barrier();
    *total = 0;
    for (int wave = 0; wave < threads / UM_EXCHANGE_WIDTH; wave++) {
        sum += wave < own ? scratch[wave] : 0;
        *total += scratch[wave];
    }
    um_barrier();
    return sum - count;
}

#endif
