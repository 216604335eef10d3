/* How the persistent Hopper kernel cuts a product into items. */
#ifndef UM_LINEAR_GPU_HOPPER_ITEMS_H
#define UM_LINEAR_GPU_HOPPER_ITEMS_H

#include "linear/gpu/persistent.h"

typedef struct {
    int32_t wave_tiles, tile_tokens, splits;
    bool wide;
} um_item_shape;

/* Whether the variants that are not wide do. */
UM_INLINE bool um_decodes_by_bits(const um_listed_product *p) {
    return p->weight.format == UM_MXFP4 && p->dtype == UM_BF16;
}

/* Whether a product with no list must first copy its activations into the kernel's order. */
UM_INLINE bool um_needs_ordering(const um_listed_product *p, um_item_shape shape) {
    return !p->backward && !shape.wide;
}

UM_INLINE int64_t um_split_sums_bytes(const um_listed_product *p, int32_t splits) {
    return splits > 1 ? splits * p->m * um_outputs_of(p) * (int64_t)sizeof(float) : 0;
}

int64_t um_split_steps(const um_listed_product *p, int32_t splits);
um_item_shape um_choose_items(const um_listed_product *p);

/* These are for a product with no list. */
int64_t um_whole_items(const um_listed_product *p, um_item_shape shape);
bool um_items_beat_blas(const um_listed_product *p);

#endif
