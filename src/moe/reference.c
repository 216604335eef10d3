#include "moe/reference.h"

#include <math.h>

#include "core/floats.h"
#include "moe/logit_rank.h"
#include "quant/reference.h"

static double load(um_buffer buffer, int32_t dtype, int64_t index) {
    return um_load_float(um_buffer_pointer(buffer), dtype, index);
}

static void store(um_buffer buffer, int32_t dtype, int64_t index, double value) {
    um_store_float(um_buffer_pointer(buffer), dtype, index, (float)value);
}

static double logit(const um_route_job *job, int64_t token, int64_t expert) {
    return load(job->logits, job->logit_dtype, token * job->routing.experts + expert);
}

/* Larger for the expert that is chosen first. */
static uint64_t precedence(const um_route_job *job, int64_t token, int64_t expert) {
    return (uint64_t)um_logit_rank(um_f32_bits((float)logit(job, token, expert))) << 32 |
           ~(uint32_t)expert;
}

static void route_token(const um_route_job *job, int64_t token) {
    const um_routing *routing = &job->routing;
    const int64_t first = token * routing->top_k, end = first + routing->top_k;
    void *ids = um_buffer_pointer(routing->ids);
    uint64_t last = 0;
    for (int64_t pair = first; pair < end; pair++) {
        uint64_t best = 0;
        for (int64_t expert = 0; expert < routing->experts; expert++) {
            const uint64_t own = precedence(job, token, expert);
            if (own > best && (pair == first || own < last))
                best = own;
        }
        last = best;
        if (routing->id_dtype == UM_I32)
            ((int32_t *)ids)[pair] = (int32_t)~(uint32_t)best;
        else
            ((int64_t *)ids)[pair] = ~(uint32_t)best;
    }
    const double top = logit(job, token, um_pair_expert(routing, first));
    double sum = 0;
    for (int64_t pair = first; pair < end; pair++)
        sum += exp(logit(job, token, um_pair_expert(routing, pair)) - top);
    for (int64_t pair = first; pair < end; pair++)
        store(job->gammas, job->gamma_dtype, pair,
              exp(logit(job, token, um_pair_expert(routing, pair)) - top) / sum);
}

static void route_token_backward(const um_route_job *job, int64_t token) {
    const um_routing *routing = &job->routing;
    const int64_t first = token * routing->top_k, end = first + routing->top_k;
    double mean = 0;
    for (int64_t pair = first; pair < end; pair++)
        mean += load(job->gammas, job->gamma_dtype, pair) *
                load(job->grad_gammas, job->gamma_dtype, pair);
    for (int64_t expert = 0; expert < routing->experts; expert++) {
        double sum = 0;
        for (int64_t pair = first; pair < end; pair++)
            if (um_pair_expert(routing, pair) == expert)
                sum += load(job->gammas, job->gamma_dtype, pair) *
                       (load(job->grad_gammas, job->gamma_dtype, pair) - mean);
        store(job->logits, job->logit_dtype, token * routing->experts + expert, sum);
    }
}

um_status um_route_reference(const um_job *base) {
    const um_route_job *job = (const um_route_job *)base;
    for (int64_t token = 0; token < job->routing.tokens; token++)
        (job->backward ? route_token_backward : route_token)(job, token);
    return UM_OK;
}

static double weight(const um_expert_weights *w, int64_t expert, int64_t row, int64_t column) {
    return um_packed_value(&w->weight, (expert * w->n + row) * w->k + column);
}

static double bias(const um_expert_weights *w, int32_t dtype, int64_t expert, int64_t row) {
    return w->bias.base ? load(w->bias, dtype, expert * w->n + row) : 0;
}

static double grouped_output(const um_grouped_job *job, int64_t pair, int64_t row) {
    const um_expert_weights *w = &job->weights;
    const int64_t expert = um_pair_expert(&job->routing, pair), token = pair / job->routing.top_k;
    if (expert < 0)
        return 0;
    double sum = bias(w, job->dtype, expert, row);
    for (int64_t i = 0; i < w->k; i++)
        sum += load(job->in, job->dtype, token * w->k + i) * weight(w, expert, row, i);
    return sum;
}

static double grouped_gradient(const um_grouped_job *job, int64_t token, int64_t column) {
    const um_expert_weights *w = &job->weights;
    double sum = 0;
    for (int64_t pair = token * job->routing.top_k; pair < (token + 1) * job->routing.top_k;
         pair++) {
        const int64_t expert = um_pair_expert(&job->routing, pair);
        for (int64_t i = 0; i < w->n && expert >= 0; i++)
            sum += load(job->in, job->dtype, pair * w->n + i) * weight(w, expert, i, column);
    }
    return sum;
}

