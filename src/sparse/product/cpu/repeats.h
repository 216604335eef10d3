/* Rows that repeat the one before them need no sorting: their products go to the same places.
 * Typed. */
#ifndef UM_SPARSE_PRODUCT_CPU_REPEATS_H
#define UM_SPARSE_PRODUCT_CPU_REPEATS_H

#include <string.h>

#include "sparse/product/cpu/lists.h"

/* Of the result, for the rows that are filled together: they stay in the first cache. */
enum { REPEATED_ENTRIES = 256 };

/* Finds each product's place in a row that is filled, unless they are too many. */
UM_INLINE bool find_places(const um_spgemm_cpu *all, uint16_t *places, bool wide, int64_t row) {
    const span entries = row_span(&all->a, wide, row);
    const int64_t start = all->pointers[row], end = all->pointers[row + 1];
    if (measure_row(all, false, wide, row).products > all->most_products)
        return false;
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        for (int64_t place = list.first, found = start; place < list.end; place++, found++) {
            const int64_t column = column_at(all, wide, place);
            if (um_index_at(all->out_indices, all->out_wide, found) != column)
                found = um_index_search(all->out_indices, all->out_wide, found, end, column);
            *places++ = (uint16_t)(found - start);
        }
    }
    return true;
}

UM_INLINE void repeat_columns(int32_t *restrict to, const int32_t *restrict before, bool wide,
                              int64_t length, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < length; i++)
            um_index_set(to, wide, row * length + i, um_index_at(before, wide, i) + row + 1);
}

UM_INLINE void add_repeated(const um_spgemm_cpu *all, const uint16_t *places, bool wide,
                            span entries, um_number *restrict sums) {
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        const int64_t count = list.end - list.first;
        const um_number factor = value_at(&all->a, entry);
        const um_number *values = (const um_number *)all->b.values + list.first;
        if (count >= LONG_RUN && places[count - 1] - places[0] == count - 1)
            add_run(sums + places[0], factor, values, count);
        else
            for (int64_t i = 0; i < count; i++)
                sums[places[i]] = um_plus(sums[places[i]], um_times(factor, values[i]));
        places += count;
    }
}

/* Fills the rows from `row` on that repeat, or some of them, and returns how many. */
UM_INLINE int64_t repeat_rows(const um_spgemm_cpu *all, const uint16_t *places, bool wide,
                              int64_t row, int64_t end) {
    const int64_t start = all->pointers[row], length = all->pointers[row + 1] - start;
    int64_t rows = 1;
    while (row + rows < end && all->repeats[row + rows] && rows * length < REPEATED_ENTRIES)
        rows++;
    int32_t *columns = all->out_indices + (start << all->out_wide);
    if (all->out_wide)
        repeat_columns(columns, columns - 2 * length, true, length, rows);
    else
        repeat_columns(columns, columns - length, false, length, rows);
    um_number *sums = (um_number *)all->out_values + start;
    memset(sums, 0, (size_t)(rows * length) * sizeof *sums);
    for (int64_t i = 0; i < rows; i++)
        add_repeated(all, places, wide, row_span(&all->a, wide, row + i), sums + i * length);
    return rows;
}

#endif
