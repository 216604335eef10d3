/* The um_few_kernel of an ISA. Its file first includes a words header, sets LOOKUP_ROUNDS to
 * whether a table rounded to bf16 is cheaper, and afterwards defines the two functions below. */
#ifndef UM_LINEAR_CPU_FEW_BODY_H
#define UM_LINEAR_CPU_FEW_BODY_H

#include "linear/cpu/few.h"

/* A group's table values, in the order that is cheapest. `rounded` allows bf16's precision. */
UM_INLINE void look_up(const um_table *table, const uint8_t *bytes, bool rounded,
                       um_vec words[GROUP_WORD_VECTORS]);
/* Puts a group of activations in that order. */
UM_INLINE void reorder(um_vec words[GROUP_WORD_VECTORS], bool rounded);

enum {
    PREFETCH_BYTES = 4096,
    LINE_BYTES = 64,
    SUMS_STRIDE = UM_FEW_BATCH_ROWS + UM_FEW_ROWS /* with room for a last row's repeats */
};

_Static_assert(LINE_BYTES / UM_GROUP_BYTES == UM_FEW_ROWS, "a line is prefetched for each group");

/* Rounding the table costs no more accuracy than rounding a bf16 result does. */
UM_INLINE bool may_round(int32_t dtype) { return LOOKUP_ROUNDS && dtype == UM_BF16; }

static void arrange(const um_few *few) {
    const um_linear_job *job = few->job;
    const void *in = um_buffer_pointer(job->in);
    const int64_t m = job->m, k = job->k;
    const int32_t dtype = job->dtype;
    um_vec *to = few->arranged;
    for (int64_t first = 0; first < m; first += UM_FEW_TOKENS)
        for (int64_t at = 0; at < k; at += UM_GROUP)
            for (int64_t token = first; token < um_min(m, first + UM_FEW_TOKENS); token++) {
                UM_UNROLL
                for (int64_t v = 0; v < GROUP_WORD_VECTORS; v++)
                    to[v] = load_words(in, dtype, token * k + at + v * VECTOR_VALUES, UM_GROUP);
                reorder(to, may_round(dtype));
                to += GROUP_WORD_VECTORS;
            }
}

static void expand_scales(const um_few *few, int64_t first, int64_t count, float *out) {
    const um_scales scales = few->weight.scales;
    const int32_t shift = few->step_shift;
    bool step_is_block = scales.codes && scales.groups_shift == shift;
    for (int64_t i = 0; i < count; i += step_is_block ? LINE_BYTES : LINE_BYTES / 4)
        um_prefetch_scale(&scales, (first + 2 * count + i) << shift);
    for (uint64_t step = (uint64_t)first, end = step + (uint64_t)count; step < end;)
        if (step_is_block && step % UM_LANES == 0 && step + UM_LANES <= end) {
            um_vec mapped = um_vec_gather(scales.map, scales.codes + step);
            um_vec_store(out, mapped * scales.floats[step / UM_NESTED_BLOCK] + scales.offset);
            step += UM_LANES, out += UM_LANES;
        } else {
            *out++ = um_group_scale(&scales, (int64_t)(step++ << shift));
        }
}

typedef struct {
    const um_few *few;
    const uint8_t *data;
    const float *scales;
    int64_t row_steps; /* from one row to the next; 0 repeats a row that is left over */
    const um_vec *x;
    float *sums; /* [token][SUMS_STRIDE] */
} few_tile;

