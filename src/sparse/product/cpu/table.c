/* The CPU's kernels: their memory and their threads. */
#include "core/threads.h"
#include "sparse/product/cpu/kernels.h"

enum { THREAD_ENTRIES = 2048, RESTATE_STEP = 1 << 14, ROW_STEP = 8 };
enum { NARROWEST_WINDOW = 512, WINDOW_COLUMNS_TO_AN_ENTRY = 16 };

static int64_t pointer_bytes(const um_spgemm_job *job) {
    return (job->a.rows + 1) * (int64_t)sizeof(int64_t);
}

int64_t um_spgemm_cpu_analysis_bytes(const um_spgemm_job *job) {
    return pointer_bytes(job) + job->a.rows;
}

static int32_t thread_count(const um_spgemm_job *job) {
    return um_threads_for(job->base.call, job->a.entries + job->b.entries + job->d.entries,
                          THREAD_ENTRIES);
}

static int64_t power_of_two(int64_t wanted, int64_t least, int64_t most) {
    while (least < um_min(wanted, most))
        least *= 2;
    return least;
}

/* With no start, it only counts. */
static int64_t lay_out(const um_spgemm_job *job, int32_t workers, um_buffer start,
                       um_spgemm_cpu *all) {
    const um_factors sizes = um_spgemm_factors(job);
    const int64_t value_bytes = job->fills ? um_dtype_bytes(job->a.dtype) : 0;
    um_carver carver = {start, 0};
    all->window =
        power_of_two(um_min(sizes.b.columns, sizes.b.entries * WINDOW_COLUMNS_TO_AN_ENTRY),
                     NARROWEST_WINDOW, UM_SPGEMM_WIDEST_WINDOW);
    all->bitmap_columns = job->fills ? 0 : all->window * UM_SPGEMM_BITMAP_WINDOWS;
    all->most_products = power_of_two(sizes.b.entries, 16, UM_SPGEMM_MOST_PRODUCTS);
    all->cursors = um_carve_on_host(&carver, sizes.a.entries, sizeof(int64_t));
    all->heap = um_carve_on_host(&carver, sizes.a.entries, sizeof(int64_t));
    all->b_repeats = um_carve_on_host(&carver, job->fills ? 0 : sizes.b.rows, 1);
    all->rooms = um_carve_on_host(&carver, workers, sizeof(um_spgemm_room));
    for (int32_t worker = 0; worker < workers; worker++) {
        um_spgemm_room room = {.sums = um_carve_on_host(&carver, all->window, value_bytes)};
        room.used = um_carve_on_host(&carver, all->window, 1);
        room.bitmap = um_carve_on_host(&carver, all->bitmap_columns / 8, 1);
        room.used_words = um_carve_on_host(&carver, all->window / 64, 1);
        room.terms[0] = um_carve_on_host(&carver, all->most_products, 2 * value_bytes);
        room.terms[1] = um_carve_on_host(&carver, all->most_products, 2 * value_bytes);
        room.table = um_carve_on_host(&carver, 2 * all->most_products, sizeof(uint32_t));
        room.places = um_carve_on_host(&carver, all->most_products, sizeof(uint16_t));
        if (all->rooms)
            all->rooms[worker] = room;
    }
    return carver.bytes;
}

static int64_t scratch_bytes(const um_spgemm_job *job) {
    return lay_out(job, thread_count(job), (um_buffer){0}, &(um_spgemm_cpu){0});
}

static um_cpu_rows on_cpu(const um_rows *rows) {
    return (um_cpu_rows){um_buffer_pointer(rows->pointers), um_buffer_pointer(rows->indices),
                         um_buffer_pointer(rows->values)};
}

static um_spgemm_cpu prepare(const um_spgemm_job *job, const um_factors *factors, int32_t workers,
                             um_buffer scratch) {
    const um_buffer memory = job->analysis->memory;
    um_spgemm_cpu all = {.fills = job->fills,
                         .wide = factors->a.index_dtype == UM_I64,
                         .out_wide = job->out.index_dtype == UM_I64,
                         .a = on_cpu(&factors->a),
                         .b = on_cpu(&factors->b),
                         .pointers = um_buffer_pointer(memory),
                         .out_indices = um_buffer_pointer(job->out.inner),
                         .out_values = um_buffer_pointer(job->out.values),
                         .repeats = um_buffer_pointer(um_buffer_at(memory, pointer_bytes(job)))};
    all.squares = all.a.pointers == all.b.pointers && all.a.indices == all.b.indices &&
                  factors->a.rows == factors->b.rows;
    lay_out(job, workers, scratch, &all);
    return all;
}

static um_status restate(const um_spgemm_job *job, const um_restate_args *args, const um_rows *top,
                         const um_rows *below, const um_rows *to) {
    static const um_range_task typed[] = {UM_EACH_TYPED(um_spgemm_restate)};
    um_parallel_ranges(job->base.call, thread_count(job), args->items, RESTATE_STEP,
                       typed[um_typed_index(job->a.dtype)],
                       &(um_restate_cpu){args, top, below, to});
    return UM_OK;
}

static um_status run_reference(const um_spgemm_job *job, const um_factors *factors,
                               um_buffer scratch) {
    static const um_range_task typed[] = {UM_EACH_TYPED(um_spgemm_reference)};
    um_spgemm_cpu all = prepare(job, factors, 0, scratch);
    typed[um_typed_index(job->a.dtype)](&all, 0, 0, job->a.rows);
    return UM_OK;
}

static void find_repeats(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_spgemm_cpu *all = argument;
    for (int64_t row = first; row < end; row++)
        all->b_repeats[row] =
            all->wide ? um_row_repeats(&all->b, true, row) : um_row_repeats(&all->b, false, row);
}

static um_status run(const um_spgemm_job *job, const um_factors *factors, um_buffer scratch) {
    static const um_range_task fill[] = {UM_EACH_TYPED(um_spgemm_fill)};
    const um_call *call = job->base.call;
    const int32_t workers = thread_count(job);
    um_spgemm_cpu all = prepare(job, factors, workers, scratch);
    if (!job->fills)
        um_parallel_ranges(call, workers, factors->b.rows, ROW_STEP, find_repeats, &all);
    um_parallel_ranges(call, workers, job->a.rows, ROW_STEP,
                       job->fills ? fill[um_typed_index(job->a.dtype)] : um_spgemm_count, &all);
    return UM_OK;
}

static const um_spgemm_method by_row = {scratch_bytes, restate, run, run};
static const um_spgemm_method reference = {scratch_bytes, restate, run_reference, run_reference};

const um_kernel um_spgemm_cpu_kernels[] = {
    {.name = "portable", UM_SPGEMM_KERNEL(by_row)},
    {.name = "reference", UM_SPGEMM_KERNEL(reference)},
    {0},
};
