/* SpMM: a strip of each row of y is summed in registers, while the rows of x that later entries
 * need are fetched. */
#ifndef UM_SPARSE_MULTIPLY_CPU_SPMM_H
#define UM_SPARSE_MULTIPLY_CPU_SPMM_H

#include "sparse/multiply/cpu/product.h"

enum { MOST_VECTORS = 8, RAGGED = 0 /* a strip of less than one */ };
enum { STRIPS_AHEAD = 16 };

/* A strip of x may start within a line. */
UM_INLINE void fetch_strip(const product *p, int64_t entry, int64_t column, int vectors) {
    const char *strip = (const char *)(p->x + column + column_at(p, entry) * p->n);
    UM_UNROLL
    for (int at = 0; at < vectors * VECTOR_BYTES + LINE_BYTES - 16; at += LINE_BYTES)
        __builtin_prefetch(strip + um_min(at, um_max(vectors * VECTOR_BYTES - 1, 0)));
}

UM_INLINE void add_entry(const product *p, int64_t entry, int64_t column, int vectors,
                         bool fetches_x, vector *sums) {
    const um_number *x = p->x + column;
    if (fetches_x)
        fetch_strip(p, entry + STRIPS_AHEAD, column, vectors);
    const vector signs = signs_for(p->conjugates_values);
    const um_number value = value_at(p, entry), *from = x + column_at(p, entry) * p->n;
    UM_UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = multiply_add_number(value, signs, load(from + v * WIDTH), sums[v]);
    if (vectors == RAGGED)
        sums[0] = multiply_add_number(value, signs, load_first(from, p->n - column), sums[0]);
}

/* A narrow strip takes two entries at a time, or each sum would wait for the one before. */
UM_INLINE void sum_strip(const product *p, int64_t entry, int64_t end, int64_t column, int vectors,
                         bool fetches_x, vector *sums) {
    const int used = vectors == RAGGED ? 1 : vectors, ways = used > 2 ? 1 : 2;
    UM_UNROLL
    for (int v = 0; v < used * ways; v++)
        sums[v] = (vector){0};
    for (; ways == 2 && entry + 1 < end; entry += 2) {
        add_entry(p, entry, column, vectors, fetches_x, sums);
        add_entry(p, entry + 1, column, vectors, fetches_x, sums + used);
    }
    for (; entry < end; entry++)
        add_entry(p, entry, column, vectors, fetches_x, sums);
    UM_UNROLL
    for (int v = 0; v < used && ways == 2; v++)
        sums[v] += sums[used + v];
}

UM_INLINE void strips(const product *p, int64_t first_row, int64_t end_row, int64_t column,
                      int64_t count, int vectors, bool fetches_x, bool streams) {
    for (int64_t row = first_row, entry = row_start(p, row); row < end_row; row++) {
        const int64_t end = row_start(p, row + 1);
        fetch_entries(p, entry);
        for (int64_t strip = 0; strip < count; strip++) {
            const int64_t at = column + strip * vectors * WIDTH;
            um_number *to = p->y + row * p->n + at;
            vector sums[MOST_VECTORS];
            if (!fetches_x && end > entry) /* in a mesh, only a row's last column is new */
                fetch_ahead(p->x + column_at(p, end - 1) * p->n + at, 0, vectors * VECTOR_BYTES);
            sum_strip(p, entry, end, at, vectors, fetches_x, sums);
            finish_vectors(p, sums, vectors, streams, to);
            for (int i = 0; vectors == RAGGED && i < p->n - at; i++)
                finish(p, number_in(sums[0], i), to + i);
        }
        entry = end;
    }
}

/* Does all the strips of this size that fit from `column` on, and returns the column after them. */
UM_INLINE int64_t sweep(const product *p, int64_t first_row, int64_t end_row, int64_t column,
                        int vectors, bool fetches_x, bool streams) {
    if (p->n - column < um_max(vectors * WIDTH, 1))
        return column;
    const int64_t count = vectors == MOST_VECTORS ? p->n / (MOST_VECTORS * WIDTH) : 1;
    if (fetches_x)
        strips(p, first_row, end_row, column, count, vectors, true, streams);
    else
        strips(p, first_row, end_row, column, count, vectors, false, streams);
    return column + count * vectors * WIDTH;
}

UM_INLINE void matrix_rows(product p, int64_t first_row, int64_t end_row, bool streams) {
    const bool fetches_x = is_scattered(&p, first_row, end_row, STRIPS_AHEAD);
    int64_t column = sweep(&p, first_row, end_row, 0, MOST_VECTORS, fetches_x, streams);
    column = sweep(&p, first_row, end_row, column, MOST_VECTORS / 2, fetches_x, streams);
    column = sweep(&p, first_row, end_row, column, MOST_VECTORS / 4, fetches_x, streams);
    column = sweep(&p, first_row, end_row, column, 1, fetches_x, streams);
    sweep(&p, first_row, end_row, column, RAGGED, fetches_x, false);
    if (streams)
        end_streaming();
}

#endif
