#include "sparse/solve/gpu/schedule.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/targets.h"

/* A launch takes about as long as one block does for a level of this many nodes. */
enum { WIDEST_NARROW_LEVEL = 2 * UM_SOLVE_THREADS };
/* Seeing that a gate is open takes a level's time, and so does the first look at the sources. */
enum { GATE_LEVELS = 3 };

/* A node before it has its number. Rows go by their own, and parts follow them. */
typedef struct {
    int64_t first, end;
    int32_t dependencies;
} draft_node;

typedef struct {
    const um_solve_job *job;
    um_schedule_sizes sizes;
    bool wide;
    int32_t *pointers, *indices, *order; /* copies of the matrix's rows */
    draft_node *nodes;
    int32_t *sources, *places;
    int32_t *levels, *narrowness, *sorted, *numbers, *level_starts;
    um_solve_wave *waves;
    int32_t *gates, *stages;
} draft;

static int wave_width(const um_solve_job *job) {
    return (int)um_max(UM_TARGET_WAVE(job->job.context->target), 1 << UM_WIDEST_SHIFT);
}

static int batch_waves(const um_solve_job *job) { return UM_SOLVE_THREADS / wave_width(job); }

um_schedule_sizes um_schedule_most(const um_solve_job *job) {
    const int64_t parts = job->a.entries / UM_ENTRIES_PER_PART, nodes = job->a.rows + parts;
    return (um_schedule_sizes){
        nodes, job->a.entries + parts, um_ceil_div(nodes, batch_waves(job)), nodes, nodes, nodes};
}

bool um_schedule_is_wide(const um_solve_job *job) {
    return job->a.index_dtype == UM_I64 || um_schedule_most(job).entries > INT32_MAX;
}

int64_t um_schedule_lay_out(const um_solve_job *job, const um_schedule_sizes *sizes,
                            um_schedule_parts *at) {
    const int64_t index_bytes = um_schedule_is_wide(job) ? 8 : 4;
    const int64_t waves = sizes->batches * batch_waves(job) + 1;
    um_carver all = {0};
    at->nodes = um_carve(&all, sizes->nodes * (int64_t)sizeof(um_solve_node)).offset_bytes;
    at->starts = um_carve(&all, (sizes->nodes + 1) * index_bytes).offset_bytes;
    at->sources = um_carve(&all, sizes->entries * 4).offset_bytes;
    at->places = um_carve(&all, sizes->entries * index_bytes).offset_bytes;
    at->waves = um_carve(&all, waves * (int64_t)sizeof(um_solve_wave)).offset_bytes;
    at->gates = um_carve(&all, sizes->batches * 4).offset_bytes;
    at->levels = um_carve(&all, (sizes->levels + 1) * 4).offset_bytes;
    at->stages = um_carve(&all, (sizes->stages + 1) * 4).offset_bytes;
    return all.bytes;
}

static int64_t carve_draft(draft *d, const um_rows *rows, void *memory) {
    const um_schedule_sizes most = um_schedule_most(d->job);
    const int64_t index_bytes = um_dtype_bytes(rows->index_dtype);
    um_carver all = {.start = {memory, 0}};
    d->pointers = um_carve_on_host(&all, rows->rows + 1, index_bytes);
    d->indices = um_carve_on_host(&all, rows->entries, index_bytes);
    d->order = rows->order.base ? um_carve_on_host(&all, rows->entries, index_bytes) : NULL;
    d->nodes = um_carve_on_host(&all, most.nodes, sizeof *d->nodes);
    d->sources = um_carve_on_host(&all, most.entries, 4);
    d->places = um_carve_on_host(&all, most.entries, d->wide ? 8 : 4);
    d->levels = um_carve_on_host(&all, most.nodes, 4);
    d->narrowness = um_carve_on_host(&all, most.nodes, 4);
    d->sorted = um_carve_on_host(&all, most.nodes, 4);
    d->numbers = um_carve_on_host(&all, most.nodes, 4);
    d->level_starts = um_carve_on_host(&all, most.levels + 1, 4);
    d->waves = um_carve_on_host(&all, most.batches * batch_waves(d->job) + 1, sizeof *d->waves);
    d->gates = um_carve_on_host(&all, most.batches, 4);
    d->stages = um_carve_on_host(&all, most.stages + 1, 4);
    return all.bytes;
}

