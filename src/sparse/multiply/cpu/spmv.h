/* SpMV. Rows that are not diagonal gather their elements of x into vectors. */
#ifndef UM_SPARSE_MULTIPLY_CPU_SPMV_H
#define UM_SPARSE_MULTIPLY_CPU_SPMV_H

#include "sparse/multiply/cpu/diagonals.h"

enum { GATHER_AHEAD = 48 };

/* The numbers at WIDTH indices from `entry` on. Narrow ones come in pairs, to save loads. */
UM_INLINE vector gather(const um_number *array, const int32_t *indices, bool wide, int64_t entry) {
    vector v = {0};
    UM_UNROLL
    for (int i = 0; i < WIDTH; i++) {
        uint64_t pair = 0;
        const bool is_paired = !wide && WIDTH > 1;
        if (is_paired)
            memcpy(&pair, indices + entry + (i & ~1), sizeof pair);
        const um_number number = array[is_paired ? (uint32_t)(pair >> i % 2 * 32)
                                                 : um_index_at(indices, wide, entry + i)];
        v[i * PARTS + UM_IS_COMPLEX] = um_imaginary_part(number);
        v[i * PARTS] = um_real_part(number);
    }
    return v;
}

UM_INLINE vector add_terms(const product *p, int64_t entry, bool fetches_x, vector sums) {
    fetch_entries(p, entry);
    UM_UNROLL
    for (int i = 0; i < WIDTH; i++)
        if (fetches_x)
            __builtin_prefetch(p->x + column_at(p, entry + GATHER_AHEAD + i));
    const vector values =
        p->order ? gather(p->values, p->order, p->wide, entry) : load(p->values + entry);
    return multiply_add(values, signs_for(p->conjugates_values),
                        gather(p->x, p->indices, p->wide, entry), sums);
}

/* Where vectors are long, a row's last one runs on into the next rows and is masked, since that
 * costs less than a mispredicted loop. */
UM_INLINE um_number row_sum(const product *p, int64_t entry, int64_t end, bool fetches_x) {
    const bool runs_on = WIDTH > 4 && end - entry > 2;
    vector sums = {0};
    for (; entry + WIDTH <= end; entry += WIDTH)
        sums = add_terms(p, entry, fetches_x, sums);
    if (runs_on && entry < end && entry + WIDTH <= p->entries)
        return total(sums + first_of(add_terms(p, entry, fetches_x, (vector){0}), end - entry));
    um_number sum = total(sums);
    for (; entry < end; entry++) {
        if (fetches_x)
            __builtin_prefetch(p->x + column_at(p, entry + GATHER_AHEAD));
        sum = um_multiply_add(um_conjugated_if(value_at(p, entry), p->conjugates_values),
                              p->x[column_at(p, entry)], sum);
    }
    return sum;
}

UM_INLINE void vector_rows(product p, int64_t first_row, int64_t end_row) {
    const bool fetches_x = is_scattered(&p, first_row, end_row, GATHER_AHEAD + WIDTH);
    for (int64_t row = first_row; row < end_row;) {
        const int64_t end = um_min((row | (GROUP - 1)) + 1, end_row);
        if (!p.order && end - row == GROUP && group_has(&p, row, IS_DIAGONAL))
            row = diagonal_rows(&p, row, end_row);
        for (; row < end; row++)
            finish(&p, row_sum(&p, row_start(&p, row), row_start(&p, row + 1), fetches_x),
                   &p.y[row]);
    }
}

#endif