um_status um_grouped_reference(const um_job *base) {
    const um_grouped_job *job = (const um_grouped_job *)base;
    const int64_t rows = job->backward ? job->routing.tokens : um_pair_count(&job->routing);
    const int64_t columns = job->backward ? job->weights.k : job->weights.n;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            store(job->out, job->dtype, row * columns + column,
                  (job->backward ? grouped_gradient : grouped_output)(job, row, column));
    return UM_OK;
}

/* One pair's way through its expert. */
typedef struct {
    const um_moe_job *job;
    int64_t token, expert;
    double gamma;
    double *sums; /* of the token's result: [hidden] */
} passage;

static double project(const passage *p, int64_t row) {
    const um_moe_job *job = p->job;
    double sum = bias(&job->gate_up, job->dtype, p->expert, row);
    for (int64_t i = 0; i < job->hidden; i++)
        sum += load(job->x, job->dtype, p->token * job->hidden + i) *
               weight(&job->gate_up, p->expert, row, i);
    return sum;
}

typedef struct {
    double value, by_gate, by_up;
} activated;

static activated activate(const passage *p, int64_t j) {
    const um_gating *gating = &p->job->gating;
    const double gate = project(p, um_gate_place(gating, j));
    const double up = project(p, um_up_place(gating, p->job->inner, j));
    const bool gate_clamped = gate > gating->limit, up_clamped = fabs(up) > gating->limit;
    const double g = gate_clamped ? gating->limit : gate;
    const double u = (up_clamped ? copysign(gating->limit, up) : up) + gating->up_offset;
    const double s = 1 / (1 + exp(-gating->alpha * g));
    return (activated){g * s * u, gate_clamped ? 0 : (s + gating->alpha * g * s * (1 - s)) * u,
                       up_clamped ? 0 : g * s};
}

static void add_output(const passage *p) {
    const um_moe_job *job = p->job;
    for (int64_t i = 0; i < job->hidden; i++)
        p->sums[i] += p->gamma * bias(&job->down, job->dtype, p->expert, i);
    for (int64_t j = 0; j < job->inner; j++) {
        const double z = p->gamma * activate(p, j).value;
        for (int64_t i = 0; i < job->hidden; i++)
            p->sums[i] += z * weight(&job->down, p->expert, i, j);
    }
}

/* Returns the gamma's gradient. */
static double add_gradient(const passage *p) {
    const um_moe_job *job = p->job;
    const int64_t first = p->token * job->hidden;
    double grad_gamma = 0;
    for (int64_t i = 0; i < job->hidden; i++)
        grad_gamma +=
            load(job->grad_y, job->dtype, first + i) * bias(&job->down, job->dtype, p->expert, i);
    for (int64_t j = 0; j < job->inner; j++) {
        const activated z = activate(p, j);
        const int64_t gate = um_gate_place(&job->gating, j);
        const int64_t up = um_up_place(&job->gating, job->inner, j);
        double grad_z = 0;
        for (int64_t i = 0; i < job->hidden; i++)
            grad_z +=
                load(job->grad_y, job->dtype, first + i) * weight(&job->down, p->expert, i, j);
        grad_gamma += grad_z * z.value;
        for (int64_t i = 0; i < job->hidden; i++)
            p->sums[i] += p->gamma * grad_z *
                          (z.by_gate * weight(&job->gate_up, p->expert, gate, i) +
                           z.by_up * weight(&job->gate_up, p->expert, up, i));
    }
    return grad_gamma;
}

int64_t um_moe_reference_bytes(const um_job *base) {
    return ((const um_moe_job *)base)->hidden * (int64_t)sizeof(double);
}

um_status um_moe_reference(const um_job *base) {
    const um_moe_job *job = (const um_moe_job *)base;
    const int64_t top_k = job->routing.top_k;
    passage p = {.job = job, .sums = um_buffer_pointer(base->workspace)};
    for (; p.token < job->routing.tokens; p.token++) {
        for (int64_t i = 0; i < job->hidden; i++)
            p.sums[i] = 0;
        for (int64_t pair = p.token * top_k; pair < (p.token + 1) * top_k; pair++) {
            p.expert = um_pair_expert(&job->routing, pair);
            p.gamma = job->gammas.base ? load(job->gammas, job->gamma_dtype, pair) : 1;
            if (p.expert >= 0 && !job->backward)
                add_output(&p);
            const double grad_gamma = p.expert >= 0 && job->backward ? add_gradient(&p) : 0;
            if (job->grad_gammas.base)
                store(job->grad_gammas, job->grad_gamma_dtype, pair, grad_gamma);
        }
        for (int64_t i = 0; i < job->hidden; i++)
            store(job->out, job->dtype, p.token * job->hidden + i, p.sums[i]);
    }
    return UM_OK;
}
