#include "linear/cpu/few.h"

#include "core/threads.h"

enum { THREAD_PRODUCTS = 1 << 15 };

typedef struct {
    const um_few_kernel *kernel;
    const um_cpu_product *product;
    void *arranged;
} layer;

bool um_few_fits(const um_cpu_product *product) {
    return !product->backward && product->m <= UM_FEW_MOST_TOKENS && product->k &&
           product->k % UM_GROUP == 0 && um_few_row_scales(product) <= UM_FEW_MOST_SCALES;
}

int64_t um_few_least_rows(const um_cpu_product *product) {
    return um_round_up(um_ceil_div(THREAD_PRODUCTS, product->k), UM_FEW_ROWS);
}

static void multiply_rows(void *argument, int32_t worker, int64_t first, int64_t end) {
    const layer *all = argument;
    all->kernel->multiply(all->product, all->arranged, first, end);
}

void um_few_run(const um_job *job, const um_few_kernel *kernel, const um_cpu_product *product) {
    layer all = {kernel, product, um_buffer_pointer(job->workspace)};
    for (int64_t token = 0; token < product->m; token++)
        kernel->arrange(product, token, all.arranged);
    int32_t threads =
        um_threads_for(job->call, product->m * product->n * product->k, THREAD_PRODUCTS);
    um_parallel_ranges(job->call, threads, product->n, um_few_least_rows(product), multiply_rows,
                       &all);
}
