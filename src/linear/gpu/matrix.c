/* Plans and launches the matrix kernel. */
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/matrix_geometry.h"
#include "linear/gpu/kernels/matrix_variants.h"

_Static_assert(UM_MATRIX_MAX_CLUSTER <= UM_MAX_CLUSTER, "the context knows every cluster size");

/* A block counts its weights in 32 bits. */
enum { MOST_DEPTH = 1 << 23, PREFETCH_DEPTH = 1024 };

typedef struct {
    const char *function;
    int32_t tokens, dtype, group;
} variant;

#define ROW(name, tokens, dtype, group) {#name, tokens, UM_##dtype, group},
static const variant variants[] = {UM_MATRIX_VARIANTS(ROW)};

typedef struct {
    const variant *variant;
    um_matrix_geometry geometry;
    um_matrix_args args;
    int64_t blocks;
} matrix_plan;

bool um_linear_matrix_fits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    return !job->backward && job->dtype != UM_F32 && job->k > 0 && job->k % 32 == 0 &&
           job->k <= MOST_DEPTH && job->m <= INT32_MAX;
}

/* The narrowest that holds the tokens. */
static const variant *choose_variant(const um_linear_job *job) {
    int32_t group = job->k % 64 == 0 && job->weight.block_shift >= 6 ? 64 : 32;
    const variant *row = variants;
    while (row->tokens < um_min(job->m, UM_MATRIX_MAX_TOKENS) || row->dtype != job->dtype ||
           row->group != group)
        row++;
    return row;
}

/* The time of one block, in steps of one tile along k. */
static int64_t block_cost(const matrix_plan *plan, int64_t tiles, int64_t depth, int splits) {
    int64_t tokens = plan->geometry.tokens;
    return depth * (tiles * (8 + tokens / 8) + tokens / 2) / 8 + 4000 + (splits > 1 ? 2000 : 0);
}

/* Chooses the rows of a block and the splits of k that fill the device soonest. */
static void divide_work(const um_linear_job *job, matrix_plan *plan) {
    const um_context *context = job->job.context;
    const um_matrix_geometry g = plan->geometry;
    const bool clusters = context->features & UM_CLUSTERS;
    const int64_t tiles = um_ceil_div(job->n, 16), stages = um_ceil_div(job->k, g.depth);
    const int64_t fewest_row_blocks = um_ceil_div(job->n, um_matrix_rows(g));
    int64_t best = INT64_MAX;
    for (int splits = 1; splits <= UM_MATRIX_MAX_CLUSTER; splits++) {
        int64_t split_stages = um_ceil_div(stages, splits);
        int64_t slots = (clusters ? context->cluster_blocks[splits] : context->info.units) / splits;
        bool outgrows_layer = !clusters && splits > 1 && splits * job->m * 2 > job->k;
        if (!slots || split_stages * (splits - 1) >= stages || outgrows_layer)
            continue;
        int64_t rounds = um_ceil_div(fewest_row_blocks * plan->args.token_blocks, slots);
        int64_t block_tiles = um_ceil_div(tiles, rounds * slots / plan->args.token_blocks);
        int64_t cost = rounds * block_cost(plan, block_tiles, split_stages * g.depth, splits);
        if (cost >= best)
            continue;
        best = cost;
        plan->args.block_rows = (int32_t)block_tiles * 16;
        plan->args.splits = splits;
        plan->args.split_depth = (int32_t)split_stages * g.depth;
    }
    plan->args.clustered = clusters && plan->args.splits > 1;
    plan->blocks =
        um_ceil_div(job->n, plan->args.block_rows) * plan->args.token_blocks * plan->args.splits;
}

static matrix_plan make_plan(const um_linear_job *job) {
    matrix_plan plan = {.variant = choose_variant(job)};
    plan.geometry = um_matrix_geometry_of(job->job.context->target, plan.variant->tokens);
    plan.args = (um_matrix_args){
        .weight = um_packed_describe(&job->weight),
        .m = job->m,
        .n = job->n,
        .k = (int32_t)job->k,
        .dtype = job->dtype,
        .token_blocks = (int32_t)um_ceil_div(job->m, plan.geometry.tokens),
        .prefetch_depth = PREFETCH_DEPTH,
    };
    divide_work(job, &plan);
    return plan;
}

static bool leaves_partial_sums(const um_matrix_args *args) {
    return args->splits > 1 && !args->clustered;
}

int64_t um_linear_matrix_workspace(const um_job *job) {
    if (job->context->features & UM_CLUSTERS)
        return 0;
    um_matrix_args args = make_plan(um_as_linear(job)).args;
    return leaves_partial_sums(&args) ? args.splits * args.m * args.n * (int64_t)sizeof(float) : 0;
}

um_status um_linear_matrix_run(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    const matrix_plan plan = make_plan(job);
    um_launch launch = {
        .module = "linear_matrix",
        .function = plan.variant->function,
        .blocks = plan.blocks,
        .threads = plan.geometry.threads,
        .shared_bytes = um_matrix_shared_bytes(plan.geometry),
        .cluster = plan.args.clustered ? plan.args.splits : 0,
        .overlaps = true,
        .args = &plan.args,
        .args_bytes = sizeof plan.args,
    };
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&job->weight), job->in, job->bias, job->out,
                   base->workspace);
    UM_TRY(um_job_launch(base, &launch));
    if (!leaves_partial_sums(&plan.args))
        return UM_OK;

    launch.function = "um_linear_sum_splits";
    launch.blocks = um_ceil_div(job->m * job->n, UM_SUM_THREADS);
    launch.threads = UM_SUM_THREADS;
    launch.shared_bytes = 0;
    UM_SET_BUFFERS(launch, base->workspace, job->bias, job->out);
    return um_job_launch(base, &launch);
}
