#include "linear/cpu/multipliers.h"
#include "linear/reference.h"

static um_cpu_product shape_of(const um_job *job) {
    const um_linear_job *linear = (const um_linear_job *)job;
    return (um_cpu_product){.packed = &linear->weight,
                            .m = linear->m,
                            .n = linear->n,
                            .k = linear->k,
                            .backward = linear->backward,
                            .may_round = job->call->flags & UM_CALL_8BIT_ACTIVATIONS,
                            .dtype = linear->dtype,
                            .in_dtype = linear->dtype,
                            .out_dtype = linear->dtype};
}

static bool fits(const um_job *job) {
    const um_cpu_product shape = shape_of(job);
    return ((const um_multiplier *)job->variant)->fits(&shape);
}

static bool suits(const um_job *job) {
    const um_cpu_product shape = shape_of(job);
    return ((const um_multiplier *)job->variant)->suits(&shape);
}

static int64_t workspace(const um_job *job) {
    const um_multiplier *multiplier = job->variant;
    const um_cpu_product shape = shape_of(job);
    return multiplier->few ? shape.m * multiplier->few->token_bytes(shape.k)
                           : um_many_workspace(multiplier->many, &shape);
}

static um_status run(const um_job *job) {
    const um_linear_job *linear = (const um_linear_job *)job;
    const um_multiplier *multiplier = job->variant;
    um_decoder weight;
    um_decoder_init(&weight, &linear->weight, true);
    um_cpu_product product = shape_of(job);
    product.weight = &weight;
    product.in = um_buffer_pointer(linear->in);
    product.bias = um_buffer_pointer(linear->bias);
    product.out = um_buffer_pointer(linear->out);
    if (multiplier->few)
        um_few_run(job, multiplier->few, &product);
    else
        um_many_run(job, multiplier->many, &product);
    return UM_OK;
}

#define ROW(name, needs, ...)                                                                      \
    {name, needs, fits, suits, workspace, run, &(const um_multiplier){__VA_ARGS__}},

const um_kernel um_linear_cpu_kernels[] = {
    UM_MULTIPLIERS(ROW) /* and then */
    {.name = "reference", .run = um_linear_reference},
    {0},
};
