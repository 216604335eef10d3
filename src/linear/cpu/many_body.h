/* The pack, decode and store of an ISA's um_many_kernel. Its file first includes a words header
 * and sets SLAB_WORDS. */
#ifndef UM_LINEAR_CPU_MANY_BODY_H
#define UM_LINEAR_CPU_MANY_BODY_H

#include "linear/cpu/strip_store.h"
#include "quant/reference.h"

_Static_assert(SLAB_WORDS <= (int)UM_MOST_SLAB_WORDS, "the tile has room for no more");

enum {
    VALUE_BYTES = 4 / WORD_VALUES,
    SLAB_VALUES = SLAB_WORDS * WORD_VALUES,
    TILE_WORDS = SLAB_WORDS + UM_TILE_PAD_WORDS, /* from one row to the next */
    TILE_VECTORS = TILE_WORDS / UM_LANES
};

UM_INLINE int64_t padded_words(um_slab slab) {
    return um_round_up(slab.count, UM_GROUP) / WORD_VALUES;
}

UM_INLINE void store_transposed(um_vec *to, int64_t stride, um_vec rows[UM_LANES]) {
    um_vec_transpose(rows);
    UM_UNROLL
    for (int i = 0; i < UM_LANES; i++)
        to[i * stride] = rows[i];
}

static void pack(const um_many *many, int64_t vector, um_slab slab, void *packed) {
    const void *in = many->product->in;
    const int32_t dtype = many->product->in_dtype;
    const int64_t tokens = um_min(UM_LANES, many->tokens - vector * UM_LANES);
    int64_t starts[UM_LANES] = {0};
    for (int64_t t = 0; t < tokens; t++)
        starts[t] =
            um_in_start(many->product, many->first_token + vector * UM_LANES + t) + slab.first;
    for (int64_t word = 0; word < padded_words(slab); word += UM_LANES) {
        int64_t at = word * WORD_VALUES;
        um_vec rows[UM_LANES];
        for (int64_t t = 0; t < UM_LANES; t++)
            rows[t] = load_words(in, dtype, starts[t] + at, t < tokens ? slab.count - at : 0);
        store_transposed((um_vec *)packed + word, 1, rows);
    }
}

/* `rows` runs of `groups` whole groups. */
typedef struct {
    int64_t first_group, groups, rows;
    int64_t row_groups; /* from one run to the next in the weights */
    int64_t ahead;      /* from a group to the one to prefetch */
    um_vec *out;
    int64_t out_stride;
} runs;

/* For NF4 and FP4. The `step` groups of each turn share a scale. */
UM_INLINE void decode_runs_by(const um_decoder *weight, runs all, um_scales scales, int step) {
    const um_table table = um_table_load(&weight->lookup);
    const uint8_t *data = weight->data;
    for (int64_t row = 0; row < all.rows; row++) {
        int64_t first = all.first_group + row * all.row_groups;
        um_vec *out = all.out + row * all.out_stride;
        um_prefetch_scale(&scales, first + all.ahead + all.groups - 1);
        for (int64_t group = first; group < first + all.groups; group += step) {
            const uint8_t *bytes = data + group * UM_GROUP_BYTES;
            float scale = um_group_scale(&scales, group);
            um_prefetch(bytes, all.ahead * UM_GROUP_BYTES);
            UM_UNROLL
            for (int i = 0; i < step; i++, bytes += UM_GROUP_BYTES, out += GROUP_WORD_VECTORS)
                decode_words(&table, UM_NF4, bytes, (um_group_scales){scale, scale}, out);
        }
    }
}

UM_INLINE void decode_microscaled_runs(const um_decoder *weight, runs all, int32_t format) {
    const um_table table = um_table_load(&weight->lookup);
    const uint8_t *data = weight->data;
    const int64_t group_bytes = um_group_bytes(format);
    for (int64_t row = 0; row < all.rows; row++) {
        int64_t first = all.first_group + row * all.row_groups;
        um_vec *out = all.out + row * all.out_stride;
        um_scale_cursor cursor = um_scales_from(weight, format, first);
        um_prefetch(cursor.scales.codes,
                    (first + all.ahead + all.groups - 1) * um_group_microscales(format));
        for (int64_t group = first; group < first + all.groups;
             group++, out += GROUP_WORD_VECTORS) {
            um_prefetch(data, (group + all.ahead) * group_bytes);
            decode_words(&table, format, data + group * group_bytes,
                         um_next_scales(&cursor, format), out);
        }
    }
}

