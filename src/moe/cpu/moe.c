/* For each wave of pairs, with all that lies between the products in f32:
 *
 *   forward:   h = gate_up * x;  z = activation(h);  result = down * z
 *   backward:  h = gate_up * x;  z = down^T * grad_y;  h = its gradient;  result = gate_up^T * h
 *
 * Either way the gammas come in last, as the results are summed. */
#include "core/simd/portable.h"
#include "core/threads.h"
#include "moe/cpu/combine.h"
#include "moe/cpu/gates.h"
#include "moe/cpu/kernels.h"
#include "moe/cpu/waves.h"

enum { GATE_UP, DOWN, GATE_UP_BACKWARD, MOST_PRODUCTS };
enum { THREAD_GATES = 1 << 11 };

typedef struct {
    const um_moe_job *job;
    um_cpu_product products[MOST_PRODUCTS];
    um_waves waves;
    float *h, *z;   /* of a wave */
    float *results; /* of all pairs */
} layer;

/* Returns how many there are. */
static int list_products(const um_job *base, um_cpu_product products[MOST_PRODUCTS]) {
    const um_moe_job *job = (const um_moe_job *)base;
    products[GATE_UP] = um_expert_product(base, &job->routing, &job->gate_up, job->dtype, false);
    products[DOWN] = um_expert_product(base, &job->routing, &job->down, job->dtype, job->backward);
    products[GATE_UP_BACKWARD] =
        um_expert_product(base, &job->routing, &job->gate_up, job->dtype, true);
    return job->backward ? MOST_PRODUCTS : GATE_UP_BACKWARD;
}

static bool holds_for_all(const um_job *job, bool (*holds)(const um_cpu_product *)) {
    um_cpu_product products[MOST_PRODUCTS];
    for (int i = list_products(job, products); i--;)
        if (!holds(&products[i]))
            return false;
    return true;
}

bool um_moe_cpu_fits(const um_job *base) {
    const um_moe_job *job = (const um_moe_job *)base;
    return job->hidden && job->inner &&
           holds_for_all(base, ((const um_multiplier *)base->variant)->fits);
}

/* Going backward no kernel for few tokens fits, so the last product alone decides. */
bool um_moe_cpu_suits(const um_job *job) {
    um_cpu_product products[MOST_PRODUCTS];
    return ((const um_multiplier *)job->variant)
        ->suits(&products[list_products(job, products) - 1]);
}

static void reserve(layer *it, const um_job *base, um_arena *arena) {
    const um_moe_job *job = it->job = (const um_moe_job *)base;
    um_waves_reserve(&it->waves, base, &job->routing, it->products,
                     list_products(base, it->products), arena);
    const int64_t pairs = um_pair_count(&job->routing);
    const int64_t z_bytes =
        um_min(pairs, it->waves.most_pairs) * job->inner * (int64_t)sizeof(float);
    it->h = um_arena_take(arena, 2 * z_bytes);
    it->z = um_arena_take(arena, z_bytes);
    it->results = um_arena_take(arena, pairs * job->hidden * (int64_t)sizeof(float));
}

int64_t um_moe_cpu_bytes(const um_job *job) {
    layer it = {0};
    um_arena arena = {0};
    reserve(&it, job, &arena);
    return arena.bytes;
}

/* `terms` are the products of z with its gradient. */
static float gamma_gradient(const um_moe_job *job, int64_t pair, const float *terms) {
    const void *bias = um_buffer_pointer(job->down.bias), *grad_y = um_buffer_pointer(job->grad_y);
    const int64_t expert = um_pair_expert(&job->routing, pair), token = pair / job->routing.top_k;
    const int64_t hidden = job->hidden;
    um_vec sum = {0};
    for (int64_t j = 0; j < job->inner; j += UM_LANES)
        sum += um_vec_load_some(terms, UM_F32, j, job->inner - j);
    for (int64_t i = 0; bias && i < hidden; i += UM_LANES)
        sum += um_vec_load_some(grad_y, job->dtype, token * hidden + i, hidden - i) *
               um_vec_load_some(bias, job->dtype, expert * hidden + i, hidden - i);
    return um_vec_sum(sum);
}

static void pass_gates(void *argument, int32_t worker, int64_t first, int64_t end) {
    const layer *it = argument;
    const um_moe_job *job = it->job;
    void *grad_gammas = um_buffer_pointer(job->grad_gammas);
    for (int64_t i = first; i < end; i++) {
        float *h = it->h + i * 2 * job->inner, *z = it->z + i * job->inner;
        const int64_t pair = it->waves.pairs[i];
        if (job->backward)
            um_differentiate_row(job->gating, job->inner, h, z);
        else
            um_activate_row(job->gating, job->inner, h, z);
        if (grad_gammas)
            um_store_float(grad_gammas, job->grad_gamma_dtype, pair, gamma_gradient(job, pair, z));
    }
}

/* From the tokens' rows of `in` to the wave's own. */
static void multiply_in(const layer *it, int which, um_buffer in, float *out) {
    um_cpu_product product = it->products[which];
    product.in = um_buffer_pointer(in);
    product.in_rows = it->waves.tokens;
    product.out = out;
    product.out_dtype = UM_F32;
    um_wave_multiply(&it->waves, &product);
}

/* From the wave's own rows to the pairs' results. */
static void multiply_out(const layer *it, int which, const float *in) {
    um_cpu_product product = it->products[which];
    product.in = in;
    product.out = it->results;
    product.out_rows = it->waves.pairs;
    product.in_dtype = product.out_dtype = UM_F32;
    um_wave_multiply(&it->waves, &product);
}

static void run_wave(layer *it) {
    const um_moe_job *job = it->job;
    const um_call *call = job->job.call;
    multiply_in(it, GATE_UP, job->x, it->h);
    if (job->backward)
        multiply_in(it, DOWN, job->grad_y, it->z);
    um_parallel_ranges(call, um_threads_for(call, it->waves.count * job->inner, THREAD_GATES),
                       it->waves.count, 1, pass_gates, it);
    if (job->backward)
        multiply_out(it, GATE_UP_BACKWARD, it->h);
    else
        multiply_out(it, DOWN, it->z);
}

um_status um_moe_cpu_run(const um_job *base) {
    const um_moe_job *job = (const um_moe_job *)base;
    layer it = {0};
    reserve(&it, base, &(um_arena){um_buffer_pointer(base->workspace), 0});
    um_decoder gate_up, down;
    um_decoder_init(&gate_up, &job->gate_up.weight, true);
    um_decoder_init(&down, &job->down.weight, true);
    it.products[GATE_UP].weight = it.products[GATE_UP_BACKWARD].weight = &gate_up;
    it.products[GATE_UP].bias = um_buffer_pointer(job->gate_up.bias);
    it.products[DOWN].weight = &down;
    it.products[DOWN].bias = job->backward ? NULL : um_buffer_pointer(job->down.bias);
    if (job->grad_gammas.base) /* which stays zero for a pair with no expert */
        memset(um_buffer_pointer(job->grad_gammas), 0,
               (size_t)(um_pair_count(&job->routing) * um_dtype_bytes(job->grad_gamma_dtype)));
    for (um_waves_sort(&it.waves); um_next_wave(&it.waves);)
        run_wave(&it);
    um_combine(base->call, (um_combination){.routing = &job->routing,
                                            .width = job->hidden,
                                            .results = it.results,
                                            .gammas = um_buffer_pointer(job->gammas),
                                            .gamma_dtype = job->gamma_dtype,
                                            .out_dtype = job->dtype,
                                            .out = um_buffer_pointer(job->out)});
    return UM_OK;
}
