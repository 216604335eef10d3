/* What a GPU does with lists of entries. */
#include "kernel/targets.h"
#include "sparse/structure/entries.h"
#include "sparse/structure/findings.h"
#include "sparse/structure/gpu/kernels/structure_args.h"

/* Each fills a large GPU, and keeps short the list of partial results that follows. */
enum { MOST_SUM_BLOCKS = 1024, MOST_INSPECT_BLOCKS = 512 };
enum { STEP_BLOCKS_PER_UNIT = 64, SUM_BLOCKS_PER_UNIT = 8, SORT_GROUPS_PER_UNIT = 12 };

static const char moves[] = "structure_moves", sort[] = "structure_sort";

static um_launch launch_of(const char *module, const char *function, int64_t blocks,
                           size_t shared_bytes, const um_step_args *args) {
    return (um_launch){.module = module,
                       .function = function,
                       .blocks = blocks,
                       .threads = UM_STEP_THREADS,
                       .shared_bytes = (int32_t)shared_bytes,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = sizeof *args};
}

static um_status launch_step(const um_job *job, const char *module, const char *function,
                             int64_t blocks, size_t shared_bytes, const um_step *step) {
    um_launch launch = launch_of(module, function, blocks, shared_bytes, &step->args);
    const um_buffer *from = step->from, *to = step->to;
    UM_SET_BUFFERS(launch, from[0], from[1], from[2], from[3], to[0], to[1], to[2], to[3],
                   step->order, step->places);
    return um_job_launch(job, &launch);
}

static um_status run_step(const um_job *job, const um_step *step) {
    const int64_t blocks = um_min(um_ceil_div(step->args.items, UM_STEP_THREADS),
                                  (int64_t)job->context->info.units * STEP_BLOCKS_PER_UNIT);
    if (step->args.step < UM_STEP_MARK)
        return launch_step(job, moves, "um_structure_moves", blocks, 0, step);
    return launch_step(job, UM_TYPED_NAME("structure_values", step->dtype),
                       UM_TYPED_NAME("um_structure_values", step->dtype), blocks, 0, step);
}

static int64_t prefix_sum_bytes(int64_t count) {
    return count > UM_SUM_TILE ? MOST_SUM_BLOCKS * (int64_t)sizeof(int64_t) : 0;
}

static um_status prefix_sum(const um_job *job, um_buffer counts, int64_t count, um_buffer scratch) {
    const int64_t tiles = um_max(um_ceil_div(count, UM_SUM_TILE), 1);
    const int64_t block_tiles =
        um_ceil_div(tiles, um_min(job->context->info.units * SUM_BLOCKS_PER_UNIT, MOST_SUM_BLOCKS));
    const um_step_args args = {.count = count, .stride = block_tiles * UM_SUM_TILE};
    um_launch launch = launch_of(moves, "um_structure_totals", um_ceil_div(tiles, block_tiles) - 1,
                                 sizeof(um_sum_shared), &args);
    UM_SET_BUFFERS(launch, counts, launch.blocks ? scratch : (um_buffer){0});
    UM_TRY(um_job_launch(job, &launch));
    launch.function = "um_structure_sums";
    launch.blocks++;
    return um_job_launch(job, &launch);
}

static int64_t tile_count(int64_t count) { return um_ceil_div(count, UM_SORT_TILE); }

static int64_t locate_bytes(int64_t count) {
    return (tile_count(count) + 1) * (int64_t)sizeof(int64_t);
}

/* Finds the first line of each tile, and of one more. */
static um_status locate(const um_job *job, const um_entries *from, um_buffer lines) {
    um_step step = um_step_new(UM_STEP_LOCATE, from, NULL);
    step.args.items = tile_count(from->count) + 1;
    step.args.stride = UM_SORT_TILE;
    step.places = lines;
    return run_step(job, &step);
}

static um_status expand(const um_job *job, const um_entries *from, um_field lines,
                        um_buffer scratch) {
    um_step step = um_step_new(0, from, &(um_entries){.lines = lines});
    step.places = scratch;
    UM_TRY(locate(job, from, scratch));
    return launch_step(job, sort, "um_structure_expand", tile_count(from->count),
                       sizeof(um_sort_tile_shared), &step);
}

