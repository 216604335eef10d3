/* The sizes of the persistent Hopper kernel, shared with the host code that launches it. */
#ifndef UM_LINEAR_HOPPER_LIST_GEOMETRY_H
#define UM_LINEAR_HOPPER_LIST_GEOMETRY_H

#include "linear/gpu/kernels/hopper_geometry.h"
#include "linear/gpu/kernels/tile_list.h"

/* A tile is multiplied at the narrowest of 16, 32, 48, 64 and 128 tokens that holds it, or by a
 * wide variant at a multiple of 32 from 64 to 256. */
#define UM_LIST_WIDTHS 10
#define UM_LIST_WIDE_LEAST_TOKENS 64
#define UM_LIST_WIDE_MOST_TOKENS 256
#define UM_LIST_LEAST_TOKENS 16
#define UM_LIST_TABLE_BYTES (256 * 32 * 4)
/* A span has this many scales of each of a block's rows. */
#define UM_LIST_SPAN_COLUMNS 32
#define UM_LIST_SPAN_STRIDE (UM_LIST_SPAN_COLUMNS + 2)
#define UM_ORDER_THREADS 256

typedef struct {
    um_tile_map codes, activations[UM_LIST_WIDTHS];
    um_packed_args weight;
    um_list_ending ending;
    int32_t m, n, k;
    int32_t splits,
        split_steps; /* each split of the depth leaves its sums in an array of its own */
    int32_t output_blocks;
    int32_t most_tiles, tile_tokens;
    int32_t whole_items; /* a wide variant cuts each of the rest in two, to fill its last round */
    int32_t code_stages, token_slots, slot_bytes;
} um_list_args;

typedef struct {
    int64_t count;
    int32_t dtype, order;
} um_order_args;

typedef struct {
    uint64_t full[UM_HOPPER_MAX_STAGES], free[UM_HOPPER_MAX_STAGES];
} um_list_barriers;

/* Shared memory starts with this. Then come any table, two spans, and the two rings. */
typedef struct __attribute__((aligned(1024))) {
    uint32_t scale_of_byte[256];
    um_list_barriers codes, tokens, spans;
    uint32_t large_span[2]; /* in each slot, the count of the last span that had a large scale */
} um_list_shared;

/* Each of the eight multiplying waves has one or two tiles of 16 outputs. */
UM_INLINE int um_list_block_outputs(int wave_tiles) { return wave_tiles * UM_HOPPER_WAVES * 16; }
UM_INLINE int um_list_code_bytes(int wave_tiles) {
    return um_list_block_outputs(wave_tiles) * UM_HOPPER_ROW_BYTES;
}
UM_INLINE int um_list_span_bytes(int wave_tiles) {
    return um_list_block_outputs(wave_tiles) * UM_LIST_SPAN_STRIDE * 2;
}
UM_INLINE int um_list_spans_at(bool by_bits) {
    return (int)sizeof(um_list_shared) + (by_bits ? 0 : UM_LIST_TABLE_BYTES);
}
UM_INLINE int um_list_rings_at(bool by_bits, int wave_tiles) {
    return um_list_spans_at(by_bits) + 2 * um_list_span_bytes(wave_tiles);
}

UM_INLINE int um_list_width_index(int tokens) {
    return tokens > 64 ? 2 + ((tokens - 1) >> 5) : (tokens - 1) >> 4;
}
UM_INLINE int um_list_width(int index) {
    return index > 3 ? (index - 1) * 32 : (index + 1) * UM_LIST_LEAST_TOKENS;
}

UM_INLINE int um_list_padded_tokens(bool wide, int tokens) {
    if (wide)
        return tokens < UM_LIST_WIDE_LEAST_TOKENS ? UM_LIST_WIDE_LEAST_TOKENS : tokens;
    return tokens > 64 ? UM_LIST_MOST_TOKENS : tokens;
}

/* A slot of activations holds as many slices of a stage as fit, so narrow tiles look far ahead. */
UM_INLINE int um_list_slot_slices(int tokens) {
    return tokens <= 32 ? UM_HOPPER_STAGE_SLICES : tokens <= 64 ? 2 : 1;
}

/* Every entry point: name, dtype, whether it decodes by bits, wave tiles, wide, and backward. */
#define UM_LIST_VARIANTS(X)                                                                        \
    X(um_listed_hopper_f16_r128, F16, false, 1, false, false)                                      \
    X(um_listed_hopper_f16_r256, F16, false, 2, false, false)                                      \
    X(um_listed_hopper_f16_backward, F16, false, 2, false, true)                                   \
    X(um_listed_hopper_bf16_r128, BF16, false, 1, false, false)                                    \
    X(um_listed_hopper_bf16_r256, BF16, false, 2, false, false)                                    \
    X(um_listed_hopper_bf16_backward, BF16, false, 2, false, true)                                 \
    X(um_listed_hopper_f16_wide, F16, false, 1, true, false)                                       \
    X(um_listed_hopper_bf16_wide, BF16, false, 1, true, false)                                     \
    X(um_listed_hopper_mx_bf16_r128, BF16, true, 1, false, false)                                  \
    X(um_listed_hopper_mx_bf16_r256, BF16, true, 2, false, false)                                  \
    X(um_listed_hopper_mx_bf16_backward, BF16, true, 2, false, true)

#endif
