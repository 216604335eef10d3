/* Products over a list of tiles on Hopper, in both directions, for every 4-bit format.
 *
 * Eight waves decode weights into registers, scale them there, and give them to wgmma, which reads
 * the activations from shared memory. One wave drives the copy engine and three stage the scales;
 * they run ahead into the next item while the last is stored.
 *
 * A byte of codes is decoded by a lookup, or for MXFP4 in bf16 by moving its bits, which leaves
 * shared memory to wgmma. A *wide* variant uses each decoded weight for up to 256 tokens, and so
 * has time to pick its codes in the activations' own order. It serves forward products with no
 * list.
 *
 * Needs f16 or bf16, k % 32 == 0 and an even n, or backward n % 8 == 0. */
#include "linear/gpu/kernels/hopper_list_copy.h"
#include "linear/gpu/kernels/hopper_list_multiply.h"
#include "linear/gpu/kernels/hopper_list_scales.h"
#include "linear/gpu/kernels/steps.h"

UM_INLINE void set_up_barriers(const um_list_block *b) {
    um_list_shared *shared = um_list_shared_of(b);
    if (b->lane < UM_HOPPER_MAX_STAGES) {
        um_ptx_mbarrier_init(&shared->codes.full[b->lane], 1);
        um_ptx_mbarrier_init(&shared->tokens.full[b->lane], 1);
        um_ptx_mbarrier_init(&shared->spans.full[b->lane], UM_HOPPER_SCALE_THREADS);
        um_ptx_mbarrier_init(&shared->codes.free[b->lane], UM_HOPPER_WAVES);
        um_ptx_mbarrier_init(&shared->tokens.free[b->lane], UM_HOPPER_WAVES);
        um_ptx_mbarrier_init(&shared->spans.free[b->lane], UM_HOPPER_WAVES);
    }
    if (b->lane < 2)
        shared->large_span[b->lane] = ~0u;
    if (b->lane < UM_LIST_WIDTHS && b->lane <= um_list_width_index(b->args->tile_tokens))
        um_ptx_prefetch_map(&b->args->activations[b->lane]);
    if (b->lane == 0)
        um_ptx_prefetch_map(&b->args->codes);
    um_ptx_publish_mbarriers();
}

/* With no list, the first item is known while the kernel before still drains. */
UM_INLINE void prefetch_first_item(const um_list_block *b, int thread) {
    const um_packed_args *weight = &b->args->weight;
    const um_list_item item = um_list_item_at(b, (uint32_t)um_block());
    const int step = um_list_first_step(b, &item), row = item.first_output + thread;
    if (thread == 0)
        um_ptx_prefetch_box(&b->args->codes, step >> 1, row);
    if (row >= b->args->n || weight->grid.layout != UM_KERNEL_SCALES_PLAIN)
        return;
    const int64_t scale = ((int64_t)row * b->args->k + step) >> weight->block_shift;
    const bool is_byte = um_format_is_microscaled(weight->format) || b->weight.nested_scales;
    um_prefetch(b->weight.scales + scale * (is_byte ? 1 : 4));
    if (b->weight.nested_scales)
        um_prefetch(b->weight.nested_scales + (scale >> 8));
}

/* With two tiles or a wide one, the sums alone take 128 registers, so the loading waves lend
 * theirs. */
UM_INLINE void run_roles(const um_list_block *b) {
    const bool borrows = b->wave_tiles > 1 || b->wide;
    if (b->wide && b->wave >= UM_HOPPER_WAVES)
        prefetch_first_item(b, um_thread() - UM_HOPPER_WAVES * 32);
    if (b->wave == UM_HOPPER_WAVES)
        set_up_barriers(b);
    else if (b->wave < UM_HOPPER_WAVES && !b->by_bits)
        um_list_fill_table(b);
    um_barrier();
    um_wait_for_inputs();
    if (b->wave < UM_HOPPER_WAVES) {
        if (borrows)
            um_ptx_borrow_registers(b->wide);
        um_list_multiply(b);
    } else {
        if (borrows)
            um_ptx_lend_registers(b->wide);
        if (b->wave > UM_HOPPER_WAVES)
            um_list_load_scales(b, um_thread() - (UM_HOPPER_WAVES + 1) * 32);
        else if (um_ptx_elect())
            um_list_copy_stages(b);
    }
}

#define ENTRY(name, dtype, by_bits, wave_tiles, wide, backward)                                    \
    UM_KERNEL(UM_HOPPER_THREADS, 1)                                                                \
    name(UM_PACKED_BUFFERS, UM_BUFFER(const uint8_t, bias), UM_BUFFER(uint8_t, out),               \
         UM_BUFFER(const um_token_tile, tiles), UM_MAPPED_ARGS(um_list_args)) {                    \
        const um_list_block b = {                                                                  \
            UM_KERNEL_##dtype, by_bits,       wave_tiles,      wide,                               \
            backward,          UM_GIVEN_ARGS, UM_PACKED_VIEW,  UM_AT(bias),                        \
            UM_AT(out),        UM_AT(tiles),  UM_GIVEN_SHARED, um_uniform(um_thread() / 32),       \
            um_thread() % 32};                                                                     \
        run_roles(&b);                                                                             \
    }
UM_LIST_VARIANTS(ENTRY)

/* For `linear`, whose activations no gather has ordered. */
UM_KERNEL(UM_ORDER_THREADS, 4)
um_order_steps(UM_BUFFER(const uint8_t, in), UM_BUFFER(uint8_t, out), UM_ARGS(um_order_args)) {
    const um_order_args *args = UM_GIVEN_ARGS;
    const int64_t first = ((int64_t)um_block() * UM_ORDER_THREADS + um_thread()) * 8;
    float values[8];
    um_wait_for_inputs();
    if (first >= args->count)
        return;
    um_load8(UM_AT(in), args->dtype, first, values);
    um_store_steps(UM_AT(out), args->dtype, args->order, args->count, 0, first, values);
}
