/* An ISA's um_few_kernel for any format, in floats.
 *
 * A row is cut into steps of one or two groups that share a scale, which multiplies each step's sum
 * rather than each weight. A lookup may yield its group in any order, and takes the high nibble
 * first whatever the format, since the activations are arranged to match. NVFP4 and MXFP8 are
 * instead decoded in their own order.
 *
 * The ISA's file first includes a words header, sets LOOKUP_ROUNDS to whether a table rounded to
 * bf16 is cheaper, and afterwards defines the two functions below. */
#ifndef UM_LINEAR_CPU_FEW_BODY_H
#define UM_LINEAR_CPU_FEW_BODY_H

#include "linear/cpu/few.h"
#include "linear/cpu/step_scales.h"
#include "linear/cpu/store_body.h"

/* A group's table values, in the order that is cheapest. `rounded` allows bf16's precision. */
UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]);
/* Puts a group of activations in that order. */
UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded);

enum {
    PREFETCH_BYTES = 4096,
    LINE_BYTES = 64,
    BATCH_SCALES = 256, /* few enough that memory does not fall idle while they are expanded */
    SUMS_STRIDE = UM_FEW_BATCH_ROWS + UM_FEW_ROWS /* with room for a last row's repeats */
};

_Static_assert(LINE_BYTES / UM_GROUP_BYTES == UM_FEW_ROWS, "a line is prefetched for each group");

UM_INLINE bool is_looked_up(int32_t format) {
    return format != UM_NVFP4 && um_format_bits(format) == 4;
}

/* Rounding the table costs no more accuracy than rounding a bf16 result does, and e2m1's none. */
UM_INLINE bool may_round(const um_cpu_product *product) {
    return LOOKUP_ROUNDS && (product->dtype == UM_BF16 || product->packed->format == UM_MXFP4);
}

static int64_t token_bytes(int64_t k) { return k * (int64_t)sizeof(float); }

UM_INLINE void swap_neighbours(um_vec words[GROUP_WORD_VECTORS]) {
    typedef uint64_t pairs __attribute__((vector_size(sizeof(um_vec))));
    UM_UNROLL
    for (int v = 0; v < GROUP_WORD_VECTORS; v++)
        words[v] = WORD_VALUES == 2 ? (um_vec)((um_uvec)words[v] << 16 | (um_uvec)words[v] >> 16)
                                    : (um_vec)((pairs)words[v] << 32 | (pairs)words[v] >> 32);
}

/* The layout is [tile of tokens][group][token][32]. */
static void arrange(const um_cpu_product *product, int64_t token, void *arranged) {
    const um_cpu_product own = *product;
    const int32_t format = own.packed->format;
    const int64_t first = token - token % UM_FEW_TOKENS, start = um_in_start(&own, token);
    um_vec *to = (um_vec *)arranged + (first * own.k + (token - first) * UM_GROUP) / VECTOR_VALUES;
    for (int64_t at = 0; at < own.k; at += UM_GROUP) {
        UM_UNROLL
        for (int64_t v = 0; v < GROUP_WORD_VECTORS; v++)
            to[v] = load_words(own.in, own.in_dtype, start + at + v * VECTOR_VALUES, UM_GROUP);
        if (format == UM_MXFP4)
            swap_neighbours(to);
        if (is_looked_up(format))
            reorder(to, may_round(&own));
        to += um_min(own.m - first, UM_FEW_TOKENS) * GROUP_WORD_VECTORS;
    }
}

static void expand_microscales(const um_decoder *weight, int64_t first_row, int64_t rows,
                               float *out) {
    const int64_t columns = weight->packed->grid.columns;
    uint8_t gathered[UM_FEW_MOST_SCALES];
    for (int64_t row = first_row; row < first_row + rows; row++, out += columns) {
        const uint8_t *codes = um_row_scale_codes(weight, row, gathered);
        int64_t i = 0;
        for (; i + UM_LANES <= columns; i += UM_LANES)
            um_vec_store(out + i, um_vec_gather(weight->microscales, codes + i));
        for (; i < columns; i++)
            out[i] = weight->microscales[codes[i]];
    }
}

typedef struct {
    const um_cpu_product *product;
    const uint8_t *data;
    const float *scales;
    int64_t row_steps; /* from one row to the next; 0 repeats a row that is left over */
    const um_vec *x;
    float *sums; /* [token][SUMS_STRIDE] */
} few_tile;

