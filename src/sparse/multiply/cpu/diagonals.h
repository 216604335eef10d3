/* SpMV where each row is the one before, moved one column on, as most are in a stencil or a band.
 *
 * A group of such rows is summed with a row to each lane, so x is read in whole vectors. An
 * analysis marks those groups, and then their indices are not read at all. */
#ifndef UM_SPARSE_MULTIPLY_CPU_DIAGONALS_H
#define UM_SPARSE_MULTIPLY_CPU_DIAGONALS_H

#include "sparse/multiply/cpu/product.h"

enum { GROUP = UM_ROW_GROUP };
enum { IS_DIAGONAL = 1, FOLLOWS_ON = 2 /* from the row before the group, too */ };

typedef uint64_t wide_indices __attribute__((vector_size(VECTOR_BYTES)));

/* Whether array[i + distance] is array[i] + step for all i in [first, end), a vector or more. */
UM_INLINE bool steps_by(const int32_t *array, bool wide, int64_t first, int64_t end,
                        int64_t distance, int64_t step) {
    const int64_t bytes = wide ? 8 : 4, lanes = VECTOR_BYTES / bytes;
    wide_indices faults = {0};
    for (int64_t i = first; i < end; i += lanes) {
        const char *from = (const char *)array + um_min(i, end - lanes) * bytes;
        wide_indices these, later;
        memcpy(&these, from, sizeof these);
        memcpy(&later, from + distance * bytes, sizeof later);
        faults |= wide ? later - these - (uint64_t)step
                       : (wide_indices)((words)later - (words)these - (uint32_t)step);
    }
    return is_clear((vector)faults);
}

/* Whether every row after `model`, to the end of the group at `row`, is the one before moved on. */
UM_INLINE bool rows_follow(const product *p, int64_t model, int64_t row) {
    const int64_t first = row_start(p, model), length = row_start(p, model + 1) - first;
    const int64_t end = first + (row + GROUP - model) * length;
    return length > 1 && row_start(p, row + GROUP) == end &&
           end + CHUNK <= p->entries && /* values are read in whole chunks */
           column_at(p, first + length) == column_at(p, first) + 1 &&
           steps_by(p->pointers, p->wide, row, row + GROUP, 1, length) &&
           steps_by(p->indices, p->wide, first, end - length, length, 1);
}

UM_INLINE bool group_has(const product *p, int64_t row, int mark) {
    if (p->marks)
        return p->marks[(uint64_t)row / GROUP] & mark;
    return rows_follow(p, mark == FOLLOWS_ON ? row - 1 : row, row);
}

UM_INLINE uint8_t marks_of_group(const product *p, int64_t row) {
    if (row && rows_follow(p, row - 1, row))
        return IS_DIAGONAL | FOLLOWS_ON;
    return rows_follow(p, row, row) ? IS_DIAGONAL : 0;
}

/* Does a diagonal group and those that follow on from it, and returns the row after them. */
UM_INLINE int64_t diagonal_rows(const product *p, int64_t row, int64_t end_row) {
    enum { VECTORS = GROUP / WIDTH };
    const int64_t model = row_start(p, row), length = row_start(p, row + 1) - model;
    const vector signs = signs_for(p->conjugates_values);
    const um_number *values = p->values + model, *x = p->x;
    do {
        vector sums[VECTORS] = {0};
        for (int64_t at = 0; at < length; at += CHUNK) {
            fetch_ahead(values + GROUP * at, GROUP * length * UM_NUMBER_BYTES,
                        GROUP * CHUNK * UM_NUMBER_BYTES);
            UM_UNROLL
            for (int v = 0; v < VECTORS; v++) {
                vector columns[CHUNK];
                load_columns(values + v * WIDTH * length + at, length, columns);
                UM_UNROLL
                for (int i = 0; i < CHUNK; i++)
                    if (!i || at + i < length)
                        sums[v] = multiply_add(columns[i], signs,
                                               load(x + column_at(p, model + at + i) + v * WIDTH),
                                               sums[v]);
            }
        }
        finish_vectors(p, sums, VECTORS, false, p->y + row);
        row += GROUP;
        x += GROUP;
        values += GROUP * length;
    } while (row + GROUP <= end_row && group_has(p, row, FOLLOWS_ON));
    return row;
}

#endif
