/* What one block of the Hopper kernel works on. */
#ifndef UM_LINEAR_HOPPER_BLOCK_H
#define UM_LINEAR_HOPPER_BLOCK_H

#include "linear/gpu/kernels/matrix_block.h"

#include "linear/gpu/kernels/hopper_geometry.h"

#ifdef UM_SIMULATED
#include "models/hopper.h"
#else
#include "kernel/vendor/hopper_ptx.h"
#endif

/* Partial barriers. At the first two the copying wave says that the mbarriers are set up, and does
 * not wait. */
enum {
    UM_HOPPER_MULTIPLIERS_READY = 1,
    UM_HOPPER_SCALE_LOADERS_READY = 2,
    UM_HOPPER_RING_DONE = 3,
    UM_HOPPER_SUMS_SHARED = 4,
    UM_HOPPER_REGISTERS_RETURNED = 5
};

typedef struct {
    um_matrix_block b;
    const um_hopper_args *args;
    um_hopper_shared *shared;
    uint8_t *ring;
    int wave, stage_bytes;
    int span_shift; /* log2 of the slices in a span */
} um_hopper_block;

UM_INLINE um_hopper_block um_hopper_block_of(int tokens, int dtype, int group,
                                             const um_hopper_args *args, um_matrix_operands io) {
    const int shift = um_hopper_row_wave_shift(tokens, args->row_shift);
    const um_matrix_geometry g = um_hopper_geometry_of(tokens, args->row_shift);
    um_hopper_block h;
    h.b = um_matrix_block_of(g, dtype, group, &args->matrix, io);
    /* The copy engine is slow to fill in rows that do not exist. So the last block may repeat a few
     * tokens of the one before, and store the same results. */
    const int64_t even_start =
        (int64_t)((uint32_t)h.b.first_token / (uint32_t)tokens) * args->block_tokens;
    h.b.first_token = um_min64(even_start, args->matrix.m - args->block_tokens);
    h.b.tokens = args->block_tokens;
    h.args = args;
    h.shared = (um_hopper_shared *)io.shared;
    h.ring = io.shared + sizeof(um_hopper_shared);
    h.wave = um_uniform(um_thread() / 32);
    h.stage_bytes = um_hopper_stage_bytes(tokens, args->matrix.block_rows);
    h.span_shift = 5 - args->row_shift;
    /* Waves four apart share a scheduler. Shifting the second four evens out a short block. */
    h.b.row_wave = (h.wave + (um_hopper_is_few(tokens) ? h.wave / 4 : 0)) & (g.row_waves - 1);
    h.b.depth_wave = h.wave >> shift;
    return h;
}

UM_INLINE bool um_hopper_is_mxfp4(const um_hopper_block *h) { return h->b.group == 32; }

UM_INLINE int um_hopper_scale_stride(const um_hopper_block *h) {
    return (1 << h->span_shift) + UM_HOPPER_SPAN_PADDING;
}

/* A place in a ring, and the parity of its round. */
typedef struct {
    int slot, parity;
} um_ring_place;

UM_INLINE void um_ring_advance(um_ring_place *place, int slots) {
    if (++place->slot == slots) {
        place->slot = 0;
        place->parity ^= 1;
    }
}

/* One arrival for the whole wave. */
UM_INLINE void um_hopper_release(uint64_t *barrier, int lane) {
    um_ptx_converge();
    if (lane == 0)
        um_ptx_mbarrier_arrive(barrier);
}

/* Where the copy engine puts 16-byte piece `piece` of a row, so that columns span the banks. */
UM_INLINE int um_hopper_swizzle(int row, int piece) {
    return row * UM_HOPPER_ROW_BYTES + (piece ^ row % 8) * 16;
}

/* The two values of the byte of `word` that `pick` has a factor of 128 for. */
UM_INLINE uint32_t um_hopper_decode(const um_hopper_block *h, uint32_t word, uint32_t pick,
                                    int own_copy) {
    return *(const uint32_t *)((const uint8_t *)h->shared->table +
                               um_ptx_dp4a(word, pick, (uint32_t)own_copy));
}

/* With the activations in their own order, wgmma needs byte t of every word from lane t of a quad.
 */
UM_INLINE uint32_t um_hopper_own_pick(int lane) {
    return (uint32_t)um_keep((int)(128u << lane % 4 * 8));
}

/* For each register of a slice's four wgmma, the word that has its byte. A lane has two rows. */
UM_INLINE void um_hopper_load_words(const uint8_t *codes, const int *rows, int slice,
                                    uint32_t *words) {
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        const int piece = i / 2, row = i % 2;
        const um_u32x4 four = *(const um_u32x4 *)(codes + (rows[row] ^ (slice * 2 + piece) * 16));
        UM_UNROLL
        for (int j = 0; j < 4; j++)
            words[piece * 8 + j * 2 + row] = four.at[j];
    }
}

/* Where in shared memory a multiplying lane starts to read. */
typedef struct {
    int table;
    int codes, tokens; /* within a stage */
    int scales;        /* within a span, in floats */
    uint32_t pick;
} um_hopper_reader;

#endif
