/* Shares a product among threads: first its tokens are arranged, and then blocks multiplied. */
#include "core/threads.h"
#include "int8/cpu/kernels.h"

enum { THREAD_CODES = 1 << 16, THREAD_PRODUCTS = 1 << 18 };

typedef struct {
    const um_int8_linear_job *job;
    const um_int8_isa *isa;
    int64_t outliers, column_blocks;
} product_work;

static void arrange_tiles(void *argument, int32_t worker, int64_t first, int64_t end) {
    const product_work *work = argument;
    for (int64_t tile = first; tile < end; tile++)
        work->isa->arrange_tile(work->job, tile);
}

static void multiply_blocks(void *argument, int32_t worker, int64_t first, int64_t end) {
    const product_work *work = argument;
    for (int64_t block = first; block < end; block++)
        work->isa->multiply_block(work->job, work->outliers,
                                  block / work->column_blocks * UM_INT8_BLOCK_TOKENS,
                                  block % work->column_blocks * UM_INT8_BLOCK_COLUMNS);
}

int64_t um_int8_product_workspace(const um_job *base) {
    const um_int8_linear_job *job = (const um_int8_linear_job *)base;
    const um_int8_isa *isa = base->variant;
    return um_ceil_div(job->m, isa->tile_tokens) * isa->tile_bytes(job->k);
}

um_status um_int8_product_cpu(const um_job *base) {
    const um_int8_linear_job *job = (const um_int8_linear_job *)base;
    const um_call *call = base->call;
    product_work work = {job, base->variant, um_int8_outlier_count(job),
                         um_ceil_div(job->n, UM_INT8_BLOCK_COLUMNS)};
    const int64_t products = um_min(job->m, THREAD_PRODUCTS / 16) * job->n * job->k;
    um_parallel_ranges(call, um_threads_for(call, job->m * job->k, THREAD_CODES),
                       um_ceil_div(job->m, work.isa->tile_tokens), 1, arrange_tiles, &work);
    um_parallel_ranges(call, um_threads_for(call, products, THREAD_PRODUCTS),
                       um_ceil_div(job->m, UM_INT8_BLOCK_TOKENS) * work.column_blocks, 1,
                       multiply_blocks, &work);
    return UM_OK;
}
