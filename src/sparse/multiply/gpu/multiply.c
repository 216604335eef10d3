/* The launches of SpMV and SpMM. */
#include "sparse/multiply/gpu/analysis.h"
#include "sparse/multiply/gpu/kernels/multiply_args.h"

enum { THREADS = UM_MULTIPLY_THREADS, MOST_LANE_BITS = 5, PLAIN_BLOCKS_PER_UNIT = 32 };

typedef um_sparse_multiply_job multiply_job;

static int tile_entries(const multiply_job *job) {
    return job->n == 1 ? UM_SPMV_TILE(um_dtype_bytes(job->a.dtype)) : UM_SPMM_TILE;
}

/* One more than the whole ones, to own the empty rows at the end. Without columns there can be
 * nothing but padding. */
static int64_t tile_count(const multiply_job *job) {
    return (job->a.columns ? job->a.entries / tile_entries(job) : 0) + 1;
}

static um_buffer carve_carries(const multiply_job *job, um_carver *workspace) {
    return um_carve(workspace, 2 * tile_count(job) * job->n * um_dtype_bytes(job->a.dtype));
}

static int64_t workspace(const um_job *base) {
    const multiply_job *job = (const multiply_job *)base;
    um_carver carver = {0};
    um_tiled_rows_reserve(job, &carver);
    carve_carries(job, &carver);
    return carver.bytes;
}

/* All the kernels of a product take the same buffers and arguments. */
typedef struct {
    const multiply_job *job;
    um_multiply_args args;
    um_launch launch;
} product;

static um_status launch(product *p, const char *function, int64_t blocks, int64_t shared_bytes) {
    p->launch.function = function;
    p->launch.blocks = blocks;
    p->launch.shared_bytes = (int32_t)shared_bytes;
    p->launch.args = &p->args;
    return um_job_launch(&p->job->job, &p->launch);
}

static int lane_bits_for(int64_t parts, int64_t number_bytes) {
    int bits = UM_SPMM_LEAST_LANE_BITS(number_bytes);
    while (bits < MOST_LANE_BITS && 1 << bits < parts)
        bits++;
    return bits;
}

static um_status by_plain(product *p) {
    return launch(p, UM_TYPED_NAME("um_spmm_plain", p->job->a.dtype),
                  um_min(um_ceil_div(p->args.rows * p->args.n, THREADS),
                         (int64_t)p->job->job.context->info.units * PLAIN_BLOCKS_PER_UNIT),
                  0);
}

static um_status by_tiles(product *p) {
    const int32_t dtype = p->job->a.dtype;
    const int64_t bytes = um_dtype_bytes(dtype), n = p->args.n, tiles = p->args.tiles;
    if (n == 1) {
        UM_TRY(launch(p,
                      p->args.has_order ? UM_TYPED_NAME("um_spmv_ordered", dtype)
                      : p->args.wide    ? UM_TYPED_NAME("um_spmv_wide", dtype)
                                        : UM_TYPED_NAME("um_spmv", dtype),
                      tiles + (p->args.rows - 1) / UM_SPMV_MOST_ROWS, UM_SPMV_SHARED_BYTES(bytes)));
    } else {
        const bool in_pieces = n * bytes % 16 == 0;
        const int64_t parts = in_pieces ? n * bytes / 16 : n;
        p->args.lane_bits = lane_bits_for(n, bytes);
        UM_TRY(launch(p, UM_TYPED_NAME("um_spmm_empty", dtype), um_ceil_div(p->args.rows, THREADS),
                      UM_FINISH_SHARED_BYTES));
        const int lanes = 1 << (p->args.lane_bits = lane_bits_for(parts, bytes));
        UM_TRY(launch(
            p, in_pieces ? UM_TYPED_NAME("um_spmm", dtype) : UM_TYPED_NAME("um_spmm_narrow", dtype),
            tiles * um_ceil_div(parts, lanes), UM_SPMM_SHARED_BYTES(bytes, lanes)));
    }
    return launch(p, UM_TYPED_NAME("um_spmm_finish", dtype), um_ceil_div((tiles - 1) * n, THREADS),
                  UM_FINISH_SHARED_BYTES);
}

typedef struct {
    um_status (*run)(product *p);
} method;

static um_status run(const um_job *base) {
    const multiply_job *job = (const multiply_job *)base;
    um_carver carver = {base->workspace, 0};
    um_tiled_rows rows;
    UM_TRY(um_tiled_rows_get(job, &carver, &rows));
    if (job->analyzes)
        return UM_OK;
    const um_rows a = rows.a;
    product p = {job,
                 {.rows = a.rows,
                  .columns = a.columns,
                  .entries = a.entries,
                  .n = job->n,
                  .tiles = tile_count(job),
                  .alpha = um_scalar_words(job->alpha, a.dtype),
                  .beta = um_scalar_words(job->beta, a.dtype),
                  .tile_entries = tile_entries(job),
                  .whole_tiles = (int32_t)(tile_count(job) - 1),
                  .wide = a.index_dtype == UM_I64,
                  .has_order = a.order.base != NULL,
                  .has_copy = rows.copied_values.base != NULL,
                  .conjugates_a = a.conjugated,
                  .conjugates_x = job->conjugates_x},
                 {.module = UM_TYPED_NAME("dense_products", a.dtype),
                  .threads = THREADS,
                  .overlaps = true,
                  .args_bytes = sizeof p.args}};
    /* An empty x is never read, but kernels step into it, which C forbids of a null pointer. */
    const um_buffer x = job->x.base ? job->x : job->y;
    UM_SET_BUFFERS(p.launch, a.pointers, a.indices, a.order, a.values, x, rows.first_rows, job->y,
                   carve_carries(job, &carver), rows.copied_values, rows.gathers);
    return ((const method *)base->variant)->run(&p);
}

/* SpMM holds rows and columns in 32 bits. */
static bool tiles_fit(const um_job *base) {
    const multiply_job *job = (const multiply_job *)base;
    return job->analyzes || job->n == 1 ||
           (um_max(job->a.rows, job->a.columns) <= INT32_MAX && job->n < 1 << 28 &&
            tile_count(job) * um_ceil_div(job->n, 1 << MOST_LANE_BITS) <= INT32_MAX);
}

const um_kernel um_sparse_multiply_gpu_kernels[] = {
    {.name = "tiled",
     .fits = tiles_fit,
     .workspace = workspace,
     .run = run,
     .variant = &(const method){by_tiles}},
    {.name = "plain", .workspace = workspace, .run = run, .variant = &(const method){by_plain}},
    {0},
};
