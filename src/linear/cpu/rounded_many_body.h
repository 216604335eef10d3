/* An ISA's um_many_kernel with 8-bit activations: four weights, broadcast, times vectors of tokens.
 * Its file sets TILE_ROWS and TILE_VECTORS so that their sums fill the registers. */
#ifndef UM_LINEAR_CPU_ROUNDED_MANY_BODY_H
#define UM_LINEAR_CPU_ROUNDED_MANY_BODY_H

#include "linear/cpu/rounded.h"
#include "linear/cpu/strip_store.h"

enum { SLAB_GROUPS = 16, SLAB_VALUES = SLAB_GROUPS * UM_GROUP, PANEL_STRIPS = 2 };

typedef struct {
    uint32_t weights[2][SLAB_GROUPS][SPAN_WORDS]; /* of the low nibbles, and of the high ones */
    float scales[SLAB_GROUPS];
} tile_row;

typedef struct {
    tile_row rows[UM_STRIP];
    bool wide;
} rounded_tile;

_Static_assert(sizeof(rounded_tile) <= sizeof(float) * UM_STRIP * UM_MOST_SLAB_WORDS,
               "the tile has room for no more");

static void pack_rounded(const um_many *many, int64_t vector, um_slab slab, void *packed) {
    const um_cpu_product *product = many->product;
    const int64_t tokens = um_min(UM_LANES, many->tokens - vector * UM_LANES);
    for (int64_t at = 0; at < slab.count; at += UM_GROUP) {
        um_vec values[UM_GROUP] = {0};
        for (int64_t t = 0; t < tokens; t++) {
            const int64_t start =
                um_in_start(product, many->first_token + vector * UM_LANES + t) + slab.first + at;
            for (int64_t i = 0; i < UM_GROUP; i += UM_LANES)
                values[i + t] = um_vec_load_floats(product->in, product->in_dtype, start + i);
        }
        for (int i = 0; i < UM_GROUP; i += UM_LANES)
            um_vec_transpose(values + i);
        round_blocks(values, product->packed->format, (rounded_blocks *)packed + at / UM_GROUP);
    }
}

UM_INLINE void decode_row(const um_decoder *weight, int32_t format, um_uvec table, int64_t first,
                          int64_t groups, int64_t ahead_bytes, tile_row *to) {
    const uint8_t *data = weight->data + first * UM_GROUP_BYTES;
    for (int64_t group = 0; group < groups; group += QUARTERS) {
        um_uvec bytes = {0};
        if (group + QUARTERS <= groups)
            bytes = (um_uvec)um_vec_load(data + group * UM_GROUP_BYTES);
        else
            memcpy(&bytes, data + group * UM_GROUP_BYTES,
                   (size_t)(groups - group) * UM_GROUP_BYTES);
        um_prefetch(data, group * UM_GROUP_BYTES + ahead_bytes);
        for (int high = 0; high < 2; high++)
            um_vec_store(to->weights[high][group], (um_vec)look_up_nibbles(table, bytes, high));
    }
    um_scale_cursor cursor = um_scales_from(weight, format, first);
    um_prefetch_scale(&cursor.scales, first + ahead_bytes / UM_GROUP_BYTES + groups - 1);
    for (int64_t group = 0; group < groups; group++)
        to->scales[group] = um_next_scales(&cursor, format).first;
}

static void decode_rounded(const um_many *many, int64_t first_output, um_slab slab,
                           int64_t next_index, void *memory) {
    const um_cpu_product *product = many->product;
    const um_uvec table = byte_table(product->weight);
    const int64_t index = first_output * product->k + slab.first, groups = slab.count / UM_GROUP;
    const int64_t ahead_bytes = (next_index - index) / 2;
    rounded_tile *tile = memory;
    tile->wide = has_wide_weights(product->packed->format);
    for (int64_t row = 0; row < UM_STRIP; row++) {
        const int64_t first = (index + (product->first_row + row) * product->k) / UM_GROUP;
        tile_row *to = &tile->rows[row];
        if (first_output + row >= product->n)
            *to = (tile_row){0};
        else if (product->packed->format == UM_MXFP4)
            decode_row(product->weight, UM_MXFP4, table, first, groups, ahead_bytes, to);
        else
            decode_row(product->weight, UM_NF4, table, first, groups, ahead_bytes, to);
    }
}

UM_INLINE void add_group(const tile_row *rows, int64_t group, const rounded_blocks *x,
                         int64_t groups, um_vec *sums, int64_t vectors, bool wide) {
    um_ivec whole[TILE_ROWS][TILE_VECTORS];
    UM_UNROLL
    for (int word = 0; word < SPAN_VECTORS; word++) {
        UM_UNROLL
        for (int row = 0; row < TILE_ROWS; row++) {
            const um_uvec weights = rows[row].weights[word % 2][group][word / 2] + (um_uvec){0};
            UM_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                whole[row][v] = add_bytes(word ? whole[row][v] : x[v * groups].start, weights,
                                          x[v * groups].values[word], wide);
        }
    }
    UM_UNROLL
    for (int row = 0; row < TILE_ROWS; row++) {
        UM_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v * UM_STRIP + row] =
                um_vec_fma(sums_as_floats(whole[row][v], wide),
                           rows[row].scales[group] * x[v * groups].step, sums[v * UM_STRIP + row]);
    }
}

UM_INLINE void add_strip(const rounded_tile *tile, const rounded_blocks *x, int64_t groups,
                         um_vec *sums, int64_t vectors, bool wide) {
    for (int64_t group = 0; group < groups; group++)
        for (int64_t row = 0; row < UM_STRIP; row += TILE_ROWS) {
            const rounded_blocks *own = x + group;
            __asm__ volatile("" : "+r"(own)); /* or the compiler would hold them all, and spill */
            add_group(tile->rows + row, group, own, groups, sums + row, vectors, wide);
        }
}

UM_INLINE void add_vectors(const rounded_tile *tile, const rounded_blocks *x, int64_t vectors,
                           int64_t groups, um_vec *sums, bool wide) {
    int64_t v = 0;
    for (; v + TILE_VECTORS <= vectors; v += TILE_VECTORS)
        add_strip(tile, x + v * groups, groups, sums + v * UM_STRIP, TILE_VECTORS, wide);
    for (; v < vectors; v++)
        add_strip(tile, x + v * groups, groups, sums + v * UM_STRIP, 1, wide);
}

static void multiply_rounded_many(const void *memory, const void *packed, int64_t vectors,
                                  um_slab slab, float *sums) {
    const rounded_tile *tile = memory;
    if (!slab.first)
        memset(sums, 0, (size_t)vectors * UM_STRIP * sizeof(um_vec));
    if (tile->wide)
        add_vectors(tile, packed, vectors, slab.count / UM_GROUP, (um_vec *)sums, true);
    else
        add_vectors(tile, packed, vectors, slab.count / UM_GROUP, (um_vec *)sums, false);
}

#define ROUNDED_MANY_KERNEL                                                                        \
    .lanes = UM_LANES, .slab_values = SLAB_VALUES,                                                 \
    .group_words = sizeof(rounded_blocks) / sizeof(um_vec), .panel_strips = PANEL_STRIPS,          \
    .pack = pack_rounded, .decode = decode_rounded, .multiply = multiply_rounded_many,             \
    .store = store

#endif
