/* MXFP4 times bf16 on Hopper, for experts with a few tokens each, where the time goes to reading.
 *
 * An item is 16 rows of a tile's expert. They lie together in memory, so one copy brings them in
 * whole lines. A block has a run of items, mostly of one tile, and its waves divide k. So each
 * keeps its activations in registers, and waits for no load but the copies. In a turn a lane has
 * one scale's 32 codes in each of two rows. Needs plain scales and n % 16 == 0. */
#include "linear/gpu/kernels/hopper_bits.h"
#include "linear/gpu/kernels/hopper_ending.h"
#include "linear/gpu/kernels/narrow_args.h"

enum { TURNS = UM_NARROW_MOST_TURNS, TURN_STRIDE = UM_NARROW_WAVES * 4 };
/* It has the fewest turns, so it also starts the copies and stores the results. */
enum { LAST_WAVE = UM_NARROW_WAVES - 1 };

typedef struct {
    const um_narrow_args *args;
    const uint8_t *codes, *scales, *bias;
    const um_u32x4 *in;
    uint8_t *out;
    const um_token_tile *tiles;
    um_narrow_shared *shared;
    int wave, lane;
} narrow_block;

typedef struct {
    int left; /* items, this one included */
    int index, row;
    um_token_tile tile;
} cursor;

UM_INLINE cursor first_item(const narrow_block *b) {
    const uint32_t tile_items = (uint32_t)b->args->n / UM_NARROW_ROWS,
                   blocks = (uint32_t)um_blocks();
    const uint32_t items = (uint32_t)b->tiles->list_length * tile_items,
                   block = (uint32_t)um_block();
    const uint32_t first = items / blocks * block + um_min_u32(block, items % blocks);
    cursor at = {(int)(items / blocks + (block < items % blocks)),
                 (int)(first / tile_items),
                 (int)(first % tile_items * UM_NARROW_ROWS),
                 {0, 0, 0, 0}};
    if (at.left)
        at.tile = b->tiles[at.index];
    return at;
}

UM_INLINE void advance(const narrow_block *b, cursor *at) {
    at->row += UM_NARROW_ROWS;
    if (--at->left && at->row == b->args->n) {
        at->row = 0;
        at->tile = b->tiles[++at->index];
    }
}

UM_INLINE uint8_t *stage_at(const narrow_block *b, int slot) {
    return (uint8_t *)(b->shared + 1) + slot * um_narrow_stage_bytes(b->args->groups);
}

UM_INLINE void copy_item(const narrow_block *b, cursor *at, int slot) {
    const int groups = b->args->groups, count = UM_NARROW_ROWS * groups;
    const int64_t row = (int64_t)at->tile.expert * b->args->n + at->row;
    uint64_t *full = &b->shared->full[slot];
    uint8_t *stage = stage_at(b, slot);
    if (um_ptx_elect()) {
        um_ptx_mbarrier_expect(full, count * 17 + (b->bias ? UM_NARROW_ROWS * 2 : 0));
        um_ptx_copy_bytes(stage, b->codes + row * groups * 16, count * 16, full);
        um_ptx_copy_bytes(stage + um_narrow_scales_at(groups), b->scales + row * groups, count,
                          full);
        if (b->bias)
            um_ptx_copy_bytes(stage + um_narrow_biases_at(groups), b->bias + row * 2,
                              UM_NARROW_ROWS * 2, full);
    }
    advance(b, at);
}

typedef struct {
    um_u32x4 at[TURNS][4];
} activations;

UM_INLINE int first_group(const narrow_block *b) { return b->wave * 4 + (b->lane & 3); }

/* Past the row's end and the tile's they are zeros. */
UM_INLINE activations load_activations(const narrow_block *b, const um_token_tile *tile) {
    const int token = b->lane >> 2, groups = b->args->groups;
    const int64_t first = ((int64_t)(tile->first + token) * groups + first_group(b)) * 4;
    activations x = {{{{{0}}}}};
    UM_UNROLL
    for (int i = 0; i < TURNS * 4; i++)
        if (token < tile->tokens && first_group(b) + i / 4 * TURN_STRIDE < groups)
            x.at[i / 4][i % 4] = b->in[first + (i / 4 * TURN_STRIDE * 4 + i % 4)];
    return x;
}

UM_INLINE void multiply_turn(const um_u32x4 *codes, const uint32_t *scales, const um_u32x4 *x,
                             bool any_is_large, float *sums) {
    uint32_t factors[2];
    UM_UNROLL
    for (int row = 0; row < 2; row++)
        factors[row] = um_ptx_repeat_half(
            any_is_large ? um_bits_factor(scales[row]) : um_bits_small_factor(scales[row]), 0);
    UM_UNROLL
    for (int product = 0; product < 8; product++) {
        const int pair = product % 4, word = product / 4 * 2;
        uint32_t weights[4];
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            weights[i] = um_ptx_multiply_pairs(
                UM_KERNEL_BF16, um_e2m1_pair_by_bits(codes[i % 2].at[word + i / 2], pair),
                factors[i % 2]);
            if (any_is_large)
                weights[i] = um_ptx_multiply_pairs(UM_KERNEL_BF16, weights[i],
                                                   um_bits_second_factors(factors[i % 2]));
        }
        um_ptx_mma_m16n8k16(UM_KERNEL_BF16, sums, weights, &x[pair].at[word]);
    }
}

