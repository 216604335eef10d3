/* What one block of the persistent Hopper kernel works on. Every role walks the same items. */
#ifndef UM_LINEAR_HOPPER_LIST_BLOCK_H
#define UM_LINEAR_HOPPER_LIST_BLOCK_H

#include "linear/gpu/kernels/hopper_block.h"
#include "linear/gpu/kernels/hopper_list_geometry.h"

typedef struct {
    /* Constants. */
    int dtype;
    bool by_bits;
    int wave_tiles;
    bool wide, backward;

    const um_list_args *args;
    um_packed_view weight;
    const uint8_t *bias;
    uint8_t *out;
    const um_token_tile *tiles;
    uint8_t *memory;
    int wave, lane;
} um_list_block;

UM_INLINE um_list_shared *um_list_shared_of(const um_list_block *b) {
    return (um_list_shared *)b->memory;
}
UM_INLINE int um_list_outputs(const um_list_block *b) {
    return b->backward ? b->args->k : b->args->n;
}
UM_INLINE int um_list_depth(const um_list_block *b) {
    return b->backward ? b->args->n : b->args->k;
}

/* A scale is staged for every 32 steps along k, or for NVFP4 every 16. */
UM_INLINE bool um_list_scales_are_fine(const um_list_block *b) {
    return !b->by_bits && !b->wide && b->args->weight.block_shift < 5;
}
UM_INLINE int um_list_span_depth(const um_list_block *b) {
    return UM_LIST_SPAN_COLUMNS * (um_list_scales_are_fine(b) ? 16 : 32);
}
/* Backward, a span has a row of scales for each block of outputs. */
UM_INLINE int um_list_backward_stride(const um_list_block *b) { return um_list_span_depth(b) + 8; }

UM_INLINE uint8_t *um_list_span(const um_list_block *b, int slot) {
    return b->memory + um_list_spans_at(b->by_bits) + slot * um_list_span_bytes(b->wave_tiles);
}
UM_INLINE uint8_t *um_list_codes(const um_list_block *b, int slot) {
    return b->memory + um_list_rings_at(b->by_bits, b->wave_tiles) +
           slot * um_list_code_bytes(b->wave_tiles);
}
UM_INLINE uint8_t *um_list_tokens(const um_list_block *b, int slot) {
    return um_list_codes(b, b->args->code_stages) + slot * b->args->slot_bytes;
}

/* A tile of tokens, a block of outputs, and a split of the depth. */
typedef struct {
    int expert, first_token, tokens, first_output, split;
} um_list_item;

UM_INLINE int um_list_first_step(const um_list_block *b, const um_list_item *item) {
    return item->split * b->args->split_steps;
}
UM_INLINE int um_list_end_step(const um_list_block *b, const um_list_item *item) {
    return um_min(um_list_first_step(b, item) + b->args->split_steps, um_list_depth(b));
}

UM_INLINE int um_list_item_width_index(const um_list_block *b, const um_list_item *item) {
    return um_list_width_index(um_list_padded_tokens(b->wide, item->tokens));
}

/* The copy engine is slow to fill in rows that do not exist, so it copies no more than there are,
 * and with no list starts early enough to end among them. */
UM_INLINE int um_list_copied_tokens(const um_list_block *b, int width) {
    return um_min(width, b->args->m);
}
UM_INLINE int um_list_first_copied(const um_list_block *b, const um_list_item *item, int width) {
    return b->tiles ? item->first_token
                    : um_min(item->first_token, b->args->m - um_list_copied_tokens(b, width));
}

/* The next item is read ahead, so that no role waits for the list. */
typedef struct {
    uint32_t index, count;
    um_list_item next;
} um_list_walk;

/* Past the list's end it gives garbage, from within the list's room. */
UM_INLINE um_list_item um_list_whole_item_at(const um_list_block *b, uint32_t index) {
    const um_list_args *args = b->args;
    const uint32_t part = index / (uint32_t)args->output_blocks;
    const int tile = um_min((int)(part / (uint32_t)args->splits), args->most_tiles - 1);
    um_list_item item = {0, tile * args->tile_tokens, 0, 0, (int)(part % (uint32_t)args->splits)};
    item.tokens = um_min(args->tile_tokens, args->m - item.first_token);
    item.first_output =
        (int)(index % (uint32_t)args->output_blocks) * um_list_block_outputs(b->wave_tiles);
    if (b->tiles) {
        const um_token_tile listed = b->tiles[tile];
        item.expert = listed.expert;
        item.first_token = listed.first;
        item.tokens = listed.tokens;
    }
    return item;
}

UM_INLINE um_list_item um_list_item_at(const um_list_block *b, uint32_t index) {
    const uint32_t whole = (uint32_t)b->args->whole_items;
    const bool is_half = b->wide && index >= whole;
    um_list_item item = um_list_whole_item_at(b, is_half ? whole + (index - whole) / 2 : index);
    if (is_half) {
        const int in_first = (item.tokens + 1) / 2, is_second = (int)((index - whole) % 2);
        item.first_token += is_second ? in_first : 0;
        item.tokens = is_second ? item.tokens - in_first : in_first;
    }
    return item;
}

UM_INLINE um_list_walk um_list_walk_of(const um_list_block *b) {
    um_list_walk walk;
    walk.index = (uint32_t)um_block();
    walk.count = (uint32_t)((b->tiles ? b->tiles->list_length : b->args->most_tiles) *
                            b->args->output_blocks * b->args->splits);
    if (b->wide)
        walk.count += walk.count - (uint32_t)b->args->whole_items;
    walk.next = um_list_item_at(b, walk.index);
    return walk;
}

UM_INLINE um_list_item um_list_take(const um_list_block *b, um_list_walk *walk) {
    const um_list_item item = walk->next;
    walk->index += (uint32_t)um_blocks();
    walk->next = um_list_item_at(b, walk->index);
    return item;
}

#endif
