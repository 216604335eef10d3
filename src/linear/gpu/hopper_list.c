/* Launches the persistent Hopper kernel. */
#include "linear/gpu/hopper_items.h"
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/hopper_list_geometry.h"

enum { MOST_SIZE = 1 << 23, MOST_TOKEN_SLOTS = 6 };

typedef struct {
    const char *function;
    int32_t dtype;
    bool by_bits;
    int32_t wave_tiles;
    bool wide, backward;
} variant;

#define ROW(name, dtype, by_bits, wave_tiles, wide, backward)                                      \
    {#name, UM_##dtype, by_bits, wave_tiles, wide, backward},
static const variant variants[] = {UM_LIST_VARIANTS(ROW)};

static bool fits(const um_listed_product *p) {
    const int64_t most_tiles = um_max(p->most_tiles, um_ceil_div(p->m, UM_LIST_LEAST_TOKENS));
    return p->dtype != UM_F32 && um_format_bits(p->weight.format) == 4 && p->k && p->k % 32 == 0 &&
           p->n && p->n % (p->backward ? 8 : 2) == 0 && um_max(p->n, p->k) <= MOST_SIZE &&
           um_max(p->m, p->experts * p->n) <= INT32_MAX / 2 &&
           most_tiles * um_ceil_div(um_outputs_of(p), um_list_block_outputs(1)) <= INT32_MAX / 2;
}

static int32_t step_order(const um_listed_product *p) {
    return p->backward             ? UM_STEPS_IN_ORDER
           : um_decodes_by_bits(p) ? UM_STEPS_FOR_BITS
                                   : UM_STEPS_FOR_PAIRS;
}

static const variant *choose_variant(const um_listed_product *p, um_item_shape shape) {
    const variant *row = variants;
    while (row->dtype != p->dtype || row->by_bits != (um_decodes_by_bits(p) && !shape.wide) ||
           row->wave_tiles != shape.wave_tiles || row->wide != shape.wide ||
           row->backward != p->backward)
        row++;
    return row;
}

/* The activations get their slots first, if that leaves two stages of codes. */
static void size_rings(const variant *chosen, um_list_args *args) {
    const int64_t code_bytes = um_list_code_bytes(chosen->wave_tiles);
    const int64_t room = UM_TARGET_SHARED_BYTES(UM_TARGET_SM90) -
                         um_list_rings_at(chosen->by_bits, chosen->wave_tiles);
    const int64_t slot_rows = args->tile_tokens == UM_LIST_LEAST_TOKENS
                                  ? UM_LIST_LEAST_TOKENS * UM_HOPPER_STAGE_SLICES
                                  : um_max(args->tile_tokens, UM_LIST_MOST_TOKENS);
    args->slot_bytes = (int32_t)slot_rows * UM_HOPPER_ROW_BYTES;
    args->token_slots =
        (int32_t)um_min(MOST_TOKEN_SLOTS, (room - 2 * code_bytes) / args->slot_bytes);
    args->code_stages = (int32_t)um_min(
        UM_HOPPER_MAX_STAGES, (room - (int64_t)args->token_slots * args->slot_bytes) / code_bytes);
}

static um_status map_operands(const um_listed_product *p, const variant *chosen,
                              um_list_args *args) {
    const um_context *context = p->job->context;
    const um_tiled_array codes = {.buffer = p->weight.data,
                                  .rows = p->experts * p->n,
                                  .row_bytes = p->k / 2,
                                  .box_rows = um_list_block_outputs(chosen->wave_tiles)};
    um_tiled_array activations = {.buffer = p->in, .rows = p->m, .row_bytes = um_depth_of(p) * 2};
    for (int i = 0; i <= um_list_width_index(args->tile_tokens); i++) {
        activations.box_rows = (int32_t)um_min(um_list_width(i), p->m);
        UM_TRY(context->ops->map_tiles(context, &activations, &args->activations[i]));
    }
    return context->ops->map_tiles(context, &codes, &args->codes);
}

static um_status run_items(const um_listed_product *p, um_item_shape shape) {
    const variant *chosen = choose_variant(p, shape);
    um_list_args args = {
        .weight = um_packed_describe(&p->weight),
        .m = (int32_t)p->m,
        .n = (int32_t)p->n,
        .k = (int32_t)p->k,
        .ending = um_ending_of(p),
        .splits = shape.splits,
        .split_steps = (int32_t)um_split_steps(p, shape.splits),
        .output_blocks =
            (int32_t)um_ceil_div(um_outputs_of(p), um_list_block_outputs(shape.wave_tiles)),
        .most_tiles =
            (int32_t)(p->tile_tokens ? p->most_tiles : um_ceil_div(p->m, shape.tile_tokens)),
        .tile_tokens = shape.tile_tokens,
        .whole_items = shape.wide ? (int32_t)um_whole_items(p, shape) : 0,
    };
    size_rings(chosen, &args);
    UM_TRY(map_operands(p, chosen, &args));
    um_launch launch = {
        .module = "listed_hopper",
        .function = chosen->function,
        .blocks = um_min((int64_t)args.most_tiles * args.output_blocks * args.splits,
                         p->job->context->info.units),
        .threads = UM_HOPPER_THREADS,
        .shared_bytes = UM_TARGET_SHARED_BYTES(UM_TARGET_SM90),
        .overlaps = true,
        .args = &args,
        .args_bytes = sizeof args,
    };
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&p->weight), p->bias, p->out, p->tiles);
    return um_job_launch(p->job, &launch);
}

