/* The CPU's analysis, and how threads share a solve or a factor.
 *
 * A *run* is consecutive rows of which each depends on the one before, such as a line of a grid.
 * Levels are of runs, not of rows, so that a thread still streams through memory. Every row is
 * worked out in the same way whichever thread has it, so the bits never depend on them. */
#include <stdatomic.h>

#include "core/threads.h"
#include "sparse/solve/cpu/kernels.h"

/* In products. Waking the threads for a level costs a few thousand. */
enum { LEAST_THREAD_WORK = 1 << 13, LEAST_COLUMN_WORK = 1 << 16, LEAST_RANGE_WORK = 1 << 9 };
/* Reaching a run out of order misses the cache in every array, which takes as long as so many
 * entries. A factor's entry needs a search. */
enum { RUN_START_ENTRIES = 64, FACTOR_ENTRY_WORK = 8 };
enum { LINE_BYTES = 64 };
enum { FACT_LEVELS };

typedef struct {
    um_buffer rows;
    um_buffer run_starts;   /* i32 [runs + 1] steps */
    um_buffer sorted;       /* i32 [runs] by level */
    um_buffer level_starts; /* i32 [levels + 1] */
} kept_parts;

typedef struct {
    um_rows_room room;
    um_buffer row_levels, run_levels; /* in the analysis only */
} workspace_parts;

static um_buffer carve_per_row(const um_solve_job *job, um_carver *carver) {
    return um_carve(carver, (job->a.rows + 1) * 4);
}

static kept_parts carve_analysis(const um_solve_job *job, um_carver *carver) {
    kept_parts kept;
    kept.rows = um_carve(carver, um_rows_kept_bytes(&job->job, &job->a, UM_ROWS_GROUPED));
    kept.run_starts = carve_per_row(job, carver);
    kept.sorted = carve_per_row(job, carver);
    kept.level_starts = carve_per_row(job, carver);
    return kept;
}

static workspace_parts carve_workspace(const um_solve_job *job, um_carver *carver) {
    workspace_parts parts = {0};
    if (job->made) {
        parts.room.scratch =
            um_carve(carver, um_rows_scratch_bytes(&job->job, &job->a, UM_ROWS_GROUPED));
        parts.row_levels = carve_per_row(job, carver);
        parts.run_levels = carve_per_row(job, carver);
    } else if (!job->analysis.given) {
        parts.room = um_solve_carve_rows(job, carver);
    }
    return parts;
}

int64_t um_solve_cpu_analysis_bytes(const um_solve_job *job) {
    um_carver counter = {0};
    carve_analysis(job, &counter);
    return counter.bytes;
}

int64_t um_solve_cpu_workspace(const um_job *base) {
    um_carver counter = {0};
    carve_workspace((const um_solve_job *)base, &counter);
    return counter.bytes;
}

/* Returns the number of levels. A row's level is set once its run has ended. */
static int32_t find_levels(const um_solve_job *job, const um_rows *rows, const kept_parts *kept,
                           const workspace_parts *parts) {
    const bool wide = rows->index_dtype == UM_I64;
    const int32_t *pointers = um_buffer_pointer(rows->pointers);
    const int32_t *indices = um_buffer_pointer(rows->indices);
    int32_t *row_levels = um_buffer_pointer(parts->row_levels);
    int32_t *run_levels = um_buffer_pointer(parts->run_levels);
    int32_t *run_starts = um_buffer_pointer(kept->run_starts);
    int32_t runs = 0, levels = 0;
    for (int32_t step = 0, first = 0; step < rows->rows; step++) {
        const int64_t row = um_row_of_step(job, step);
        int64_t latest = -1, level = 0;
        for (int64_t i = um_index_at(pointers, wide, row); i < um_index_at(pointers, wide, row + 1);
             i++) {
            const int64_t source = um_row_of_step(job, um_index_at(indices, wide, i));
            if (source < step)
                latest = um_max(latest, source);
            if (source < first)
                level = um_max(level, row_levels[source] + 1);
        }
        if (!step || latest < step - 1) {
            for (int32_t ended = first; ended < step; ended++)
                row_levels[ended] = run_levels[runs - 1];
            if (latest >= first)
                level = um_max(level, row_levels[latest] + 1);
            run_starts[runs] = first = step;
            run_levels[runs++] = 0;
        }
        run_levels[runs - 1] = (int32_t)um_max(run_levels[runs - 1], level);
        levels = (int32_t)um_max(levels, level + 1);
    }
    run_starts[runs] = (int32_t)rows->rows;
    um_sort_by_key(NULL, runs, run_levels, levels, um_buffer_pointer(kept->sorted),
                   um_buffer_pointer(kept->level_starts));
    return levels;
}

