/* The persistent kernel on the matrix units, for every format and both directions.
 *
 * The weights are the tile's A, scaled and rounded to the dtype, and each wave has outputs of its
 * own, so a weight is decoded once for all of a block's tokens. Activations go through shared
 * memory a stage at a time, and the next stage waits in registers.
 *
 * Going forward, weights never touch shared memory. A lane fetches a whole group of a row, with one
 * load and one scale, and the lanes that share the row take the next groups. Together those are a
 * slice, and its activations are stored in the order that this gives the steps. For the gradient
 * a group lies along the outputs, so it is transposed through shared memory.
 *
 * Needs f16 or bf16, k % 32 == 0, and for the gradient n % 8 == 0. */
#include "linear/gpu/kernels/persistent_block.h"

enum {
    SLICE_TILES = 4 / UM_TILE_WORDS,
    SLICE_DEPTH = SLICE_TILES * UM_GROUP,
    MOST_GROUPS = 4, /* that a thread fetches for a stage */
    PREFETCH_STAGES = 2
};

/* A lane's part of A, for up to a slice. */
typedef struct {
    um_u32x4 at[UM_PERSISTENT_MAX_WAVE_TILES][SLICE_TILES][UM_TILE_A_WORDS];
} wave_weights;

typedef struct {
    um_fetched_group at[MOST_GROUPS];
} fetched_groups;

UM_INLINE bool is_backward(const um_persistent_block *b) { return b->g.form == UM_FORM_BACKWARD; }
UM_INLINE int slice_groups(const um_persistent_block *b) { return b->g.wave_tiles * UM_TILE_ROWS; }

UM_INLINE int thread_groups(const um_persistent_block *b) {
    return is_backward(b) ? b->g.outputs / UM_GROUP * b->g.depth / b->g.threads
                          : um_wave_depth(b) / SLICE_DEPTH * slice_groups(b);
}

/* A thread's group `i` of the stage from `first_step`. */
typedef struct {
    int output, step; /* of its first weight, within the stage */
    um_weight_row row;
    int column;
    bool present;
} group_place;

UM_INLINE group_place place_of(const um_persistent_block *b, int first_step, int i) {
    const um_work_item *item = &b->item;
    group_place place;
    if (is_backward(b)) {
        const uint32_t index = (uint32_t)(um_thread() + i * b->g.threads);
        const uint32_t across = (uint32_t)b->g.outputs / UM_GROUP;
        place.output = (int)(index % across) * UM_GROUP;
        place.step = (int)(index / across);
        place.row = um_weight_row_of(b->io->args, item->expert, first_step + place.step);
        place.column = (int)item->first_output + place.output;
    } else {
        place.output = b->wave_output + i % slice_groups(b) / UM_TILE_ROWS * 16 +
                       um_tile_row(b->lane, i % UM_TILE_ROWS);
        place.step = b->wave_step + i / slice_groups(b) * SLICE_DEPTH +
                     um_tile_word(b->lane) / UM_TILE_WORDS * UM_GROUP;
        place.row = um_weight_row_of(b->io->args, item->expert, item->first_output + place.output);
        place.column = first_step + place.step;
    }
    place.present = place.output < item->outputs && first_step + place.step < b->depth;
    return place;
}

UM_INLINE void fetch_weights(const um_persistent_block *b, int first_step, fetched_groups *groups) {
    UM_UNROLL
    for (int i = 0; i < thread_groups(b); i++) {
        const group_place place = place_of(b, first_step, i);
        groups->at[i] = um_fetch_group(b->io, place.row, place.column, place.present);
    }
}

/* With few tokens, the registers alone do not keep enough bytes on their way. */
UM_INLINE void prefetch_weights(const um_persistent_block *b, int first_step) {
    UM_UNROLL
    for (int i = 0; i < thread_groups(b); i++) {
        const group_place place = place_of(b, first_step, i);
        if (b->g.form == UM_FORM_NARROW && place.present)
            um_prefetch(um_group_codes(b->io, place.row, place.column));
    }
}

