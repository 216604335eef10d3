/* The launches that work on tiles of entries. */
#include "kernel/targets.h"
#include "sparse/structure/gpu/launch.h"

enum { SORT_GROUPS_PER_UNIT = 12, PLACE_BLOCKS_PER_UNIT = 16 };

static const char sort[] = "structure_sort", near[] = "structure_near";

static int64_t tile_count(int64_t count) { return um_ceil_div(count, UM_SORT_TILE); }

int64_t um_gpu_expand_bytes(int64_t count) {
    return (tile_count(count) + 1) * (int64_t)sizeof(int64_t);
}

/* A step with an item for each tile. */
static um_step tile_step(const um_entries *from, const um_entries *to, um_buffer places) {
    um_step step = um_step_new(UM_STEP_LOCATE, from, to);
    step.args.items = tile_count(from->count);
    step.places = places;
    return step;
}

/* With pointers, `places` receives the first line of each tile, and of one more. */
static um_status locate(const um_job *job, um_step step) {
    step.args.items++;
    step.args.stride = UM_SORT_TILE;
    return step.args.from.pointers ? um_step_run(job, &step) : UM_OK;
}

um_status um_gpu_expand(const um_job *job, const um_entries *from, um_field lines,
                        um_buffer scratch) {
    const um_step step = tile_step(from, &(um_entries){.lines = lines}, scratch);
    UM_TRY(locate(job, step));
    return um_launch_step(job, sort, "um_structure_expand", step.args.items,
                          sizeof(um_sort_tile_shared), &step);
}

static um_status scatter(const um_job *job, um_step step) {
    const um_widths read = step.args.from, written = step.args.to;
    const bool is_narrow = read.lines <= 4 && read.indices <= 4 && written.lines == 4 &&
                           written.indices <= 4 && written.values <= 8 &&
                           step.args.count <= UM_SORT_WINDOW;
    const char *function = !is_narrow || UM_TARGET_IS_OPENCL(job->context->target)
                               ? "um_structure_scatter"
                           : step.args.bits == UM_NEAR_DIGIT_BITS ? "um_structure_scatter_near"
                                                                  : "um_structure_scatter_narrow";
    for (; step.args.window < step.args.count; step.args.window += UM_SORT_WINDOW)
        UM_TRY(um_launch_step(job, sort, function, step.args.items, sizeof(um_sort_tile_shared),
                              &step));
    return UM_OK;
}

typedef struct {
    int64_t group_tiles, groups;
    um_buffer places, tables, sum_scratch;
    int64_t bytes;
} pass_layout;

static pass_layout lay_out_pass(const um_job *job, const um_pass *pass, um_buffer scratch) {
    const int64_t tiles = tile_count(pass->from.count);
    um_carver carver = {.start = scratch};
    pass_layout at = {.group_tiles =
                          um_ceil_div(tiles, job->context->info.units * SORT_GROUPS_PER_UNIT)};
    at.groups = um_ceil_div(tiles, at.group_tiles);
    const int64_t counts = at.groups << pass->bits;
    at.places = um_carve(&carver, (tiles + 1 + counts + 1) * (int64_t)sizeof(int64_t));
    at.tables = um_carve(&carver, (tiles << pass->bits) * (int64_t)sizeof(int32_t));
    at.sum_scratch = um_carve(&carver, um_prefix_sum_scratch_bytes(job, counts));
    at.bytes = carver.bytes;
    return at;
}

int64_t um_gpu_pass_bytes(const um_job *job, const um_pass *pass) {
    return lay_out_pass(job, pass, (um_buffer){0}).bytes;
}

um_status um_gpu_pass(const um_job *job, const um_pass *pass, um_buffer scratch) {
    const pass_layout at = lay_out_pass(job, pass, scratch);
    um_entries to = pass->to;
    to.pointers = um_field_of(at.tables, UM_I32);
    um_step step = tile_step(&pass->from, &to, at.places);
    step.args.stride = at.group_tiles;
    step.args.shift = pass->shift;
    step.args.bits = pass->bits;
    um_step_gate(&step, pass->gate, UM_STEP_IF_OPEN);
    UM_TRY(locate(job, step));
    UM_TRY(um_launch_step(job, sort, "um_structure_digits", at.groups, sizeof(um_digits_shared),
                          &step));
    UM_TRY(um_prefix_sum(job, um_buffer_at(at.places, um_gpu_expand_bytes(pass->from.count)),
                         at.groups << pass->bits, at.sum_scratch));
    return scatter(job, step);
}

