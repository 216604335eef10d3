/* Products with 4-bit weights on plain multiply-adds: for f32, for shapes that the matrix kernel
 * does not take, and for GPUs that it does not run on. */
#include "kernel/floats.h"
#include "quant/gpu/kernels/packed.h"

#include "linear/gpu/kernels/linear_args.h"

typedef struct {
    um_packed_view weight;
    const UM_GLOBAL uint8_t *in, *bias;
    UM_GLOBAL uint8_t *out;
} operands;

UM_INLINE void finish(const operands *io, int dtype, int64_t token, int64_t outputs, int64_t output,
                      float sum) {
    if (io->bias)
        sum += um_load(io->bias, dtype, output);
    um_store(io->out, dtype, token * outputs + output, sum);
}

/* Adds a word of each row. Rows and tokens past the end repeat the last, and are not stored. */
UM_INLINE void add_words(const operands *io, const um_linear_args *args, int dtype, int tokens,
                         const UM_LDS float *table, int64_t first_row, int64_t first_token,
                         int64_t k, float *sums) {
    uint32_t words[UM_ROWS_ROWS];
    float scales[UM_ROWS_ROWS], x[UM_ROWS_TOKENS][8];
    UM_UNROLL
    for (int r = 0; r < UM_ROWS_ROWS; r++) {
        int64_t index = um_min64(first_row + r, args->n - 1) * args->k + k;
        words[r] = ((const UM_GLOBAL uint32_t *)io->weight.data)[index >> 3];
        scales[r] = um_absmax_at(&io->weight, index >> args->weight.block_shift);
    }
    UM_UNROLL
    for (int t = 0; t < tokens; t++)
        um_load8(io->in, dtype, um_min64(first_token + t, args->m - 1) * args->k + k, x[t]);
    UM_UNROLL
    for (int r = 0; r < UM_ROWS_ROWS; r++) {
        UM_UNROLL
        for (int t = 0; t < tokens; t++) {
            float sum = 0;
            UM_UNROLL
            for (int i = 0; i < 8; i++)
                sum = um_fma(table[um_word_code(UM_KERNEL_NF4, words[r], i)], x[t][i], sum);
            sums[t * UM_ROWS_ROWS + r] = um_fma(sum, scales[r], sums[t * UM_ROWS_ROWS + r]);
        }
    }
}

UM_INLINE float add_up(const UM_LDS float *values, int count, int stride) {
    float sum = 0;
    UM_UNROLL
    for (int i = 0; i < count * stride; i += stride)
        sum += values[i];
    return sum;
}

/* For few tokens: a block takes four rows, and its threads divide k. Needs k % 8 == 0. */
UM_INLINE void multiply_rows(const operands *io, const um_linear_args *args, int dtype, int tokens,
                             UM_LDS um_rows_shared *shared) {
    const int thread = um_thread(), token_blocks = (int)((args->m + tokens - 1) / tokens);
    const int64_t first_token = (int64_t)(um_block() % token_blocks) * tokens;
    const int64_t first_row = (int64_t)(um_block() / token_blocks) * UM_ROWS_ROWS;
    float sums[UM_ROWS_TOKENS * UM_ROWS_ROWS] = {0};
    for (int64_t k = (int64_t)thread * 8; k < args->k; k += (int64_t)UM_ROWS_THREADS * 8)
        add_words(io, args, dtype, tokens, shared->table, first_row, first_token, k, sums);

    /* Eight threads add up each result, and then one. */
    UM_UNROLL
    for (int i = 0; i < tokens * UM_ROWS_ROWS; i++)
        shared->sums[i][thread] = sums[i];
    um_barrier();
    if (thread / 8 < tokens * UM_ROWS_ROWS)
        shared->sums[thread / 8][thread % 8] =
            add_up(&shared->sums[thread / 8][thread % 8], UM_ROWS_THREADS / 8, 8);
    um_barrier();
    int64_t token = first_token + thread / UM_ROWS_ROWS, row = first_row + thread % UM_ROWS_ROWS;
    if (thread >= tokens * UM_ROWS_ROWS || token >= args->m || row >= args->n)
        return;
    finish(io, dtype, token, args->n, row, add_up(shared->sums[thread], 8, 1));
}

UM_INLINE void multiply_rows_of_dtype(const operands *io, const um_linear_args *args, int tokens,
                                      UM_LDS um_rows_shared *shared) {
    um_fill_code_table(shared->table, args->weight.format);
    um_barrier();
    um_wait_for_inputs();
    if (args->dtype == UM_KERNEL_F32)
        multiply_rows(io, args, UM_KERNEL_F32, tokens, shared);
    else if (args->dtype == UM_KERNEL_F16)
        multiply_rows(io, args, UM_KERNEL_F16, tokens, shared);
    else
        multiply_rows(io, args, UM_KERNEL_BF16, tokens, shared);
}

#define BUFFERS                                                                                    \
    UM_PACKED_BUFFERS, UM_BUFFER(const uint8_t, in), UM_BUFFER(const uint8_t, bias),               \
        UM_BUFFER(uint8_t, out)
#define OPERANDS {UM_PACKED_VIEW, UM_AT(in), UM_AT(bias), UM_AT(out)}

UM_KERNEL(UM_ROWS_THREADS, 8) um_linear_q4_rows_m1(BUFFERS, UM_ARGS(um_linear_args)) {
    const operands io = OPERANDS;
    multiply_rows_of_dtype(&io, UM_GIVEN_ARGS, 1, (UM_LDS um_rows_shared *)UM_GIVEN_SHARED);
}

UM_KERNEL(UM_ROWS_THREADS, 4) um_linear_q4_rows_m4(BUFFERS, UM_ARGS(um_linear_args)) {
    const operands io = OPERANDS;
    multiply_rows_of_dtype(&io, UM_GIVEN_ARGS, UM_ROWS_TOKENS,
                           (UM_LDS um_rows_shared *)UM_GIVEN_SHARED);
}
