/* The multiplying waves of the persistent Hopper kernel. */
#ifndef UM_LINEAR_HOPPER_LIST_MULTIPLY_H
#define UM_LINEAR_HOPPER_LIST_MULTIPLY_H

#include "linear/gpu/kernels/hopper_ending.h"
#include "linear/gpu/kernels/hopper_list_decode.h"

typedef struct {
    um_list_reader reader;
    um_ring_place codes, tokens;
    uint32_t spans; /* used so far; they alternate between two slots */
    int held_slot;  /* the oldest of activations that is not yet given back */
} um_list_state;

typedef struct {
    float at[UM_LIST_WIDE_MOST_TOKENS / 2];
} um_list_sums;

UM_INLINE int um_list_first_sum(int tile) { return tile * (UM_LIST_MOST_TOKENS / 2); }

UM_INLINE void um_list_release_tokens(const um_list_block *b, um_list_state *state) {
    um_hopper_release(&um_list_shared_of(b)->tokens.free[state->held_slot], b->lane);
    state->held_slot = state->held_slot + 1 == b->args->token_slots ? 0 : state->held_slot + 1;
}

UM_INLINE const uint8_t *um_list_acquire_tokens(const um_list_block *b, um_list_state *state) {
    const int slot = state->tokens.slot;
    um_ptx_mbarrier_wait(&um_list_shared_of(b)->tokens.full[slot], state->tokens.parity);
    um_ring_advance(&state->tokens, b->args->token_slots);
    return um_list_tokens(b, slot);
}

UM_INLINE void um_list_await_codes(const um_list_block *b, const um_list_state *state) {
    um_ptx_mbarrier_wait(&um_list_shared_of(b)->codes.full[state->codes.slot], state->codes.parity);
}

UM_INLINE void um_list_release_codes(const um_list_block *b, um_list_state *state) {
    um_hopper_release(&um_list_shared_of(b)->codes.free[state->codes.slot], b->lane);
    um_ring_advance(&state->codes, b->args->code_stages);
}

UM_INLINE void um_list_await_sums(const um_list_block *b, int width, um_list_sums *sums) {
    UM_UNROLL
    for (int tile = 0; tile < b->wave_tiles; tile++)
        um_ptx_wgmma_wait(0, sums->at + um_list_first_sum(tile), width / 2);
}

/* A turn is one slice of one tile, and four wgmma. It is decoded while the one before multiplies.
 */
typedef struct {
    um_list_slice loaded;
    uint32_t pairs[16];
} um_list_turn;

UM_INLINE void um_list_decode_turn(const um_list_block *b, const um_list_state *state,
                                   const uint8_t *scales, int slice, int tile,
                                   um_list_turn *decoded) {
    if (!b->backward || !tile)
        decoded->loaded = um_list_load_slice(b, &state->reader, um_list_codes(b, state->codes.slot),
                                             scales, slice, tile);
    UM_UNROLL
    for (int i = 0; i < 16; i++)
        decoded->pairs[i] = um_list_decode(b, &state->reader, &decoded->loaded, tile, i);
}

UM_INLINE void um_list_scale_turn(const um_list_block *b, const um_list_turn *decoded,
                                  bool may_be_large, uint32_t *weights) {
    UM_UNROLL
    for (int i = 0; i < 16; i++) {
        const uint32_t factors = um_list_factor_of(b, &decoded->loaded, i);
        weights[i] = um_ptx_multiply_pairs(b->dtype, decoded->pairs[i], factors);
        if (may_be_large)
            weights[i] =
                um_ptx_multiply_pairs(b->dtype, weights[i], um_bits_second_factors(factors));
    }
}

UM_INLINE void um_list_start_products(const um_list_block *b, int width, float *sums,
                                      const uint32_t *weights, const uint8_t *tokens, int slice) {
    um_ptx_wgmma_fence();
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        um_ptx_wgmma(b->dtype, width, sums, weights + i * 4, tokens,
                     slice * width * UM_HOPPER_ROW_BYTES + i * 32, true);
    um_ptx_wgmma_commit();
}

/* No wgmma may still run when a loop repeats, or the compiler waits for every one. So the next
 * stage's first turn is decoded here, into `next`, while the last of them finish. */
