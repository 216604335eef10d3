/* A product's operands, as the loops of SpMV and SpMM hold them.
 *
 * a conj(x) is conj(conj(a) x), so x is read as it is, and a sum is conjugated when it ends. */
#ifndef UM_SPARSE_MULTIPLY_CPU_PRODUCT_H
#define UM_SPARSE_MULTIPLY_CPU_PRODUCT_H

#include "sparse/multiply/cpu/vectors.h"

typedef struct {
    const int32_t *pointers, *indices, *order;
    const uint8_t *marks; /* of the groups of rows, if there is an analysis */
    const um_number *values, *x;
    um_number *y;
    int64_t n, entries; /* the last pointer */
    um_number alpha, beta;
    bool wide, reads_y, conjugates_values, conjugates_sums;
} product;

UM_INLINE product product_of(const um_sparse_multiply_job *job, const um_rows *a) {
    const bool wide = a->index_dtype == UM_I64;
    const um_number beta = um_number_from_scalar(job->beta);
    return (product){.pointers = um_buffer_pointer(a->pointers),
                     .indices = um_buffer_pointer(a->indices),
                     .order = um_buffer_pointer(a->order),
                     .marks = um_buffer_pointer(job->analysis.memory),
                     .values = um_buffer_pointer(a->values),
                     .x = um_buffer_pointer(job->x),
                     .y = um_buffer_pointer(job->y),
                     .n = job->n,
                     .entries = um_index_at(um_buffer_pointer(a->pointers), wide, a->rows),
                     .alpha = um_number_from_scalar(job->alpha),
                     .beta = beta,
                     .wide = wide,
                     .reads_y = !um_is_zero(beta),
                     .conjugates_values = a->conjugated != job->conjugates_x,
                     .conjugates_sums = job->conjugates_x};
}

/* Lets the compiler make a loop for one index width. */
UM_INLINE product with_width(const product *p, bool wide) {
    product known = *p;
    known.wide = wide;
    return known;
}

UM_INLINE int64_t row_start(const product *p, int64_t row) {
    return um_index_at(p->pointers, p->wide, row);
}

UM_INLINE int64_t column_at(const product *p, int64_t entry) {
    return um_index_at(p->indices, p->wide, entry);
}

UM_INLINE um_number value_at(const product *p, int64_t entry) {
    return p->values[p->order ? um_index_at(p->order, p->wide, entry) : entry];
}

/* Asks for `bytes` of a stream, from well past those that it skips. They need not exist. */
UM_INLINE void fetch_ahead(const void *stream, int64_t skipped_bytes, int bytes) {
    enum { AHEAD_BYTES = 2048 };
    UM_UNROLL
    for (int at = 0; at < bytes; at += LINE_BYTES)
        __builtin_prefetch(
            (const void *)((uintptr_t)stream + (uintptr_t)(skipped_bytes + AHEAD_BYTES + at)));
}

UM_INLINE void fetch_entries(const product *p, int64_t entry) {
    fetch_ahead(p->indices, entry * (p->wide ? 8 : 4), 1);
    if (!p->order)
        fetch_ahead(p->values, entry * UM_NUMBER_BYTES, 1);
}

/* Whether x is worth fetching `ahead` entries early, since these rows read it all over. Rows that
 * follow one another in a mesh start near one another. No bit depends on it. */
UM_INLINE bool is_scattered(const product *p, int64_t first_row, int64_t end_row, int ahead) {
    enum { SAMPLES = 8, NEAR_BYTES = 1 << 14 };
    if (row_start(p, end_row) + ahead >= p->entries)
        return false;
    int far = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const int64_t row = first_row + (end_row - first_row) * i / SAMPLES;
        const int64_t apart = column_at(p, row_start(p, row + 1)) - column_at(p, row_start(p, row));
        far += um_max(apart, -apart) * p->n * UM_NUMBER_BYTES > NEAR_BYTES;
    }
    return 2 * far > SAMPLES;
}

UM_INLINE void finish(const product *p, um_number sum, um_number *to) {
    const um_number result = um_scaled(p->alpha, um_conjugated_if(sum, p->conjugates_sums));
    *to = p->reads_y ? um_plus(result, um_scaled(p->beta, *to)) : result;
}

UM_INLINE void finish_vectors(const product *p, vector *sums, int vectors, bool streams,
                              um_number *to) {
    const bool conjugates = UM_IS_COMPLEX && p->conjugates_sums;
    UM_UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = scaled(p->alpha, conjugates ? sums[v] * signs_for(true) : sums[v]);
    if (streams) {
        UM_UNROLL
        for (int v = 0; v < vectors; v++)
            stream(to + v * WIDTH, sums[v]);
        return;
    }
    if (p->reads_y) {
        UM_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] += scaled(p->beta, load(to + v * WIDTH));
    }
    UM_UNROLL
    for (int v = 0; v < vectors; v++)
        store(to + v * WIDTH, sums[v]);
}

#endif