UM_INLINE void add_step(um_vec sums[UM_FEW_TOKENS], const um_table *table, const uint8_t *bytes,
                        float scale, const um_vec *x, int tokens, int groups, bool rounded) {
    /* Hides that rows read the same activations, or the compiler would hold them and spill. */
    __asm__ volatile("" : "+r"(x));
    /* With narrow vectors, one token's chain of additions is too long to overlap with the next. */
    const int chains = tokens == 1 && GROUP_WORD_VECTORS > 2 ? 2 : 1;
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

UM_INLINE void sum_tile(const few_tile *tile, int tokens, int groups, bool rounded) {
    const um_table table = um_table_load(&tile->few->weight.lookup);
    const int64_t steps = tile->few->steps, step_bytes = (int64_t)groups * UM_GROUP_BYTES;
    const int64_t row_steps = tile->row_steps;
    const uint8_t *data = tile->data;
    const um_vec *x = tile->x;
    int64_t ahead = um_max(UM_FEW_ROWS * steps * step_bytes, PREFETCH_BYTES);
    um_vec sums[UM_FEW_ROWS][UM_FEW_TOKENS] = {0};
    for (const float *scale = tile->scales; scale < tile->scales + steps; scale++) {
        /* One stream, in memory's own order, runs ahead of the rows' short ones. */
        UM_UNROLL
        for (int line = 0; line < groups; line++, ahead += LINE_BYTES)
            um_prefetch(tile->data, ahead);
        um_prefetch(tile->scales, (int64_t)((uint64_t)ahead / (step_bytes / sizeof(float))));
        UM_UNROLL
        for (int row = 0; row < UM_FEW_ROWS; row++)
            add_step(sums[row], &table, data + row * row_steps * step_bytes, scale[row * row_steps],
                     x, tokens, groups, rounded);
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
    bool rounded = may_round(tile->few->job->dtype), pairs = tile->few->step_shift;
    if (rounded && pairs)
        sum_tile(tile, tokens, 2, true);
    else if (rounded)
        sum_tile(tile, tokens, 1, true);
    else if (pairs)
        sum_tile(tile, tokens, 2, false);
    else
        sum_tile(tile, tokens, 1, false);
}

static void sum_tile_1(const few_tile *tile) { sum_tile_for(tile, 1); }
static void sum_tile_2(const few_tile *tile) { sum_tile_for(tile, 2); }
static void sum_tile_3(const few_tile *tile) { sum_tile_for(tile, 3); }
static void sum_tile_4(const few_tile *tile) { sum_tile_for(tile, 4); }

static void store_token(const um_linear_job *job, int64_t token, int64_t first_row, int64_t rows,
                        const float *sums) {
    const void *bias = um_buffer_pointer(job->bias);
    for (int64_t row = 0; row < rows; row += UM_LANES) {
        um_vec values = um_vec_load_some(sums, UM_F32, row, rows - row);
        if (bias)
            values += um_vec_load_some(bias, job->dtype, first_row + row, rows - row);
        um_vec_store_some(um_buffer_pointer(job->out), job->dtype, token * job->n + first_row + row,
                          rows - row, values);
    }
}

static void multiply_few(const um_few *few, int64_t first_row, int64_t rows, const float *scales) {
    static void (*const sum_tiles[UM_FEW_TOKENS])(const few_tile *) = {sum_tile_1, sum_tile_2,
                                                                       sum_tile_3, sum_tile_4};
    const um_linear_job *job = few->job;
    const int64_t row_bytes = job->k / 2;
    for (int64_t token = 0; token < job->m; token += UM_FEW_TOKENS) {
        int64_t tokens = um_min(UM_FEW_TOKENS, job->m - token);
        float sums[UM_FEW_TOKENS * SUMS_STRIDE];
        for (int64_t row = 0; row < rows;) {
            bool whole = row + UM_FEW_ROWS <= rows;
            sum_tiles[tokens - 1](&(few_tile){
                .few = few,
                .data = few->weight.data + (first_row + row) * row_bytes,
                .scales = scales + row * few->steps,
                .row_steps = whole ? few->steps : 0,
                .x = (const um_vec *)few->arranged + token * job->k / VECTOR_VALUES,
                .sums = sums + row,
            });
            row += whole ? UM_FEW_ROWS : 1;
        }
        for (int64_t t = 0; t < tokens; t++)
            store_token(job, token + t, first_row, rows, sums + t * SUMS_STRIDE);
    }
}

static const um_few_kernel few_kernel = {arrange, expand_scales, multiply_few};

#endif
