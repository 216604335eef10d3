#include "linear/cpu/few.h"

#include "core/threads.h"

enum {
    MOST_TOKENS = 16,
    MOST_STEPS = 2048, /* bounds the scales on the stack */
    /* Few enough that memory does not fall idle while they are expanded. */
    BATCH_SCALES = 256,
    THREAD_PRODUCTS = 1 << 15
};

typedef struct {
    um_few few;
    const um_few_kernel *kernel;
} product;

static int32_t step_shift(const um_linear_job *linear) {
    return linear->weight.block_shift > UM_GROUP_SHIFT && linear->k / UM_GROUP % 2 == 0;
}

static int64_t steps(const um_linear_job *linear) {
    return linear->k / UM_GROUP >> step_shift(linear);
}

bool um_few_fits(const um_job *job) {
    const um_linear_job *linear = (const um_linear_job *)job;
    return !um_format_is_microscaled(linear->weight.format) && !linear->backward &&
           linear->m <= MOST_TOKENS && linear->k && linear->k % UM_GROUP == 0 &&
           steps(linear) <= MOST_STEPS;
}

int64_t um_few_workspace(const um_job *job) {
    const um_linear_job *linear = (const um_linear_job *)job;
    return linear->m * linear->k * (int64_t)sizeof(float);
}

static void multiply_rows(void *argument, int32_t worker, int64_t first, int64_t end) {
    const product *all = argument;
    const um_few *few = &all->few;
    const um_scales *scales = &few->weight.scales;
    bool stored_as_needed = !scales->codes && scales->groups_shift == few->step_shift;
    int64_t batch = um_round_up(um_ceil_div(BATCH_SCALES, few->steps), UM_FEW_ROWS);
    batch = stored_as_needed ? UM_FEW_BATCH_ROWS : um_min(batch, UM_FEW_BATCH_ROWS);
    _Alignas(64) float expanded[UM_FEW_ROWS * MOST_STEPS];
    for (int64_t row = first; row < end; row += batch) {
        int64_t rows = um_min(batch, end - row), step = row * few->steps;
        if (!stored_as_needed)
            all->kernel->expand_scales(few, step, rows * few->steps, expanded);
        all->kernel->multiply(few, row, rows, stored_as_needed ? scales->floats + step : expanded);
    }
}

um_status um_few_run(const um_job *job, const um_few_kernel *kernel) {
    const um_linear_job *linear = (const um_linear_job *)job;
    product all = {{.job = linear,
                    .step_shift = step_shift(linear),
                    .steps = steps(linear),
                    .arranged = um_buffer_pointer(job->workspace)},
                   kernel};
    um_decoder_init(&all.few.weight, &linear->weight);
    kernel->arrange(&all.few);

    int32_t threads = um_threads_for(job->call, linear->m * linear->weight.count, THREAD_PRODUCTS);
    int64_t least_rows = um_round_up(um_ceil_div(THREAD_PRODUCTS, linear->k), UM_FEW_ROWS);
    um_parallel_ranges(job->call, threads, linear->n, least_rows, multiply_rows, &all);
    return UM_OK;
}
