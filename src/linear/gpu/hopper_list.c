/* Plans and launches the persistent Hopper kernel. */
#include "linear/gpu/launch.h"
#include "linear/gpu/persistent.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/hopper_list_geometry.h"

enum {
    MOST_SIZE = 1 << 23,
    MOST_TOKEN_SLOTS = 6,
    MOST_SPLITS = 16,
    MOST_TOKENS_BESIDE_BLAS = 1024
};

typedef struct {
    const char *function;
    int32_t dtype;
    bool by_bits;
    int32_t wave_tiles;
    bool backward;
} variant;

#define ROW(name, dtype, by_bits, wave_tiles, backward)                                            \
    {#name, UM_##dtype, by_bits, wave_tiles, backward},
static const variant variants[] = {UM_LIST_VARIANTS(ROW)};

static int64_t outputs_of(const um_listed_product *p) { return p->backward ? p->k : p->n; }
static int64_t depth_of(const um_listed_product *p) { return p->backward ? p->n : p->k; }

static bool fits(const um_listed_product *p) {
    const int64_t most_tiles = um_max(p->most_tiles, um_ceil_div(p->m, UM_LIST_LEAST_TOKENS));
    return p->dtype != UM_F32 && um_format_bits(p->weight.format) == 4 && p->k && p->k % 32 == 0 &&
           p->n && p->n % (p->backward ? 8 : 2) == 0 && um_max(p->n, p->k) <= MOST_SIZE &&
           um_max(p->m, p->experts * p->n) <= INT32_MAX / 2 &&
           most_tiles * um_ceil_div(outputs_of(p), um_list_block_outputs(1)) <= INT32_MAX / 2;
}

static bool decodes_by_bits(const um_listed_product *p) {
    return p->weight.format == UM_MXFP4 && p->dtype == UM_BF16;
}

static int32_t step_order(const um_listed_product *p) {
    return p->backward          ? UM_STEPS_IN_ORDER
           : decodes_by_bits(p) ? UM_STEPS_FOR_BITS
                                : UM_STEPS_FOR_PAIRS;
}

typedef struct {
    int32_t wave_tiles, tile_tokens, splits;
} item_shape;

static int64_t split_steps(const um_listed_product *p, int32_t splits) {
    return um_max(um_round_up(um_ceil_div(depth_of(p), splits), UM_HOPPER_DEPTH), UM_HOPPER_DEPTH);
}

static int64_t split_sums_bytes(const um_listed_product *p, int32_t splits) {
    return splits > 1 ? splits * p->m * outputs_of(p) * (int64_t)sizeof(float) : 0;
}

/* Of a product with no list, in nanoseconds of an H200. */
static double estimate(const um_listed_product *p, item_shape shape) {
    const int64_t items = um_ceil_div(p->m, shape.tile_tokens) * shape.splits *
                          um_ceil_div(outputs_of(p), um_list_block_outputs(shape.wave_tiles));
    const double slice = (175 + 1.75 * shape.tile_tokens) * (shape.wave_tiles > 1 ? 1.85 : 1) *
                         (decodes_by_bits(p) ? 0.9 : 1) * (p->backward ? 1.05 : 1);
    const double item = slice * (double)split_steps(p, shape.splits) / 64 +
                        (p->backward ? 5000 : 1000) + 8.0 * shape.tile_tokens * shape.wave_tiles;
    const double summing =
        shape.splits > 1 ? 1500 + (double)split_sums_bytes(p, shape.splits) / 1700 : 0;
    return (double)um_ceil_div(items, p->job->context->info.units) * item + summing;
}

/* As many as give every unit an item. */
static int32_t most_splits(const um_listed_product *p, item_shape shape) {
    const int64_t items = um_ceil_div(p->m, shape.tile_tokens) *
                          um_ceil_div(outputs_of(p), um_list_block_outputs(shape.wave_tiles));
    return (int32_t)um_min(um_max(p->job->context->info.units / um_max(items, 1), 1), MOST_SPLITS);
}

static item_shape choose_shape(const um_listed_product *p) {
    if (p->tile_tokens) /* a second tile would make up for sharing out less evenly, and no more */
        return (item_shape){p->backward ? 2 : 1, p->tile_tokens, 1};
    item_shape best = {2, UM_LIST_MOST_TOKENS, 1};
    for (item_shape shape = {.wave_tiles = p->backward ? 2 : 1}; shape.wave_tiles <= 2;
         shape.wave_tiles++)
        for (int index = 0; index < UM_LIST_WIDTHS; index++) {
            shape.tile_tokens = um_list_width(index);
            shape.splits = (int32_t)um_ceil_div(depth_of(p), split_steps(p, most_splits(p, shape)));
            const item_shape whole = {shape.wave_tiles, shape.tile_tokens, 1};
            best = estimate(p, shape) < estimate(p, best) ? shape : best;
            best = estimate(p, whole) < estimate(p, best) ? whole : best;
        }
    return best;
}

static const variant *choose_variant(const um_listed_product *p, int32_t wave_tiles) {
    const variant *row = variants;
    while (row->dtype != p->dtype || row->by_bits != decodes_by_bits(p) ||
           row->wave_tiles != wave_tiles || row->backward != p->backward)
        row++;
    return row;
}

/* The activations get their slots first, if that leaves two stages of codes. */
static void size_rings(const variant *chosen, um_list_args *args) {
    const int64_t code_bytes = um_list_code_bytes(chosen->wave_tiles);
    const int64_t room = UM_TARGET_SHARED_BYTES(UM_TARGET_SM90) -
                         um_list_rings_at(chosen->by_bits, chosen->wave_tiles);
    const int slot_rows = args->tile_tokens == UM_LIST_LEAST_TOKENS
                              ? UM_LIST_LEAST_TOKENS * UM_HOPPER_STAGE_SLICES
                              : UM_LIST_MOST_TOKENS;
    args->slot_bytes = slot_rows * UM_HOPPER_ROW_BYTES;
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
    um_tiled_array activations = {.buffer = p->in, .rows = p->m, .row_bytes = depth_of(p) * 2};
    for (int i = 0; i <= um_list_width_index(args->tile_tokens); i++) {
        activations.box_rows = um_list_width(i);
        UM_TRY(context->ops->map_tiles(context, &activations, &args->activations[i]));
    }
    return context->ops->map_tiles(context, &codes, &args->codes);
}

static um_status run_items(const um_listed_product *p, item_shape shape) {
    const variant *chosen = choose_variant(p, shape.wave_tiles);
    um_list_args args = {
        .weight = um_packed_describe(&p->weight),
        .m = (int32_t)p->m,
        .n = (int32_t)p->n,
        .k = (int32_t)p->k,
        .ending = um_ending_of(p),
        .splits = shape.splits,
        .split_steps = (int32_t)split_steps(p, shape.splits),
        .output_blocks =
            (int32_t)um_ceil_div(outputs_of(p), um_list_block_outputs(shape.wave_tiles)),
        .most_tiles =
            (int32_t)(p->tile_tokens ? p->most_tiles : um_ceil_div(p->m, shape.tile_tokens)),
        .tile_tokens = shape.tile_tokens,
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

static um_status run(const um_listed_product *p) { return run_items(p, choose_shape(p)); }

const um_persistent_kernel um_persistent_hopper = {
    .fits = fits, .step_order = step_order, .run = run, .activates = true};

bool um_linear_hopper_list_fits(const um_job *job) {
    const um_listed_product product = um_unlisted_product(um_as_linear(job));
    return fits(&product);
}

/* BLAS multiplies faster, but the weights must first be decoded into memory. */
bool um_linear_hopper_list_beats_blas(const um_job *job) {
    const um_listed_product p = um_unlisted_product(um_as_linear(job));
    const double weights = (double)p.weight.count;
    return p.m <= MOST_TOKENS_BESIDE_BLAS &&
           estimate(&p, choose_shape(&p)) < weights * (6e-4 + 2.55e-6 * (double)um_max(p.m, 200));
}

/* The workspace has the ordered activations, and then the splits' sums. */
static int64_t ordered_bytes(const um_listed_product *p) {
    return p->backward ? 0 : um_round_up(p->m * p->k * um_dtype_bytes(p->dtype), 128);
}

int64_t um_linear_hopper_list_workspace(const um_job *job) {
    const um_listed_product p = um_unlisted_product(um_as_linear(job));
    return ordered_bytes(&p) + split_sums_bytes(&p, choose_shape(&p).splits);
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
    const item_shape shape = choose_shape(&whole);
    if (!whole.backward)
        UM_TRY(order_steps(&whole));
    if (shape.splits == 1)
        return run_items(&whole, shape);
    um_listed_product parts = whole;
    parts.out = um_buffer_at(job->workspace, ordered_bytes(&whole));
    parts.out_dtype = UM_F32;
    parts.bias = (um_buffer){0};
    UM_TRY(run_items(&parts, shape));
    return um_launch_split_sum(um_as_linear(job), parts.out, shape.splits);
}
