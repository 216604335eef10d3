/* Products of few tokens on plain multiply-adds: for f32, for shapes and formats that the matrix
 * kernel does not take, and for GPUs that it does not run on. A block takes four rows, and its
 * threads divide k. Needs k % 8 == 0. */
#include "kernel/floats.h"
#include "quant/gpu/kernels/packed.h"

#include "linear/gpu/kernels/linear_args.h"

typedef struct {
    um_packed_view weight;
    const UM_GLOBAL uint8_t *in, *bias;
    UM_GLOBAL uint8_t *out;
} operands;

/* What a block works on. Rows and tokens past the end repeat the last, and are not stored. */
typedef struct {
    /* Constants. `kind` is as for um_decode4. */
    int kind, dtype, tokens;

    const um_linear_args *args;
    operands io;
    UM_LDS um_rows_shared *shared;
    int64_t first_row, first_token;
} rows_block;

/* Steps along k that surely share a scale: of each row, their codes and that scale. */
typedef struct {
    um_u32x4 words[UM_ROWS_ROWS];
    float scales[UM_ROWS_ROWS];
} runs;

/* Adds eight steps of the runs at k, from `step` on. */
UM_INLINE void add_steps(const rows_block *b, const runs *held, int64_t k, int step, float *sums) {
    const int format = b->args->weight.format;
    const float factor = um_format_bits(b->kind) == 8 ? um_fp8_factor(format) : 1.0f;
    float x[UM_ROWS_TOKENS][8];
    UM_UNROLL
    for (int t = 0; t < b->tokens; t++)
        um_load8(b->io.in, b->dtype,
                 um_min64(b->first_token + t, b->args->m - 1) * b->args->k + k + step, x[t]);
    UM_UNROLL
    for (int r = 0; r < UM_ROWS_ROWS; r++) {
        float values[8];
        um_decode4(b->kind, format, b->shared->table, held->words[r].at, step, values);
        um_decode4(b->kind, format, b->shared->table, held->words[r].at, step + 4, values + 4);
        UM_UNROLL
        for (int t = 0; t < b->tokens; t++) {
            float sum = 0;
            UM_UNROLL
            for (int i = 0; i < 8; i++)
                sum = um_fma(values[i], x[t][i], sum);
            sums[t * UM_ROWS_ROWS + r] =
                um_fma(sum * factor, held->scales[r], sums[t * UM_ROWS_ROWS + r]);
        }
    }
}

/* Blocks may cross rows, so a run is only 8. */
UM_INLINE void add_absmax_runs(const rows_block *b, float *sums) {
    const um_linear_args *args = b->args;
    for (int64_t k = (int64_t)um_thread() * 8; k < args->k; k += (int64_t)UM_ROWS_THREADS * 8) {
        runs held;
        UM_UNROLL
        for (int r = 0; r < UM_ROWS_ROWS; r++) {
            const int64_t index = um_min64(b->first_row + r, args->n - 1) * args->k + k;
            held.words[r].at[0] = ((const UM_GLOBAL uint32_t *)b->io.weight.data)[index >> 3];
            held.scales[r] = um_absmax_at(&b->io.weight, index >> args->weight.block_shift);
        }
        add_steps(b, &held, k, 0, sums);
    }
}

UM_INLINE um_u32x4 load_run(int kind, const UM_GLOBAL uint8_t *from) {
    if (um_format_bits(kind) == 8)
        return *(const UM_GLOBAL um_u32x4 *)from;
    const um_u32x2 pair = *(const UM_GLOBAL um_u32x2 *)from;
    const um_u32x4 words = {{pair.at[0], pair.at[1], 0, 0}};
    return words;
}

/* A run is 16. In either layout, the scales of a block's rows are evenly spaced, and so are those
 * of a thread's runs. */
UM_INLINE void add_microscaled_runs(const rows_block *b, float *sums) {
    enum { RUN = 16, PASS = UM_ROWS_THREADS * RUN };
    const um_packed_args *weight = &b->args->weight;
    const um_scale_grid *grid = &weight->grid;
    const int depth = (int)b->args->k, first = um_thread() * RUN,
              shift = um_format_bits(b->kind) == 4;
    if (first >= depth) /* weights of no columns have no address */
        return;
    const int last_row = (int)um_min64(b->args->n - b->first_row, UM_ROWS_ROWS) - 1;
    const int scale_stride = (int)um_scale_row_place(grid, 0, 1);
    const int scale_step = (int)um_scale_column_place(grid, PASS >> weight->block_shift);
    const float tensor_scale = um_tensor_scale(&b->io.weight);
    const UM_GLOBAL uint8_t *codes = b->io.weight.data + ((b->first_row * depth + first) >> shift);
    const UM_GLOBAL uint8_t *scales = b->io.weight.scales +
                                      um_scale_row_place(grid, 0, b->first_row) +
                                      um_scale_column_place(grid, first >> weight->block_shift);
    UM_NO_UNROLL
    for (int k = first; k < depth; k += PASS, codes += PASS >> shift, scales += scale_step) {
        runs held;
        uint32_t scale_codes[UM_ROWS_ROWS];
        UM_UNROLL
        for (int r = 0; r < UM_ROWS_ROWS; r++) {
            const int row = um_min(r, last_row);
            held.words[r] = load_run(b->kind, codes + (uint32_t)(row * (depth >> shift)));
            scale_codes[r] = scales[(uint32_t)(row * scale_stride)];
        }
        UM_UNROLL
        for (int r = 0; r < UM_ROWS_ROWS; r++)
            held.scales[r] = um_format_bits(b->kind) == 8
                                 ? um_e8m0_to_f32(scale_codes[r])
                                 : um_microscale(weight->format, scale_codes[r], tensor_scale);
        add_steps(b, &held, k, 0, sums);
        add_steps(b, &held, k, 8, sums);
    }
}

