#include "moe/cpu/combine.h"
#include "moe/cpu/kernels.h"
#include "moe/cpu/waves.h"

static um_cpu_product shape_of(const um_job *base) {
    const um_grouped_job *job = (const um_grouped_job *)base;
    return um_expert_product(base, &job->routing, &job->weights, job->dtype, job->backward);
}

bool um_grouped_cpu_fits(const um_job *job) {
    const um_cpu_product shape = shape_of(job);
    return ((const um_multiplier *)job->variant)->fits(&shape);
}

bool um_grouped_cpu_suits(const um_job *job) {
    const um_cpu_product shape = shape_of(job);
    return ((const um_multiplier *)job->variant)->suits(&shape);
}

static bool sums_pairs(const um_grouped_job *job) {
    return job->backward && job->routing.top_k != 1;
}

/* Returns the place of the pairs' results, if they are to be summed. */
static float *reserve(const um_grouped_job *job, um_waves *waves, um_arena *arena) {
    const um_cpu_product shape = shape_of(&job->job);
    um_waves_reserve(waves, &job->job, &job->routing, &shape, 1, arena);
    const int64_t results = sums_pairs(job) ? um_pair_count(&job->routing) * shape.k : 0;
    return um_arena_take(arena, results * (int64_t)sizeof(float));
}

int64_t um_grouped_cpu_bytes(const um_job *job) {
    um_waves waves;
    um_arena arena = {0};
    reserve((const um_grouped_job *)job, &waves, &arena);
    return arena.bytes;
}

static void clear_unrouted(const um_routing *routing, const um_cpu_product *product) {
    const int64_t row_bytes = um_product_outputs(product) * um_dtype_bytes(product->out_dtype);
    for (int64_t pair = 0; pair < um_pair_count(routing); pair++)
        if (um_pair_expert(routing, pair) < 0)
            memset((char *)product->out + pair * row_bytes, 0, (size_t)row_bytes);
}

um_status um_grouped_cpu_run(const um_job *base) {
    const um_grouped_job *job = (const um_grouped_job *)base;
    um_waves waves;
    float *results = reserve(job, &waves, &(um_arena){um_buffer_pointer(base->workspace), 0});
    um_decoder weight;
    um_decoder_init(&weight, &job->weights.weight, true);
    um_cpu_product product = shape_of(base);
    product.weight = &weight;
    product.in = um_buffer_pointer(job->in);
    product.bias = um_buffer_pointer(job->weights.bias);
    product.out = sums_pairs(job) ? results : um_buffer_pointer(job->out);
    product.out_dtype = sums_pairs(job) ? UM_F32 : job->dtype;
    for (um_waves_sort(&waves); um_next_wave(&waves);) {
        product.in_rows = job->backward ? waves.pairs : waves.tokens;
        product.out_rows = waves.pairs;
        um_wave_multiply(&waves, &product);
    }
    if (sums_pairs(job))
        um_combine(base->call, (um_combination){.routing = &job->routing,
                                                .width = product.k,
                                                .results = results,
                                                .out_dtype = job->dtype,
                                                .out = um_buffer_pointer(job->out)});
    else
        clear_unrouted(&job->routing, &product);
    return UM_OK;
}
