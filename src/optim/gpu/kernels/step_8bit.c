/* An optimizer's step with 8-bit state, in one pass over memory.
 *
 * 32 threads have a block of 256, so its new scale takes only lane exchanges. Blocks of threads
 * stay resident, so that each builds its encoders once; a state then costs two lookups in shared
 * memory, one to decode and one to encode. */
#include "optim/gpu/kernels/run.h"

enum { BLOCK_THREADS = UM_STATE_BLOCK / 8 };

typedef struct {
    UM_GLOBAL uint8_t *parameter;
    const UM_GLOBAL uint8_t *gradient;
    UM_GLOBAL uint8_t *codes[3];
    UM_GLOBAL float *scales[3];
    const UM_GLOBAL float *maps[2];
} operands;

/* Where `states` is no constant, every state has its barriers, so that none is under a branch. */
UM_INLINE int slots(int states) { return UM_COPIES_BARRIERS ? states : 3; }

UM_INLINE void load(const operands *at, const um_step_args *args, int states,
                    const UM_LDS um_step_shared *shared, int64_t first, int left, um_run *run) {
    um_u32x2 words[3];
    float scales[3];
    UM_UNROLL
    for (int s = 0; s < slots(states); s++) {
        words[s] = um_load_codes(at->codes[s], first, s < states ? left : 0);
        scales[s] = s < states && left > 0 ? at->scales[s][(uint64_t)first / UM_STATE_BLOCK] : 0.0f;
    }
    um_load_inputs(at->parameter, at->gradient, args->dtype, first, left, run);
    UM_UNROLL
    for (int s = 0; s < slots(states); s++)
        um_decode_run(shared->encoders[s % 2].map, words[s], scales[s], run->states[s]);
}

UM_INLINE void step_chunk(const operands *at, const um_step_args *args, int states,
                          UM_LDS um_step_shared *shared, bool has_cells, int64_t first, int left) {
    um_run run;
    load(at, args, states, shared, first, left, &run);
    um_step_run(args, states, true, args->lr, &run);
    um_store_parameter(at->parameter, args, states, first, left, &run);
    float scales[3];
    UM_UNROLL
    for (int s = 0; s < slots(states); s++) {
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            run.states[s][i] = i < left ? run.states[s][i] : 0.0f;
        scales[s] = um_scale_of_block(run.states[s], 8, BLOCK_THREADS, shared->scratch);
    }
    UM_UNROLL
    for (int s = 0; s < slots(states); s++) {
        if (s >= states)
            continue;
        if (um_thread() % BLOCK_THREADS == 0 && left > 0)
            at->scales[s][(uint64_t)first / UM_STATE_BLOCK] = scales[s];
        um_store_codes(at->codes[s], first, left,
                       um_encode_run(&shared->encoders[s % 2], s != 1, has_cells, run.states[s],
                                     um_reciprocal(scales[s])));
    }
}

UM_INLINE void step(const operands *at, const um_step_args *args, int states,
                    UM_LDS um_step_shared *shared) {
    const int64_t stride = (int64_t)um_blocks() * UM_STEP_CHUNK, own = (int64_t)um_thread() * 8;
    int64_t start = (int64_t)um_block() * UM_STEP_CHUNK;
    bool has_cells = true;
    um_wait_for_inputs();
    UM_UNROLL
    for (int s = 0; s < um_min(slots(states), 2); s++)
        has_cells &= um_encoder_init(&shared->encoders[s], s < states ? at->maps[s] : at->maps[0],
                                     s == 0 || s >= states, s == 0, shared->scratch);
#if UM_COPIES_BARRIERS
    /* The usual case has a loop of its own, with no tests of what is left. */
    for (; has_cells && start + UM_STEP_CHUNK <= args->count; start += stride)
        step_chunk(at, args, states, shared, true, start + own, 8);
#endif
    for (; start < args->count; start += stride)
        step_chunk(at, args, states, shared, has_cells, start + own,
                   (int)um_min64(args->count - start - own, 8));
}

#define BUFFERS                                                                                    \
    UM_BUFFER(uint8_t, parameter), UM_BUFFER(const uint8_t, gradient),                             \
        UM_BUFFER(uint8_t, codes_a), UM_BUFFER(uint8_t, codes_b), UM_BUFFER(uint8_t, codes_c),     \
        UM_BUFFER(float, scales_a), UM_BUFFER(float, scales_b), UM_BUFFER(float, scales_c),        \
        UM_BUFFER(const float, map_a), UM_BUFFER(const float, map_b)
#define OPERANDS                                                                                   \
    {                                                                                              \
        UM_AT(parameter), UM_AT(gradient), {UM_AT(codes_a), UM_AT(codes_b), UM_AT(codes_c)},       \
            {UM_AT(scales_a), UM_AT(scales_b), UM_AT(scales_c)}, {                                 \
            UM_AT(map_a), UM_AT(map_b)                                                             \
        }                                                                                          \
    }

#if UM_COPIES_BARRIERS
UM_KERNEL(UM_MAP_THREADS, UM_STEP_RESIDENT(1)) um_step_8bit_one(BUFFERS, UM_ARGS(um_step_args)) {
    const operands at = OPERANDS;
    step(&at, UM_GIVEN_ARGS, 1, (UM_LDS um_step_shared *)UM_GIVEN_SHARED);
}

UM_KERNEL(UM_MAP_THREADS, UM_STEP_RESIDENT(2)) um_step_8bit_two(BUFFERS, UM_ARGS(um_step_args)) {
    const operands at = OPERANDS;
    step(&at, UM_GIVEN_ARGS, 2, (UM_LDS um_step_shared *)UM_GIVEN_SHARED);
}

UM_KERNEL(UM_MAP_THREADS, UM_STEP_RESIDENT(3)) um_step_8bit_three(BUFFERS, UM_ARGS(um_step_args)) {
    const operands at = OPERANDS;
    step(&at, UM_GIVEN_ARGS, 3, (UM_LDS um_step_shared *)UM_GIVEN_SHARED);
}
#else
UM_KERNEL(UM_MAP_THREADS, UM_STEP_RESIDENT(3)) um_step_8bit_any(BUFFERS, UM_ARGS(um_step_args)) {
    const operands at = OPERANDS;
    step(&at, UM_GIVEN_ARGS, UM_GIVEN_ARGS->states, (UM_LDS um_step_shared *)UM_GIVEN_SHARED);
}
#endif