static void decode_runs(const um_decoder *weight, const runs *all) {
    const um_scales scales = weight->scales;
    const um_scales plain = {.floats = scales.floats, .groups_shift = scales.groups_shift};
    const int32_t format = weight->packed->format;
    if (format == UM_MXFP4)
        decode_microscaled_runs(weight, *all, UM_MXFP4);
    else if (format == UM_NVFP4)
        decode_microscaled_runs(weight, *all, UM_NVFP4);
    else if (format == UM_MXFP8_E4M3)
        decode_microscaled_runs(weight, *all, UM_MXFP8_E4M3);
    else if (format == UM_MXFP8_E5M2)
        decode_microscaled_runs(weight, *all, UM_MXFP8_E5M2);
    else if (!scales.groups_shift || (all->first_group | all->groups | all->row_groups) % 2)
        decode_runs_by(weight, *all, scales, 1);
    else if (scales.codes)
        decode_runs_by(weight, *all, scales, 2);
    else
        decode_runs_by(weight, *all, plain, 2);
}

/* `count` values from any index, even the middle of a byte, padded to whole groups. */
static void decode_ragged(const um_many *many, int64_t index, int64_t count, um_vec *out) {
    const um_decoder *weight = many->product->weight;
    um_vec line[(SLAB_VALUES / UM_GROUP + 1) * GROUP_WORD_VECTORS];
    int64_t total = weight->packed->count, first = index / UM_GROUP;
    int64_t end = um_ceil_div(index + count, UM_GROUP), whole_end = um_min(end, total / UM_GROUP);
    decode_runs(weight,
                &(runs){.first_group = first, .groups = whole_end - first, .rows = 1, .out = line});
    if (whole_end < end) {
        float last[UM_GROUP] = {0};
        for (int64_t i = 0; i < total % UM_GROUP; i++)
            last[i] = um_packed_value(weight->packed, whole_end * UM_GROUP + i);
        for (int64_t v = 0; v < GROUP_WORD_VECTORS; v++)
            line[(whole_end - first) * GROUP_WORD_VECTORS + v] =
                load_words(last, UM_F32, v * VECTOR_VALUES, UM_GROUP);
    }
    memcpy(out, (char *)line + index % UM_GROUP * VALUE_BYTES, (size_t)count * VALUE_BYTES);
    memset((char *)out + count * VALUE_BYTES, 0, (size_t)(-count & (UM_GROUP - 1)) * VALUE_BYTES);
}

/* Columns [column, column + count) of `rows` rows; those that the weights lack are zero. */
static void decode_rows(const um_many *many, int64_t first_row, int64_t rows, int64_t column,
                        int64_t count, int64_t ahead, um_vec *out, int64_t out_stride) {
    const int64_t k = many->product->k, index = (many->product->first_row + first_row) * k + column;
    const int64_t present = um_max(um_min(rows, many->product->n - first_row), 0);
    if (k % UM_GROUP == 0)
        decode_runs(many->product->weight,
                    &(runs){index / UM_GROUP, count / UM_GROUP, present, k / UM_GROUP,
                            ahead / UM_GROUP, out, out_stride});
    else
        for (int64_t row = 0; row < present; row++)
            decode_ragged(many, index + row * k, count, out + row * out_stride);
    for (int64_t row = present; row < rows; row++)
        memset(out + row * out_stride, 0, (size_t)um_round_up(count, UM_GROUP) * VALUE_BYTES);
}

/* Going backward the outputs are columns of the weights, so the tile is their transpose. */
static void decode_columns(const um_many *many, int64_t column, um_slab slab, int64_t ahead,
                           um_vec *tile) {
    int64_t count = um_min(UM_STRIP, many->outputs - column);
    for (int64_t word = 0; word < padded_words(slab); word += UM_LANES) {
        um_vec groups[VECTOR_VALUES * GROUP_WORD_VECTORS], rows[UM_LANES];
        decode_rows(many, slab.first + word * WORD_VALUES, VECTOR_VALUES, column, count, ahead,
                    groups, GROUP_WORD_VECTORS);
        for (int64_t first = 0; first < UM_STRIP; first += UM_LANES) {
            UM_UNROLL
            for (int64_t i = 0; i < UM_LANES; i++)
                rows[i] = join_groups(groups + i * WORD_VALUES * GROUP_WORD_VECTORS, first);
            store_transposed(tile + first * TILE_VECTORS + word / UM_LANES, TILE_VECTORS, rows);
        }
    }
}

static void decode(const um_many *many, int64_t first_output, um_slab slab, int64_t next_index,
                   void *tile) {
    const int64_t k = many->product->k;
    if (many->product->backward)
        decode_columns(many, first_output, slab, next_index - (slab.first * k + first_output),
                       tile);
    else
        decode_rows(many, first_output, UM_STRIP, slab.first, slab.count,
                    next_index - (first_output * k + slab.first), tile, TILE_VECTORS);
}

#endif