typedef struct {
    const um_solve_job *job;
    const um_rows *rows;
    um_sweeper *sweeper;
    const int32_t *run_starts, *runs; /* of the level in hand */
    int64_t task_columns;
    _Atomic int64_t bad;
} shared_work;

static void sweep(shared_work *work, um_sweep part) {
    const int64_t bad = work->sweeper(work->job, work->rows, part);
    for (int64_t seen = work->bad;
         bad < seen && !atomic_compare_exchange_weak(&work->bad, &seen, bad);)
        continue;
}

static void sweep_runs(void *argument, int32_t worker, int64_t first, int64_t end) {
    shared_work *work = argument;
    for (int64_t i = first; i < end; i++) {
        const int32_t *start = &work->run_starts[work->runs[i]];
        sweep(work, (um_sweep){start[0], start[1], 0, work->job->n});
    }
}

static void sweep_columns(void *argument, int32_t index) {
    shared_work *work = argument;
    const int64_t first = index * work->task_columns;
    sweep(work,
          (um_sweep){0, work->rows->rows, first, um_min(first + work->task_columns, work->job->n)});
}

static void sweep_levels(shared_work *work, const kept_parts *kept, int64_t levels, int64_t total) {
    const um_call *call = work->job->job.call;
    const int32_t *level_starts = um_buffer_pointer(kept->level_starts);
    const int32_t *sorted = um_buffer_pointer(kept->sorted);
    const int64_t run_work = um_ceil_div(total, level_starts[levels]);
    work->run_starts = um_buffer_pointer(kept->run_starts);
    for (int64_t level = 0; level < levels; level++) {
        const int64_t count = level_starts[level + 1] - level_starts[level];
        work->runs = sorted + level_starts[level];
        um_parallel_ranges(call, um_threads_for(call, count * run_work, LEAST_THREAD_WORK), count,
                           um_ceil_div(LEAST_RANGE_WORK, run_work), sweep_runs, work);
    }
}

/* Work is only measured, and need not count past what keeps every thread busy. */
static int64_t counted_columns(const um_solve_job *job) { return um_min(job->n, 1 << 12); }

static bool levels_beat(const um_solve_job *job, const kept_parts *kept, int64_t levels,
                        int64_t total, int64_t by_columns) {
    const int64_t runs = ((const int32_t *)um_buffer_pointer(kept->level_starts))[levels];
    const int64_t threads =
        um_min(um_threads_for(job->job.call, total / levels, LEAST_THREAD_WORK), runs / levels);
    const int64_t starts = runs * RUN_START_ENTRIES * counted_columns(job);
    return (total + starts) / threads < total / by_columns;
}

static int64_t sweep_all(const um_solve_job *job, const um_rows *rows, const kept_parts *kept) {
    const um_solve_variant *variant = job->job.variant;
    const um_call *call = job->job.call;
    shared_work work = {job, rows, variant->typed[um_typed_index(job->a.dtype)], .bad = rows->rows};
    const int64_t total =
        (rows->rows + rows->entries) * (job->kind ? FACTOR_ENTRY_WORK : counted_columns(job));
    const int64_t line = LINE_BYTES / um_dtype_bytes(job->a.dtype);
    const int64_t levels = job->analysis.facts[FACT_LEVELS];
    const int64_t threads = variant->threaded ? um_threads_for(call, total, LEAST_COLUMN_WORK) : 1;
    const int64_t by_columns = um_max(um_min(threads, job->n / line), 1);
    if (threads > 1 && levels && levels_beat(job, kept, levels, total, by_columns)) {
        sweep_levels(&work, kept, levels, total);
    } else {
        work.task_columns = um_round_up(um_ceil_div(job->n, by_columns), line);
        um_parallel(call, (int32_t)um_ceil_div(job->n, work.task_columns), sweep_columns, &work);
    }
    return work.bad < rows->rows ? work.bad : UM_NO_BAD_PIVOT;
}

um_status um_solve_cpu_run(const um_job *base) {
    const um_solve_job *job = (const um_solve_job *)base;
    if (!job->a.rows || !job->n)
        return um_solve_report_pivot(job, UM_NO_BAD_PIVOT);
    const kept_parts kept = carve_analysis(job, &(um_carver){.start = job->analysis.memory});
    workspace_parts parts = carve_workspace(job, &(um_carver){.start = base->workspace});
    um_rows rows;
    if (job->made) {
        parts.room.kept = kept.rows;
        UM_TRY(um_solve_make_rows(job, parts.room, &rows));
        job->made->facts[FACT_LEVELS] = find_levels(job, &rows, &kept, &parts);
        return UM_OK;
    }
    if (job->analysis.given)
        rows = um_rows_at(base, &job->a, UM_ROWS_GROUPED, kept.rows);
    else
        UM_TRY(um_solve_make_rows(job, parts.room, &rows));
    return um_solve_report_pivot(job, sweep_all(job, &rows, &kept));
}
