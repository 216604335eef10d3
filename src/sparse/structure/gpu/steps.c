/* What a GPU does with lists of entries. */
#include "sparse/structure/findings.h"
#include "sparse/structure/gpu/launch.h"

/* Each fills a large GPU, and keeps short the list of partial results that follows. */
enum { MOST_SUM_BLOCKS = 1024, MOST_INSPECT_BLOCKS = 512 };
enum { STEP_BLOCKS_PER_UNIT = 64, SUM_BLOCKS_PER_UNIT = 8 };

static const char moves[] = "structure_moves";

static um_status run_step(const um_job *job, const um_step *step) {
    const int64_t blocks = um_min(um_ceil_div(step->args.items, UM_STEP_THREADS),
                                  (int64_t)job->context->info.units * STEP_BLOCKS_PER_UNIT);
    if (step->args.step < UM_STEP_MARK)
        return um_launch_step(job, moves, "um_structure_moves", blocks, 0, step);
    return um_launch_step(job, UM_TYPED_NAME("structure_values", step->dtype),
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
    um_launch launch =
        um_structure_launch_of(moves, "um_structure_totals", um_ceil_div(tiles, block_tiles) - 1,
                               sizeof(um_sum_shared), &args);
    UM_SET_BUFFERS(launch, counts, launch.blocks ? scratch : (um_buffer){0});
    UM_TRY(um_job_launch(job, &launch));
    launch.function = "um_structure_sums";
    launch.blocks++;
    return um_job_launch(job, &launch);
}

static um_status inspect(const um_job *job, const um_step *step, um_buffer scratch,
                         um_findings *found) {
    const int64_t blocks = um_min(um_ceil_div(step->args.items, UM_SUM_TILE), MOST_INSPECT_BLOCKS);
    um_findings parts[MOST_INSPECT_BLOCKS];
    um_step placed = *step;
    placed.places = scratch;
    UM_TRY(um_launch_step(job, moves, "um_structure_inspect", blocks,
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
                                              .pass_bytes = um_gpu_pass_bytes,
                                              .pass = um_gpu_pass,
                                              .shortcut_bytes = um_gpu_near_pass_bytes,
                                              .shortcut = um_gpu_near_pass,
                                              .expand_bytes = um_gpu_expand_bytes,
                                              .expand = um_gpu_expand,
                                              .prefix_sum_bytes = prefix_sum_bytes,
                                              .prefix_sum = prefix_sum,
                                              .inspect_bytes =
                                                  MOST_INSPECT_BLOCKS * sizeof(um_findings),
                                              .inspect = inspect};