/* Both read from the lane's first group of its first row. */
UM_INLINE void multiply_turns(const narrow_block *b, const um_u32x4 *codes,
                              const uint32_t (*scales)[2], const activations *x, bool any_is_large,
                              float *sums) {
    const int groups = b->args->groups;
    UM_UNROLL
    for (int turn = 0; turn < TURNS; turn++) {
        if (b->wave * 4 + turn * TURN_STRIDE >= groups)
            break;
        const um_u32x4 own[2] = {codes[turn * TURN_STRIDE], codes[groups + turn * TURN_STRIDE]};
        multiply_turn(own, scales[turn], x->at[turn], any_is_large, sums);
    }
}

/* Lanes past the row's end take other codes, but with a scale that keeps them finite. */
UM_INLINE um_f32x4 multiply_item(const narrow_block *b, const uint8_t *stage,
                                 const activations *x) {
    const int groups = b->args->groups, first = (b->lane >> 2) * 2 * groups + first_group(b);
    const uint8_t *own_scales = stage + um_narrow_scales_at(groups) + first;
    uint32_t scales[TURNS][2], largest = 0;
    um_f32x4 sums = {{0}};
    UM_UNROLL
    for (int i = 0; i < TURNS * 2; i++) {
        const int group = i / 2 * TURN_STRIDE;
        const uint32_t scale =
            first_group(b) + group < groups ? own_scales[i % 2 * groups + group] : 0;
        scales[i / 2][i % 2] = scale;
        largest = scale > largest ? scale : largest;
    }
    if (um_ptx_any(largest > UM_BITS_LARGEST_SCALE))
        multiply_turns(b, (const um_u32x4 *)stage + first, scales, x, true, sums.at);
    else
        multiply_turns(b, (const um_u32x4 *)stage + first, scales, x, false, sums.at);
    return sums;
}

/* Adds up the waves' sums, in order. */
UM_INLINE void store_item(const narrow_block *b, const cursor *at, const um_f32x4 *waves_sums,
                          uint32_t biases) {
    const um_list_ending *ending = &b->args->ending;
    const int token = (b->lane & 3) * 2;
    const int column = um_ending_column(ending, ending->kind, at->row + (b->lane >> 2) * 2);
    um_f32x4 sums = waves_sums[b->lane];
    UM_UNROLL
    for (int wave = 1; wave < UM_NARROW_WAVES; wave++) {
        const um_f32x4 other = waves_sums[wave * 32 + b->lane];
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            sums.at[i] += other.at[i];
    }
    UM_UNROLL
    for (int i = 0; i < 2; i++)
        if (token + i < at->tile.tokens)
            um_ending_store(ending, ending->kind, UM_KERNEL_BF16, b->out,
                            (int64_t)(at->tile.first + token + i) * (b->args->n >> 1) + column,
                            sums.at[i] + um_unpack(UM_KERNEL_BF16, biases, 0),
                            sums.at[i + 2] + um_unpack(UM_KERNEL_BF16, biases, 1));
}

UM_INLINE void fill_ring(const narrow_block *b, cursor *ahead) {
    UM_NO_UNROLL
    for (int slot = 0; b->wave == LAST_WAVE && slot < b->args->stages && ahead->left; slot++)
        copy_item(b, ahead, slot);
}

/* Unless they can start early, the copies let the first activations go ahead of them. */
UM_INLINE void run_items(const narrow_block *b) {
    const bool starts_early = b->args->list_is_settled;
    um_ring_place place = {0, 0};
    if (!starts_early)
        um_wait_for_inputs();
    cursor at = first_item(b), ahead = at;
    if (starts_early) {
        fill_ring(b, &ahead);
        um_wait_for_inputs();
    }
    while (at.left) {
        const activations x = load_activations(b, &at.tile);
        if (ahead.left == at.left)
            fill_ring(b, &ahead);
        do {
            const uint8_t *stage = stage_at(b, place.slot);
            const uint32_t *biases =
                (const uint32_t *)(stage + um_narrow_biases_at(b->args->groups));
            um_f32x4 *waves_sums = (um_f32x4 *)b->shared->sums[at.left & 1];
            um_ptx_mbarrier_wait(&b->shared->full[place.slot], place.parity);
            const uint32_t own_biases = b->bias ? biases[b->lane >> 2] : 0;
            waves_sums[um_thread()] = multiply_item(b, stage, &x);
            um_barrier();
            if (b->wave == LAST_WAVE) {
                if (ahead.left)
                    copy_item(b, &ahead, place.slot);
                store_item(b, &at, waves_sums, own_biases);
            }
            um_ring_advance(&place, b->args->stages);
            advance(b, &at);
        } while (at.left && at.row);
    }
}

UM_KERNEL(UM_NARROW_THREADS, UM_NARROW_UNIT_BLOCKS)
um_narrow_hopper(UM_BUFFER(const uint8_t, codes), UM_BUFFER(const uint8_t, scales),
                 UM_BUFFER(const uint8_t, bias), UM_BUFFER(const um_u32x4, in),
                 UM_BUFFER(uint8_t, out), UM_BUFFER(const um_token_tile, tiles),
                 UM_ARGS(um_narrow_args)) {
    const narrow_block b = {UM_GIVEN_ARGS,
                            UM_AT(codes),
                            UM_AT(scales),
                            UM_AT(bias),
                            UM_AT(in),
                            UM_AT(out),
                            UM_AT(tiles),
                            (um_narrow_shared *)UM_GIVEN_SHARED,
                            um_uniform(um_thread() >> 5),
                            um_thread() & 31};
    if (um_thread() < UM_NARROW_MOST_STAGES) {
        um_ptx_mbarrier_init(&b.shared->full[um_thread()], 1);
        um_ptx_publish_mbarriers();
    }
    um_barrier();
    run_items(&b);
}
