/* The int8 product on the matrix units. Nothing needs decoding, so both operands go from memory
 * straight to registers. */
#include "kernel/tile.h"

#include "int8/gpu/kernels/ending.h"

enum {
    THREADS = UM_INT8_WAVES * UM_WAVE,
    FEW_TILES = UM_INT8_FEW_TOKENS / UM_TILE_TOKENS,
    /* Tiles along k whose weights are on their way at once, in 32 registers. */
    FEW_LOADS = 8 / UM_TILE_A_WORDS > 0 ? 8 / UM_TILE_A_WORDS : 1,
    ROW_TILES = UM_INT8_WAVE_ROWS(UM_TARGET) / 16,
    TOKEN_TILES = UM_INT8_WAVE_TOKENS(UM_TARGET) / UM_TILE_TOKENS
};

/* 16 rows by 64 steps. Rows past the end repeat the last, and steps past it are zeros. */
UM_INLINE void load_weights(const um_int8_product_args *args, const UM_GLOBAL uint8_t *weights,
                            int64_t first_row, int64_t first_step, um_u32x4 *words) {
    const int lane = um_thread() % UM_WAVE;
    const um_u32x4 zeros = {{0, 0, 0, 0}};
    UM_UNROLL
    for (int i = 0; i < UM_TILE_A_WORDS; i++) {
        const int64_t row = um_min64(first_row + um_tile_row(lane, i / UM_TILE_WORDS), args->n - 1);
        const int64_t step = first_step + (int64_t)(um_tile_word(lane) + i % UM_TILE_WORDS) * 16;
        words[i] = step < args->padded_k
                       ? *(const UM_GLOBAL um_u32x4 *)(weights + row * args->padded_k + step)
                       : zeros;
    }
}

/* A line to a thread. Memory is idle while the kernel before encodes the activations. */
UM_INLINE void prefetch_weights(const um_int8_product_args *args, const UM_GLOBAL uint8_t *weights,
                                int64_t first_row) {
    const int64_t row = first_row + um_thread() / 16 % 16, step = (int64_t)(um_thread() % 16) * 128;
    if (row < args->n && step < args->padded_k)
        um_prefetch(weights + row * args->padded_k + step);
}

UM_INLINE void load_tokens(const um_int8_product_args *args, const UM_GLOBAL uint8_t *codes,
                           int64_t first_token, int64_t first_step, um_u32x4 *words) {
    um_tile_fetch_tokens(words, um_thread() % UM_WAVE, codes, args->padded_k, first_token,
                         args->m - 1, first_step);
}

