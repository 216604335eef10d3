#include "moe/cpu/waves.h"

#include "core/threads.h"

enum { WAVE_PAIRS = 2 * UM_MOST_CHUNK_TOKENS, THREAD_VALUES = 1 << 13, THREAD_PRODUCTS = 1 << 17 };

static const um_multiplier *multiplier_of(const um_waves *waves) { return waves->job->variant; }

static int64_t tile_tokens(const um_multiplier *multiplier) {
    return multiplier->few ? 1 : multiplier->many->lanes;
}

static int64_t tile_bytes(const um_multiplier *multiplier, const um_cpu_product *product) {
    return multiplier->few ? multiplier->few->token_bytes(product->k)
                           : um_many_packed_bytes(multiplier->many, um_product_depth(product));
}

static int64_t most_share_pairs(const um_waves *waves) {
    return um_min(waves->most_pairs,
                  multiplier_of(waves)->few ? UM_FEW_MOST_TOKENS : UM_MOST_CHUNK_TOKENS);
}

static int64_t strip_sums_bytes(const um_waves *waves) {
    const um_many_kernel *many = multiplier_of(waves)->many;
    return most_share_pairs(waves) / many->lanes * um_many_sums_bytes(many);
}

um_cpu_product um_expert_product(const um_job *job, const um_routing *routing,
                                 const um_expert_weights *weights, int32_t dtype, bool backward) {
    return (um_cpu_product){.packed = &weights->weight,
                            .m = um_ceil_div(um_pair_count(routing), um_max(routing->experts, 1)),
                            .n = weights->n,
                            .k = weights->k,
                            .backward = backward,
                            .m_varies = routing->tokens > 1,
                            .may_round = job->call->flags & UM_CALL_8BIT_ACTIVATIONS,
                            .dtype = dtype,
                            .in_dtype = dtype,
                            .out_dtype = dtype};
}

void um_waves_reserve(um_waves *waves, const um_job *job, const um_routing *routing,
                      const um_cpu_product *products, int count, um_arena *arena) {
    const um_multiplier *multiplier = job->variant;
    const int64_t pairs = um_pair_count(routing), tile = tile_tokens(multiplier);
    const int64_t padded = tile > 1 ? um_round_up(2 * pairs, tile) : pairs;
    *waves = (um_waves){.job = job, .routing = routing, .most_pairs = um_min(padded, WAVE_PAIRS)};
    int64_t most_tile_bytes = 0, strips = 0;
    for (const um_cpu_product *product = products; product < products + count; product++) {
        most_tile_bytes = um_max(most_tile_bytes, tile_bytes(multiplier, product));
        if (multiplier->many)
            strips = um_max(strips,
                            um_many_shared_strips(multiplier->many, um_product_outputs(product)));
    }
    waves->ends = um_arena_take(arena, routing->experts * (int64_t)sizeof(int32_t));
    waves->all_pairs = um_arena_take(arena, pairs * (int64_t)sizeof(int32_t));
    waves->all_tokens = um_arena_take(arena, pairs * (int64_t)sizeof(int32_t));
    waves->arranged = um_arena_take(arena, waves->most_pairs / tile * most_tile_bytes);
    waves->sums = um_arena_take(arena, multiplier->many ? strips * strip_sums_bytes(waves) : 0);
}

void um_waves_sort(um_waves *waves) {
    const um_routing *routing = waves->routing;
    const int64_t pairs = um_pair_count(routing);
    int32_t *ends = waves->ends;
    for (int64_t expert = 0; expert < routing->experts; expert++)
        ends[expert] = 0;
    for (int64_t pair = 0; pair < pairs; pair++) {
        const int64_t expert = um_pair_expert(routing, pair);
        if (expert >= 0)
            ends[expert]++;
    }
    for (int32_t expert = 0, start = 0; expert < routing->experts; expert++) {
        const int32_t count = ends[expert];
        ends[expert] = start;
        start += count;
    }
    for (int64_t pair = 0; pair < pairs; pair++) {
        const int64_t expert = um_pair_expert(routing, pair);
        if (expert < 0)
            continue;
        waves->all_pairs[ends[expert]] = (int32_t)pair;
        waves->all_tokens[ends[expert]++] = (int32_t)(pair / routing->top_k);
    }
}

bool um_next_wave(um_waves *waves) {
    const int64_t tile = tile_tokens(multiplier_of(waves));
    waves->pairs = waves->all_pairs + waves->done;
    waves->tokens = waves->all_tokens + waves->done;
    waves->count = waves->tiles = waves->share_count = 0;
    while (waves->expert < waves->routing->experts && waves->share_count < UM_MOST_SHARES) {
        const int64_t count =
            um_min(waves->ends[waves->expert] - waves->done, most_share_pairs(waves));
        if (!count) {
            waves->expert++;
            continue;
        }
        if (waves->tiles * tile + count > waves->most_pairs)
            break;
        waves->shares[waves->share_count++] = (um_share){
            (int32_t)waves->expert, (int32_t)waves->count, (int32_t)count, (int32_t)waves->tiles};
        waves->tiles += um_ceil_div(count, tile);
        waves->count += count;
        waves->done += count;
    }
    return waves->count > 0;
}

