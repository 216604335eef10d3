/* A block of a * b^T, as dot products along k, so that b is read as it lies.
 *
 * The including file defines:
 *   word              the integer that holds a code of a
 *   STEP              how many codes a vector takes
 *   TILE_COLUMNS      how many rows of b meet TILE_TOKENS of a in the registers
 *   WEIGHT_OFFSET     what load_weights adds to each code of b
 *   load_weights      STEP codes of b, as a vector
 *   add_products      adds their products with STEP words to any lanes
 *
 * A tile of a is what the offset adds to each token's sums, in a cache line, and then
 * [steps][tokens][STEP] words, padded with zeros. */
#ifndef UM_INT8_CPU_PRODUCT_BODY_H
#define UM_INT8_CPU_PRODUCT_BODY_H

#include "int8/cpu/codec_body.h"

enum {
    TILE_TOKENS = 6,
    FEW_TOKENS = 2, /* leave registers for FEW_COLUMNS, and so for more streams from memory */
    FEW_COLUMNS = 4,
    HEADER_BYTES = 64,
    SPAN_STEPS = 2048 / sizeof(word) / STEP, /* so that a span of a tile stays in L1 */
    OUTLIER_BATCH = 32
};

typedef uint32_t block_sums[UM_INT8_BLOCK_COLUMNS];
typedef float block_floats[UM_INT8_BLOCK_COLUMNS];

static int64_t tile_bytes(int64_t k) {
    return HEADER_BYTES + um_round_up(k, STEP) * TILE_TOKENS * (int64_t)sizeof(word);
}

UM_INLINE char *tile_at(const um_int8_linear_job *job, int64_t tile) {
    return (char *)um_buffer_pointer(job->job.workspace) + tile * tile_bytes(job->k);
}

static void arrange_tile(const um_int8_linear_job *job, int64_t tile) {
    const int8_t *a = um_buffer_pointer(job->a);
    const int64_t k = job->k, tokens = um_min(TILE_TOKENS, job->m - tile * TILE_TOKENS);
    uint32_t *excess = (uint32_t *)tile_at(job, tile);
    word *words = (word *)(tile_at(job, tile) + HEADER_BYTES);
    for (int64_t t = 0; t < tokens; t++) {
        const int64_t row = (tile * TILE_TOKENS + t) * k;
        uint32_t sum = 0;
        for (int64_t i = 0; WEIGHT_OFFSET != 0 && i < k; i++)
            sum += (uint32_t)a[row + i];
        excess[t] = sum * WEIGHT_OFFSET;
        for (int64_t first = 0; first < k; first += STEP) {
            int8_t codes[STEP] = {0};
            if (first + STEP <= k)
                memcpy(codes, a + row + first, STEP);
            else
                memcpy(codes, a + row + first, (size_t)(k - first));
            for (int i = 0; i < STEP; i++)
                words[first * tokens + t * STEP + i] = (word)codes[i];
        }
    }
}

UM_INLINE uint32_t lane_sum(um_uvec v) {
    typedef uint32_t quad __attribute__((vector_size(16)));
    quad sum = {0};
    UM_UNROLL
    for (int i = 0; i < UM_LANES; i += 4)
        sum += (quad){v[i], v[i + 1], v[i + 2], v[i + 3]};
    sum += (quad){sum[2], sum[3], sum[0], sum[1]};
    return sum[0] + sum[1];
}

/* Part of k, for the rows of b in a block. */
typedef struct {
    const word *words;
    const int8_t *weights;
    int64_t stride, columns, steps;
} span;

UM_INLINE void multiply_tile(const span *part, int64_t first, int tokens, int columns,
                             block_sums *out) {
    const word *words = part->words;
    const int8_t *rows[FEW_COLUMNS];
    um_uvec sums[TILE_TOKENS][FEW_COLUMNS];
    UM_UNROLL
    for (int c = 0; c < columns; c++) { /* past the last row, it is read again */
        rows[c] = part->weights + um_min(first + c, part->columns - 1) * part->stride;
        UM_UNROLL
        for (int t = 0; t < tokens; t++)
            sums[t][c] = (um_uvec){0};
    }
    for (int64_t i = 0, end = part->steps * STEP; i < end; i += STEP) {
        um_uvec weights[FEW_COLUMNS];
        UM_UNROLL
        for (int c = 0; c < columns; c++)
            weights[c] = load_weights(rows[c] + i);
        UM_UNROLL
        for (int t = 0; t < tokens; t++, words += STEP) {
            UM_UNROLL
            for (int c = 0; c < columns; c++)
                sums[t][c] = add_products(sums[t][c], weights[c], words);
        }
    }
    UM_UNROLL
    for (int t = 0; t < tokens; t++) {
        UM_UNROLL
        for (int c = 0; c < columns; c++)
            out[t][first + c] += lane_sum(sums[t][c]);
    }
}

UM_INLINE void multiply_tiles(const span *part, int tokens, block_sums *out) {
    const int columns = tokens <= FEW_TOKENS ? FEW_COLUMNS : TILE_COLUMNS;
    for (int64_t first = 0; first < part->columns; first += columns)
        multiply_tile(part, first, tokens, columns, out);
}

