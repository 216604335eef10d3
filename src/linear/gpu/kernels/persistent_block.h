/* What the persistent kernels on matrix units share: a block's state, fetching its activations,
 * and finishing its sums. */
#ifndef UM_LINEAR_PERSISTENT_BLOCK_H
#define UM_LINEAR_PERSISTENT_BLOCK_H

#include "kernel/tile.h"

#include "linear/gpu/kernels/persistent_geometry.h"
#include "linear/gpu/kernels/persistent_groups.h"

enum { UM_MOST_PIECES = 8 }; /* of 16 bytes of activations, that a thread fetches for a stage */

typedef struct {
    um_persistent_geometry g; /* a constant */
    int dtype;
    const um_persistent_operands *io;
    um_work_item item;
    UM_LDS um_weight_tables *tables;
    UM_LDS uint8_t *stage;
    float offset; /* um_nested_offset */
    int depth;
    int lane, wave_output, wave_step;
} um_persistent_block;

typedef struct {
    float at[UM_PERSISTENT_MAX_WAVE_TILES][UM_LIST_MOST_TOKENS / UM_TILE_TOKENS][UM_TILE_SUMS];
} um_wave_sums;

UM_INLINE int um_wave_depth(const um_persistent_block *b) { return b->g.depth / b->g.depth_waves; }

UM_INLINE um_persistent_block um_persistent_block_of(um_persistent_geometry g, int dtype,
                                                     const um_persistent_operands *io,
                                                     UM_LDS uint8_t *shared) {
    um_persistent_block b = {0};
    b.g = g;
    b.dtype = dtype;
    b.io = io;
    b.tables = (UM_LDS um_weight_tables *)shared;
    b.stage = shared + sizeof(um_weight_tables);
    b.depth = (int)io->args->depth;
    b.lane = um_thread() & (UM_WAVE - 1);
    b.wave_output = um_wave() / g.depth_waves * g.wave_tiles * 16;
    b.wave_step = um_wave() % g.depth_waves * um_wave_depth(&b);
    return b;
}

/* A thread copies the same piece of every few tokens. */
UM_INLINE int um_token_pieces(const um_persistent_block *b) { return b->g.depth / 8; }
UM_INLINE int um_pass_tokens(const um_persistent_block *b) {
    return b->g.threads / um_token_pieces(b);
}
UM_INLINE int um_own_piece(const um_persistent_block *b) {
    return um_thread() & (um_token_pieces(b) - 1);
}
UM_INLINE int um_own_token(const um_persistent_block *b) {
    return (int)((uint32_t)um_thread() / (uint32_t)um_token_pieces(b));
}

/* Or clang copies them as bytes, through scratch memory. */
UM_INLINE um_u32x4 um_by_words(um_u32x4 piece) {
    const um_u32x4 words = {{piece.at[0], piece.at[1], piece.at[2], piece.at[3]}};
    return words;
}

/* Steps past the end are zero. */
UM_INLINE void um_fetch_activations(const um_persistent_block *b, int first_step,
                                    um_u32x4 *pieces) {
    const int step = first_step + um_own_piece(b) * 8;
    const int64_t first = (b->item.first_token + um_own_token(b)) * b->depth + step;
    const um_u32x4 zeros = {{0, 0, 0, 0}};
    UM_UNROLL
    for (int i = 0; i * um_pass_tokens(b) < b->g.tokens; i++) {
        pieces[i] = zeros;
        if (i * um_pass_tokens(b) + um_own_token(b) < b->item.tokens && step < b->depth)
            pieces[i] = um_by_words(
                *(const UM_GLOBAL um_u32x4 *)(b->io->in + first * 2 +
                                              (int64_t)b->depth * (i * um_pass_tokens(b) * 2)));
    }
}

UM_INLINE void um_await_activations(const um_persistent_block *b, const um_u32x4 *pieces) {
    um_await(pieces[(b->g.tokens - 1) / um_pass_tokens(b)].at[0]);
}

UM_INLINE void um_share_sums(const um_persistent_block *b, const um_wave_sums *sums,
                             int first_token) {
    const um_sums_layout layout = um_persistent_sums_layout(b->g);
    UM_UNROLL
    for (int t = 0; t < b->g.tokens / UM_TILE_TOKENS; t++) {
        const int token = t * UM_TILE_TOKENS % layout.tokens;
        if (t * UM_TILE_TOKENS - token != first_token)
            continue;
        UM_UNROLL
        for (int i = 0; i < b->g.wave_tiles * UM_TILE_SUMS; i++) {
            const int tile = i / UM_TILE_SUMS, sum = i % UM_TILE_SUMS;
            ((UM_LDS float *)b->stage)[um_sum_place(
                layout, b->wave_step / um_wave_depth(b), token + um_tile_sum_token(b->lane, sum),
                b->wave_output + tile * 16 + um_tile_sum_row(b->lane, sum))] =
                sums->at[tile][t][sum];
        }
    }
}

UM_INLINE void um_finish_sums(const um_persistent_block *b, const um_wave_sums *sums) {
    const um_sums_layout layout = um_persistent_sums_layout(b->g);
    UM_NO_UNROLL
    for (int token = 0; token < b->item.tokens; token += layout.tokens) {
        um_barrier();
        um_share_sums(b, sums, token);
        um_barrier();
        um_work_finish(b->io, &b->item, b->g.threads, layout, (UM_LDS float *)b->stage, token);
    }
}

#endif