static um_status run(const um_listed_product *p) { return run_items(p, um_choose_items(p)); }

const um_persistent_kernel um_persistent_hopper = {
    .fits = fits, .step_order = step_order, .run = run, .activates = true};

bool um_linear_hopper_list_fits(const um_job *job) {
    const um_listed_product product = um_unlisted_product(um_as_linear(job));
    return fits(&product);
}

bool um_linear_hopper_list_beats_blas(const um_job *job) {
    const um_listed_product product = um_unlisted_product(um_as_linear(job));
    return um_items_beat_blas(&product);
}

/* The workspace has the ordered activations, and then the splits' sums. */
static int64_t ordered_bytes(const um_listed_product *p, um_item_shape shape) {
    return um_needs_ordering(p, shape) ? um_round_up(p->m * p->k * um_dtype_bytes(p->dtype), 128)
                                       : 0;
}

int64_t um_linear_hopper_list_workspace(const um_job *job) {
    const um_listed_product p = um_unlisted_product(um_as_linear(job));
    const um_item_shape shape = um_choose_items(&p);
    return ordered_bytes(&p, shape) + um_split_sums_bytes(&p, shape.splits);
}

static um_status order_steps(um_listed_product *p) {
    const um_order_args args = {p->m * p->k, p->dtype, step_order(p)};
    um_launch launch = {.module = "listed_hopper",
                        .function = "um_order_steps",
                        .blocks = um_ceil_div(args.count, (int64_t)UM_ORDER_THREADS * 8),
                        .threads = UM_ORDER_THREADS,
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, p->in, p->job->workspace);
    p->in = p->job->workspace;
    return um_job_launch(p->job, &launch);
}

um_status um_linear_hopper_list_run(const um_job *job) {
    um_listed_product whole = um_unlisted_product(um_as_linear(job));
    if (!whole.m)
        return UM_OK;
    const um_item_shape shape = um_choose_items(&whole);
    if (um_needs_ordering(&whole, shape))
        UM_TRY(order_steps(&whole));
    if (shape.splits == 1)
        return run_items(&whole, shape);
    um_listed_product parts = whole;
    parts.out = um_buffer_at(job->workspace, ordered_bytes(&whole, shape));
    parts.out_dtype = UM_F32;
    parts.bias = (um_buffer){0};
    UM_TRY(run_items(&parts, shape));
    return um_launch_split_sum(um_as_linear(job), parts.out, shape.splits);
}