static um_status read_rows(const draft *d, const um_rows *rows) {
    const um_context *context = d->job->job.context;
    void *stream = d->job->job.call->stream;
    const int64_t index_bytes = um_dtype_bytes(rows->index_dtype);
    UM_TRY(context->ops->read(context, rows->pointers, d->pointers, (rows->rows + 1) * index_bytes,
                              stream));
    const int64_t bytes = um_index_at(d->pointers, index_bytes == 8, rows->rows) * index_bytes;
    if (bytes)
        UM_TRY(context->ops->read(context, rows->indices, d->indices, bytes, stream));
    if (bytes && d->order)
        UM_TRY(context->ops->read(context, rows->order, d->order, bytes, stream));
    return UM_OK;
}

static void add_entry(draft *d, int64_t source, int64_t place) {
    d->sources[d->sizes.entries] = (int32_t)source;
    um_index_set(d->places, d->wide, d->sizes.entries++, place);
}

static void add_node(draft *d, int64_t node, int64_t first, int64_t dependencies, int64_t end) {
    int32_t level = 0, shift = 0;
    for (int64_t i = first; i < first + dependencies; i++)
        level = (int32_t)um_max(level, d->levels[d->sources[i]] + 1);
    while (UM_LANE_ENTRIES << shift < dependencies)
        shift++;
    d->nodes[node] = (draft_node){first, end, (int32_t)dependencies};
    d->levels[node] = level;
    d->narrowness[node] = UM_WIDEST_SHIFT - shift;
    d->sizes.levels = um_max(d->sizes.levels, level + 1);
}

/* Parts take the first dependencies. If the row is sorted, it keeps those nearest the diagonal,
 * which tend to be solved last. */
static void add_row(draft *d, int64_t row) {
    const bool wide = d->job->a.index_dtype == UM_I64, upper = d->job->upper;
    const int64_t start = um_index_at(d->pointers, wide, row);
    const int64_t end = um_index_at(d->pointers, wide, row + 1);
    int64_t first = d->sizes.entries;
    for (int64_t step = start; step < end; step++) {
        const int64_t i = upper ? start + end - 1 - step : step;
        const int64_t column = um_index_at(d->indices, wide, i);
        if (um_is_dependency(upper, row, column))
            add_entry(d, column, d->order ? um_index_at(d->order, wide, i) : i);
    }
    while (d->sizes.entries - first > UM_NODE_ENTRIES) {
        const int64_t excess = d->sizes.entries - first - UM_NODE_ENTRIES;
        const int64_t taken = um_min(excess + 1, UM_NODE_ENTRIES), part = d->sizes.nodes++;
        add_node(d, part, first, taken, first + taken);
        add_entry(d, part, UM_PART);
        first += taken;
    }
    const int64_t dependencies = d->sizes.entries - first;
    for (int64_t i = start; i < end; i++)
        if (um_index_at(d->indices, wide, i) == row)
            add_entry(d, row, d->order ? um_index_at(d->order, wide, i) : i);
    add_node(d, row, first, dependencies, d->sizes.entries);
}

/* By level, and within it the widest first, so that a wave's nodes are alike. */
static void number_nodes(draft *d) {
    const int32_t count = (int32_t)d->sizes.nodes;
    int32_t starts[UM_WIDEST_SHIFT + 2], *by_width = d->numbers;
    um_sort_by_key(NULL, count, d->narrowness, UM_WIDEST_SHIFT + 1, by_width, starts);
    um_sort_by_key(by_width, count, d->levels, (int32_t)d->sizes.levels, d->sorted,
                   d->level_starts);
    for (int32_t number = 0; number < count; number++)
        d->numbers[d->sorted[number]] = number;
}

/* Waves and batches take no notice of where levels end, so that chains stay within them. */
static void pack_waves(draft *d) {
    const int width = wave_width(d->job), per_batch = batch_waves(d->job);
    const int32_t count = (int32_t)d->sizes.nodes;
    int64_t waves = 0;
    for (int32_t first = 0, end = 0; first < count; first = end) {
        int32_t shift = 0;
        for (; end < count; end++) {
            const int64_t wanted = um_max(shift, UM_WIDEST_SHIFT - d->narrowness[d->sorted[end]]);
            if ((end - first + 1) << wanted > width)
                break;
            shift = (int32_t)wanted;
        }
        if (waves % per_batch == 0) {
            const int32_t level = d->levels[d->sorted[first]] - GATE_LEVELS;
            d->gates[d->sizes.batches++] = level < 0 ? UM_NO_GATE : d->level_starts[level];
        }
        d->waves[waves++] = (um_solve_wave){first, shift};
    }
    while (waves <= d->sizes.batches * per_batch)
        d->waves[waves++] = (um_solve_wave){count, 0};
}