typedef struct {
    int64_t tiles, group_tiles, groups;
    um_buffer lines, tile_counts, group_counts, sum_scratch;
    int64_t bytes;
} pass_layout;

static pass_layout lay_out_pass(const um_job *job, const um_pass *pass, um_buffer scratch) {
    um_carver carver = {.start = scratch};
    pass_layout made = {.tiles = tile_count(pass->from.count)};
    made.group_tiles = um_ceil_div(made.tiles, job->context->info.units * SORT_GROUPS_PER_UNIT);
    made.groups = um_ceil_div(made.tiles, made.group_tiles);
    const int64_t counts = made.groups << pass->bits;
    made.lines = um_carve(&carver, locate_bytes(pass->from.count));
    made.tile_counts = um_carve(&carver, (made.tiles << pass->bits) * (int64_t)sizeof(int32_t));
    made.group_counts = um_carve(&carver, (counts + 1) * (int64_t)sizeof(int64_t));
    made.sum_scratch = um_carve(&carver, prefix_sum_bytes(counts));
    made.bytes = carver.bytes;
    return made;
}

static int64_t pass_bytes(const um_job *job, const um_pass *pass) {
    return lay_out_pass(job, pass, (um_buffer){0}).bytes;
}

static um_status run_pass(const um_job *job, const um_pass *pass, um_buffer scratch) {
    const pass_layout at = lay_out_pass(job, pass, scratch);
    um_entries to = pass->to;
    to.pointers = um_field_of(at.lines, UM_I64);
    um_step step = um_step_new(0, &pass->from, &to);
    step.args.items = at.tiles;
    step.args.stride = at.group_tiles;
    step.args.shift = pass->shift;
    step.args.bits = pass->bits;
    step.order = at.tile_counts;
    step.places = at.group_counts;
    if (pass->from.pointers.bytes)
        UM_TRY(locate(job, &pass->from, at.lines));
    UM_TRY(
        launch_step(job, sort, "um_structure_digits", at.groups, sizeof(um_digits_shared), &step));
    UM_TRY(prefix_sum(job, at.group_counts, at.groups << pass->bits, at.sum_scratch));
    const um_widths read = step.args.from, written = step.args.to;
    const bool is_narrow = read.lines <= 4 && read.indices == 4 && written.lines == 4 &&
                           written.indices == 4 && written.values <= 8 &&
                           pass->from.count <= UM_SORT_WINDOW;
    const char *scatter = is_narrow && !UM_TARGET_IS_OPENCL(job->context->target) ? "um_structure_scatter_narrow" : "um_structure_scatter";
    for (; step.args.window < pass->from.count; step.args.window += UM_SORT_WINDOW)
        UM_TRY(launch_step(job, sort, scatter, at.tiles, sizeof(um_sort_tile_shared), &step));
    return UM_OK;
}

static um_status inspect(const um_job *job, const um_step *step, um_buffer scratch,
                         um_findings *found) {
    const int64_t blocks = um_min(um_ceil_div(step->args.items, UM_SUM_TILE), MOST_INSPECT_BLOCKS);
    um_findings parts[MOST_INSPECT_BLOCKS];
    um_step placed = *step;
    placed.places = scratch;
    UM_TRY(launch_step(job, moves, "um_structure_inspect", blocks,
                       UM_STEP_THREADS * sizeof(um_findings), &placed));
    UM_TRY(job->context->ops->read(job->context, scratch, parts, blocks * (int64_t)sizeof *parts,
                                   job->call->stream));
    *found = um_no_findings();
    for (int64_t i = 0; i < blocks; i++)
        *found = um_merge_findings(*found, parts[i]);
    return UM_OK;
}

const um_structure_device um_structure_gpu = {.step = run_step,
                                              .digit_bits = UM_SORT_DIGIT_BITS,
                                              .pass_bytes = pass_bytes,
                                              .pass = run_pass,
                                              .expand_bytes = locate_bytes,
                                              .expand = expand,
                                              .prefix_sum_bytes = prefix_sum_bytes,
                                              .prefix_sum = prefix_sum,
                                              .inspect_bytes =
                                                  MOST_INSPECT_BLOCKS * sizeof(um_findings),
                                              .inspect = inspect};
