#include "sparse/multiply/gpu/analysis.h"

#include "sparse/multiply/gpu/kernels/multiply_args.h"

enum { THREADS = UM_MULTIPLY_THREADS, COMPARING_BLOCKS_PER_UNIT = 4 };

typedef um_sparse_multiply_job multiply_job;

static int64_t mark_count(const um_matrix *a) {
    return (a->entries / UM_SPMV_TILE(4) + 1) * (UM_SPMV_TILE(4) / UM_MARK_ENTRIES) + 1;
}

static int64_t value_bytes(const um_matrix *a) { return a->entries * um_dtype_bytes(a->dtype); }

static bool copies_values(const multiply_job *job) {
    const bool by_rows = job->a.format != UM_CSC && job->a.flags & UM_SPARSE_GROUPED;
    return (job->analyzes || job->analysis.given) && !by_rows &&
           value_bytes(&job->a) > job->job.context->info.cache_bytes / 2;
}

typedef struct {
    um_buffer first_rows, rows, as_stored, by_rows, far_blocks; /* in the analysis */
    um_buffer scratch, gathers;
} parts;

static parts carve_analysis(const multiply_job *job, um_carver *carver) {
    parts carved = {0};
    carved.first_rows = um_carve(carver, mark_count(&job->a) * (int64_t)sizeof(int64_t));
    carved.rows = um_carve(carver, um_rows_kept_bytes(&job->job, &job->a, UM_ROWS_GROUPED));
    if (copies_values(job)) {
        carved.as_stored = um_carve(carver, value_bytes(&job->a));
        carved.by_rows = um_carve(carver, value_bytes(&job->a));
        carved.far_blocks = um_carve(carver, sizeof(uint32_t));
    }
    return carved;
}

int64_t um_sparse_multiply_gpu_analysis_bytes(const um_job *job) {
    um_carver carver = {0};
    carve_analysis((const multiply_job *)job, &carver);
    return carver.bytes;
}

static bool makes_analysis(const multiply_job *job) {
    return job->analyzes || !job->analysis.given;
}

static parts carve(const multiply_job *job, um_carver *workspace) {
    um_carver given = {job->analysis.memory, 0};
    parts carved = carve_analysis(job, job->analysis.given ? &given : workspace);
    if (makes_analysis(job))
        carved.scratch =
            um_carve(workspace, um_rows_scratch_bytes(&job->job, &job->a, UM_ROWS_GROUPED));
    else if (copies_values(job))
        carved.gathers = um_carve(workspace, sizeof(uint32_t));
    return carved;
}

void um_tiled_rows_reserve(const multiply_job *job, um_carver *workspace) { carve(job, workspace); }

static um_launch launch_of(const char *function, int64_t threads, const void *args,
                           int32_t args_bytes) {
    return (um_launch){.module = "product_analysis",
                       .function = function,
                       .blocks = um_ceil_div(threads, THREADS),
                       .threads = THREADS,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = args_bytes};
}

static um_status mark_tiles(const multiply_job *job, const um_tiled_rows *rows) {
    const um_mark_args args = {rows->a.rows, mark_count(&job->a), rows->a.index_dtype == UM_I64, 0};
    um_launch launch = launch_of("um_mark_tiles", args.marks, &args, sizeof args);
    UM_SET_BUFFERS(launch, rows->a.pointers, rows->first_rows);
    return um_job_launch(&job->job, &launch);
}

static um_value_copy_args copy_args(const multiply_job *job) {
    return (um_value_copy_args){.rows = job->a.rows,
                                .words = value_bytes(&job->a) / 4,
                                .far_words = job->job.context->info.cache_bytes / 4 / 4,
                                .wide = job->a.index_dtype == UM_I64,
                                .word_bits = (int32_t)(um_dtype_bytes(job->a.dtype) / 8)};
}

static um_status copy_values(const multiply_job *job, const um_rows *a, const parts *at) {
    const um_value_copy_args args = copy_args(job);
    um_launch launch = launch_of("um_copy_values", args.words, &args, sizeof args);
    UM_SET_BUFFERS(launch, a->pointers, a->order, a->values, at->as_stored, at->by_rows,
                   at->far_blocks);
    UM_TRY(um_fill_bytes(&job->job, at->far_blocks, 0, sizeof(uint32_t)));
    return um_job_launch(&job->job, &launch);
}

static um_status compare_values(const multiply_job *job, const parts *at) {
    const um_value_copy_args args = copy_args(job);
    um_launch launch =
        launch_of("um_compare_values",
                  (int64_t)job->job.context->info.units * COMPARING_BLOCKS_PER_UNIT * THREADS,
                  &args, sizeof args);
    UM_SET_BUFFERS(launch, job->a.values, at->as_stored, at->far_blocks, at->gathers);
    UM_TRY(um_fill_bytes(&job->job, at->gathers, 0, sizeof(uint32_t)));
    return um_job_launch(&job->job, &launch);
}

um_status um_tiled_rows_get(const multiply_job *job, um_carver *workspace, um_tiled_rows *rows) {
    const parts at = carve(job, workspace);
    *rows = (um_tiled_rows){.a = um_rows_at(&job->job, &job->a, UM_ROWS_GROUPED, at.rows),
                            .first_rows = at.first_rows};
    const bool has_copy = copies_values(job) && rows->a.order.base;
    if (makes_analysis(job)) {
        UM_TRY(um_rows_make(&job->job, &job->a, UM_ROWS_GROUPED, at.rows, at.scratch));
        UM_TRY(mark_tiles(job, rows));
        return has_copy ? copy_values(job, &rows->a, &at) : UM_OK;
    }
    if (!has_copy)
        return UM_OK;
    rows->copied_values = at.by_rows;
    rows->gathers = at.gathers;
    return compare_values(job, &at);
}
