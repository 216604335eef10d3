#include "moe/gpu/sorted.h"

enum { ALIGNMENT = 128, LEAST_TILE_TOKENS = 16 };

/* Every block sorts these for itself, in time that grows with their square. */
enum { MOST_UNCOUNTED_PAIRS = UM_MOE_THREADS / 2 };

static um_buffer take(um_sorted *sorted, int64_t bytes) {
    const um_buffer taken = um_buffer_at(sorted->job->workspace, sorted->workspace_bytes);
    sorted->workspace_bytes += um_round_up(bytes, ALIGNMENT);
    return taken;
}

um_sorted um_sorted_of(const um_job *job, const um_routing *routing, int32_t dtype,
                       const um_persistent_kernel *kernel) {
    um_sorted sorted = {.job = job,
                        .routing = routing,
                        .dtype = dtype,
                        .tile_tokens = LEAST_TILE_TOKENS,
                        .pairs = um_pair_count(routing)};
    /* An expert has more pairs than there are tokens only if ids repeat. */
    while (sorted.tile_tokens < um_min(routing->tokens, UM_LIST_MOST_TOKENS))
        sorted.tile_tokens *= 2;
    if (kernel->most_tile_tokens)
        sorted.tile_tokens = kernel->most_tile_tokens;
    const int64_t used = um_min(routing->experts, sorted.pairs);
    sorted.most_tiles = used ? used + (sorted.pairs - used) / sorted.tile_tokens : 0;
    sorted.tiles = take(&sorted, um_max(sorted.most_tiles, 1) * (int64_t)sizeof(um_token_tile));
    sorted.places = take(&sorted, sorted.pairs * (int64_t)sizeof(int32_t));
    sorted.starts = take(&sorted, (routing->experts + 1) * (int64_t)sizeof(int32_t));
    return sorted;
}

um_buffer um_sorted_rows(um_sorted *sorted, int64_t width, int32_t dtype) {
    return take(sorted, sorted->pairs * width * um_dtype_bytes(dtype));
}

um_listed_product um_sorted_product(const um_sorted *sorted, const um_expert_weights *weights,
                                    bool backward) {
    return (um_listed_product){.job = sorted->job,
                               .m = sorted->pairs,
                               .n = weights->n,
                               .k = weights->k,
                               .experts = sorted->routing->experts,
                               .dtype = sorted->dtype,
                               .out_dtype = UM_F32,
                               .backward = backward,
                               .most_tiles = sorted->most_tiles,
                               .tile_tokens = sorted->tile_tokens,
                               .weight = weights->weight,
                               .bias = backward ? (um_buffer){0} : weights->bias,
                               .tiles = sorted->tiles};
}

um_status um_sorted_multiply(const um_sorted_step *step) {
    return step->product.most_tiles ? step->kernel->run(&step->product) : UM_OK;
}

um_rows_args um_sorted_args(const um_sorted *sorted, int64_t width) {
    return (um_rows_args){.routing = um_routing_describe(sorted->routing),
                          .width = width,
                          .row_blocks = (int32_t)um_max(um_ceil_div(width, UM_MOE_BLOCK_STEPS), 1),
                          .dtype = sorted->dtype};
}

um_launch um_rows_launch(const char *module, const char *function, const um_rows_args *args,
                         int64_t rows) {
    return (um_launch){.module = module,
                       .function = function,
                       .blocks = rows * args->row_blocks,
                       .threads = UM_MOE_THREADS,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = sizeof *args};
}

static um_status count_pairs(const um_sorted *sorted) {
    const um_routing_args args = um_routing_describe(sorted->routing);
    um_launch launch = {.module = "sort",
                        .function = "um_count_pairs",
                        .blocks = sorted->routing->experts + 1,
                        .threads = UM_SORT_THREADS,
                        .shared_bytes = sizeof(um_sort_shared),
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, sorted->routing->ids, sorted->places, sorted->starts);
    return um_job_launch(sorted->job, &launch);
}

um_status um_sorted_gather(um_sorted *sorted, um_buffer in, int64_t row_pairs,
                           const um_sorted_step *step) {
    const um_listed_product *product = &step->product;
    um_rows_args args = um_sorted_args(sorted, um_depth_of(product));
    args.row_pairs = (int32_t)row_pairs;
    args.step_order = um_step_order_of(step);
    args.tile_shift = __builtin_ctz((unsigned)sorted->tile_tokens);
    args.places = sorted->is_listed                      ? UM_PLACES_LISTED
                  : sorted->pairs > MOST_UNCOUNTED_PAIRS ? UM_PLACES_COUNTED
                                                         : UM_PLACES_TO_FIND;
    if (args.places == UM_PLACES_COUNTED)
        UM_TRY(count_pairs(sorted));
    um_launch launch = um_rows_launch("sort", "um_gather_rows", &args, sorted->pairs);
    launch.blocks += !sorted->is_listed;
    launch.shared_bytes = sizeof(um_sort_shared);
    sorted->is_listed = true;
    UM_SET_BUFFERS(launch, sorted->routing->ids, sorted->places, sorted->starts, sorted->tiles, in,
                   product->in);
    return um_job_launch(sorted->job, &launch);
}

um_status um_sorted_combine(const um_sorted *sorted, const um_sorted_step *step,
                            const um_combination *into) {
    const um_listed_product *product = &step->product;
    um_rows_args args = um_sorted_args(sorted, um_outputs_of(product));
    args.row_pairs = (int32_t)into->row_pairs;
    args.sum_dtype = product->out_dtype;
    args.gamma_dtype = into->gamma_dtype;
    um_launch launch = um_rows_launch("combine", "um_combine_rows", &args, into->rows);
    UM_SET_BUFFERS(launch, sorted->places, into->gammas, product->out, into->out);
    return um_job_launch(sorted->job, &launch);
}