UM_INLINE void decode(const um_persistent_block *b, int first_step, const fetched_groups *groups,
                      int i, um_u32x4 *words) {
    const group_place place = place_of(b, first_step, i);
    um_decode_group(b->io, b->tables, b->offset, b->dtype, &groups->at[i], words, place.row,
                    place.column, place.present);
}

/* Tokens that do not exist keep what they held: it reaches only sums that are never stored. */
UM_INLINE void store_activations(const um_persistent_block *b, const um_u32x4 *pieces) {
    const int piece = um_own_piece(b), group = piece / 4 % SLICE_TILES, word = piece % 4;
    const int in_slice = word / UM_TILE_WORDS * 4 + group * UM_TILE_WORDS + word % UM_TILE_WORDS;
    const int place = is_backward(b) ? piece : (piece & -(SLICE_DEPTH / 8)) + in_slice;
    UM_UNROLL
    for (int i = 0; i * um_pass_tokens(b) < b->g.tokens; i++) {
        const int token = i * um_pass_tokens(b) + um_own_token(b);
        if (token < b->item.tokens)
            *(UM_LDS um_u32x4 *)(b->stage + token * b->g.row_bytes + place * 16) =
                um_by_words(pieces[i]);
    }
}

UM_INLINE void store_transposed(const um_persistent_block *b, int first_step,
                                const fetched_groups *groups) {
    UM_UNROLL
    for (int i = 0; i < thread_groups(b); i++) {
        const group_place place = place_of(b, first_step, i);
        UM_LDS uint8_t *to =
            b->stage + um_persistent_weights_at(b->g, place.output) + place.step * 2;
        um_u32x4 words[4];
        decode(b, first_step, groups, i, words);
        UM_UNROLL
        for (int j = 0; j < UM_GROUP; j++)
            *(UM_LDS uint16_t *)(to + j * b->g.row_bytes) =
                (uint16_t)(words[j / 8].at[j % 8 / 2] >> 16 * (j % 2));
    }
}

/* For `count` tiles from `step` of the stage. */
UM_INLINE void load_transposed(const um_persistent_block *b, int step, int count, wave_weights *a) {
    const UM_LDS uint8_t *first = b->stage + um_persistent_weights_at(b->g, b->wave_output) +
                                  step * 2 + um_tile_word(b->lane) * 16;
    UM_UNROLL
    for (int i = 0; i < slice_groups(b); i++) {
        const int tile = i / UM_TILE_ROWS, row = i % UM_TILE_ROWS;
        const UM_LDS um_u32x4 *from =
            (const
             UM_LDS um_u32x4 *)(first + (tile * 16 + um_tile_row(b->lane, row)) * b->g.row_bytes);
        UM_UNROLL
        for (int w = 0; w < count * UM_TILE_WORDS; w++)
            a->at[tile][w / UM_TILE_WORDS][row * UM_TILE_WORDS + w % UM_TILE_WORDS] =
                from[w / UM_TILE_WORDS * 4 + w % UM_TILE_WORDS];
    }
}

UM_INLINE void decode_slice(const um_persistent_block *b, int first_step,
                            const fetched_groups *groups, int slice, wave_weights *a) {
    UM_UNROLL
    for (int i = 0; i < slice_groups(b); i++) {
        const int tile = i / UM_TILE_ROWS, row = i % UM_TILE_ROWS;
        um_u32x4 words[4];
        decode(b, first_step, groups, slice * slice_groups(b) + i, words);
        UM_UNROLL
        for (int w = 0; w < 4; w++)
            a->at[tile][w / UM_TILE_WORDS][row * UM_TILE_WORDS + w % UM_TILE_WORDS] = words[w];
    }
}

/* Of `count` tiles from `step` of the stage. Tokens are skipped a few tiles at a time, so that
 * their loads and products overlap. */