/* Each share's outputs are cut into the same pieces. */
typedef struct {
    const um_waves *waves;
    const um_cpu_product *whole;
    int64_t tile_bytes, piece_outputs, pieces, panel_strips;
} stage;

static um_cpu_product product_of(const stage *all, const um_share *share) {
    um_cpu_product product = *all->whole;
    product.m = share->count;
    product.first_row = share->expert * product.n;
    if (product.bias)
        product.bias =
            (const char *)product.bias + product.first_row * um_dtype_bytes(product.dtype);
    if (product.in_rows)
        product.in_rows += share->first;
    else
        product.in = (const char *)product.in +
                     um_in_start(&product, share->first) * um_dtype_bytes(product.in_dtype);
    if (product.out_rows)
        product.out_rows += share->first;
    else
        product.out = (char *)product.out +
                      um_out_start(&product, share->first) * um_dtype_bytes(product.out_dtype);
    return product;
}

static int64_t tiles_of(const um_waves *waves, const um_share *share) {
    return um_ceil_div(share->count, tile_tokens(multiplier_of(waves)));
}

static void arrange_tiles(void *argument, int32_t worker, int64_t first, int64_t end) {
    const stage *all = argument;
    const um_multiplier *multiplier = multiplier_of(all->waves);
    const um_share *share = all->waves->shares;
    for (int64_t tile = first; tile < end; tile++) {
        while (tile >= share->first_tile + tiles_of(all->waves, share))
            share++;
        const um_cpu_product product = product_of(all, share);
        void *arranged = all->waves->arranged + share->first_tile * all->tile_bytes;
        if (multiplier->few)
            multiplier->few->arrange(&product, tile - share->first_tile, arranged);
        else
            um_many_pack(multiplier->many, &product, tile - share->first_tile, arranged);
    }
}

static void multiply_pieces(const stage *all, const um_share *share, int32_t worker, int64_t first,
                            int64_t end) {
    const um_waves *waves = all->waves;
    const um_multiplier *multiplier = multiplier_of(waves);
    const um_cpu_product product = product_of(all, share);
    void *arranged = waves->arranged + share->first_tile * all->tile_bytes;
    if (multiplier->few)
        multiplier->few->multiply(&product, arranged, first * all->piece_outputs,
                                  um_min(end * all->piece_outputs, product.n));
    else
        um_many_multiply(multiplier->many, &product, arranged, first, end, all->panel_strips,
                         waves->sums + worker * all->panel_strips * strip_sums_bytes(waves));
}

/* A piece costs 1 for its weights and 1 for each tile. With all the pieces laid end to end by cost,
 * this does those that start in [first, end). */
static void multiply_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const stage *all = argument;
    const um_waves *waves = all->waves;
    for (int64_t i = 0; i < waves->share_count; i++) {
        const um_share *share = &waves->shares[i];
        const int64_t start = (i + share->first_tile) * all->pieces;
        if (start >= end)
            return;
        if (i + 1 < waves->share_count && (i + 1 + share[1].first_tile) * all->pieces <= first)
            continue;
        const int64_t cost = 1 + tiles_of(waves, share);
        const int64_t from = um_ceil_div(um_max(first - start, 0), cost);
        const int64_t to = um_min(um_ceil_div(end - start, cost), all->pieces);
        if (from < to)
            multiply_pieces(all, share, worker, from, to);
    }
}

void um_wave_multiply(const um_waves *waves, const um_cpu_product *product) {
    const um_multiplier *multiplier = multiplier_of(waves);
    const um_call *call = waves->job->call;
    const int64_t outputs = um_product_outputs(product), depth = um_product_depth(product);
    const int64_t padded = waves->tiles * tile_tokens(multiplier);
    stage all = {.waves = waves,
                 .whole = product,
                 .tile_bytes = tile_bytes(multiplier, product),
                 .piece_outputs = multiplier->few ? um_few_least_rows(product) : UM_STRIP};
    all.pieces = um_ceil_div(outputs, all.piece_outputs);
    um_parallel_ranges(call, um_threads_for(call, padded * depth, THREAD_VALUES), waves->tiles, 1,
                       arrange_tiles, &all);

    int32_t threads = um_threads_for(call, padded * depth * outputs, THREAD_PRODUCTS);
    const int64_t cost = waves->share_count + waves->tiles; /* of a piece of every share */
    int64_t least_pieces = 1;
    if (multiplier->many) {
        const um_panels panels =
            um_many_panels(multiplier->many, outputs, all.pieces * waves->share_count, threads);
        threads = panels.threads;
        all.panel_strips = panels.strips;
        least_pieces = panels.least_strips;
    }
    um_parallel_ranges(call, threads, cost * all.pieces, cost * least_pieces / waves->share_count,
                       multiply_range, &all);
}
