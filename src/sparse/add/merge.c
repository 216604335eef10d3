/* What sparse addition does on every device: it makes its operands canonical, and runs a pass. */
#include "sparse/add/job.h"

typedef struct {
    um_buffer kept_a, kept_b, scratch;
    int64_t bytes;
} workspace;

/* At least one, which writes the first pointer. */
static int64_t count_tiles(const um_sparse_add_job *job) {
    return um_max(um_ceil_div(job->a.rows + job->a.entries + job->b.entries, UM_ADD_TILE), 1);
}

static int64_t divide_analysis(const um_sparse_add_job *job, um_add_merge *merge) {
    const int64_t tiles = count_tiles(job);
    um_carver carver = {job->analysis.memory, 0};
    merge->cuts = um_carve(&carver, (tiles + 1) * (int64_t)sizeof(um_add_cut));
    merge->offsets = um_carve(&carver, (tiles + 1) * (int64_t)sizeof(int64_t));
    merge->runs = um_carve(&carver, tiles * UM_ADD_RUNS * (int64_t)sizeof(uint32_t));
    return carver.bytes;
}

int64_t um_sparse_add_analysis_bytes(const um_job *job) {
    return divide_analysis((const um_sparse_add_job *)job, &(um_add_merge){0});
}

static workspace divide_workspace(const um_job *base) {
    const um_sparse_add_job *job = (const um_sparse_add_job *)base;
    int64_t scratch = um_max(um_rows_scratch_bytes(base, &job->a, UM_ROWS_CANONICAL),
                             um_rows_scratch_bytes(base, &job->b, UM_ROWS_CANONICAL));
    if (job->analyzes)
        scratch = um_max(scratch, um_prefix_sum_scratch_bytes(base, count_tiles(job)));
    um_carver carver = {base->workspace, 0};
    workspace parts;
    parts.kept_a = um_carve(&carver, um_rows_kept_bytes(base, &job->a, UM_ROWS_CANONICAL));
    parts.kept_b = um_carve(&carver, um_rows_kept_bytes(base, &job->b, UM_ROWS_CANONICAL));
    parts.scratch = um_carve(&carver, scratch);
    parts.bytes = carver.bytes;
    return parts;
}

static int64_t workspace_bytes(const um_job *job) { return divide_workspace(job).bytes; }

static um_status count_entries(const um_add_merge *merge, um_buffer scratch) {
    um_sparse_add_job *job = (um_sparse_add_job *)merge->job;
    const um_context *context = job->job.context;
    const um_buffer total =
        um_buffer_at(merge->offsets, merge->args.tiles * (int64_t)sizeof(int64_t));
    UM_TRY(um_prefix_sum(&job->job, merge->offsets, merge->args.tiles, scratch));
    return um_memory_read(context->device, total.base, total.offset_bytes, &job->analysis.entries,
                          sizeof(int64_t), job->job.call->stream);
}

static um_status run(const um_job *base) {
    const um_sparse_add_job *job = (const um_sparse_add_job *)base;
    const um_add_passes *passes = base->variant;
    const workspace parts = divide_workspace(base);
    UM_TRY(um_rows_make(base, &job->a, UM_ROWS_CANONICAL, parts.kept_a, parts.scratch));
    UM_TRY(um_rows_make(base, &job->b, UM_ROWS_CANONICAL, parts.kept_b, parts.scratch));
    um_add_merge merge = {job, .a = um_rows_at(base, &job->a, UM_ROWS_CANONICAL, parts.kept_a),
                          .b = um_rows_at(base, &job->b, UM_ROWS_CANONICAL, parts.kept_b)};
    merge.args = (um_add_args){.rows = job->a.rows,
                               .tiles = count_tiles(job),
                               .alpha = um_scalar_words(job->alpha, job->a.dtype),
                               .beta = um_scalar_words(job->beta, job->a.dtype),
                               .wide = merge.a.index_dtype == UM_I64,
                               .wide_out = job->out.index_dtype == UM_I64,
                               .intersects = job->intersects,
                               .conjugates_a = merge.a.conjugated,
                               .conjugates_b = merge.b.conjugated};
    divide_analysis(job, &merge);
    if (!job->analyzes)
        return passes->fill[um_typed_index(job->a.dtype)](&merge);
    UM_TRY(passes->find_steps(&merge));
    return count_entries(&merge, parts.scratch);
}

static const um_add_passes on_cpu = {um_add_find_steps_cpu, {UM_EACH_TYPED(um_add_fill_cpu)}};
static const um_add_passes plainly = {um_add_find_steps_cpu, {UM_EACH_TYPED(um_add_reference)}};
static const um_add_passes on_gpu = {
    um_add_find_steps_gpu, {um_add_fill_gpu, um_add_fill_gpu, um_add_fill_gpu, um_add_fill_gpu}};

static const um_kernel cpu_kernels[] = {
    {.name = "merge", .workspace = workspace_bytes, .run = run, .variant = &on_cpu},
    {.name = "reference", .workspace = workspace_bytes, .run = run, .variant = &plainly},
    {0},
};

static const um_kernel gpu_kernels[] = {
    {.name = "merge", .workspace = workspace_bytes, .run = run, .variant = &on_gpu},
    {0},
};

const um_kernel_tables um_sparse_add_tables = {cpu_kernels, gpu_kernels};
