/* The untyped steps, the check, and prefix sums. */
#include "kernel/kernel.h"

#include "kernel/lanes.h"
#include "sparse/structure/findings.h"
#include "sparse/structure/gpu/kernels/step_entry.h"
#include "sparse/structure/moves.h"

UM_KERNEL(UM_STEP_THREADS, 5) um_structure_moves(UM_STEP_PARAMETERS) {
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    um_wait_for_inputs();
    if (!um_is_called_off(UM_GIVEN_ARGS, arrays.order))
        um_do_moves(UM_GIVEN_ARGS, &arrays, um_first_item(), UM_GIVEN_ARGS->items,
                    um_item_stride());
}

/* `places` receives the findings of each block. */
UM_KERNEL(UM_STEP_THREADS, 4) um_structure_inspect(UM_STEP_PARAMETERS) {
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    UM_LDS um_findings *all = (UM_LDS um_findings *)UM_GIVEN_SHARED;
    const int thread = um_thread();
    um_wait_for_inputs();
    all[thread] = um_inspect(UM_GIVEN_ARGS, arrays.from, um_first_item(), UM_GIVEN_ARGS->items,
                             um_item_stride());
    UM_NO_UNROLL
    for (int width = UM_STEP_THREADS / 2; width; width /= 2) {
        um_barrier();
        if (thread < width)
            all[thread] = um_merge_findings(all[thread], all[thread + width]);
    }
    if (!thread)
        ((UM_GLOBAL um_findings *)arrays.places)[um_block()] = all[0];
}

/* As um_block_prefix_sum, in 64 bits. */
UM_INLINE int64_t sum_before(int64_t count, UM_LDS int64_t *waves, int64_t *total) {
    const int lane = um_lane(), own = um_thread() / UM_EXCHANGE_WIDTH;
    int64_t sum = count;
    UM_UNROLL
    for (int step = 1; step < UM_EXCHANGE_WIDTH; step *= 2) {
        const int from = (lane - step) & (UM_EXCHANGE_WIDTH - 1);
        const uint64_t low = um_shuffle((uint32_t)sum, from);
        const uint64_t high = um_shuffle((uint32_t)(sum >> 32), from);
        sum += lane >= step ? (int64_t)(high << 32 | low) : 0;
    }
    if (lane == UM_EXCHANGE_WIDTH - 1)
        waves[own] = sum;
    um_barrier();
    *total = 0;
    for (int wave = 0; wave < UM_STEP_THREADS / UM_EXCHANGE_WIDTH; wave++) {
        sum += wave < own ? waves[wave] : 0;
        *total += waves[wave];
    }
    um_barrier();
    return sum - count;
}

/* The whole block calls it. */
UM_INLINE int64_t total_of(const UM_GLOBAL int64_t *counts, int64_t count, UM_LDS int64_t *waves) {
    int64_t sum = 0, total;
    for (int64_t first = um_thread(); first < count; first += UM_SUM_TILE) {
        UM_UNROLL
        for (int j = 0; j < UM_SUM_RUN; j++)
            sum += first + j * UM_STEP_THREADS < count ? counts[first + j * UM_STEP_THREADS] : 0;
    }
    sum_before(sum, waves, &total);
    return total;
}

/* In both, a block has `stride` counts, a whole number of tiles. The last has no total. */
UM_KERNEL(UM_STEP_THREADS, 4)
um_structure_totals(UM_BUFFER(int64_t, counts), UM_BUFFER(int64_t, totals), UM_ARGS(um_step_args)) {
    UM_LDS um_sum_shared *shared = (UM_LDS um_sum_shared *)UM_GIVEN_SHARED;
    const int64_t stride = UM_GIVEN_ARGS->stride;
    um_wait_for_inputs();
    const int64_t total = total_of(UM_AT(counts) + um_block() * stride, stride, shared->waves);
    if (!um_thread())
        UM_AT(totals)[um_block()] = total;
}

UM_KERNEL(UM_STEP_THREADS, 4)
um_structure_sums(UM_BUFFER(int64_t, counts), UM_BUFFER(int64_t, totals), UM_ARGS(um_step_args)) {
    UM_LDS um_sum_shared *shared = (UM_LDS um_sum_shared *)UM_GIVEN_SHARED;
    UM_LDS int64_t *run = shared->items + um_thread() * UM_SUM_RUN;
    const int64_t start = um_block() * UM_GIVEN_ARGS->stride;
    const int64_t end = um_lesser(start + UM_GIVEN_ARGS->stride, UM_GIVEN_ARGS->count);
    um_wait_for_inputs();
    int64_t before_tile = total_of(UM_AT(totals), um_block(), shared->waves);
    for (int64_t first = start; first < end; first += UM_SUM_TILE) {
        UM_GLOBAL int64_t *tile = UM_AT(counts) + first;
        const int length = (int)um_lesser(end - first, UM_SUM_TILE);
        int64_t own[UM_SUM_RUN], sum = 0, total;
        UM_UNROLL
        for (int j = 0, i = um_thread(); j < UM_SUM_RUN; j++, i += UM_STEP_THREADS)
            own[j] = i < length ? tile[i] : 0;
        UM_UNROLL
        for (int j = 0; j < UM_SUM_RUN; j++)
            shared->items[um_thread() + j * UM_STEP_THREADS] = own[j];
        um_barrier();
        UM_UNROLL
        for (int j = 0; j < UM_SUM_RUN; j++) {
            own[j] = sum;
            sum += run[j];
        }
        const int64_t before = before_tile + sum_before(sum, shared->waves, &total);
        UM_UNROLL
        for (int j = 0; j < UM_SUM_RUN; j++)
            run[j] = before + own[j];
        um_barrier();
        UM_UNROLL
        for (int j = 0, i = um_thread(); j < UM_SUM_RUN; j++, i += UM_STEP_THREADS)
            if (i < length)
                tile[i] = shared->items[i];
        before_tile += total;
    }
    if (!um_thread() && um_block() == um_blocks() - 1)
        UM_AT(counts)[end] = before_tile;
}
