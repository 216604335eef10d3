/* The int8 product with no matrix units, and the steps around any that has them. */
#include "int8/gpu/kernels/ending.h"

enum {
    THREADS = UM_INT8_THREADS,
    ROWS = UM_INT8_ROWS_ROWS,
    TOKENS = UM_INT8_ROWS_TOKENS,
    ROW_THREADS = THREADS / ROWS,
    LOADS = 4
};

/* A thread has 16 bytes of a padded row. */
UM_KERNEL(THREADS, 4)
um_int8_pad(UM_BUFFER(const uint8_t, from), UM_BUFFER(um_u32x4, to), UM_ARGS(um_int8_codec_args)) {
    const um_int8_codec_args *args = UM_GIVEN_ARGS;
    const int64_t words = (args->columns + 15) >> 4;
    const int64_t index = (int64_t)um_block() * THREADS + um_thread();
    const int64_t row = index / words, first = (index - row * words) * 16;
    um_u32x4 word = {{0, 0, 0, 0}};
    um_wait_for_inputs();
    if (row >= args->rows)
        return;
    UM_UNROLL
    for (int i = 0; i < 16; i++)
        if (first + i < args->columns)
            word.at[i / 4] |= (uint32_t)UM_AT(from)[row * args->columns + first + i] << i % 4 * 8;
    UM_AT(to)[index] = word;
}

UM_KERNEL(THREADS, 4)
um_int8_multiply(UM_INT8_BUFFERS) {
    const um_int8_product_args *args = UM_GIVEN_ARGS;
    const um_int8_operands io = UM_INT8_OPERANDS;
    UM_LDS uint32_t *shared = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const int64_t first_row = (int64_t)(um_block() % args->row_blocks) * ROWS;
    const int64_t first_token = (int64_t)(um_block() / args->row_blocks) * TOKENS;
    const int64_t words = args->padded_k >> 4;
    const int tokens = (int)um_min64(args->m - first_token, TOKENS);
    const UM_GLOBAL um_u32x4 *codes = (const UM_GLOBAL um_u32x4 *)io.a + first_token * words;
    const UM_GLOBAL um_u32x4 *weights =
        (const UM_GLOBAL um_u32x4 *)io.b +
        um_min64(first_row + um_thread() / ROW_THREADS, args->n - 1) * words;
    const um_u32x4 zeros = {{0, 0, 0, 0}};
    uint32_t sums[TOKENS] = {0};
    um_wait_for_inputs();
    for (int64_t first = um_thread() % ROW_THREADS; first < words;
         first += (int64_t)LOADS * ROW_THREADS) {
        um_u32x4 loaded[LOADS];
        UM_UNROLL
        for (int64_t i = 0; i < LOADS; i++)
            loaded[i] = first + i * ROW_THREADS < words ? weights[first + i * ROW_THREADS] : zeros;
        UM_UNROLL
        for (int token = 0; token < TOKENS; token++) {
            UM_UNROLL
            for (int64_t i = 0; i < LOADS && token < tokens; i++) {
                const um_u32x4 own =
                    codes[token * words + um_min64(first + i * ROW_THREADS, words - 1)];
                UM_UNROLL
                for (int j = 0; j < 4; j++)
                    sums[token] = um_dot_signed_bytes(loaded[i].at[j], own.at[j], sums[token]);
            }
        }
    }
    UM_UNROLL
    for (int token = 0; token < TOKENS; token++)
        shared[token * THREADS + um_thread()] = sums[token];
    um_barrier();
    const int token = um_thread() / ROWS, row = um_thread() % ROWS;
    if (token >= tokens || first_row + row >= args->n)
        return;
    uint32_t sum = 0;
    for (int i = 0; i < ROW_THREADS; i++) /* each starts in a bank of its own */
        sum += shared[um_thread() * ROW_THREADS + (i + um_thread()) % ROW_THREADS];
    um_int8_end(args, &io, first_token + token, first_row + row, (int32_t)sum);
}

/* `a` has the sums. A thread has one output of several tokens, which share its outliers' weights.
 */
UM_KERNEL(THREADS, 3)
um_int8_end_sums(UM_INT8_BUFFERS) {
    const um_int8_product_args *args = UM_GIVEN_ARGS;
    const um_int8_operands io = UM_INT8_OPERANDS;
    const int64_t output = (int64_t)(um_block() % args->row_blocks) * THREADS + um_thread();
    const int64_t first = (int64_t)(um_block() / args->row_blocks) * UM_INT8_ENDING_TOKENS;
    const int last = (int)um_min64(args->m - first, UM_INT8_ENDING_TOKENS) - 1;
    float y[UM_INT8_ENDING_TOKENS];
    um_wait_for_inputs();
    if (output >= args->n)
        return;
    const float scale = io.column_scales[output], own_bias = um_int8_bias(args, &io, output);
    UM_UNROLL
    for (int i = 0; i < UM_INT8_ENDING_TOKENS; i++) {
        const int64_t token = first + um_min(i, last);
        y[i] = um_int8_rescaled(((const UM_GLOBAL int32_t *)io.a)[token * args->n + output],
                                io.row_scales[token], scale, own_bias);
    }
    int column = um_int8_outlier(args, &io, 0);
    for (int64_t next = 1; column >= 0; next++) {
        const float weight = um_int8_weight(args, &io, output, column, scale);
        UM_UNROLL
        for (int i = 0; i < UM_INT8_ENDING_TOKENS; i++)
            y[i] =
                um_fma(um_load(io.x, args->x_dtype, (first + um_min(i, last)) * args->k + column),
                       weight, y[i]);
        column = um_int8_outlier(args, &io, next);
    }
    UM_UNROLL
    for (int i = 0; i < UM_INT8_ENDING_TOKENS; i++)
        if (i <= last)
            um_store(io.out, args->dtype, (first + i) * args->n + output, y[i]);
}
