#include <math.h>

#include "core/floats.h"
#include "core/threads.h"
#include "moe/cpu/kernels.h"
#include "moe/logit_rank.h"

enum { THREAD_LOGITS = 1 << 12 };

UM_INLINE float logit(const um_route_job *job, int64_t token, int64_t expert) {
    return um_load_float(um_buffer_pointer(job->logits), job->logit_dtype,
                         token * job->routing.experts + expert);
}

UM_INLINE float chosen_logit(const um_route_job *job, int64_t token, int64_t pair) {
    return logit(job, token, um_pair_expert(&job->routing, pair));
}

UM_INLINE uint32_t rank_of(float value) { return um_logit_rank(um_f32_bits(value)); }

UM_INLINE void set_id(const um_routing *routing, int64_t pair, int64_t expert) {
    void *ids = um_buffer_pointer(routing->ids);
    if (routing->id_dtype == UM_I32)
        ((int32_t *)ids)[pair] = (int32_t)expert;
    else
        ((int64_t *)ids)[pair] = expert;
}

/* One pass, which inserts each expert that beats the last of those chosen so far. */
static void choose_experts(const um_route_job *job, int64_t token) {
    const um_routing *routing = &job->routing;
    const int64_t first = token * routing->top_k, last = first + routing->top_k - 1;
    uint32_t to_beat = 0; /* below every rank */
    for (int64_t expert = 0; expert < routing->experts; expert++) {
        const uint32_t rank = rank_of(logit(job, token, expert));
        if (rank <= to_beat)
            continue;
        int64_t pair = um_min(first + expert, last);
        for (; pair > first && rank > rank_of(chosen_logit(job, token, pair - 1)); pair--)
            set_id(routing, pair, um_pair_expert(routing, pair - 1));
        set_id(routing, pair, expert);
        if (first + expert >= last)
            to_beat = rank_of(chosen_logit(job, token, last));
    }
}

static void route_token(const um_route_job *job, int64_t token) {
    const int64_t first = token * job->routing.top_k, end = first + job->routing.top_k;
    choose_experts(job, token);
    const double top = chosen_logit(job, token, first);
    double sum = 0;
    for (int64_t pair = first; pair < end; pair++)
        sum += exp(chosen_logit(job, token, pair) - top);
    for (int64_t pair = first; pair < end; pair++)
        um_store_float(um_buffer_pointer(job->gammas), job->gamma_dtype, pair,
                       (float)(exp(chosen_logit(job, token, pair) - top) / sum));
}

UM_INLINE double load(const um_route_job *job, um_buffer gammas, int64_t pair) {
    return um_load_float(um_buffer_pointer(gammas), job->gamma_dtype, pair);
}

static void route_token_backward(const um_route_job *job, int64_t token) {
    const um_routing *routing = &job->routing;
    const int64_t first = token * routing->top_k, end = first + routing->top_k;
    const int64_t row_bytes = routing->experts * um_dtype_bytes(job->logit_dtype);
    char *row = (char *)um_buffer_pointer(job->logits) + token * row_bytes;
    memset(row, 0, (size_t)row_bytes);
    double mean = 0;
    for (int64_t pair = first; pair < end; pair++)
        mean += load(job, job->gammas, pair) * load(job, job->grad_gammas, pair);
    for (int64_t pair = first; pair < end; pair++) {
        const int64_t expert = um_pair_expert(routing, pair);
        if (expert < 0)
            continue;
        double sum = 0;
        for (int64_t same = first; same < end; same++) /* ids may repeat */
            if (um_pair_expert(routing, same) == expert)
                sum += load(job, job->gammas, same) * (load(job, job->grad_gammas, same) - mean);
        um_store_float(row, job->logit_dtype, expert, (float)sum);
    }
}

static void route_tokens(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_route_job job = *(const um_route_job *)argument;
    for (int64_t token = first; token < end; token++)
        (job.backward ? route_token_backward : route_token)(&job, token);
}

um_status um_route_threaded(const um_job *job) {
    const um_routing *routing = &((const um_route_job *)job)->routing;
    um_parallel_ranges(
        job->call, um_threads_for(job->call, routing->tokens * routing->experts, THREAD_LOGITS),
        routing->tokens, um_ceil_div(THREAD_LOGITS, routing->experts), route_tokens, (void *)job);
    return UM_OK;
}