typedef struct {
    int64_t buckets, cleared_bytes;
    um_buffer totals, lengths, lists, lines, digits, tables, sum_scratch;
    int64_t bytes;
} near_layout;

static near_layout lay_out_near(const um_job *job, const um_pass *pass, um_buffer scratch) {
    const int64_t tiles = tile_count(pass->from.count), word = sizeof(uint32_t);
    um_carver carver = {.start = scratch};
    near_layout at = {.buckets = pass->from.index_count / UM_STEP_THREADS + 1};
    at.totals = um_carve(&carver, (at.buckets + 1) * (int64_t)sizeof(int64_t));
    at.lengths = um_carve(&carver, at.buckets * word);
    at.cleared_bytes = carver.bytes;
    at.lists = um_carve(&carver, at.buckets * UM_NEAR_TILES * word);
    at.lines = um_carve(&carver, um_gpu_expand_bytes(pass->from.count));
    at.digits = um_carve(&carver, tiles * UM_SORT_TILE * (int64_t)sizeof(uint16_t));
    at.tables = um_carve(&carver, (tiles << UM_NEAR_DIGIT_BITS) * word);
    at.sum_scratch = um_carve(&carver, um_prefix_sum_scratch_bytes(job, at.buckets));
    at.bytes = carver.bytes;
    return at;
}

/* With fewer tiles than units the launches cost more than the passes. With more keys than entries
 * a tile has too many buckets. */
int64_t um_gpu_near_pass_bytes(const um_job *job, const um_pass *pass) {
    const int64_t count = pass->from.count;
    if (tile_count(count) < job->context->info.units || count >= UM_SORT_WINDOW ||
        pass->from.index_count > count)
        return 0;
    return lay_out_near(job, pass, (um_buffer){0}).bytes;
}

um_status um_gpu_near_pass(const um_job *job, const um_pass *pass, um_buffer scratch) {
    const near_layout at = lay_out_near(job, pass, scratch);
    um_step step = tile_step(&pass->from, &(um_entries){.pointers = pass->pointers}, at.lines);
    UM_TRY(um_fill_bytes(job, pass->gate, 0, sizeof(uint32_t)));
    UM_TRY(um_fill_bytes(job, at.totals, 0, at.cleared_bytes));
    um_launch launch = um_structure_launch_of(near, "um_structure_survey", step.args.items,
                                              sizeof(um_survey_shared), &step.args);
    UM_SET_BUFFERS(launch, step.from[0], pass->from.indices.at, at.digits, at.tables, at.totals,
                   at.lengths, at.lists, pass->gate);
    UM_TRY(um_job_launch(job, &launch));
    UM_TRY(um_prefix_sum(job, at.totals, at.buckets, at.sum_scratch));

    step.args.items = at.buckets;
    launch =
        um_structure_launch_of(near, "um_structure_place",
                               um_min(at.buckets, job->context->info.units * PLACE_BLOCKS_PER_UNIT),
                               sizeof(um_place_shared), &step.args);
    UM_SET_BUFFERS(launch, pass->pointers.at, at.tables, at.totals, at.lengths, at.lists,
                   pass->gate);
    UM_TRY(um_job_launch(job, &launch));

    um_entries from = pass->from, to = pass->to;
    from.indices = (um_field){at.digits, sizeof(uint16_t)};
    to.pointers = um_field_of(at.tables, UM_I32);
    step = tile_step(&from, &to, at.lines);
    step.args.bits = UM_NEAR_DIGIT_BITS;
    um_step_gate(&step, pass->gate, UM_STEP_IF_SHUT);
    UM_TRY(locate(job, step));
    return scatter(job, step);
}
