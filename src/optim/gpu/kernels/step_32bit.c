/* An optimizer's step with f32 state. To limit the update, one kernel first sums the squares of
 * each block's share, and every block of the step adds up those sums, in a fixed order. */
#include "optim/gpu/kernels/run.h"

typedef struct {
    UM_GLOBAL uint8_t *parameter;
    const UM_GLOBAL uint8_t *gradient;
    UM_GLOBAL uint8_t *states[3];
} operands;

UM_INLINE void load(const operands *at, const um_step_args *args, int64_t first, int left,
                    um_run *run) {
    UM_UNROLL
    for (int s = 0; s < 3; s++)
        um_load_run(at->states[s], UM_KERNEL_F32, first, s < args->states ? left : 0,
                    run->states[s]);
    um_load_inputs(at->parameter, at->gradient, args->dtype, first, left, run);
}

/* The whole block calls it, once. */
UM_INLINE um_squares sum_block(um_squares own, UM_LDS um_squares *sums) {
    const int thread = um_thread();
    sums[thread] = own;
    um_barrier();
    UM_NO_UNROLL
    for (int half_way = UM_MAP_THREADS / 2; half_way; half_way /= 2) {
        if (thread < half_way) {
            sums[thread].update += sums[thread + half_way].update;
            sums[thread].parameter += sums[thread + half_way].parameter;
        }
        um_barrier();
    }
    return sums[0];
}

#define BUFFERS                                                                                    \
    UM_BUFFER(uint8_t, parameter), UM_BUFFER(const uint8_t, gradient), UM_BUFFER(uint8_t, a),      \
        UM_BUFFER(uint8_t, b), UM_BUFFER(uint8_t, c), UM_BUFFER(um_squares, block_sums),           \
        UM_BUFFER(float, update_square)
#define OPERANDS                                                                                   \
    {                                                                                              \
        UM_AT(parameter), UM_AT(gradient), { UM_AT(a), UM_AT(b), UM_AT(c) }                        \
    }

UM_KERNEL(UM_MAP_THREADS, UM_STEP_RESIDENT(3)) um_measure_step(BUFFERS, UM_ARGS(um_step_args)) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const operands at = OPERANDS;
    um_squares own = {0, 0};
    um_wait_for_inputs();
    for (int64_t first = (int64_t)um_block() * UM_STEP_CHUNK + (int64_t)um_thread() * 8;
         first < args->count; first += (int64_t)um_blocks() * UM_STEP_CHUNK) {
        const int left = (int)um_min64(args->count - first, 8);
        um_run run;
        load(&at, args, first, left, &run);
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            own.parameter += run.parameter[i] * run.parameter[i];
        um_step_run(args, args->states, false, 0, &run);
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            own.update += i < left ? run.update[i] * run.update[i] : 0.0f;
    }
    own = sum_block(own, (UM_LDS um_squares *)UM_GIVEN_SHARED);
    if (um_thread() == 0)
        UM_AT(block_sums)[um_block()] = own;
}

UM_KERNEL(UM_MAP_THREADS, UM_STEP_RESIDENT(3)) um_step_32bit(BUFFERS, UM_ARGS(um_step_args)) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const operands at = OPERANDS;
    float rate = args->lr;
    um_wait_for_inputs();
    if (args->norm_sums || !UM_COPIES_BARRIERS) { /* a barrier under a branch is copied */
        um_squares sums = {0, 0};
        for (int i = um_thread(); i < args->norm_sums; i += UM_MAP_THREADS) {
            sums.update += UM_AT(block_sums)[i].update;
            sums.parameter += UM_AT(block_sums)[i].parameter;
        }
        sums = sum_block(sums, (UM_LDS um_squares *)UM_GIVEN_SHARED);
        rate = args->norm_sums ? um_limited_rate(args, sums) : rate;
        if (um_block() == 0 && um_thread() == 0 && UM_AT(update_square))
            *UM_AT(update_square) = sums.update;
    }
    for (int64_t first = (int64_t)um_block() * UM_STEP_CHUNK + (int64_t)um_thread() * 8;
         first < args->count; first += (int64_t)um_blocks() * UM_STEP_CHUNK) {
        const int left = (int)um_min64(args->count - first, 8);
        um_run run;
        load(&at, args, first, left, &run);
        um_step_run(args, args->states, false, rate, &run);
        um_store_parameter(at.parameter, args, args->states, first, left, &run);
        UM_UNROLL
        for (int s = 0; s < 3; s++)
            if (s < args->states)
                um_store_run(at.states[s], UM_KERNEL_F32, first, left, run.states[s]);
    }
}
