/* Launches Hopper's kernel for narrow tiles. */
#include "linear/gpu/persistent.h"

#include "linear/gpu/kernels/narrow_args.h"

/* It covers the memory's latency. A longer ring only holds up the other loads. */
enum { RING_BYTES = 56 << 10 };

static int64_t most_items(const um_listed_product *p) {
    return p->most_tiles * (p->n / UM_NARROW_ROWS);
}

static bool fits(const um_listed_product *p) {
    return !p->backward && p->dtype == UM_BF16 && p->weight.format == UM_MXFP4 &&
           p->weight.grid.layout == UM_SCALES_PLAIN && p->k && p->k <= UM_NARROW_MOST_DEPTH &&
           p->n && p->n % UM_NARROW_ROWS == 0 && um_max(p->n, most_items(p)) <= INT32_MAX;
}

static int32_t step_order(const um_listed_product *p) { return UM_STEPS_FOR_BITS; }

static um_status run(const um_listed_product *p) {
    const int32_t groups = (int32_t)(p->k / 32), stage_bytes = um_narrow_stage_bytes(groups);
    const um_narrow_args args = {
        .ending = um_ending_of(p),
        .n = (int32_t)p->n,
        .groups = groups,
        .stages = (int32_t)um_min(um_max(RING_BYTES / stage_bytes, 2), UM_NARROW_MOST_STAGES),
        .list_is_settled = p->list_is_settled};
    um_launch launch = {
        .module = "narrow_hopper",
        .function = "um_narrow_hopper",
        .blocks =
            um_min(most_items(p), (int64_t)p->job->context->info.units * UM_NARROW_UNIT_BLOCKS),
        .threads = UM_NARROW_THREADS,
        .shared_bytes = (int32_t)sizeof(um_narrow_shared) + args.stages * stage_bytes,
        .overlaps = true,
        .args = &args,
        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, p->weight.data, p->weight.scales, p->bias, p->in, p->out, p->tiles);
    return um_job_launch(p->job, &launch);
}

const um_persistent_kernel um_persistent_narrow = {.fits = fits,
                                                   .step_order = step_order,
                                                   .run = run,
                                                   .activates = true,
                                                   .most_tile_tokens = UM_NARROW_TOKENS};
