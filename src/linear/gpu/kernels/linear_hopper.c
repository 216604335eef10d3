/* y = x * W^T on Hopper, straight from bitsandbytes' bytes or MXFP4's.
 *
 * The arithmetic is that of matrix_multiply.h. But here the copy engine fills the ring, and
 * mbarriers guard each stage, so waves drift apart and keep shared memory busy where a block-wide
 * barrier would drain it.
 *
 * Needs f16 or bf16, k % 64 == 0, and block >= 64 or MXFP4 with plain scales. */
#include "linear/gpu/kernels/hopper_few.h"
#include "linear/gpu/kernels/hopper_load.h"
#include "linear/gpu/kernels/hopper_many.h"
#include "linear/gpu/kernels/matrix_finish.h"

/* The ring holds a whole number of strides, so a wave meets every phase of the stages it uses. */
UM_INLINE void multiply_stages(const um_hopper_block *h, um_matrix_sums *sums) {
    const int tokens = h->b.g.tokens, stride = um_hopper_turn_stride(tokens, h->args->row_shift);
    const int end = h->b.depth >> 6, ring_slices = h->args->stages * UM_HOPPER_STAGE_SLICES;
    const um_hopper_reader reader =
        um_hopper_is_few(tokens) ? um_hopper_few_reader(h) : um_hopper_many_reader(h);
    um_hopper_parts parts = {{{0}}};
    int slice = h->b.depth_wave * um_hopper_turn_slices(tokens), place = slice, parity = 0;
    UM_NO_UNROLL
    for (int span = 0, first = 0; first < end; span++, first += 1 << h->span_shift) {
        um_ptx_mbarrier_wait(&h->shared->span_full[span & 1], span >> 1 & 1);
        UM_NO_UNROLL
        for (; slice < um_min(end, first + (1 << h->span_shift)); slice += stride) {
            const int slot = (int)((uint32_t)place / UM_HOPPER_STAGE_SLICES);
            const uint8_t *stage = h->ring + slot * h->stage_bytes;
            const float *scales = h->shared->spans[span & 1] + (slice - first);
            um_ptx_mbarrier_wait(&h->shared->stage_full[slot], parity);
            if (um_hopper_is_few(tokens))
                um_hopper_few_turn(h, &reader, sums, stage, place & (UM_HOPPER_STAGE_SLICES - 1),
                                   scales);
            else if (um_hopper_is_mxfp4(h))
                um_hopper_many_mxfp4_turn(h, &reader, (float *)sums, stage, scales);
            else
                um_hopper_many_turn(h, &reader, sums, &parts, stage, scales);
            um_hopper_release(&h->shared->stage_free[slot], h->b.lane);
            place += stride;
            if (place >= ring_slices) {
                place -= ring_slices;
                parity ^= 1;
            }
        }
        um_ptx_mbarrier_arrive(&h->shared->span_free[span & 1]);
    }
}

/* Where the sums have room of their own, a wave that is done need not wait for the others. */
UM_INLINE void multiply_and_share(const um_hopper_block *h, const um_matrix_block *finishing) {
    um_matrix_sums sums = {{{{0}}}};
    um_matrix_fill_table(&h->b);
    um_ptx_partial_barrier(UM_HOPPER_MULTIPLIERS_READY, UM_HOPPER_WAVES * 32 + 32);
    um_wait_for_inputs();
    multiply_stages(h, &sums);
    um_ptx_converge();
    if (!h->args->sums_at)
        um_ptx_partial_barrier(UM_HOPPER_RING_DONE, UM_HOPPER_WAVES * 32);
    um_matrix_spill_sums(finishing, &sums, um_hopper_is_few(h->b.g.tokens));
}

UM_INLINE void multiply(int tokens, int dtype, int group, const um_hopper_args *args,
                        um_matrix_operands io) {
    const um_hopper_block h = um_hopper_block_of(tokens, dtype, group, args, io);
    const bool borrows = tokens == 24 && !um_hopper_is_mxfp4(&h); /* or it would spill */
    um_matrix_block finishing = h.b;
    finishing.io.shared += args->sums_at;
    if (h.wave < UM_HOPPER_WAVES) {
        if (borrows)
            um_ptx_borrow_registers(false);
        multiply_and_share(&h, &finishing);
        if (borrows) {
            um_ptx_return_registers();
            um_ptx_partial_arrive(UM_HOPPER_REGISTERS_RETURNED, UM_HOPPER_THREADS);
        }
    } else {
        if (borrows)
            um_ptx_lend_registers(false);
        if (h.wave == UM_HOPPER_WAVES)
            um_hopper_copy_stages(&h);
        else
            um_hopper_load_scales(&h, um_thread() - (UM_HOPPER_WAVES + 1) * 32);
        um_ptx_converge();
        if (borrows) { /* any sooner, it might take them before they are borrowed */
            um_ptx_partial_barrier(UM_HOPPER_REGISTERS_RETURNED, UM_HOPPER_THREADS);
            um_ptx_reclaim_registers();
        }
    }
    um_barrier();
    /* The hardware needs no second barrier. But after wgmma, compute-sanitizer's racecheck (CUDA
     * 13.0) reports a race across the one above, which would bury any real one. */
    if (!um_hopper_is_few(tokens))
        um_ptx_partial_barrier(UM_HOPPER_SUMS_SHARED, UM_HOPPER_THREADS);
    um_matrix_finish(&finishing);
}

#define ENTRY(name, tokens, dtype, group)                                                          \
    UM_KERNEL(UM_HOPPER_THREADS, 1)                                                                \
    name(UM_PACKED_BUFFERS, UM_BUFFER(const uint8_t, bias), UM_BUFFER(uint8_t, y),                 \
         UM_MAPPED_ARGS(um_hopper_args)) {                                                         \
        const um_matrix_operands io = {UM_PACKED_VIEW, 0, UM_AT(bias),                             \
                                       UM_AT(y),       0, UM_GIVEN_SHARED};                        \
        multiply(tokens, UM_KERNEL_##dtype, group, UM_GIVEN_ARGS, io);                             \
    }
UM_HOPPER_VARIANTS(ENTRY)
