#include "linear/gpu/divide.h"

#include "quant/gpu/launch.h"

_Static_assert(UM_MATRIX_MAX_CLUSTER <= UM_MAX_CLUSTER, "the context knows every cluster size");

enum { MOST_DEPTH = 1 << 23 };
/* Starting and finishing a block; adding up its splits; each of them. */
enum { BLOCK_COST = 2400, SPLITTING_COST = 700, SPLIT_COST = 50 };
/* With more rounds of blocks than this, the last one's idle units do not matter. */
enum { MOST_ROUNDS_TO_SPLIT = 4 };

bool um_matrix_units_take(const um_linear_job *job) {
    return !job->backward && job->dtype != UM_F32 && job->k > 0 && job->k <= MOST_DEPTH &&
           job->m <= INT32_MAX && job->n <= INT32_MAX;
}

static int64_t block_cost(const um_block_model *model, int64_t tiles, int64_t depth, int splits) {
    int64_t per_256 = um_round_up(tiles, model->tile_granule) * model->tile_cost + model->step_cost;
    return per_256 * depth / 256 + BLOCK_COST +
           (splits > 1 ? SPLITTING_COST + splits * SPLIT_COST : 0);
}

um_matrix_args um_divide_product(const um_linear_job *job, const um_block_model *model) {
    const um_context *context = job->job.context;
    const bool clusters = context->features & UM_CLUSTERS;
    const int64_t tiles = um_ceil_div(job->n, 16), stages = um_ceil_div(job->k, model->depth);
    const int64_t token_blocks = um_ceil_div(job->m, model->tokens);
    const int64_t fewest_blocks = um_ceil_div(job->n, model->rows) * token_blocks;
    int64_t most_splits = fewest_blocks > (int64_t)MOST_ROUNDS_TO_SPLIT * context->info.units
                              ? 1
                              : UM_MATRIX_MAX_CLUSTER;
    if (!clusters) /* their f32 sums must not outgrow the decoded layer */
        most_splits = um_min(most_splits, um_max(job->k / (2 * job->m), 1));

    um_matrix_args args = {.weight = um_packed_describe(&job->weight),
                           .m = job->m,
                           .n = job->n,
                           .k = (int32_t)job->k,
                           .dtype = job->dtype,
                           .token_blocks = (int32_t)token_blocks};
    int64_t best = INT64_MAX;
    for (int splits = 1; splits <= most_splits; splits++) {
        int64_t split_stages = um_ceil_div(stages, splits);
        int64_t slots = (clusters ? context->cluster_blocks[splits] : context->info.units) / splits;
        if (!slots || split_stages * (splits - 1) >= stages)
            continue;
        int64_t rounds = um_ceil_div(fewest_blocks, slots);
        int64_t block_tiles = um_ceil_div(tiles, rounds * slots / token_blocks);
        int64_t cost = rounds * block_cost(model, block_tiles, split_stages * model->depth, splits);
        if (cost >= best)
            continue;
        best = cost;
        args.block_rows = (int32_t)block_tiles * 16;
        args.splits = splits;
        args.split_depth = (int32_t)split_stages * model->depth;
        args.split_reciprocal = (uint32_t)um_ceil_div((int64_t)1 << 31, splits);
        args.clustered = clusters && splits > 1;
    }
    return args;
}
