/* SpGEMM's launches. kernels/spgemm_args.h tells how the rows are divided. */
#include <inttypes.h>
#include <string.h>

#include "sparse/product/gpu/kernels/spgemm_args.h"
#include "sparse/product/job.h"

/* Kernels count rows and places in 32 bits, and may step this far past the last. */
#define HEADROOM ((int64_t)1 << 20)
#define MOST_PLACES (((int64_t)1 << 32) - HEADROOM)

enum { LEAST_SPARE_PIECES = 256, ENTRIES_TO_A_SPARE_PIECE = 16 };

_Static_assert(sizeof(um_spgemm_totals) <= sizeof(((um_analysis *)0)->facts), "they are the facts");

um_status um_spgemm_gpu_check(const um_spgemm_job *job) {
    const um_factors sizes = um_spgemm_factors(job);
    const int64_t largest =
        um_max(um_max(sizes.a.rows, sizes.a.entries), um_max(sizes.b.rows, sizes.b.entries));
    if (largest > MOST_PLACES)
        return um_fail(UM_UNSUPPORTED,
                       "a factor, with the addend, has %" PRId64
                       " rows or entries; a GPU multiplies at most %" PRId64,
                       largest, MOST_PLACES);
    return UM_OK;
}

static int64_t tile_count(const um_spgemm_job *job) {
    return um_ceil_div(job->a.rows, UM_SPGEMM_TILE);
}

static int64_t take(um_carver *carver, int64_t count, int64_t bytes) {
    return um_carve(carver, count * bytes).offset_bytes;
}

static int64_t lay_out_analysis(const um_spgemm_job *job, um_spgemm_args *args) {
    const um_factors sizes = um_spgemm_factors(job);
    const int64_t spare = (sizes.a.entries + sizes.b.entries) / ENTRIES_TO_A_SPARE_PIECE;
    args->spare_pieces = (uint32_t)um_min(LEAST_SPARE_PIECES + spare, HEADROOM - 1);
    args->piece_room = (uint32_t)um_min(job->a.rows, sizes.a.entries) + args->spare_pieces;
    um_carver carver = {0};
    take(&carver, job->a.rows + 1, sizeof(int64_t));
    args->totals_at = take(&carver, 1, sizeof(um_spgemm_totals));
    args->ways_at = take(&carver, tile_count(job), sizeof(uint32_t));
    args->hashed_at = take(&carver, tile_count(job), sizeof(uint32_t));
    args->batches_at = take(&carver, job->a.rows, sizeof(um_span));
    args->pieces_at = take(&carver, args->piece_room, sizeof(um_piece));
    return carver.bytes;
}

int64_t um_spgemm_gpu_analysis_bytes(const um_spgemm_job *job) {
    return lay_out_analysis(job, &(um_spgemm_args){0});
}

/* For the list of long rows. */
static int64_t scratch_bytes(const um_spgemm_job *job) {
    return job->fills ? 0 : job->a.rows * (int64_t)sizeof(uint32_t);
}

typedef struct {
    const um_spgemm_job *job;
    const um_factors *factors;
    um_buffer scratch;
    int32_t target;
    um_spgemm_args args;
    um_spgemm_totals totals;
} launcher;

static launcher launcher_for(const um_spgemm_job *job, const um_factors *factors,
                             um_buffer scratch) {
    const int32_t target = job->base.context->target;
    const uint32_t own = UM_THREAD_PRODUCTS(target, um_dtype_bytes(job->a.dtype));
    launcher made = {
        .job = job,
        .factors = factors,
        .scratch = scratch,
        .target = target,
        .args = {.rows = job->a.rows,
                 .columns = job->b.columns,
                 .index_words = factors->a.index_dtype == UM_I64 ? 2 : 1,
                 .out_wide = job->out.index_dtype == UM_I64,
                 .batch_products = job->b.columns > UINT32_MAX ? 0 : own * UM_BATCH_THREADS,
                 .piece_products = own * UM_PIECE_THREADS(target)}};
    lay_out_analysis(job, &made.args);
    return made;
}

static um_status launch(const launcher *with, const char *module, const char *function,
                        int64_t blocks, int32_t threads, int32_t shared_bytes) {
    const um_spgemm_job *job = with->job;
    const um_rows *a = &with->factors->a, *b = &with->factors->b;
    um_launch launched = {.module = module,
                          .function = function,
                          .blocks = blocks,
                          .threads = threads,
                          .shared_bytes = shared_bytes,
                          .args = &with->args,
                          .args_bytes = sizeof with->args};
    UM_SET_BUFFERS(launched, a->pointers, a->indices, b->pointers, b->indices, a->values, b->values,
                   job->analysis->memory, job->fills ? job->out.inner : with->scratch,
                   job->out.values);
    return um_job_launch(&job->base, &launched);
}

static um_status plan(const launcher *with, const char *function, int64_t blocks) {
    return launch(with, "spgemm_plan", function, blocks, UM_SPGEMM_TILE, UM_PLAN_BYTES);
}

/* Counts are in the f32 files. */
static int32_t kernel_dtype(const launcher *with) {
    return with->job->fills ? with->job->a.dtype : UM_F32;
}