static void list_stages(draft *d) {
    bool follows_narrow = false;
    for (int32_t level = 0; level < d->sizes.levels; level++) {
        const int64_t width = d->level_starts[level + 1] - d->level_starts[level];
        const bool is_narrow = width <= WIDEST_NARROW_LEVEL;
        if (!is_narrow || !follows_narrow)
            d->stages[d->sizes.stages++] = level;
        follows_narrow = is_narrow;
        d->sizes.widest_level = um_max(d->sizes.widest_level, width);
    }
    d->stages[d->sizes.stages] = (int32_t)d->sizes.levels;
}

static void write_image(const draft *d, const um_schedule_parts *at, char *image) {
    const um_schedule_sizes *sizes = &d->sizes;
    um_solve_node *nodes = (um_solve_node *)(image + at->nodes);
    int32_t *sources = (int32_t *)(image + at->sources);
    int32_t *starts = (int32_t *)(image + at->starts), *places = (int32_t *)(image + at->places);
    for (int64_t number = 0, entry = 0; number < sizes->nodes; number++) {
        const int32_t node = d->sorted[number];
        const draft_node *from = &d->nodes[node];
        nodes[number] = (um_solve_node){node < d->job->a.rows ? node : UM_PART, from->dependencies};
        um_index_set(starts, d->wide, number + 1, entry += from->end - from->first);
    }
    /* In the draft's order, since the writes then advance steadily through each level. */
    for (int64_t node = 0; node < sizes->nodes; node++) {
        int64_t entry = um_index_at(starts, d->wide, d->numbers[node]);
        for (int64_t i = d->nodes[node].first; i < d->nodes[node].end; i++, entry++) {
            sources[entry] = d->numbers[d->sources[i]];
            um_index_set(places, d->wide, entry, um_index_at(d->places, d->wide, i));
        }
    }
    memcpy(image + at->waves, d->waves,
           (size_t)(sizes->batches * batch_waves(d->job) + 1) * sizeof *d->waves);
    memcpy(image + at->gates, d->gates, (size_t)sizes->batches * 4);
    memcpy(image + at->levels, d->level_starts, (size_t)(sizes->levels + 1) * 4);
    memcpy(image + at->stages, d->stages, (size_t)(sizes->stages + 1) * 4);
}

static um_status lack(int64_t bytes) {
    return um_fail(UM_OUT_OF_MEMORY,
                   "out of memory on cpu: the analysis of a triangle needs %" PRId64 " bytes",
                   bytes);
}

static um_status schedule(draft *d, const um_rows *rows, um_buffer memory) {
    UM_TRY(read_rows(d, rows));
    for (int64_t step = 0; step < rows->rows; step++)
        add_row(d, um_row_of_step(d->job, step));
    number_nodes(d);
    pack_waves(d);
    list_stages(d);

    um_schedule_parts at;
    const int64_t bytes = um_schedule_lay_out(d->job, &d->sizes, &at);
    char *image = calloc((size_t)bytes, 1);
    if (!image)
        return lack(bytes);
    write_image(d, &at, image);
    const um_context *context = d->job->job.context;
    um_status status = context->ops->write(context, memory, image, bytes, d->job->job.call->stream);
    free(image);
    return status;
}

um_status um_schedule_make(const um_solve_job *job, um_rows_room room, um_buffer memory,
                           um_schedule_sizes *sizes) {
    um_rows rows;
    UM_TRY(um_solve_make_rows(job, room, &rows));
    draft d = {.job = job, .sizes = {.nodes = rows.rows}, .wide = um_schedule_is_wide(job)};
    const int64_t bytes = carve_draft(&d, &rows, NULL);
    void *host = malloc((size_t)bytes);
    if (!host)
        return lack(bytes);
    carve_draft(&d, &rows, host);
    um_status status = schedule(&d, &rows, memory);
    free(host);
    *sizes = d.sizes;
    return status;
}