UM_INLINE void um_list_add_stage(const um_list_block *b, um_list_state *state, int width,
                                 bool is_last, const uint8_t *scales, um_list_turn *next,
                                 um_list_sums *sums) {
    const int tiles = b->wave_tiles, turns = UM_HOPPER_STAGE_SLICES * tiles;
    const int slot_turns = um_list_slot_slices(width) * tiles;
    const uint8_t *tokens = b->memory;
    uint32_t weights[2][16];
    UM_UNROLL
    for (int turn = 0; turn < turns; turn++) {
        if (turn > 1)
            um_ptx_wgmma_wait(1, 0, 0);
        if (turn > 1 && (turn - 1) % slot_turns == 0)
            um_list_release_tokens(b, state);
        um_list_scale_turn(b, next, false, weights[turn % 2]);
        if (turn + 1 < turns)
            um_list_decode_turn(b, state, scales, (turn + 1) / tiles, (turn + 1) % tiles, next);
        if (turn % slot_turns == 0)
            tokens = um_list_acquire_tokens(b, state);
        um_list_start_products(b, width, sums->at + um_list_first_sum(turn % tiles),
                               weights[turn % 2], tokens, turn % slot_turns / tiles);
    }
    um_list_release_codes(b, state);
    if (!is_last) {
        um_list_await_codes(b, state);
        um_list_decode_turn(b, state, scales + um_list_stage_scale_bytes(b), 0, 0, next);
    }
    um_list_await_sums(b, width, sums);
    um_list_release_tokens(b, state);
    if (slot_turns == 1)
        um_list_release_tokens(b, state);
}

/* For a short last stage, and for large scales: a slice at a time, with nothing left running. */
UM_INLINE void um_list_add_stage_slowly(const um_list_block *b, um_list_state *state, int width,
                                        int steps, const uint8_t *scales, um_list_sums *sums) {
    const int slot_slices = um_list_slot_slices(width);
    const uint8_t *tokens = b->memory;
    um_list_await_codes(b, state);
    UM_NO_UNROLL
    for (int slice = 0; slice * 64 < steps; slice++) {
        um_list_turn decoded;
        uint32_t weights[2][16];
        tokens = slice % slot_slices ? tokens + width * UM_HOPPER_ROW_BYTES
                                     : um_list_acquire_tokens(b, state);
        UM_UNROLL
        for (int tile = 0; tile < b->wave_tiles; tile++) {
            um_list_decode_turn(b, state, scales, slice, tile, &decoded);
            um_list_scale_turn(b, &decoded, b->by_bits, weights[tile]);
            um_list_start_products(b, width, sums->at + um_list_first_sum(tile), weights[tile],
                                   tokens, 0);
        }
        um_list_await_sums(b, width, sums);
        if ((slice + 1) % slot_slices == 0 || (slice + 1) * 64 >= steps)
            um_list_release_tokens(b, state);
    }
    um_list_release_codes(b, state);
}

UM_INLINE void um_list_add_span(const um_list_block *b, um_list_state *state, int width, int steps,
                                um_list_sums *sums) {
    um_list_shared *shared = um_list_shared_of(b);
    const int slot = state->spans & 1, stride = um_list_stage_scale_bytes(b);
    const uint8_t *scales = um_list_span(b, slot);
    um_ptx_mbarrier_wait(&shared->spans.full[slot], state->spans >> 1 & 1);
    const bool is_large = b->by_bits && um_uniform(shared->large_span[slot] == state->spans);
    if (steps >= UM_HOPPER_DEPTH && !is_large) {
        um_list_turn next;
        um_list_await_codes(b, state);
        um_list_decode_turn(b, state, scales, 0, 0, &next);
        UM_NO_UNROLL
        for (; steps >= UM_HOPPER_DEPTH; steps -= UM_HOPPER_DEPTH, scales += stride)
            um_list_add_stage(b, state, width, steps < 2 * UM_HOPPER_DEPTH, scales, &next, sums);
    }
    UM_NO_UNROLL
    for (; steps > 0; steps -= UM_HOPPER_DEPTH, scales += stride)
        um_list_add_stage_slowly(b, state, width, um_min(steps, UM_HOPPER_DEPTH), scales, sums);
    um_hopper_release(&shared->spans.free[slot], b->lane);
    state->spans++;
}

/* A lane has two neighbouring outputs of each tile, for two of every eight tokens. */
UM_INLINE int um_list_own_output(const um_list_block *b, const um_list_item *item, int tile) {
    return item->first_output + b->wave * b->wave_tiles * 16 +
           (b->backward ? b->lane / 4 * 4 + tile * 2 : tile * 16 + b->lane / 4 * 2);
}

