/* An ISA's um_few_kernel for MXFP4, in integers. Twice an e2m1 value is a whole number, so one byte
 * shuffle looks up a vector of weights, and byte dot products multiply them.
 *
 * Each output carries a bound on what its activations lost as integers. If that is not well inside
 * the error that products are allowed, or is not finite, the output is summed again in f32.
 *
 * Needs a whole span in a row. */
#ifndef UM_LINEAR_CPU_INTEGER_BODY_H
#define UM_LINEAR_CPU_INTEGER_BODY_H

#include <math.h>

#include "linear/cpu/few.h"
#include "linear/cpu/integer_spans.h"
#include "linear/cpu/store_body.h"

enum { STREAMS = 2 }; /* of rows, that one token reads at once */

/* Twice the values, plus the offset. */
UM_INLINE um_uvec doubled_table(void) {
    static const uint8_t weights[16] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
    um_uvec table;
    UM_UNROLL
    for (int lane = 0; lane < UM_LANES; lane++) {
        const uint8_t *word = weights + lane % 4 * 4;
        table[lane] = (uint32_t)(word[0] | word[1] << 8 | word[2] << 16 | word[3] << 24);
    }
    return table;
}

typedef struct {
    um_vec value;
    um_vec margin; /* the sum of the blocks' magnitudes, less what would excuse their lost bits */
} row_sums;

/* Each block's sum, for each token. */
UM_INLINE void sum_blocks(const um_uvec words[SPAN_WORDS], const span *x, int64_t spans, int tokens,
                          um_ivec blocks[UM_FEW_TOKENS]) {
    um_ivec high[UM_FEW_TOKENS], low[UM_FEW_TOKENS];
    UM_UNROLL
    for (int v = 0; v < SPAN_VECTORS; v++) {
        const um_uvec weights = look_up_nibbles(doubled_table(), words[v / 2], v % 2);
        UM_UNROLL
        for (int t = 0; t < tokens; t++) {
            const span *own = x + t * spans;
            high[t] = add_products(v ? high[t] : own->high_start, weights, own->high[v]);
            low[t] = add_products(v ? low[t] : own->low_start, weights, own->low[v]);
        }
    }
    UM_UNROLL
    for (int t = 0; t < tokens; t++)
        blocks[t] = join_sums(high[t], low[t]);
}

UM_INLINE void add_blocks(row_sums sums[UM_FEW_TOKENS], const um_ivec blocks[UM_FEW_TOKENS],
                          const uint8_t *codes, const span *x, int64_t spans, int tokens) {
    const um_vec scales = span_scales(codes);
    UM_UNROLL
    for (int t = 0; t < tokens; t++, x += spans) {
        const um_vec sum = __builtin_convertvector(blocks[t], um_vec), unit = scales * x->step;
        sums[t].value = um_vec_fma(sum, unit, sums[t].value);
        sums[t].margin = um_vec_fma(magnitude(sum) - x->least_sum, unit, sums[t].margin);
    }
}

typedef struct {
    const uint8_t *bytes, *codes;
} weight_row;

/* A span's steps make a long chain, and waiting steps would fill the processor's scheduler. So each
 * turn multiplies one span and scales the one before it. */
UM_INLINE void sum_rows(row_sums sums[STREAMS][UM_FEW_TOKENS], const weight_row rows[STREAMS],
                        int streams, int64_t blocks, const span *x, int tokens) {
    const int64_t spans = um_ceil_div(blocks, UM_LANES), last = blocks - UM_LANES;
    um_uvec words[SPAN_WORDS];
    um_ivec earlier[STREAMS][UM_FEW_TOKENS], latest[UM_FEW_TOKENS];
    UM_UNROLL
    for (int s = 0; s < streams; s++) {
        load_span(rows[s].bytes, words);
        sum_blocks(words, x, spans, tokens, earlier[s]);
    }
    for (int64_t block = 0; block < last; block += UM_LANES, x++) {
        UM_UNROLL
        for (int s = 0; s < streams; s++) {
            load_span(rows[s].bytes + um_min(block + UM_LANES, last) * UM_GROUP_BYTES, words);
            sum_blocks(words, x + 1, spans, tokens, latest);
            add_blocks(sums[s], earlier[s], rows[s].codes + block, x, spans, tokens);
            UM_UNROLL
            for (int t = 0; t < tokens; t++)
                earlier[s][t] = latest[t];
        }
    }
    UM_UNROLL
    for (int s = 0; s < streams; s++)
        add_blocks(sums[s], earlier[s], rows[s].codes + last, x, spans, tokens);
}

