/* What the kernels of `route`, `grouped_linear` and `moe` are given. A pair is a token and one of
 * its top_k ids; pair p belongs to token p / top_k. Any size may be 0. */
#ifndef UM_MOE_JOB_H
#define UM_MOE_JOB_H

#include "quant/job.h"

#include "linear/gating.h"

typedef struct {
    int64_t tokens, top_k, experts;
    int32_t id_dtype;
    um_buffer ids; /* [tokens, top_k] */
} um_routing;

UM_INLINE int64_t um_pair_count(const um_routing *routing) {
    return routing->tokens * routing->top_k;
}

/* On the CPU: a pair's expert, or -1 for none. */
UM_INLINE int64_t um_pair_expert(const um_routing *routing, int64_t pair) {
    const void *ids = um_buffer_pointer(routing->ids);
    const int64_t id =
        routing->id_dtype == UM_I32 ? ((const int32_t *)ids)[pair] : ((const int64_t *)ids)[pair];
    return id >= 0 && id < routing->experts ? id : -1;
}

/* Backward, `logits` receives their gradient. */
typedef struct {
    um_job job;
    um_routing routing;
    bool backward;
    int32_t logit_dtype, gamma_dtype;
    um_buffer logits, gammas, grad_gammas;
} um_route_job;

typedef struct {
    um_packed weight; /* [experts, n, k] */
    int64_t n, k;
    um_buffer bias; /* [experts, n]; may be NULL */
} um_expert_weights;

/* x has a row for each token, so top_k is 1 where ids do not share rows.
 * Forward:  out[pairs, n] from in[tokens, k].
 * Backward: out[tokens, k] from in[pairs, n], summed over each token's pairs. */
typedef struct {
    um_job job;
    um_routing routing;
    int32_t dtype;
    bool backward;
    um_expert_weights weights;
    um_buffer in, out;
} um_grouped_job;

typedef struct {
    um_job job;
    um_routing routing;
    int64_t hidden, inner;
    int32_t dtype, gamma_dtype, grad_gamma_dtype;
    bool backward;
    um_gating gating;
    um_expert_weights gate_up, down;
    um_buffer x, out;      /* out is y, or backward grad_x */
    um_buffer gammas;      /* may be NULL */
    um_buffer grad_y;      /* backward only */
    um_buffer grad_gammas; /* backward only; may be NULL */
} um_moe_job;

extern const um_kernel um_route_cpu_kernels[], um_route_gpu_kernels[];
extern const um_kernel um_grouped_cpu_kernels[], um_grouped_gpu_kernels[];
extern const um_kernel um_moe_cpu_kernels[], um_moe_gpu_kernels[];

#endif
