/* An ISA's um_few_kernel with 8-bit activations. Needs a whole span in a row. */
#ifndef UM_LINEAR_CPU_ROUNDED_FEW_BODY_H
#define UM_LINEAR_CPU_ROUNDED_FEW_BODY_H

#include "linear/cpu/rounded.h"
#include "linear/cpu/step_scales.h"
#include "linear/cpu/store_body.h"

enum { STREAMS = 2 }; /* of rows: memory serves several far apart faster than one */

typedef enum { MX_CODES, FLOAT_A_BLOCK, FLOAT_A_PAIR } scale_kind;

typedef struct {
    const uint8_t *bytes;
    const void *scales;
} weight_row;

typedef union {
    float floats[UM_FEW_MOST_SCALES];
    uint8_t codes[UM_FEW_MOST_SCALES];
} scale_room;

static int64_t rounded_token_bytes(int64_t k) {
    return um_ceil_div(k / UM_GROUP, UM_LANES) * (int64_t)sizeof(rounded_blocks);
}

/* The layout is [token][span]. */
static void arrange_rounded(const um_cpu_product *product, int64_t token, void *arranged) {
    rounded_blocks *to = (void *)((char *)arranged + token * rounded_token_bytes(product->k));
    for (int64_t fresh = 0; fresh < product->k / UM_GROUP; fresh += UM_LANES) {
        um_vec values[UM_GROUP];
        load_span_values(product, token, fresh, values);
        round_blocks(values, product->packed->format, to++);
    }
}

UM_INLINE weight_row find_row(const um_cpu_product *product, int64_t row, scale_room *room) {
    const um_decoder *weight = product->weight;
    const int64_t stacked = product->first_row + row, steps = um_few_row_scales(product);
    weight_row found = {weight->data + stacked * (product->k / 2), room};
    if (weight->packed->format == UM_MXFP4)
        found.scales = um_row_scale_codes(weight, stacked, room->codes);
    else if (has_step_scales(product))
        found.scales = weight->scales.floats + stacked * steps;
    else
        expand_absmax_scales(product, stacked * steps, steps, room->floats);
    return found;
}

UM_INLINE um_vec scales_from(const void *scales, int64_t block, scale_kind kind) {
    if (kind == MX_CODES) {
        const um_vec powers = span_scales((const uint8_t *)scales + block);
        return um_vec_fma(powers, (um_vec){0}, powers); /* code 255 is NaN */
    }
    const int shift = kind == FLOAT_A_PAIR;
    const float *first = (const float *)scales + (block >> shift);
    um_ivec lanes;
    UM_UNROLL
    for (int lane = 0; lane < UM_LANES; lane++)
        lanes[lane] = (int32_t)block_in_lane(lane) >> shift;
    um_prefetch(first, PREFETCH_BYTES / 4);
    return um_vec_pick(shift ? load_half(first) : um_vec_load(first), lanes);
}

UM_INLINE void add_span(um_vec sums[UM_FEW_TOKENS], um_uvec table, weight_row row, int64_t block,
                        const rounded_blocks *x, int64_t spans, int tokens, scale_kind kind,
                        bool wide) {
    __asm__ volatile("" : "+r"(x)); /* or the compiler would hold x for the next row, and spill */
    um_uvec words[SPAN_WORDS];
    um_ivec whole[UM_FEW_TOKENS];
    load_span(row.bytes + block * UM_GROUP_BYTES, words);
    UM_UNROLL
    for (int v = 0; v < SPAN_VECTORS; v++) {
        const um_uvec weights = look_up_nibbles(table, words[v / 2], v % 2);
        UM_UNROLL
        for (int t = 0; t < tokens; t++)
            whole[t] =
                add_bytes(v ? whole[t] : x[t * spans].start, weights, x[t * spans].values[v], wide);
    }
    const um_vec scales = scales_from(row.scales, block, kind);
    UM_UNROLL
    for (int t = 0; t < tokens; t++)
        sums[t] = um_vec_fma(sums_as_floats(whole[t], wide), scales * x[t * spans].step, sums[t]);
}

