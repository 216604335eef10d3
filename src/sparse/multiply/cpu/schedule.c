/* Shares out SpMV, SpMM and SDDMM among threads.
 *
 * Rows and entries, counted together, are cut into tiles of one size, and each cut is moved back to
 * a whole number of tiles from the start of its row. So only a row longer than a tile is divided,
 * and a tile holds at most one part of a row, at its start. The tiles depend on the matrix alone,
 * and therefore so do the bits. */
#include "sparse/indices.h"
#include "sparse/multiply/cpu/kernels.h"

/* Finding a cut takes several misses of the cache, which a tile's work must outweigh. */
enum { TILE_PRODUCTS = 1 << 16, LEAST_TILE = 1 << 10, MOST_TILE = 1 << 15 };
enum { LEAST_WORK = 1 << 14, NO_PART = -1 };
enum { COLUMNS_PER_STEP = 8 }; /* that cost about what an entry of SpMV does */

typedef struct {
    const um_sparse_multiply_job *job;
    const um_sparse_loops *loops;
    int64_t tile_size, tiles, part_bytes, bytes;
    um_buffer kept, scratch, part_rows, part_sums;
    um_rows a;
} schedule;

typedef struct {
    int64_t row, entry;
} cut;

static const um_sparse_loops *loops_for(const um_job *job, int32_t dtype) {
    return ((const um_sparse_loops *const *)job->variant)[um_typed_index(dtype)];
}

static int32_t threads_for(const um_job *job, int64_t entries, int64_t columns) {
    return um_threads_for(job->call, entries,
                          um_ceil_div(LEAST_WORK, 1 + columns / COLUMNS_PER_STEP));
}

static int64_t marks_bytes(const um_matrix *a) { return um_round_up(a->rows / UM_ROW_GROUP, 64); }

/* The marks of the groups of rows, and then the rows. */
int64_t um_sparse_multiply_cpu_analysis_bytes(const um_job *job) {
    const um_matrix *a = &((const um_sparse_multiply_job *)job)->a;
    return marks_bytes(a) + um_rows_kept_bytes(job, a, UM_ROWS_GROUPED);
}

static bool makes_rows(const um_sparse_multiply_job *job) {
    return job->analyzes || !job->analysis.given;
}

static schedule lay_out(const um_job *base) {
    const um_sparse_multiply_job *job = (const um_sparse_multiply_job *)base;
    schedule all = {
        job, .tile_size = um_min(um_max(TILE_PRODUCTS / um_max(job->n, 1), LEAST_TILE), MOST_TILE)};
    all.tiles = job->analyzes ? 0 : um_ceil_div(job->a.rows + job->a.entries, all.tile_size);
    all.part_bytes = job->n * um_dtype_bytes(job->a.dtype);
    um_carver carver = {base->workspace, 0};
    all.kept = job->analysis.given
                   ? um_buffer_at(job->analysis.memory, marks_bytes(&job->a))
                   : um_carve(&carver, um_rows_kept_bytes(base, &job->a, UM_ROWS_GROUPED));
    if (makes_rows(job))
        all.scratch = um_carve(&carver, um_rows_scratch_bytes(base, &job->a, UM_ROWS_GROUPED));
    if (all.tiles > 1) {
        all.part_rows = um_carve(&carver, all.tiles * (int64_t)sizeof(int64_t));
        all.part_sums = um_carve(&carver, all.tiles * all.part_bytes);
    }
    all.bytes = carver.bytes;
    return all;
}

int64_t um_sparse_multiply_cpu_workspace(const um_job *job) { return lay_out(job).bytes; }

static int64_t row_start(const um_rows *a, int64_t row) {
    return um_index_at(um_buffer_pointer(a->pointers), a->index_dtype == UM_I64, row);
}

/* The start of a tile, which lies in rows [low, high]. */
static cut cut_at(const schedule *all, int64_t tile, int64_t low, int64_t high) {
    const int64_t place = tile * all->tile_size;
    while (low < high) {
        const int64_t middle = high - (high - low) / 2;
        if (row_start(&all->a, middle) + middle <= place)
            low = middle;
        else
            high = middle - 1;
    }
    const int64_t start = row_start(&all->a, low);
    const int64_t within = low < all->a.rows ? place - low - start : 0;
    return (cut){low, start + within / all->tile_size * all->tile_size};
}

static void *sums_of(const schedule *all, int64_t tile) {
    return um_buffer_pointer(um_buffer_at(all->part_sums, tile * all->part_bytes));
}

static void run_tiles(void *argument, int32_t worker, int64_t first, int64_t end) {
    const schedule *all = argument;
    const um_rows *a = &all->a;
    int64_t *part_rows = um_buffer_pointer(all->part_rows);
    cut from = cut_at(all, first, 0, a->rows);
    for (int64_t tile = first; tile < end; tile++) {
        const cut to = cut_at(all, tile + 1, from.row, um_min(from.row + all->tile_size, a->rows));
        const bool has_part =
            from.entry > row_start(a, from.row) || (to.row == from.row && to.entry > from.entry);
        part_rows[tile] = has_part ? from.row : NO_PART;
        if (has_part)
            all->loops->sum_part(all->job, a, from.entry,
                                 um_min(to.entry, row_start(a, from.row + 1)), sums_of(all, tile));
        if (from.row + has_part < to.row)
            all->loops->multiply_rows(all->job, a, from.row + has_part, to.row);
        from = to;
    }
}

static void join_divided_rows(const schedule *all) {
    const int64_t *part_rows = um_buffer_pointer(all->part_rows);
    for (int64_t first = 0, end = 0; first < all->tiles; first = end) {
        while (end < all->tiles && part_rows[end] == part_rows[first])
            end++;
        if (part_rows[first] != NO_PART)
            all->loops->join_parts(all->job, &all->a, part_rows[first], sums_of(all, first),
                                   end - first);
    }
}

static void mark_groups(void *argument, int32_t worker, int64_t first, int64_t end) {
    const schedule *all = argument;
    all->loops->mark_groups(all->job, &all->a, first, end);
}

um_status um_sparse_multiply_cpu(const um_job *base) {
    schedule all = lay_out(base);
    const um_sparse_multiply_job *job = all.job;
    if (makes_rows(job))
        UM_TRY(um_rows_make(base, &job->a, UM_ROWS_GROUPED, all.kept, all.scratch));
    all.a = um_rows_at(base, &job->a, UM_ROWS_GROUPED, all.kept);
    all.loops = loops_for(base, job->a.dtype);
    if (job->analyzes) {
        um_parallel_ranges(base->call, threads_for(base, job->a.entries, 1),
                           job->a.rows / UM_ROW_GROUP, 64, mark_groups, &all);
        return UM_OK;
    }
    if (all.tiles == 1) {
        all.loops->multiply_rows(job, &all.a, 0, all.a.rows);
        return UM_OK;
    }
    um_parallel_ranges(base->call, threads_for(base, all.tiles * all.tile_size, job->n), all.tiles,
                       1, run_tiles, &all);
    join_divided_rows(&all);
    return UM_OK;
}

um_status um_sparse_sample_cpu(const um_job *base) {
    enum { STEP = 64 };
    const um_sparse_sample_job *job = (const um_sparse_sample_job *)base;
    um_parallel_ranges(base->call, threads_for(base, job->c.entries, job->k), job->c.entries, STEP,
                       loops_for(base, job->c.dtype)->sample, (void *)job);
    return UM_OK;
}