__attribute__((noinline)) static float sum_in_floats(const um_cpu_product *product, int64_t token,
                                                     weight_row row) {
    const um_table table = um_table_load(&product->weight->lookup);
    const int64_t start = um_in_start(product, token);
    um_vec sums[UM_GROUP_VECTORS] = {0}, weights[UM_GROUP_VECTORS];
    for (int64_t at = 0; at < product->k; at += UM_GROUP) {
        um_table_decode(&table, row.bytes + at / 2, true,
                        product->weight->microscales[*row.codes++], weights);
        UM_UNROLL
        for (int64_t v = 0; v < UM_GROUP_VECTORS; v++)
            sums[v] = um_vec_fma(
                weights[v],
                um_vec_load_floats(product->in, product->in_dtype, start + at + v * UM_LANES),
                sums[v]);
    }
    for (int v = 1; v < UM_GROUP_VECTORS; v++)
        sums[0] += sums[v];
    return um_vec_sum(sums[0]);
}

/* A batch's biases lie in at most two lines. */
UM_INLINE void prefetch_bias(const um_cpu_product *product, int64_t first, int64_t count) {
    um_prefetch(product->bias, first * (int64_t)sizeof(uint16_t));
    um_prefetch(product->bias, (first + count - 1) * (int64_t)sizeof(uint16_t));
}

/* Each stream has `count` rows, from its own start. */
UM_INLINE void multiply_batch(const um_cpu_product *product, const span *arranged,
                              int64_t first_token, int tokens, const int64_t starts[STREAMS],
                              int streams, int64_t count) {
    const int64_t blocks = product->k / UM_GROUP, spans = um_ceil_div(blocks, UM_LANES);
    float outputs[STREAMS][UM_FEW_TOKENS][UM_FEW_BATCH_ROWS];
    uint8_t gathered[STREAMS][UM_FEW_MOST_SCALES];
    for (int s = 0; product->bias && s < streams; s++)
        prefetch_bias(product, starts[s], count);
    for (int64_t i = 0; i < count; i++) {
        weight_row rows[STREAMS];
        UM_UNROLL
        for (int s = 0; s < streams; s++) {
            const int64_t stacked_row = product->first_row + starts[s] + i;
            rows[s].bytes = product->weight->data + stacked_row * blocks * UM_GROUP_BYTES;
            rows[s].codes = um_row_scale_codes(product->weight, stacked_row, gathered[s]);
        }
        row_sums sums[STREAMS][UM_FEW_TOKENS] = {0};
        sum_rows(sums, rows, streams, blocks, arranged + first_token * spans, tokens);
        UM_UNROLL
        for (int s = 0; s < streams; s++) {
            UM_UNROLL
            for (int64_t t = 0; t < tokens; t++) {
                const float margin = um_vec_sum(sums[s][t].margin);
                outputs[s][t][i] = margin >= 0 && margin < INFINITY
                                       ? um_vec_sum(sums[s][t].value)
                                       : sum_in_floats(product, first_token + t, rows[s]);
            }
        }
    }
    for (int s = 0; s < streams; s++)
        for (int64_t t = 0; t < tokens; t++)
            store_token(product, first_token + t, starts[s], count, outputs[s][t]);
}

/* One token waits for memory, which serves several streams far apart faster than one. Where the
 * rows do not divide among them, some are done twice. */
static void multiply_one_token(const um_cpu_product *product, const span *arranged, int64_t token,
                               int64_t first, int64_t end) {
    const int64_t each = um_ceil_div(end - first, STREAMS);
    for (int64_t done = 0; done < each; done += UM_FEW_BATCH_ROWS) {
        int64_t starts[STREAMS];
        for (int s = 0; s < STREAMS; s++)
            starts[s] = um_min(first + s * each, end - each) + done;
        multiply_batch(product, arranged, token, 1, starts, STREAMS,
                       um_min(UM_FEW_BATCH_ROWS, each - done));
    }
}

static void multiply_integers(const um_cpu_product *product, const void *arranged, int64_t first,
                              int64_t end) {
    const int64_t batch_rows = product->m == 1 ? end - first : UM_FEW_BATCH_ROWS;
    for (int64_t row = first; row < end; row += batch_rows)
        for (int64_t token = 0; token < product->m; token += UM_FEW_TOKENS) {
            const int64_t tokens = um_min(UM_FEW_TOKENS, product->m - token);
            const int64_t starts[STREAMS] = {row}, rows = um_min(batch_rows, end - row);
            if (tokens == 1)
                multiply_one_token(product, arranged, token, row, row + rows);
            else if (tokens == 2)
                multiply_batch(product, arranged, token, 2, starts, 1, rows);
            else if (tokens == 3)
                multiply_batch(product, arranged, token, 3, starts, 1, rows);
            else
                multiply_batch(product, arranged, token, 4, starts, 1, rows);
        }
}

#endif