UM_INLINE void add_products(const um_persistent_block *b, const wave_weights *a, int step,
                            int count, um_wave_sums *sums) {
    const bool narrow = b->g.form == UM_FORM_NARROW;
    const int together = narrow ? 1 : 32 / UM_TILE_TOKENS, row_bytes = b->g.row_bytes;
    UM_UNROLL
    for (int first = 0; first < b->g.tokens / UM_TILE_TOKENS; first += together) {
        if (first && first * UM_TILE_TOKENS >= b->item.tokens)
            continue;
        const int tokens = narrow ? b->item.tokens - first * UM_TILE_TOKENS : UM_TILE_TOKENS;
        const UM_LDS uint8_t *from =
            b->stage + step * 2 + um_tile_tokens_offset(b->lane, 0, tokens, row_bytes);
        UM_UNROLL
        for (int i = 0; i < count * together; i++) {
            const int j = i / together, t = first + i % together;
            um_u32x4 x[UM_TILE_WORDS];
            um_tile_load_tokens(x, from + t * UM_TILE_TOKENS * row_bytes + j * 64, row_bytes);
            UM_UNROLL
            for (int tile = 0; tile < b->g.wave_tiles; tile++)
                um_tile_multiply(b->dtype, sums->at[tile][t], a->at[tile][j], x);
        }
    }
}

UM_INLINE void add_stage(const um_persistent_block *b, int first_step, const fetched_groups *groups,
                         um_wave_sums *sums) {
    const int count = um_min(SLICE_TILES, um_wave_depth(b) / UM_GROUP);
    if (b->wave_output >= b->item.outputs || first_step + b->wave_step >= b->depth)
        return;
    UM_UNROLL
    for (int slice = 0; slice * SLICE_DEPTH < um_wave_depth(b); slice++) {
        const int step = b->wave_step + slice * SLICE_DEPTH;
        wave_weights a;
        if (is_backward(b))
            load_transposed(b, step, count, &a);
        else
            decode_slice(b, first_step, groups, slice, &a);
        add_products(b, &a, step, count, sums);
    }
}

UM_INLINE void multiply_item(const um_persistent_block *b) {
    um_wave_sums sums = {{{{0}}}};
    fetched_groups next = {0};
    um_u32x4 pieces[UM_MOST_PIECES];
    fetch_weights(b, 0, &next);
    um_fetch_activations(b, 0, pieces);
    UM_UNROLL
    for (int stage = 1; stage <= PREFETCH_STAGES; stage++)
        prefetch_weights(b, stage * b->g.depth);
    UM_NO_UNROLL
    for (int step = 0; step < b->depth; step += b->g.depth) {
        um_await_activations(b, pieces);
        const fetched_groups groups = next;
        um_barrier();
        store_activations(b, pieces);
        if (is_backward(b))
            store_transposed(b, step, &groups);
        fetch_weights(b, step + b->g.depth, &next);
        um_fetch_activations(b, step + b->g.depth, pieces);
        prefetch_weights(b, step + (PREFETCH_STAGES + 1) * b->g.depth);
        um_barrier();
        add_stage(b, step, &groups, &sums);
    }
    um_finish_sums(b, &sums);
}

UM_INLINE void multiply_items(um_persistent_geometry g, int dtype, const um_persistent_operands *io,
                              UM_LDS uint8_t *shared) {
    um_persistent_block b = um_persistent_block_of(g, dtype, io, shared);
    um_wait_for_inputs();
    b.offset = um_nested_offset(io);
    um_fill_weight_tables(io, g.threads, b.tables);
    while (um_next_work(io, g.tokens, g.outputs, &b.item))
        multiply_item(&b);
}

#define ENTRY(name, form, dtype)                                                                   \
    UM_KERNEL(UM_PERSISTENT_THREADS(UM_TARGET), UM_PERSISTENT_RESIDENT(form))                      \
    name(UM_PERSISTENT_PARAMETERS) {                                                               \
        const um_persistent_operands io = UM_PERSISTENT_OPERANDS;                                  \
        multiply_items(um_persistent_geometry_of(UM_TARGET, form), UM_KERNEL_##dtype, &io,         \
                       UM_GIVEN_SHARED);                                                           \
    }

/* A back end that compiles at run time asks for one um_dtype at a time. */
#if !defined(UM_PROGRAM_DTYPE) || UM_PROGRAM_DTYPE == 2
UM_PERSISTENT_F16_VARIANTS(ENTRY)
#endif
#if !defined(UM_PROGRAM_DTYPE) || UM_PROGRAM_DTYPE == 3
UM_PERSISTENT_BF16_VARIANTS(ENTRY)
#endif
