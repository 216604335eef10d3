/* The lane of the persistent Hopper kernel that copies codes and activations. */
#ifndef UM_LINEAR_HOPPER_LIST_COPY_H
#define UM_LINEAR_HOPPER_LIST_COPY_H

#include "linear/gpu/kernels/hopper_list_block.h"

/* Waits for the next slot of a ring, and returns the barrier that its copies report to. */
UM_INLINE uint64_t *um_list_claim(um_list_barriers *ring, um_ring_place place, int bytes) {
    um_ptx_mbarrier_wait(&ring->free[place.slot], place.parity ^ 1);
    um_ptx_mbarrier_expect(&ring->full[place.slot], bytes);
    return &ring->full[place.slot];
}

/* The activations of one stage. Slices that lie wholly past the end are left out. */
UM_INLINE void um_list_copy_tokens(const um_list_block *b, const um_list_item *item, int step,
                                   um_ring_place *place) {
    const int index = um_list_item_width_index(b, item), width = um_list_width(index);
    const int slice_bytes = width * UM_HOPPER_ROW_BYTES;
    const int copied_bytes = um_list_copied_tokens(b, width) * UM_HOPPER_ROW_BYTES;
    const int first_token = um_list_first_copied(b, item, width);
    const int end = um_min(step + UM_HOPPER_DEPTH, um_list_depth(b));
    UM_NO_UNROLL
    while (step < end) {
        const int slices = um_min((end - step + 63) >> 6, um_list_slot_slices(width));
        uint64_t *full =
            um_list_claim(&um_list_shared_of(b)->tokens, *place, slices * copied_bytes);
        UM_NO_UNROLL
        for (int slice = 0; slice < slices; slice++, step += 64)
            um_ptx_copy_box(um_list_tokens(b, place->slot) + slice * slice_bytes,
                            &b->args->activations[index], step * 2, first_token, full);
        um_ring_advance(place, b->args->token_slots);
    }
}

/* The copy engine writes zeros for what lies outside the arrays. */
UM_INLINE void um_list_copy_stages(const um_list_block *b) {
    um_ring_place codes = {0, 0}, tokens = {0, 0};
    for (um_list_walk walk = um_list_walk_of(b); walk.index < walk.count;) {
        const um_list_item item = um_list_take(b, &walk);
        UM_NO_UNROLL
        for (int step = um_list_first_step(b, &item); step < um_list_end_step(b, &item);
             step += UM_HOPPER_DEPTH) {
            const int row = b->backward ? step : item.first_output;
            const int column = b->backward ? item.first_output : step;
            uint64_t *full = um_list_claim(&um_list_shared_of(b)->codes, codes,
                                           um_list_code_bytes(b->wave_tiles));
            um_ptx_copy_box(um_list_codes(b, codes.slot), &b->args->codes, column >> 1,
                            item.expert * b->args->n + row, full);
            um_ring_advance(&codes, b->args->code_stages);
            um_list_copy_tokens(b, &item, step, &tokens);
        }
    }
}

#endif
