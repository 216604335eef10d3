/* The GPU's tables, workspace and launches. */
#include <string.h>

#include "sparse/solve/gpu/schedule.h"

enum { BLOCKS_PER_UNIT = 8, MANY_COLUMNS = 8 };

typedef struct {
    um_buffer schedule;
    um_rows_room room;
    um_buffer pivot, tickets, solved; /* side by side */
} workspace_parts;

int64_t um_solve_gpu_analysis_bytes(const um_solve_job *job) {
    const um_schedule_sizes most = um_schedule_most(job);
    return um_schedule_lay_out(job, &most, &(um_schedule_parts){0});
}

static int64_t solved_bytes(const um_solve_job *job, int64_t nodes) {
    return job->kind ? 0 : nodes * job->n * um_dtype_bytes(job->a.dtype);
}

static workspace_parts carve_workspace(const um_solve_job *job, um_carver *carver) {
    workspace_parts parts = {.schedule = job->analysis.memory};
    if (!job->analysis.given)
        parts.schedule = um_carve(carver, um_solve_gpu_analysis_bytes(job));
    if (!job->analysis.given || job->made)
        parts.room = um_solve_carve_rows(job, carver);
    if (!job->made) {
        parts.pivot = um_carve(carver, sizeof(int64_t));
        parts.tickets = um_carve(carver, sizeof(uint32_t));
        parts.solved = um_carve(carver, solved_bytes(job, um_schedule_most(job).nodes));
    }
    return parts;
}

static int64_t workspace_bytes(const um_job *base) {
    um_carver counter = {0};
    carve_workspace((const um_solve_job *)base, &counter);
    return counter.bytes;
}

typedef struct {
    const um_solve_job *job;
    workspace_parts parts;
    um_schedule_sizes sizes;
    um_buffer pivot;
    um_solve_args args;
} gpu_solve;

static um_launch launch_of(const gpu_solve *solve, const char *function, int64_t blocks) {
    const um_solve_job *job = solve->job;
    um_launch launch = {.module = UM_TYPED_NAME("triangular", job->a.dtype),
                        .function = function,
                        .blocks =
                            um_min(blocks, (int64_t)job->job.context->info.units * BLOCKS_PER_UNIT),
                        .threads = UM_SOLVE_THREADS,
                        .shared_bytes = UM_SOLVE_SLOTS * (int32_t)um_dtype_bytes(job->a.dtype),
                        .args = &solve->args,
                        .args_bytes = sizeof solve->args};
    if (job->kind)
        UM_SET_BUFFERS(launch, solve->parts.schedule, job->a.outer, job->a.inner,
                       um_solve_input(job), job->x, solve->pivot);
    else
        UM_SET_BUFFERS(launch, solve->parts.schedule, job->a.values, um_solve_input(job), job->x,
                       solve->parts.solved, solve->pivot, solve->parts.tickets);
    return launch;
}

static um_status run_levels(gpu_solve *solve) {
    const um_solve_job *job = solve->job;
    const char *function = job->kind ? UM_TYPED_NAME("um_factor_levels", job->a.dtype)
                                     : UM_TYPED_NAME("um_solve_levels", job->a.dtype);
    const int64_t blocks = um_ceil_div(solve->sizes.widest_level * job->n, UM_SOLVE_THREADS);
    const um_launch launch = launch_of(solve, function, blocks);
    for (solve->args.stage = 0; solve->args.stage < solve->sizes.stages; solve->args.stage++)
        UM_TRY(um_job_launch(&job->job, &launch));
    return UM_OK;
}

/* Then launches cost little, and it pays that neighbouring lanes have neighbouring columns. */
static bool is_bound_by_memory(const gpu_solve *solve) {
    const um_solve_job *job = solve->job;
    return job->n >= MANY_COLUMNS &&
           solve->sizes.nodes * job->n / solve->sizes.levels >=
               (int64_t)job->job.context->info.units * BLOCKS_PER_UNIT / 2 * UM_SOLVE_THREADS;
}

static um_status run_waiting(gpu_solve *solve) {
    const um_solve_job *job = solve->job;
    if (is_bound_by_memory(solve))
        return run_levels(solve);
    const workspace_parts *parts = &solve->parts;
    const int64_t tickets = solve->sizes.batches * job->n;
    solve->args.tickets = (uint32_t)tickets;
    UM_TRY(um_fill_bytes(&job->job, parts->tickets, 0xff,
                         parts->solved.offset_bytes - parts->tickets.offset_bytes +
                             solved_bytes(job, solve->sizes.nodes)));
    const um_launch launch =
        launch_of(solve, UM_TYPED_NAME("um_solve_waiting", job->a.dtype), tickets);
    return um_job_launch(&job->job, &launch);
}

typedef um_status (*launcher)(gpu_solve *solve);

static um_status solve_scheduled(gpu_solve *solve) {
    const um_solve_job *job = solve->job;
    if (job->analysis.given)
        memcpy(&solve->sizes, job->analysis.facts, sizeof solve->sizes);
    else
        UM_TRY(um_schedule_make(job, solve->parts.room, solve->parts.schedule, &solve->sizes));
    solve->args = (um_solve_args){.n = job->n,
                                  .wide_schedule = um_schedule_is_wide(job),
                                  .wide_matrix = job->a.index_dtype == UM_I64,
                                  .conjugated = (job->a.flags & UM_SPARSE_CONJUGATED) != 0,
                                  .unit_diagonal = job->unit_diagonal,
                                  .cholesky = job->kind == UM_IC0,
                                  .alpha = um_scalar_words(job->alpha, job->a.dtype)};
    um_schedule_lay_out(job, &solve->sizes, &solve->args.at);
    return (*(const launcher *)job->job.variant)(solve);
}

static um_status run(const um_job *base) {
    const um_solve_job *job = (const um_solve_job *)base;
    gpu_solve solve = {.job = job,
                       .parts = carve_workspace(job, &(um_carver){.start = base->workspace})};
    if (job->made) {
        UM_TRY(um_schedule_make(job, solve.parts.room, solve.parts.schedule, &solve.sizes));
        memcpy(job->made->facts, &solve.sizes, sizeof solve.sizes);
        return UM_OK;
    }
    solve.pivot = job->pivot.base ? job->pivot : solve.parts.pivot;
    UM_TRY(um_fill_bytes(base, solve.pivot, 0xff, sizeof(int64_t)));
    if (job->a.rows && job->n)
        UM_TRY(solve_scheduled(&solve));
    if (job->pivot.base)
        return UM_OK;
    int64_t row;
    UM_TRY(
        base->context->ops->read(base->context, solve.pivot, &row, sizeof row, base->call->stream));
    return um_solve_report_pivot(job, row);
}

static bool waiting_fits(const um_job *base) {
    const um_solve_job *job = (const um_solve_job *)base;
    return um_schedule_most(job).batches <= INT32_MAX / um_max(job->n, 1);
}

static const launcher by_waiting = run_waiting, by_levels = run_levels;

const um_kernel um_solve_gpu_kernels[] = {
    {.name = "waiting",
     .needs = UM_BLOCK_WAITS,
     .fits = waiting_fits,
     .workspace = workspace_bytes,
     .run = run,
     .variant = &by_waiting},
    {.name = "levels", .workspace = workspace_bytes, .run = run, .variant = &by_levels},
    {0},
};

const um_kernel um_factor_gpu_kernels[] = {
    {.name = "levels", .workspace = workspace_bytes, .run = run, .variant = &by_levels},
    {0},
};