typedef struct {
    um_uvec table;
    weight_row rows[STREAMS];
    int64_t blocks;
    const rounded_blocks *x;
    float *outputs; /* [token][stream][UM_FEW_BATCH_ROWS] */
} row_work;

UM_INLINE void sum_rows(const row_work *work, int tokens, scale_kind kind, bool wide) {
    const int64_t spans = um_ceil_div(work->blocks, UM_LANES), last = work->blocks - UM_LANES;
    um_vec sums[STREAMS][UM_FEW_TOKENS] = {0};
    for (int64_t span = 0; span < spans; span++) {
        UM_UNROLL
        for (int s = 0; s < STREAMS; s++)
            add_span(sums[s], work->table, work->rows[s], um_min(span * UM_LANES, last),
                     work->x + span, spans, tokens, kind, wide);
    }
    UM_UNROLL
    for (int64_t i = 0; i < (int64_t)tokens * STREAMS; i++)
        work->outputs[i * UM_FEW_BATCH_ROWS] = um_vec_sum(sums[i % STREAMS][i / STREAMS]);
}

UM_INLINE void sum_rows_of(const um_cpu_product *product, const row_work *work, int tokens) {
    const int32_t format = product->packed->format;
    const bool wide = has_wide_weights(format), pairs = um_few_step_shift(product);
    if (format == UM_MXFP4)
        sum_rows(work, tokens, MX_CODES, false);
    else if (wide && pairs)
        sum_rows(work, tokens, FLOAT_A_PAIR, true);
    else if (wide)
        sum_rows(work, tokens, FLOAT_A_BLOCK, true);
    else if (pairs)
        sum_rows(work, tokens, FLOAT_A_PAIR, false);
    else
        sum_rows(work, tokens, FLOAT_A_BLOCK, false);
}

/* Each stream has `count` rows, from its own start. */
static void multiply_batch(const um_cpu_product *product, const rounded_blocks *arranged,
                           const int64_t starts[STREAMS], int64_t count) {
    float outputs[UM_FEW_MOST_TOKENS][STREAMS][UM_FEW_BATCH_ROWS];
    scale_room rooms[STREAMS];
    row_work work = {.table = byte_table(product->weight), .blocks = product->k / UM_GROUP};
    for (int64_t i = 0; i < count; i++) {
        for (int s = 0; s < STREAMS; s++)
            work.rows[s] = find_row(product, starts[s] + i, &rooms[s]);
        for (int64_t token = 0; token < product->m; token += UM_FEW_TOKENS) {
            work.x = arranged + token * um_ceil_div(work.blocks, UM_LANES);
            work.outputs = (float *)outputs + token * STREAMS * UM_FEW_BATCH_ROWS + i;
            if (product->m - token == 1)
                sum_rows_of(product, &work, 1);
            else if (product->m - token == 2)
                sum_rows_of(product, &work, 2);
            else if (product->m - token == 3)
                sum_rows_of(product, &work, 3);
            else
                sum_rows_of(product, &work, 4);
        }
    }
    for (int64_t token = 0; token < product->m; token++)
        for (int s = 0; s < STREAMS; s++)
            store_token(product, token, starts[s], count, outputs[token][s]);
}

/* Where the rows do not divide among the streams, one is done twice. */
static void multiply_rounded_few(const um_cpu_product *product, const void *arranged, int64_t first,
                                 int64_t end) {
    const int64_t each = um_ceil_div(end - first, STREAMS);
    for (int64_t done = 0; done < each; done += UM_FEW_BATCH_ROWS)
        multiply_batch(product, arranged, (int64_t[STREAMS]){first + done, end - each + done},
                       um_min(UM_FEW_BATCH_ROWS, each - done));
}

#endif
