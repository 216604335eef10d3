/* Covariance on a GPU: two passes of sums, the centring, the product, and the result. */
#include "dense/job.h"

enum {
    PIECE = 16 * UM_DENSE_THREADS, /* observations, while a row has few enough pieces */
    RECORD_REALS = 2 * 3,
    MOST_SMALL_ROWS = 16,
    MOST_SPLITS = 512,
    BLOCKS_PER_UNIT = 8,
};

/* The workspace holds the records, the centred rows, and the product's splits. */
typedef struct {
    const um_covariance_job *job;
    um_covariance_args args;
    um_gram_args gram;
    int32_t real_bytes;
    int64_t z_at, gram_at, bytes;
} layout;

static um_gram_args divide_product(const um_covariance_job *job) {
    const int64_t rows = job->args.rows, length = job->args.observations;
    const bool small = rows <= MOST_SMALL_ROWS;
    const int64_t tiles = um_max(um_ceil_div(rows, small ? UM_GRAM_PATCH : UM_GRAM_TILE), 1);
    const int64_t blocks = (int64_t)job->job.context->info.units * BLOCKS_PER_UNIT;
    const int64_t wanted = um_min(um_ceil_div(blocks, tiles * (tiles + 1) / 2), MOST_SPLITS);
    const int64_t span =
        um_round_up(um_max(um_ceil_div(length, wanted), 1), small ? PIECE : 16 * UM_GRAM_DEPTH);
    return (um_gram_args){rows, length, span, (int32_t)um_max(um_ceil_div(length, span), 1),
                          (int32_t)tiles};
}

static layout lay_out(const um_job *base) {
    const um_covariance_job *job = (const um_covariance_job *)base;
    layout all = {job, job->args, divide_product(job), .real_bytes = job->is_double ? 8 : 4};
    const int64_t rows = all.args.rows, count = all.args.observations;
    all.args.pieces = (int32_t)um_min(um_max(um_ceil_div(count, PIECE), 1), UM_DENSE_THREADS);
    all.args.ddof = um_f32_bits((float)job->ddof);
    if (job->is_double)
        memcpy(&all.args.ddof, &job->ddof, sizeof job->ddof);
    all.z_at = rows * all.args.pieces * RECORD_REALS * all.real_bytes;
    all.gram_at = all.z_at + rows * count * all.real_bytes;
    all.bytes = all.gram_at + all.gram.splits * rows * rows * all.real_bytes;
    return all;
}

static int64_t workspace_bytes(const um_job *job) { return lay_out(job).bytes; }

#define LAUNCH(all, name, arguments, count, shared_reals)                                          \
    (um_launch) {                                                                                  \
        .module = (all)->job->is_double ? "dense_f64" : "dense_f32",                               \
        .function = (all)->job->is_double ? name "_f64" : name "_f32", .blocks = (count),          \
        .threads = UM_DENSE_THREADS, .shared_bytes = (shared_reals) * (all)->real_bytes,           \
        .args = &(all)->arguments, .args_bytes = sizeof((all)->arguments)                          \
    }

static um_status centre(layout *all, um_buffer records, um_buffer z) {
    const um_covariance_job *job = all->job;
    const int64_t blocks = all->args.rows * all->args.pieces;
    um_launch launch = LAUNCH(all, "um_moments", args, blocks, RECORD_REALS * UM_DENSE_THREADS);
    UM_SET_BUFFERS(launch, job->x, job->y, job->fweights, job->aweights, records, job->bad_weights);
    for (all->args.pass = 0; all->args.pass < 2; all->args.pass++)
        UM_TRY(um_job_launch(&job->job, &launch));
    launch = LAUNCH(all, "um_centre", args, blocks, RECORD_REALS * UM_DENSE_THREADS);
    UM_SET_BUFFERS(launch, job->x, job->y, job->fweights, job->aweights, records, z);
    return um_job_launch(&job->job, &launch);
}

static um_status multiply(const layout *all, um_buffer z, um_buffer out) {
    const um_gram_args *gram = &all->gram;
    const int64_t blocks = (int64_t)gram->tiles * gram->tiles * gram->splits;
    um_launch launch =
        gram->rows <= MOST_SMALL_ROWS
            ? LAUNCH(all, "um_gram_small", gram, blocks,
                     UM_GRAM_PATCH * UM_GRAM_PATCH * UM_DENSE_THREADS)
            : LAUNCH(all, "um_gram", gram, blocks, 2 * UM_GRAM_DEPTH * UM_GRAM_PITCH);
    UM_SET_BUFFERS(launch, z, out);
    UM_TRY(um_job_launch(&all->job->job, &launch));
    if (gram->splits == 1)
        return UM_OK;
    launch = LAUNCH(all, "um_gram_join", gram,
                    um_ceil_div(gram->rows * gram->rows, UM_DENSE_THREADS), 0);
    UM_SET_BUFFERS(launch, out);
    return um_job_launch(&all->job->job, &launch);
}

static um_status covary(const um_job *base) {
    layout all = lay_out(base);
    const int64_t rows = all.args.rows;
    if (!rows)
        return UM_OK;
    const um_buffer records = base->workspace, z = um_buffer_at(records, all.z_at);
    const um_buffer gram = um_buffer_at(records, all.gram_at);
    UM_TRY(centre(&all, records, z));
    UM_TRY(multiply(&all, z, gram));
    const int64_t blocks = um_min(um_ceil_div(rows * rows, UM_DENSE_THREADS),
                                  (int64_t)base->context->info.units * BLOCKS_PER_UNIT);
    um_launch launch =
        LAUNCH(&all, "um_finish_covariance", args, blocks, RECORD_REALS * UM_DENSE_THREADS);
    UM_SET_BUFFERS(launch, records, gram, all.job->out);
    return um_job_launch(base, &launch);
}

const um_kernel um_covariance_gpu_kernels[] = {
    {.name = "gram_portable", .workspace = workspace_bytes, .run = covary},
    {0},
};
