/* Plans and launches the Hopper kernel. */
#include "linear/gpu/divide.h"
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/hopper_geometry.h"

/* A longer ring is no faster, and its first loads hold up the scales'. */
enum { RING_STAGES = 6 };
/* Enough to keep memory busy. More would queue ahead of the blocks that start last, which then end
 * last too. */
enum { CODE_BYTES_ON_THEIR_WAY = 40 << 10 };

typedef struct {
    const char *function;
    int32_t tokens, dtype, group;
} variant;

#define ROW(name, tokens, dtype, group) {#name, tokens, UM_##dtype, group},
static const variant variants[] = {UM_HOPPER_VARIANTS(ROW)};

/* With fewer weights to a unit, 24 tokens are done sooner by the variant for 32. */
enum { LEAST_UNIT_WEIGHTS_FOR_24 = 128 << 10 };

/* Blocks share the tokens evenly. */
static int32_t block_tokens(const um_linear_job *job) {
    return (int32_t)um_ceil_div(job->m, um_max(um_ceil_div(job->m, UM_MATRIX_MAX_TOKENS), 1));
}

/* The narrowest that holds a block's tokens, or NULL. */
static const variant *choose_variant(const um_linear_job *job) {
    const int32_t group = job->weight.format == UM_MXFP4 ? 32 : 64;
    const bool is_long =
        job->weight.count / job->job.context->info.units >= LEAST_UNIT_WEIGHTS_FOR_24;
    for (const variant *row = variants; row < variants + UM_COUNT(variants); row++)
        if (row->tokens >= block_tokens(job) && row->dtype == job->dtype && row->group == group &&
            (row->tokens != 24 || is_long))
            return row;
    return NULL;
}

bool um_linear_hopper_fits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    const bool has_pairs_of_scales = job->weight.format == UM_MXFP4 &&
                                     job->weight.grid.layout == UM_SCALES_PLAIN && job->k % 64 == 0;
    return um_matrix_units_take(job) && (um_scales_cover_64(job) || has_pairs_of_scales) &&
           choose_variant(job);
}

static um_block_model block_model(int tokens) {
    bool few = um_hopper_is_few(tokens);
    return (um_block_model){.tokens = tokens,
                            .rows = UM_HOPPER_MAX_ROWS,
                            .depth = UM_HOPPER_DEPTH,
                            .tile_granule = few ? 1 : 4,
                            .tile_cost = 75 + tokens * 5 / 4,
                            .step_cost = few ? 50 : 0};
}

/* A whole number of the waves' strides, and at least two. */
static int32_t ring_stages(int tokens, const um_hopper_args *args) {
    int stride = um_hopper_turn_stride(tokens, args->row_shift) / UM_HOPPER_STAGE_SLICES;
    int64_t room = UM_TARGET_SHARED_BYTES(UM_TARGET_SM90) - (int64_t)sizeof(um_hopper_shared);
    int64_t fitting = room / um_hopper_stage_bytes(tokens, args->matrix.block_rows);
    return (int32_t)um_min(fitting, um_max(RING_STAGES, (int64_t)2 * stride)) / stride * stride;
}

static void lay_out_ring(int tokens, um_hopper_args *args) {
    const int64_t rows = args->matrix.block_rows;
    const int64_t ahead = um_ceil_div(CODE_BYTES_ON_THEIR_WAY, rows * UM_HOPPER_ROW_BYTES);
    args->stages = ring_stages(tokens, args);
    args->stages_on_their_way = ahead < args->stages ? (int32_t)ahead : INT32_MAX;
    const int end =
        (int)sizeof(um_hopper_shared) + args->stages * um_hopper_stage_bytes(tokens, (int)rows);
    const int sums = um_matrix_sums_bytes(um_hopper_geometry_of(tokens, args->row_shift));
    args->sums_at = end + sums <= UM_TARGET_SHARED_BYTES(UM_TARGET_SM90) ? end : 0;
}

static um_status map_operands(const um_linear_job *job, um_hopper_args *args) {
    const um_context *context = job->job.context;
    const um_tiled_array codes = {.buffer = job->weight.data,
                                  .rows = job->n,
                                  .row_bytes = job->k / 2,
                                  .box_rows = args->matrix.block_rows};
    const um_tiled_array activations = {
        .buffer = job->in, .rows = job->m, .row_bytes = job->k * 2, .box_rows = args->block_tokens};
    args->stage_copy_bytes = um_hopper_stage_bytes(args->block_tokens, args->matrix.block_rows);
    UM_TRY(context->ops->map_tiles(context, &codes, &args->codes));
    return context->ops->map_tiles(context, &activations, &args->activations);
}

um_status um_linear_hopper_run(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    const variant *chosen = choose_variant(job);
    const um_block_model model = block_model(chosen->tokens);
    um_hopper_args args = {.matrix = um_divide_product(job, &model),
                           .block_tokens = block_tokens(job)};
    args.row_shift = args.matrix.block_rows > 64;
    lay_out_ring(chosen->tokens, &args);
    UM_TRY(map_operands(job, &args));
    um_launch launch = {
        .module = "linear_hopper",
        .function = chosen->function,
        .blocks = um_matrix_blocks(&args.matrix),
        .threads = UM_HOPPER_THREADS,
        .shared_bytes = UM_TARGET_SHARED_BYTES(UM_TARGET_SM90),
        .cluster = args.matrix.splits,
        .overlaps = true,
        .args = &args,
        .args_bytes = sizeof args,
    };
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&job->weight), job->bias, job->out);
    return um_job_launch(base, &launch);
}