static void multiply_span(const span *part, int64_t tokens, block_sums *out) {
    switch (tokens) {
    case 1:
        multiply_tiles(part, 1, out);
        break;
    case 2:
        multiply_tiles(part, 2, out);
        break;
    case 3:
        multiply_tiles(part, 3, out);
        break;
    case 4:
        multiply_tiles(part, 4, out);
        break;
    case 5:
        multiply_tiles(part, 5, out);
        break;
    default:
        multiply_tiles(part, TILE_TOKENS, out);
    }
}

/* `part` begins at `step`; each tile brings its own words. */
static void add_span(const um_int8_linear_job *job, span part, int64_t step, int64_t token,
                     int64_t tokens, block_sums *sums) {
    for (int64_t t = 0; t < tokens; t += TILE_TOKENS) {
        const int64_t count = um_min(TILE_TOKENS, tokens - t);
        const char *tile = tile_at(job, (token + t) / TILE_TOKENS);
        part.words = (const word *)(tile + HEADER_BYTES) + step * count * STEP;
        multiply_span(&part, count, sums + t);
    }
}

static void sum_block(const um_int8_linear_job *job, int64_t token, int64_t tokens, int64_t column,
                      int64_t columns, block_sums *sums) {
    const int8_t *b = um_buffer_pointer(job->b);
    const int64_t k = job->k, steps = k / STEP;
    const int64_t most_steps = tokens <= TILE_TOKENS ? steps : SPAN_STEPS;
    for (int64_t t = 0; t < tokens; t++) {
        const uint32_t *excess = (const uint32_t *)tile_at(job, (token + t) / TILE_TOKENS);
        for (int c = 0; c < UM_INT8_BLOCK_COLUMNS; c++)
            sums[t][c] = -excess[t % TILE_TOKENS];
    }
    for (int64_t step = 0; step < steps; step += most_steps) {
        const span part = {NULL, b + column * k + step * STEP, k, columns,
                           um_min(most_steps, steps - step)};
        add_span(job, part, step, token, tokens, sums);
    }
    if (k % STEP) {
        int8_t ends[UM_INT8_BLOCK_COLUMNS * STEP] = {0};
        for (int64_t c = 0; c < columns; c++)
            memcpy(ends + c * STEP, b + (column + c) * k + steps * STEP, (size_t)(k % STEP));
        add_span(job, (span){NULL, ends, STEP, columns, 1}, steps, token, tokens, sums);
    }
}

static void add_outliers(const um_int8_linear_job *job, const int64_t *list, int64_t count,
                         const block_columns *columns, int64_t token, int64_t tokens,
                         block_floats *y) {
    const int8_t *b = um_buffer_pointer(job->b);
    block_floats weights[OUTLIER_BATCH];
    for (int64_t i = 0; i < count; i++)
        for (int64_t c = 0; c < UM_INT8_BLOCK_COLUMNS; c++)
            weights[i][c] =
                c < columns->count
                    ? um_int8_decode(b[(columns->first + c) * job->k + list[i]], columns->scales[c])
                    : 0;
    for (int64_t t = 0; t < tokens; t++)
        for (int64_t i = 0; i < count; i++) {
            const float x = um_load_float(um_buffer_pointer(job->x), job->x_dtype,
                                          (token + t) * job->k + list[i]);
            for (int c = 0; c < UM_INT8_BLOCK_COLUMNS; c++) /* um_vec_fma is not always fused */
                y[t][c] = um_fma(x, weights[i][c], y[t][c]);
        }
}

static void finish_block(const um_int8_linear_job *job, int64_t outliers, int64_t token,
                         int64_t tokens, int64_t column, block_sums *sums) {
    const int64_t *list = um_buffer_pointer(job->outlier_columns);
    block_floats y[UM_INT8_BLOCK_TOKENS];
    block_columns columns;
    load_columns(&job->ending, column, job->n, &columns);
    memset(y, 0, (size_t)tokens * sizeof *y);
    for (int64_t t = 0; t < tokens; t++)
        rescale_run(&job->ending, &columns, token + t, (const int32_t *)sums[t], y[t]);
    for (int64_t i = 0; i < outliers; i += OUTLIER_BATCH)
        add_outliers(job, list + i, um_min(OUTLIER_BATCH, outliers - i), &columns, token, tokens,
                     y);
    for (int64_t t = 0; t < tokens; t++)
        store_floats(um_buffer_pointer(job->ending.out), job->ending.dtype,
                     (token + t) * job->n + column, columns.count, y[t]);
}

static void multiply_block(const um_int8_linear_job *job, int64_t outliers, int64_t token,
                           int64_t column) {
    const int64_t tokens = um_min(UM_INT8_BLOCK_TOKENS, job->m - token);
    const int64_t columns = um_min(UM_INT8_BLOCK_COLUMNS, job->n - column);
    block_sums sums[UM_INT8_BLOCK_TOKENS];
    sum_block(job, token, tokens, column, columns, sums);
    if (job->ending.dtype != UM_I32) {
        finish_block(job, outliers, token, tokens, column, sums);
        return;
    }
    int32_t *out = um_buffer_pointer(job->ending.out);
    for (int64_t t = 0; t < tokens; t++)
        memcpy(out + (token + t) * job->n + column, sums[t], (size_t)columns * sizeof *out);
}

#endif
