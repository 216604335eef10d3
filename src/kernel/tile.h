/* The matrix tile: a wave adds A[16 rows, 32] * B[UM_TILE_TOKENS, 32]^T to f32 sums.
 *
 * The 32 steps along k are four words of eight 16-bit values. Hardware spreads k over the lanes
 * in its own order, but a sum does not care which, so long as A and B agree. Here a lane always
 * holds whole words, which is how weights and activations lie in memory. A lane has
 *
 *   of A    UM_TILE_ROWS rows, um_tile_row(lane, i), as a[i * UM_TILE_WORDS + word]
 *   of B    one token, um_tile_token(lane), as b[word]; or, where a vendor loads B itself, any part
 *   of both UM_TILE_WORDS words, from um_tile_word(lane) on
 *   of sums UM_TILE_SUMS, at um_tile_sum_row(lane, i) and um_tile_sum_token(lane, i)
 *
 * Each row is a part for the lane plus a part for i, and lane 0's part is 0.
 * um_tile_multiply(dtype, sums, a, b) is called by the whole wave. So is
 * um_tile_multiply_bytes(sums, a, b), whose words are 16 signed bytes, and whose sums are integers
 * that wrap round. */
#ifndef UM_KERNEL_TILE_H
#define UM_KERNEL_TILE_H

#include "kernel/kernel.h"

#if UM_HAS_TILE

#define UM_TILE_A_WORDS (UM_TILE_ROWS * UM_TILE_WORDS)

#ifndef UM_HAS_TILE_TOKENS_LOAD
/* For the tile from token `first`. Those from `tokens` on repeat the last, which shared memory
 * broadcasts for nothing. */
UM_INLINE int um_tile_tokens_offset(int lane, int first, int tokens, int token_bytes) {
    return um_min(first + um_tile_token(lane), tokens - 1) * token_bytes + um_tile_word(lane) * 16;
}

/* This lane's part of B, with `from` um_tile_tokens_offset past token 0. */
UM_INLINE void um_tile_load_tokens(um_u32x4 *b, const UM_LDS uint8_t *from, int token_bytes) {
    UM_UNROLL
    for (int word = 0; word < UM_TILE_WORDS; word++)
        b[word] = ((const UM_LDS um_u32x4 *)from)[word];
}

/* The same from global memory, 64 bytes from `first_byte` on. Rows are whole words, and what lies
 * past their end is zeros. Tokens past the last repeat it. */
UM_INLINE void um_tile_fetch_tokens(um_u32x4 *b, int lane, const UM_GLOBAL uint8_t *rows,
                                    int64_t row_bytes, int64_t first, int64_t last,
                                    int64_t first_byte) {
    const UM_GLOBAL uint8_t *row = rows + um_min64(first + um_tile_token(lane), last) * row_bytes;
    const um_u32x4 zeros = {{0, 0, 0, 0}};
    UM_UNROLL
    for (int word = 0; word < UM_TILE_WORDS; word++) {
        const int64_t byte = first_byte + (int64_t)(um_tile_word(lane) + word) * 16;
        b[word] = byte < row_bytes ? *(const UM_GLOBAL um_u32x4 *)(row + byte) : zeros;
    }
}
#endif

#ifndef UM_HAS_TILE_LOAD
UM_INLINE int um_tile_codes_offset(int lane, int row_bytes) {
    return um_tile_row(lane, 0) * row_bytes + um_tile_word(lane) * 4;
}

/* This lane's part of 16 rows of 64 packed 4-bit codes: two tiles, one after the other. The whole
 * wave calls it, with `from` um_tile_codes_offset past the first row. */
UM_INLINE void um_tile_load_codes(uint32_t *codes, const UM_LDS uint8_t *from, int row_bytes) {
    UM_UNROLL
    for (int i = 0; i < 2 * UM_TILE_A_WORDS; i++) {
        int row = um_tile_row(0, i % UM_TILE_A_WORDS / UM_TILE_WORDS);
        int word = i / UM_TILE_A_WORDS * 4 + i % UM_TILE_WORDS;
        codes[i] = *(const UM_LDS uint32_t *)(from + row * row_bytes + word * 4);
    }
}
#endif

#endif
#endif