static um_status run_hashed(const launcher *with) {
    const int32_t dtype = kernel_dtype(with), bytes = (int32_t)um_dtype_bytes(dtype);
    return launch(with, UM_TYPED_NAME("spgemm_local", dtype),
                  with->job->fills ? UM_TYPED_NAME("um_spgemm_fill_hashed", dtype)
                                   : "um_spgemm_count_hashed",
                  (int64_t)with->totals.hashed_tiles * (UM_SPGEMM_TILE / UM_HASH_BLOCK_ROWS),
                  UM_HASH_THREADS(with->target), UM_HASH_BYTES(with->target, bytes));
}

static um_status run_batches(const launcher *with) {
    const int32_t dtype = kernel_dtype(with), bytes = (int32_t)um_dtype_bytes(dtype);
    return launch(with, UM_TYPED_NAME("spgemm_batches", dtype),
                  with->job->fills ? UM_TYPED_NAME("um_spgemm_fill_batches", dtype)
                                   : "um_spgemm_count_batches",
                  with->totals.batches, UM_BATCH_THREADS, UM_BATCH_BYTES(with->target, bytes));
}

static um_status run_pieces(launcher *with) {
    with->args.slow_pieces = with->totals.slow_pieces;
    with->args.pieces = with->totals.slow_pieces + with->totals.quick_pieces;
    const int32_t dtype = kernel_dtype(with), bytes = (int32_t)um_dtype_bytes(dtype);
    return launch(
        with, UM_TYPED_NAME("spgemm_pieces", dtype),
        with->job->fills ? UM_TYPED_NAME("um_spgemm_fill_pieces", dtype) : "um_spgemm_count_pieces",
        with->args.pieces, UM_PIECE_THREADS(with->target), UM_PIECE_BYTES(with->target, bytes));
}

static um_buffer totals_buffer(const launcher *with) {
    return um_buffer_at(with->job->analysis->memory, with->args.totals_at);
}

/* It waits for the stream. */
static um_status read_totals(launcher *with) {
    const um_job *base = &with->job->base;
    return base->context->ops->read(base->context, totals_buffer(with), &with->totals,
                                    sizeof with->totals, base->call->stream);
}

static um_status count_hashed(launcher *with) {
    UM_TRY(run_hashed(with));
    UM_TRY(read_totals(with));
    if (!with->totals.overflows)
        return UM_OK;
    with->args.after_overflows = true;
    UM_TRY(plan(with, "um_spgemm_plan_tiles", with->totals.hashed_tiles));
    return read_totals(with);
}

static um_status count_long_rows(launcher *with) {
    UM_TRY(plan(with, "um_spgemm_plan_pieces", with->totals.long_rows));
    UM_TRY(read_totals(with));
    UM_TRY(run_pieces(with));
    return plan(with, "um_spgemm_place_pieces", um_ceil_div(with->args.pieces, UM_SPGEMM_TILE));
}

static um_status count(const um_spgemm_job *job, const um_factors *factors, um_buffer scratch) {
    launcher with = launcher_for(job, factors, scratch);
    UM_TRY(um_fill_bytes(&job->base, totals_buffer(&with), 0, sizeof with.totals));
    UM_TRY(plan(&with, "um_spgemm_plan_tiles", tile_count(job)));
    UM_TRY(read_totals(&with));
    if (with.totals.hashed_tiles)
        UM_TRY(count_hashed(&with));
    if (with.totals.long_rows)
        UM_TRY(count_long_rows(&with));
    memcpy(job->analysis->facts, &with.totals, sizeof with.totals);
    return run_batches(&with);
}

static um_status fill(const um_spgemm_job *job, const um_factors *factors, um_buffer scratch) {
    const int32_t dtype = job->a.dtype, bytes = (int32_t)um_dtype_bytes(dtype);
    launcher with = launcher_for(job, factors, scratch);
    memcpy(&with.totals, job->analysis->facts, sizeof with.totals);
    UM_TRY(run_pieces(&with));
    UM_TRY(run_batches(&with));
    UM_TRY(run_hashed(&with));
    return launch(&with, UM_TYPED_NAME("spgemm_local", dtype),
                  UM_TYPED_NAME("um_spgemm_fill_merged", dtype),
                  with.totals.merged_tiles ? um_ceil_div(job->a.rows, UM_MERGE_THREADS) : 0,
                  UM_MERGE_THREADS, UM_MERGE_BYTES(bytes));
}

static um_status restate(const um_spgemm_job *job, const um_restate_args *args, const um_rows *top,
                         const um_rows *below, const um_rows *to) {
    um_launch launched = {
        .module = UM_TYPED_NAME("spgemm_restate", job->a.dtype),
        .function = UM_TYPED_NAME("um_spgemm_restate_factor", job->a.dtype),
        .blocks = um_ceil_div(args->items, (int64_t)UM_RESTATE_THREADS * UM_RESTATE_ITEMS),
        .threads = UM_RESTATE_THREADS,
        .args = args,
        .args_bytes = sizeof *args};
    UM_SET_BUFFERS(launched, top->pointers, top->indices, below->pointers, below->indices,
                   top->values, below->values, to->pointers, to->indices, to->values);
    return um_job_launch(&job->base, &launched);
}

static const um_spgemm_method by_tile = {scratch_bytes, restate, count, fill};

const um_kernel um_spgemm_gpu_kernels[] = {
    {.name = "portable", UM_SPGEMM_KERNEL(by_tile)},
    {0},
};
