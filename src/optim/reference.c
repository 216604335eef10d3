/* rule.h, an element at a time, around the reference codec. */
#include "quant/reference.h"
#include "core/scalars.h"
#include "optim/job.h"
#include "optim/rule.h"

static const float *map_of(const um_step_job *job, int state) {
    return um_buffer_pointer(job->maps[state % 2]);
}

static float load_state(const um_step_job *job, int state, int64_t index) {
    if (state >= job->args.states)
        return 0;
    const void *values = um_buffer_pointer(job->values[state]);
    if (!job->quantized)
        return ((const float *)values)[index];
    const float *scales = um_buffer_pointer(job->scales[state]);
    return map_of(job, state)[((const uint8_t *)values)[index]] * scales[index / UM_STATE_BLOCK];
}

static um_element load_element(const um_step_job *job, int64_t index) {
    return (um_element){um_load_float(um_buffer_pointer(job->parameter), job->args.dtype, index),
                        um_load_float(um_buffer_pointer(job->gradient), job->args.dtype, index),
                        load_state(job, 0, index), load_state(job, 1, index),
                        load_state(job, 2, index)};
}

static float measure_rate(const um_step_job *job) {
    double update = 0, parameter = 0;
    for (int64_t i = 0; i < job->args.count; i++) {
        const um_element e = load_element(job, i);
        const double u = um_step_element(&job->args, job->args.rule, false, 0, e).update;
        update += u * u;
        parameter += (double)e.parameter * e.parameter;
    }
    if (job->update_square.base)
        *(float *)um_buffer_pointer(job->update_square) = (float)update;
    return um_limited_rate(&job->args, (um_squares){(float)update, (float)parameter});
}

static void store_state(const um_step_job *job, int state, int64_t first, int count,
                        const float *values) {
    void *to = um_buffer_pointer(job->values[state]);
    if (!job->quantized) {
        memcpy((float *)to + first, values, (size_t)count * sizeof *values);
        return;
    }
    ((float *)um_buffer_pointer(job->scales[state]))[first / UM_STATE_BLOCK] = um_encode_with_map(
        map_of(job, state), state != 1, values, count, UM_STATE_BLOCK, (uint8_t *)to + first);
}

um_status um_step_reference(const um_job *base) {
    const um_step_job *job = (const um_step_job *)base;
    const um_step_args *args = &job->args;
    const float rate = um_step_is_limited(job) ? measure_rate(job) : args->lr;
    void *parameter = um_buffer_pointer(job->parameter);
    for (int64_t first = 0; first < args->count; first += UM_STATE_BLOCK) {
        const int count = (int)um_min(UM_STATE_BLOCK, args->count - first);
        float states[3][UM_STATE_BLOCK];
        for (int i = 0; i < count; i++) {
            const int64_t at = first + i;
            const um_stepped next =
                um_step_element(args, args->rule, job->quantized, rate, load_element(job, at));
            um_store_float(parameter, args->dtype, at, next.parameter);
            um_store_float(parameter, args->dtype, at,
                           um_load_float(parameter, args->dtype, at) * next.late_decay);
            states[0][i] = next.a;
            states[1][i] = next.b;
            states[2][i] = next.c;
        }
        for (int s = 0; s < um_rule_states(args->rule); s++)
            store_state(job, s, first, count, states[s]);
    }
    return UM_OK;
}
