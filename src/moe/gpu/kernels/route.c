/* Choosing each token's experts, and the gradient of that. */
#include "moe/gpu/kernels/pairs.h"
#include "moe/logit_rank.h"

enum { WIDTH = UM_ROUTE_TOKEN_THREADS };

typedef struct {
    const UM_GLOBAL uint8_t *logits;
    int dtype, experts;
    int64_t first;
} logit_row;

UM_INLINE float logit_of(const logit_row *row, int expert) {
    return um_load(row->logits, row->dtype, row->first + expert);
}

/* The best of this thread's experts that come after `last`, as its rank and then its id negated. */
UM_INLINE uint64_t own_candidate(const logit_row *row, uint64_t last) {
    uint64_t best = 0;
    for (int first = um_thread() % WIDTH; first < row->experts; first += 4 * WIDTH) {
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            const int expert = um_min(first + i * WIDTH, row->experts - 1);
            const uint64_t own = (uint64_t)um_logit_rank(um_f32_bits(logit_of(row, expert))) << 32 |
                                 (0x7fffffffu - (uint32_t)expert);
            best = own > best && own < last ? own : best;
        }
    }
    return best;
}

UM_INLINE uint64_t best_candidate(uint64_t own, UM_LDS uint64_t *candidates) {
    candidates[um_thread()] = own;
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < WIDTH; i++) {
        const uint64_t other = candidates[(um_thread() & -WIDTH) + i];
        own = other > own ? other : own;
    }
    return own;
}

/* Sixteen threads to a token find one expert after another, and take turns to store them. */
UM_KERNEL(UM_MOE_THREADS, 4)
um_route_tokens(UM_BUFFER(const uint8_t, logits), UM_BUFFER(uint8_t, ids),
                UM_BUFFER(uint8_t, gammas), UM_ARGS(um_route_args)) {
    const um_route_args *args = UM_GIVEN_ARGS;
    const um_routing_args *routing = &args->routing;
    UM_LDS um_route_shared *shared = (UM_LDS um_route_shared *)UM_GIVEN_SHARED;
    const int token = um_block() * (UM_MOE_THREADS / WIDTH) + um_thread() / WIDTH;
    const int turn = um_thread() % WIDTH;
    const int64_t first_pair = (int64_t)token * routing->top_k;
    const logit_row row = {UM_AT(logits), args->logit_dtype, routing->experts,
                           (int64_t)um_min(token, routing->tokens - 1) * routing->experts};
    uint64_t last = ~(uint64_t)0;
    float top = 0, sum = 0, first_weight = 0;
    um_wait_for_inputs();
    for (int j = 0; j < routing->top_k; j++) {
        last = best_candidate(own_candidate(&row, last), shared->candidates[j & 1]);
        const int expert = (int)(0x7fffffffu - (uint32_t)last);
        const float logit = logit_of(&row, expert);
        top = j ? top : logit;
        const float weight = um_exp(logit - top);
        sum += weight;
        first_weight = j == turn ? weight : first_weight;
        const bool stores = j % WIDTH == turn && token < routing->tokens;
        if (stores && routing->id_dtype == UM_KERNEL_I32)
            ((UM_GLOBAL int32_t *)UM_AT(ids))[first_pair + j] = expert;
        else if (stores)
            ((UM_GLOBAL int64_t *)UM_AT(ids))[first_pair + j] = expert;
    }
    for (int j = turn; j < routing->top_k && token < routing->tokens; j += WIDTH) {
        const float weight =
            j == turn
                ? first_weight
                : um_exp(logit_of(&row, um_expert_of(UM_AT(ids), routing, first_pair + j)) - top);
        um_store(UM_AT(gammas), args->gamma_dtype, first_pair + j, weight * um_reciprocal(sum));
    }
}

UM_KERNEL(UM_MOE_THREADS, 4)
um_route_gradient(UM_BUFFER(uint8_t, grad_logits), UM_BUFFER(const uint8_t, ids),
                  UM_BUFFER(const uint8_t, gammas), UM_BUFFER(const uint8_t, grad_gammas),
                  UM_ARGS(um_route_args)) {
    const um_route_args *args = UM_GIVEN_ARGS;
    const um_routing_args *routing = &args->routing;
    const int token = um_block() * (UM_MOE_THREADS / WIDTH) + um_thread() / WIDTH;
    const int64_t first = (int64_t)token * routing->top_k, end = first + routing->top_k;
    um_wait_for_inputs();
    if (token >= routing->tokens)
        return;
    float mean = 0;
    for (int64_t pair = first; pair < end; pair++)
        mean = um_fma(um_load(UM_AT(gammas), args->gamma_dtype, pair),
                      um_load(UM_AT(grad_gammas), args->gamma_dtype, pair), mean);
    for (int expert = um_thread() % WIDTH; expert < routing->experts; expert += WIDTH) {
        float sum = 0;
        for (int64_t pair = first; pair < end; pair++)
            if (um_expert_of(UM_AT(ids), routing, pair) == expert)
                sum += um_load(UM_AT(gammas), args->gamma_dtype, pair) *
                       (um_load(UM_AT(grad_gammas), args->gamma_dtype, pair) - mean);
        um_store(UM_AT(grad_logits), args->logit_dtype, (int64_t)token * routing->experts + expert,
                 sum);
    }
}