UM_INLINE uint32_t um_list_load_biases(const um_list_block *b, const um_list_item *item, int tile) {
    const int output = um_list_own_output(b, item, tile);
    return !b->backward && b->bias && output < b->args->n
               ? ((const uint32_t *)b->bias)[((int64_t)item->expert * b->args->n + output) >> 1]
               : 0;
}

UM_INLINE void um_list_store(const um_list_block *b, const um_list_item *item, int width, int kind,
                             const uint32_t *biases, const um_list_sums *sums) {
    const int outputs = um_list_outputs(b);
    const int own_token =
        b->lane % 4 * 2 + um_list_first_copied(b, item, width) - item->first_token;
    const bool swapped = b->backward
                             ? !b->by_bits && !um_format_is_microscaled(b->args->weight.format)
                             : b->lane >= 16;
    UM_UNROLL
    for (int tile = 0; tile < b->wave_tiles; tile++) {
        const int output = um_list_own_output(b, item, tile);
        const int tokens = output < outputs ? item->tokens : 0;
        const int64_t first =
            ((int64_t)item->split * b->args->m + item->first_token + own_token) * (outputs >> 1) +
            um_ending_column(&b->args->ending, kind, output);
        UM_UNROLL
        for (int i = 0; i < width / 4; i++) {
            const int token = i / 2 * 8 + i % 2;
            const float *own = &sums->at[um_list_first_sum(tile) + i / 2 * 4 + i % 2];
            const float low = (swapped ? own[2] : own[0]) + um_unpack(b->dtype, biases[tile], 0);
            const float high = (swapped ? own[0] : own[2]) + um_unpack(b->dtype, biases[tile], 1);
            if ((uint32_t)(own_token + token) < (uint32_t)tokens)
                um_ending_store(&b->args->ending, kind, b->dtype, b->out,
                                first + (int64_t)token * (outputs >> 1), low, high);
        }
    }
}

UM_INLINE void um_list_multiply_item(const um_list_block *b, um_list_state *state,
                                     const um_list_item *item, int width) {
    um_list_sums sums = {{0}};
    uint32_t biases[2];
    UM_UNROLL
    for (int tile = 0; tile < b->wave_tiles; tile++)
        biases[tile] = um_list_load_biases(b, item, tile);
    UM_NO_UNROLL
    for (int left = um_list_end_step(b, item) - um_list_first_step(b, item); left > 0;
         left -= um_list_span_depth(b))
        um_list_add_span(b, state, width, um_min(left, um_list_span_depth(b)), &sums);
    if (b->args->ending.kind == UM_ENDS_IN_F32)
        um_list_store(b, item, width, UM_ENDS_IN_F32, biases, &sums);
    else if (b->backward || b->wide || b->args->ending.kind == UM_ENDS_ROUNDED)
        um_list_store(b, item, width, UM_ENDS_ROUNDED, biases, &sums);
    else
        um_list_store(b, item, width, UM_ENDS_ACTIVATED, biases, &sums);
}

UM_INLINE void um_list_multiply(const um_list_block *b) {
    um_list_state state = {um_list_reader_of(b), {0, 0}, {0, 0}, 0, 0};
    um_list_walk walk = um_list_walk_of(b);
    walk.count = (uint32_t)um_uniform((int)walk.count);
    while (walk.index < walk.count) {
        const um_list_item item = um_list_take(b, &walk);
        const int width = um_list_width(um_uniform(um_list_item_width_index(b, &item)));
        if (!b->wide && width == 16)
            um_list_multiply_item(b, &state, &item, 16);
        else if (!b->wide && width == 32)
            um_list_multiply_item(b, &state, &item, 32);
        else if (!b->wide && width == 48)
            um_list_multiply_item(b, &state, &item, 48);
        else if (width == 64)
            um_list_multiply_item(b, &state, &item, 64);
        else if (!b->wide || width == 128)
            um_list_multiply_item(b, &state, &item, 128);
        else if (width == 96)
            um_list_multiply_item(b, &state, &item, 96);
        else if (width == 160)
            um_list_multiply_item(b, &state, &item, 160);
        else if (width == 192)
            um_list_multiply_item(b, &state, &item, 192);
        else if (width == 224)
            um_list_multiply_item(b, &state, &item, 224);
        else
            um_list_multiply_item(b, &state, &item, 256);
    }
}

#endif