UM_INLINE float add_up(const UM_LDS float *values, int count, int stride) {
    float sum = 0;
    UM_UNROLL
    for (int i = 0; i < count * stride; i += stride)
        sum += values[i];
    return sum;
}

/* Eight threads add up each result, and then one. */
UM_INLINE void finish(const rows_block *b, const float *sums) {
    const int thread = um_thread(), results = b->tokens * UM_ROWS_ROWS;
    UM_LDS um_rows_shared *shared = b->shared;
    UM_UNROLL
    for (int i = 0; i < results; i++)
        shared->sums[i][thread] = sums[i];
    um_barrier();
    if (thread / 8 < results)
        shared->sums[thread / 8][thread % 8] =
            add_up(&shared->sums[thread / 8][thread % 8], UM_ROWS_THREADS / 8, 8);
    um_barrier();
    const int64_t token = b->first_token + thread / UM_ROWS_ROWS,
                  row = b->first_row + thread % UM_ROWS_ROWS;
    if (thread >= results || token >= b->args->m || row >= b->args->n)
        return;
    float sum = add_up(shared->sums[thread], 8, 1);
    if (b->io.bias)
        sum += um_load(b->io.bias, b->dtype, row);
    um_store(b->io.out, b->dtype, token * b->args->n + row, sum);
}

UM_INLINE void multiply(operands io, const um_linear_args *args, int kind, int dtype, int tokens,
                        UM_LDS um_rows_shared *shared) {
    const int token_blocks = (int)((args->m + tokens - 1) / tokens);
    const rows_block b = {kind,
                          dtype,
                          tokens,
                          args,
                          io,
                          shared,
                          (int64_t)(um_block() / token_blocks) * UM_ROWS_ROWS,
                          (int64_t)(um_block() % token_blocks) * tokens};
    float sums[UM_ROWS_TOKENS * UM_ROWS_ROWS] = {0};
    if (um_format_is_microscaled(kind))
        add_microscaled_runs(&b, sums);
    else
        add_absmax_runs(&b, sums);
    finish(&b, sums);
}

UM_INLINE void multiply_of_dtype(operands io, const um_linear_args *args, int kind, int tokens,
                                 UM_LDS um_rows_shared *shared) {
    um_fill_code_table(shared->table, args->weight.format);
    um_barrier();
    um_wait_for_inputs();
    if (args->dtype == UM_KERNEL_F32)
        multiply(io, args, kind, UM_KERNEL_F32, tokens, shared);
    else if (args->dtype == UM_KERNEL_F16)
        multiply(io, args, kind, UM_KERNEL_F16, tokens, shared);
    else
        multiply(io, args, kind, UM_KERNEL_BF16, tokens, shared);
}

#define ENTRY(name, resident, kind, tokens)                                                        \
    UM_KERNEL(UM_ROWS_THREADS, resident)                                                           \
    name(UM_PACKED_BUFFERS, UM_BUFFER(const uint8_t, in), UM_BUFFER(const uint8_t, bias),          \
         UM_BUFFER(uint8_t, out), UM_ARGS(um_linear_args)) {                                       \
        const operands io = {UM_PACKED_VIEW, UM_AT(in), UM_AT(bias), UM_AT(out)};                  \
        multiply_of_dtype(io, UM_GIVEN_ARGS, UM_KERNEL_##kind, tokens,                             \
                          (UM_LDS um_rows_shared *)UM_GIVEN_SHARED);                               \
    }

ENTRY(um_linear_q4_rows_m1, 8, NF4, 1)
ENTRY(um_linear_q4_rows_m4, 4, NF4, UM_ROWS_TOKENS)
ENTRY(um_linear_mx4_rows_m1, 8, MXFP4, 1)
ENTRY(um_linear_mx4_rows_m4, 4, MXFP4, UM_ROWS_TOKENS)
ENTRY(um_linear_mx8_rows_m1, 8, MXFP8_E4M3, 1)
ENTRY(um_linear_mx8_rows_m4, 4, MXFP8_E4M3, UM_ROWS_TOKENS)
