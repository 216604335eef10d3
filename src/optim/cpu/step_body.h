/* An optimizer's step, for each ISA's file to include. A block of each array is widened to f32 in
 * the first-level cache, where the compiler makes vectors of the loop over rule.h. */
#include "core/threads.h"
#include "optim/job.h"
#include "quant/cpu/blockwise.h"

#include "optim/rule.h"

enum { BLOCK = UM_STATE_BLOCK, THREAD_VALUES = 1 << 14 };

typedef struct {
    const um_step_job *job;
    float rate;
    um_cpu_encoder encoders[2];
} stepping;

typedef struct {
    float parameter[BLOCK], gradient[BLOCK], states[3][BLOCK], update[BLOCK], late_decay[BLOCK];
} block;

static void load_block(const um_step_job *job, int64_t first, int count, block *b) {
    um_widen_run(um_buffer_pointer(job->parameter), job->args.dtype, first, count, b->parameter);
    um_widen_run(um_buffer_pointer(job->gradient), job->args.dtype, first, count, b->gradient);
    for (int s = 0; s < job->args.states; s++) {
        const uint8_t *values = um_buffer_pointer(job->values[s]);
        const float *scales = um_buffer_pointer(job->scales[s]);
        if (job->quantized)
            um_decode_run(um_buffer_pointer(job->maps[s % 2]), values + first,
                          scales[first / BLOCK], count, b->states[s]);
        else
            um_widen_run(values, UM_F32, first, count, b->states[s]);
    }
}

UM_INLINE void step_by(um_step_args args, int rule, bool quantized, float rate, block *b) {
    for (int i = 0; i < BLOCK; i++) {
        const um_stepped next =
            um_step_element(&args, rule, quantized, rate,
                            (um_element){b->parameter[i], b->gradient[i], b->states[0][i],
                                         b->states[1][i], b->states[2][i]});
        b->parameter[i] = next.parameter;
        b->update[i] = next.update;
        b->states[0][i] = next.a;
        if (um_rule_states(rule) > 1) {
            b->late_decay[i] = next.late_decay;
            b->states[1][i] = next.b;
        }
        if (um_rule_states(rule) > 2)
            b->states[2][i] = next.c;
    }
}

UM_INLINE void step_by_rule(const um_step_args *args, bool quantized, float rate, block *b) {
    if (args->rule == UM_RULE_ADAM)
        step_by(*args, UM_RULE_ADAM, quantized, rate, b);
    else if (args->rule == UM_RULE_ADEMAMIX)
        step_by(*args, UM_RULE_ADEMAMIX, quantized, rate, b);
    else if (args->rule == UM_RULE_LION)
        step_by(*args, UM_RULE_LION, quantized, rate, b);
    else if (args->rule == UM_RULE_MOMENTUM)
        step_by(*args, UM_RULE_MOMENTUM, quantized, rate, b);
    else
        step_by(*args, UM_RULE_RMSPROP, quantized, rate, b); /* Adagrad differs by its factors */
}

static void step_block(const um_step_job *job, float rate, block *b) {
    if (job->quantized)
        step_by_rule(&job->args, true, rate, b);
    else
        step_by_rule(&job->args, false, rate, b);
}

static void store_block(const stepping *all, int64_t first, int count, block *b) {
    const um_step_job *job = all->job;
    const int32_t dtype = job->args.dtype;
    void *parameter = um_buffer_pointer(job->parameter);
    um_narrow_run(parameter, dtype, first, count, b->parameter);
    if (um_decays_late(&job->args)) {
        um_widen_run(parameter, dtype, first, count, b->parameter);
        for (int i = 0; i < BLOCK; i++)
            b->parameter[i] *= b->late_decay[i];
        um_narrow_run(parameter, dtype, first, count, b->parameter);
    }
    for (int s = 0; s < job->args.states; s++) {
        uint8_t *values = um_buffer_pointer(job->values[s]);
        float *scales = um_buffer_pointer(job->scales[s]);
        if (job->quantized)
            scales[first / BLOCK] =
                um_encode_run(&all->encoders[s % 2], b->states[s], count, BLOCK, values + first);
        else
            um_narrow_run(values, UM_F32, first, count, b->states[s]);
    }
}

static void step_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const stepping *all = argument;
    block b = {0};
    for (; first < end; first += BLOCK) {
        const int count = (int)um_min(BLOCK, end - first);
        load_block(all->job, first, count, &b);
        step_block(all->job, all->rate, &b);
        store_block(all, first, count, &b);
    }
}

static float sum_squares(const float *values, int count) {
    um_vec sums = {0};
    for (int i = 0; i < count; i += UM_LANES) {
        const um_vec v = um_vec_load_some(values, UM_F32, i, count - i);
        sums += v * v;
    }
    return um_vec_sum(sums);
}

static void measure_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_step_job *job = ((const stepping *)argument)->job;
    um_squares *spans = um_buffer_pointer(job->job.workspace);
    block b = {0};
    for (; first < end; first += BLOCK) {
        const int count = (int)um_min(BLOCK, end - first);
        um_squares *sums = &spans[first / UM_NORM_SPAN];
        if (first % UM_NORM_SPAN == 0)
            *sums = (um_squares){0};
        load_block(job, first, count, &b);
        sums->parameter += sum_squares(b.parameter, count);
        step_block(job, 0, &b);
        sums->update += sum_squares(b.update, count);
    }
}

static float measure_rate(stepping *all, int32_t threads) {
    const um_step_job *job = all->job;
    um_parallel_ranges(job->job.call, threads, job->args.count, UM_NORM_SPAN, measure_range, all);
    const um_squares *spans = um_buffer_pointer(job->job.workspace);
    double update = 0, parameter = 0;
    for (int64_t span = 0; span * UM_NORM_SPAN < job->args.count; span++) {
        update += spans[span].update;
        parameter += spans[span].parameter;
    }
    if (job->update_square.base)
        *(float *)um_buffer_pointer(job->update_square) = (float)update;
    return um_limited_rate(&job->args, (um_squares){(float)update, (float)parameter});
}

static um_status step(const um_job *base) {
    const um_step_job *job = (const um_step_job *)base;
    const int32_t threads = um_threads_for(base->call, job->args.count, THREAD_VALUES);
    stepping all;
    all.job = job;
    all.rate = um_step_is_limited(job) ? measure_rate(&all, threads) : job->args.lr;
    for (int s = 0; s < 2; s++)
        if (job->maps[s].base)
            um_cpu_encoder_init(&all.encoders[s], um_buffer_pointer(job->maps[s]), s == 0);
    um_parallel_ranges(base->call, threads, job->args.count, UM_STEP_CHUNK, step_range, &all);
    return UM_OK;
}