UM_INLINE void add_step(um_vec sums[UM_FEW_TOKENS], const um_table *table, const uint8_t *bytes,
                        float scale, const um_vec *x, int tokens, int groups, bool rounded,
                        int chains) {
    /* Hides that rows read the same activations, or the compiler would hold them and spill. */
    __asm__ volatile("" : "+r"(x));
    um_vec partial[UM_FEW_TOKENS], words[GROUP_WORD_VECTORS];
    UM_UNROLL
    for (int group = 0; group < groups; group++, bytes += UM_GROUP_BYTES) {
        look_up(table, bytes, rounded, words);
        UM_UNROLL
        for (int i = 0; i < tokens * GROUP_WORD_VECTORS; i++, x++) {
            int v = i % GROUP_WORD_VECTORS;
            um_vec *sum = &partial[i / GROUP_WORD_VECTORS + v % chains];
            *sum = group || v >= chains ? dot(words[v], *x, *sum) : first_dot(words[v], *x);
        }
    }
    if (chains == 2)
        partial[0] += partial[1];
    UM_UNROLL
    for (int t = 0; t < tokens; t++)
        sums[t] = um_vec_fma(partial[t], um_vec_splat(scale), sums[t]);
}

UM_INLINE void add_decoded(um_vec sums[UM_FEW_TOKENS], const um_table *table, int32_t format,
                           const uint8_t *bytes, const float *scales, const um_vec *x, int tokens) {
    __asm__ volatile("" : "+r"(x));
    um_vec words[GROUP_WORD_VECTORS];
    decode_words(table, format, bytes, (um_group_scales){scales[0], scales[format == UM_NVFP4]},
                 words);
    UM_UNROLL
    for (int i = 0; i < tokens * GROUP_WORD_VECTORS; i++)
        sums[i / GROUP_WORD_VECTORS] =
            dot(words[i % GROUP_WORD_VECTORS], x[i], sums[i / GROUP_WORD_VECTORS]);
}

/* UM_NF4 stands for every format that is looked up. */
UM_INLINE void sum_tile(const few_tile *tile, int32_t format, int tokens, int groups, bool rounded,
                        int chains) {
    const um_table table = um_table_load(&tile->product->weight->lookup);
    const int64_t steps = tile->product->k / UM_GROUP / groups;
    const int64_t step_bytes = groups * um_group_bytes(format),
                  step_scales = um_group_microscales(format);
    const int64_t row_steps = tile->row_steps;
    const uint8_t *data = tile->data;
    const um_vec *x = tile->x;
    int64_t ahead = um_max(UM_FEW_ROWS * steps * step_bytes, PREFETCH_BYTES);
    um_vec sums[UM_FEW_ROWS][UM_FEW_TOKENS] = {0};
    for (const float *scale = tile->scales; scale < tile->scales + steps * step_scales;
         scale += step_scales) {
        /* One stream, in memory's own order, runs ahead of the rows' short ones. */
        UM_UNROLL
        for (int line = 0; line < step_bytes / UM_GROUP_BYTES; line++, ahead += LINE_BYTES)
            um_prefetch(tile->data, ahead);
        um_prefetch(tile->scales, (int64_t)((uint64_t)ahead / (step_bytes / sizeof(float))));
        UM_UNROLL
        for (int row = 0; row < UM_FEW_ROWS; row++)
            if (is_looked_up(format))
                add_step(sums[row], &table, data + row * row_steps * step_bytes,
                         scale[row * row_steps], x, tokens, groups, rounded, chains);
            else
                add_decoded(sums[row], &table, format, data + row * row_steps * step_bytes,
                            scale + row * row_steps * step_scales, x, tokens);
        data += step_bytes;
        x += groups * tokens * GROUP_WORD_VECTORS;
    }
    UM_UNROLL
    for (int t = 0; t < tokens; t++) {
        UM_UNROLL
        for (int row = 0; row < UM_FEW_ROWS; row++)
            tile->sums[t * SUMS_STRIDE + row] = um_vec_sum(sums[row][t]);
    }
}

