/* The choice of items, by a model of their time in nanoseconds of an H200. */
#include "linear/gpu/hopper_items.h"

#include <math.h>

#include "linear/gpu/kernels/hopper_list_geometry.h"

/* Beyond those tokens the card's power limit sets the pace, and BLAS draws less. */
enum { MOST_SPLITS = 16, MOST_TOKENS_BESIDE_BLAS = 3072 };

static int64_t units_of(const um_listed_product *p) { return p->job->context->info.units; }

static int64_t item_count(const um_listed_product *p, um_item_shape shape) {
    return um_ceil_div(p->m, shape.tile_tokens) * shape.splits *
           um_ceil_div(um_outputs_of(p), um_list_block_outputs(shape.wave_tiles));
}

int64_t um_split_steps(const um_listed_product *p, int32_t splits) {
    return um_max(um_round_up(um_ceil_div(um_depth_of(p), splits), UM_HOPPER_DEPTH),
                  UM_HOPPER_DEPTH);
}

/* A last round that would leave half the units idle is cut in two. */
int64_t um_whole_items(const um_listed_product *p, um_item_shape shape) {
    const int64_t items = item_count(p, shape), last = items % units_of(p);
    return shape.wide && items > last && 2 * last <= units_of(p) ? items - last : items;
}

static double item_time(const um_listed_product *p, um_item_shape shape, int64_t width) {
    const double tokens = (double)width;
    const double slice = shape.wide
                             ? fmax(135 + 2.1 * tokens, 230 + 1.35 * tokens)
                             : (175 + 1.75 * tokens) * (shape.wave_tiles > 1 ? 1.85 : 1) *
                                   (um_decodes_by_bits(p) ? 0.92 : 1) * (p->backward ? 1.05 : 1);
    return slice * (double)um_split_steps(p, shape.splits) / 64 + (p->backward ? 5000 : 1000) +
           8 * tokens * shape.wave_tiles;
}

static double estimate(const um_listed_product *p, um_item_shape shape) {
    const int64_t whole = um_whole_items(p, shape);
    double time = (double)um_ceil_div(whole, units_of(p)) * item_time(p, shape, shape.tile_tokens);
    if (whole < item_count(p, shape))
        time += item_time(p, shape, um_list_width(um_list_width_index(shape.tile_tokens / 2)));
    if (um_needs_ordering(p, shape))
        time += 1000 + (double)(p->m * p->k) / 1200;
    if (shape.splits > 1)
        time += 1500 + (double)um_split_sums_bytes(p, shape.splits) / 1700;
    return time;
}

/* The quickest of `best` and of `shape`, whole or with as many splits as give every unit an item.
 */
static um_item_shape quicker(const um_listed_product *p, um_item_shape best, um_item_shape shape) {
    best = estimate(p, shape) < estimate(p, best) ? shape : best;
    const int64_t room = units_of(p) / um_max(item_count(p, shape), 1);
    const int64_t steps = um_split_steps(p, (int32_t)um_min(um_max(room, 1), MOST_SPLITS));
    shape.splits = (int32_t)um_ceil_div(um_depth_of(p), steps);
    return estimate(p, shape) < estimate(p, best) ? shape : best;
}

um_item_shape um_choose_items(const um_listed_product *p) {
    const int32_t least_tiles = p->backward ? 2 : 1;
    if (p->tile_tokens) /* a second tile would make up for sharing out less evenly, and no more */
        return (um_item_shape){least_tiles, p->tile_tokens, 1, false};
    const bool may_be_wide = !p->backward && p->weight.block_shift >= 5;
    um_item_shape best = {2, UM_LIST_MOST_TOKENS, 1, false};
    for (int index = 0; index < UM_LIST_WIDTHS; index++) {
        const int32_t width = um_list_width(index);
        const bool may_be_narrow = width == um_list_padded_tokens(false, width);
        for (int32_t tiles = least_tiles; tiles <= 2 && may_be_narrow; tiles++)
            best = quicker(p, best, (um_item_shape){tiles, width, 1, false});
        if (may_be_wide && width > UM_LIST_WIDE_LEAST_TOKENS)
            best = quicker(p, best, (um_item_shape){1, width, 1, true});
    }
    return best;
}

/* BLAS multiplies faster, but the weights must first be decoded into memory. */
bool um_items_beat_blas(const um_listed_product *p) {
    const double blas = (double)p->weight.count * (6e-4 + 2.55e-6 * (double)um_max(p->m, 200));
    return p->m <= MOST_TOKENS_BESIDE_BLAS && estimate(p, um_choose_items(p)) < 2000 + blas;
}
