/* Plans and launches the matrix kernel. */
#include "linear/gpu/divide.h"
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/matrix_variants.h"

typedef struct {
    const char *function;
    int32_t tokens, dtype, group;
} variant;

#define ROW(name, tokens, dtype, group) {#name, tokens, UM_##dtype, group},
static const variant variants[] = {UM_MATRIX_F16_VARIANTS(ROW) UM_MATRIX_BF16_VARIANTS(ROW)};

typedef struct {
    const variant *variant;
    um_matrix_geometry geometry;
    um_matrix_args args;
} matrix_plan;

bool um_linear_matrix_fits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    return um_matrix_units_take(job) && job->k % 32 == 0 && job->weight.block_shift >= 5 &&
           um_format_bits(job->weight.format) == 4;
}

/* The narrowest that holds the tokens. */
static const variant *choose_variant(const um_linear_job *job) {
    int32_t group = um_scales_cover_64(job) ? 64 : 32;
    const variant *row = variants;
    while (row->tokens < um_min(job->m, UM_MATRIX_MAX_TOKENS) || row->dtype != job->dtype ||
           row->group != group)
        row++;
    return row;
}

static matrix_plan make_plan(const um_linear_job *job) {
    const variant *chosen = choose_variant(job);
    const um_matrix_geometry g = um_matrix_geometry_of(job->job.context->target, chosen->tokens);
    const um_block_model model = {.tokens = g.tokens,
                                  .rows = um_matrix_rows(g),
                                  .depth = g.depth,
                                  .tile_granule = 1,
                                  .tile_cost = 40 + g.tokens * 5 / 2,
                                  .step_cost = 200 + g.tokens * 4};
    return (matrix_plan){chosen, g, um_divide_product(job, &model)};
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
        .dtype = job->dtype,
        .blocks = um_matrix_blocks(&plan.args),
        .threads = plan.geometry.threads,
        .shared_bytes = um_matrix_shared_bytes(plan.geometry),
        .cluster = plan.args.clustered ? plan.args.splits : 0,
        .overlaps = true,
        .args = &plan.args,
        .args_bytes = sizeof plan.args,
    };
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&job->weight), job->in, job->bias, job->out,
                   leaves_partial_sums(&plan.args) ? base->workspace : (um_buffer){0});
    UM_TRY(um_job_launch(base, &launch));
    return leaves_partial_sums(&plan.args)
               ? um_launch_split_sum(job, base->workspace, plan.args.splits)
               : UM_OK;
}

um_status um_launch_split_sum(const um_linear_job *job, um_buffer sums, int32_t splits) {
    const um_matrix_args args = {
        .m = job->m, .n = job->backward ? job->k : job->n, .dtype = job->dtype, .splits = splits};
    um_launch launch = {.module = "linear_matrix",
                        .function = "um_linear_sum_splits",
                        .dtype = job->dtype,
                        .blocks = um_ceil_div(args.m * args.n, (int64_t)UM_SUM_THREADS * 4),
                        .threads = UM_SUM_THREADS,
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, sums, job->bias, job->out);
    return um_job_launch(&job->job, &launch);
}