UM_INLINE void sum_tile_for(const few_tile *tile, int tokens) {
    const int32_t format = tile->product->packed->format;
    const bool rounded = may_round(tile->product), pairs = um_few_step_shift(tile->product);
    /* With narrow vectors, a lone token's chain of additions is too long to overlap with the next.
     */
    const bool two_chains =
        tokens == 1 && GROUP_WORD_VECTORS > 2 && pairs && !tile->product->m_varies;
    if (format == UM_NVFP4)
        sum_tile(tile, UM_NVFP4, tokens, 1, false, 1);
    else if (format == UM_MXFP8_E4M3)
        sum_tile(tile, UM_MXFP8_E4M3, tokens, 1, false, 1);
    else if (format == UM_MXFP8_E5M2)
        sum_tile(tile, UM_MXFP8_E5M2, tokens, 1, false, 1);
    else if (rounded && two_chains)
        sum_tile(tile, UM_NF4, 1, 2, true, 2);
    else if (two_chains)
        sum_tile(tile, UM_NF4, 1, 2, false, 2);
    else if (rounded && pairs)
        sum_tile(tile, UM_NF4, tokens, 2, true, 1);
    else if (rounded)
        sum_tile(tile, UM_NF4, tokens, 1, true, 1);
    else if (pairs)
        sum_tile(tile, UM_NF4, tokens, 2, false, 1);
    else
        sum_tile(tile, UM_NF4, tokens, 1, false, 1);
}

static void sum_tile_1(const few_tile *tile) { sum_tile_for(tile, 1); }
static void sum_tile_2(const few_tile *tile) { sum_tile_for(tile, 2); }
static void sum_tile_3(const few_tile *tile) { sum_tile_for(tile, 3); }
static void sum_tile_4(const few_tile *tile) { sum_tile_for(tile, 4); }

static void multiply_batch(const um_cpu_product *product, const um_vec *arranged, int64_t first_row,
                           int64_t rows, const float *scales) {
    static void (*const sum_tiles[UM_FEW_TOKENS])(const few_tile *) = {sum_tile_1, sum_tile_2,
                                                                       sum_tile_3, sum_tile_4};
    const int64_t groups = product->k / UM_GROUP, row_scales = um_few_row_scales(product);
    const int64_t row_bytes = groups * um_group_bytes(product->packed->format);
    for (int64_t token = 0; token < product->m; token += UM_FEW_TOKENS) {
        int64_t tokens = um_min(UM_FEW_TOKENS, product->m - token);
        float sums[UM_FEW_TOKENS * SUMS_STRIDE];
        for (int64_t row = 0; row < rows;) {
            bool whole = row + UM_FEW_ROWS <= rows;
            sum_tiles[tokens - 1](&(few_tile){
                .product = product,
                .data = product->weight->data + (product->first_row + first_row + row) * row_bytes,
                .scales = scales + row * row_scales,
                .row_steps = whole ? groups >> um_few_step_shift(product) : 0,
                .x = arranged + token * product->k / VECTOR_VALUES,
                .sums = sums + row,
            });
            row += whole ? UM_FEW_ROWS : 1;
        }
        for (int64_t t = 0; t < tokens; t++)
            store_token(product, token + t, first_row, rows, sums + t * SUMS_STRIDE);
    }
}

static void multiply_few(const um_cpu_product *product, const void *arranged, int64_t first,
                         int64_t end) {
    const um_scales *scales = &product->weight->scales;
    const int64_t row_scales = um_few_row_scales(product);
    const bool stored_as_needed = has_step_scales(product);
    int64_t batch = um_round_up(um_ceil_div(BATCH_SCALES, row_scales), UM_FEW_ROWS);
    batch = stored_as_needed ? UM_FEW_BATCH_ROWS : um_min(batch, UM_FEW_BATCH_ROWS);
    _Alignas(64) float expanded[UM_FEW_ROWS * UM_FEW_MOST_SCALES];
    for (int64_t row = first; row < end; row += batch) {
        int64_t rows = um_min(batch, end - row), stacked_row = product->first_row + row;
        if (um_format_is_microscaled(product->packed->format))
            expand_microscales(product->weight, stacked_row, rows, expanded);
        else if (!stored_as_needed)
            expand_absmax_scales(product, stacked_row * row_scales, rows * row_scales, expanded);
        multiply_batch(product, arranged, row, rows,
                       stored_as_needed ? scales->floats + stacked_row * row_scales : expanded);
    }
}

#endif