UM_KERNEL(THREADS, 3)
um_int8_matrix_few(UM_INT8_BUFFERS) {
    const um_int8_product_args *args = UM_GIVEN_ARGS;
    const um_int8_operands io = UM_INT8_OPERANDS;
    UM_LDS uint32_t *shared = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const int token_blocks = (int)((args->m + UM_INT8_FEW_TOKENS - 1) / UM_INT8_FEW_TOKENS);
    const int64_t first_row = (int64_t)(um_block() / token_blocks) * 16;
    const int64_t first_token = (int64_t)(um_block() % token_blocks) * UM_INT8_FEW_TOKENS;
    const int tokens = (int)um_min64(args->m - first_token, UM_INT8_FEW_TOKENS);
    const int lane = um_thread() % UM_WAVE, wave = um_wave();
    uint32_t sums[FEW_TILES][UM_TILE_SUMS] = {{0}};
    prefetch_weights(args, io.b, first_row);
    um_wait_for_inputs();
    if (um_thread() < 16 && first_row + um_thread() < args->n)
        um_int8_prefetch_ending(args, &io, first_row + um_thread());
    for (int64_t step = (int64_t)wave * FEW_LOADS * 64; step < args->padded_k;
         step += (int64_t)UM_INT8_WAVES * FEW_LOADS * 64) {
        um_u32x4 weights[FEW_LOADS][UM_TILE_A_WORDS], codes[FEW_LOADS][UM_TILE_WORDS];
        UM_UNROLL
        for (int64_t i = 0; i < FEW_LOADS; i++)
            load_weights(args, io.b, first_row, step + i * 64, weights[i]);
        UM_UNROLL
        for (int tile = 0; tile < FEW_TILES; tile++) {
            if (tile && tile * UM_TILE_TOKENS >= tokens)
                break;
            UM_UNROLL
            for (int64_t i = 0; i < FEW_LOADS; i++)
                load_tokens(args, io.a, first_token + (int64_t)tile * UM_TILE_TOKENS, step + i * 64,
                            codes[i]);
            UM_UNROLL
            for (int i = 0; i < FEW_LOADS; i++)
                um_tile_multiply_bytes(sums[tile], weights[i], codes[i]);
        }
    }
    UM_UNROLL
    for (int i = 0; i < FEW_TILES * UM_TILE_SUMS; i++) {
        const int token =
            i / UM_TILE_SUMS * UM_TILE_TOKENS + um_tile_sum_token(lane, i % UM_TILE_SUMS);
        shared[(wave * UM_INT8_FEW_TOKENS + token) * 16 + um_tile_sum_row(lane, i % UM_TILE_SUMS)] =
            sums[i / UM_TILE_SUMS][i % UM_TILE_SUMS];
    }
    um_barrier();
    UM_NO_UNROLL
    for (int own = um_thread(); own < tokens * 16 && first_row + own % 16 < args->n;
         own += THREADS) {
        uint32_t sum = 0;
        UM_UNROLL
        for (int other = 0; other < UM_INT8_WAVES; other++)
            sum += shared[other * UM_INT8_FEW_TOKENS * 16 + own];
        um_int8_end(args, &io, first_token + own / 16, first_row + own % 16, (int32_t)sum);
    }
}

/* It leaves the sums. The waves of a block share their operands through the cache. */
UM_KERNEL(THREADS, 2)
um_int8_matrix_many(UM_INT8_BUFFERS) {
    const um_int8_product_args *args = UM_GIVEN_ARGS;
    const int lane = um_thread() % UM_WAVE, wave = um_wave();
    const int64_t first_row =
        ((int64_t)(um_block() % args->row_blocks) * 4 + wave % 4) * ROW_TILES * 16;
    const int64_t first_token =
        ((int64_t)(um_block() / args->row_blocks) * 2 + wave / 4) * TOKEN_TILES * UM_TILE_TOKENS;
    uint32_t sums[ROW_TILES * TOKEN_TILES][UM_TILE_SUMS] = {{0}};
    um_wait_for_inputs();
    if (first_row >= args->n || first_token >= args->m)
        return;
    UM_NO_UNROLL
    for (int64_t step = 0; step < args->padded_k; step += 64) {
        um_u32x4 weights[ROW_TILES][UM_TILE_A_WORDS], codes[UM_TILE_WORDS];
        UM_UNROLL
        for (int64_t i = 0; i < ROW_TILES; i++)
            load_weights(args, UM_AT(b), first_row + i * 16, step, weights[i]);
        UM_UNROLL
        for (int64_t tile = 0; tile < TOKEN_TILES; tile++) {
            load_tokens(args, UM_AT(a), first_token + tile * UM_TILE_TOKENS, step, codes);
            UM_UNROLL
            for (int i = 0; i < ROW_TILES; i++)
                um_tile_multiply_bytes(sums[tile * ROW_TILES + i], weights[i], codes);
        }
    }
    UM_UNROLL
    for (int i = 0; i < ROW_TILES * TOKEN_TILES * UM_TILE_SUMS; i++) {
        const int tile = i / UM_TILE_SUMS, own = i % UM_TILE_SUMS;
        const int64_t row = first_row + (tile % ROW_TILES * 16 + um_tile_sum_row(lane, own));
        const int64_t token =
            first_token + (tile / ROW_TILES * UM_TILE_TOKENS + um_tile_sum_token(lane, own));
        if (row < args->n && token < args->m)
            ((UM_GLOBAL uint32_t *)UM_AT(out))[token * args->n + row] = sums[tile][own];
    }
}
