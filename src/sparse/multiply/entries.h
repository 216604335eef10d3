/* For typed host files: a walk over the entries of a matrix of any format, and how a sum ends. */
#ifndef UM_SPARSE_MULTIPLY_ENTRIES_H
#define UM_SPARSE_MULTIPLY_ENTRIES_H

#include "sparse/matrix.h"
#include "sparse/number.h"

typedef struct {
    const um_matrix *matrix;
    int64_t end, line;
    int64_t at, row, column; /* of the entry in hand */
} um_entry_walk;

/* Of those stored in [first, end). It stands before the first. */
UM_INLINE um_entry_walk um_walk_entries(const um_matrix *matrix, int64_t first, int64_t end) {
    um_entry_walk walk = {matrix, end, .at = first - 1};
    if (matrix->format == UM_COO)
        return walk;
    const int32_t *pointers = um_buffer_pointer(matrix->outer);
    const bool wide = matrix->index_dtype == UM_I64;
    walk.end = um_min(end, um_index_at(pointers, wide, um_matrix_lines(matrix)));
    walk.line = um_index_search(pointers, wide, 0, um_matrix_lines(matrix), first + 1) - 1;
    return walk;
}

/* Passes over padding. */
UM_INLINE bool um_next_entry(um_entry_walk *walk) {
    const um_matrix *matrix = walk->matrix;
    const int32_t *outer = um_buffer_pointer(matrix->outer);
    const bool wide = matrix->index_dtype == UM_I64;
    while (++walk->at < walk->end) {
        if (matrix->format == UM_COO)
            walk->line = um_index_at(outer, wide, walk->at);
        else
            while (um_index_at(outer, wide, walk->line + 1) <= walk->at)
                walk->line++;
        const int64_t index = um_index_at(um_buffer_pointer(matrix->inner), wide, walk->at);
        walk->row = matrix->format == UM_CSC ? index : walk->line;
        walk->column = matrix->format == UM_CSC ? walk->line : index;
        if ((uint64_t)walk->row < (uint64_t)matrix->rows &&
            (uint64_t)walk->column < (uint64_t)matrix->columns)
            return true;
    }
    return false;
}

UM_INLINE um_number um_number_from_scalar(um_scalar scalar) {
    return um_number_of((um_real)scalar.real, (um_real)scalar.imaginary);
}

/* *to = alpha sum + beta *to. */
UM_INLINE void um_blend(um_number alpha, um_number sum, um_number beta, um_number *to) {
    const um_number scaled = um_scaled(alpha, sum);
    *to = um_is_zero(beta) ? scaled : um_plus(scaled, um_scaled(beta, *to));
}

#endif
