/* Copies a factor with its scale, its conjugation and the addend folded in. Typed, for the host and
 * for GPU kernels. */
#ifndef UM_SPARSE_PRODUCT_RESTATE_H
#define UM_SPARSE_PRODUCT_RESTATE_H

#include "sparse/number.h"
#include "sparse/product/restate_args.h"

typedef struct {
    const UM_GLOBAL int32_t *pointers, *indices, *below_pointers, *below_indices;
    const UM_GLOBAL um_number *values, *below_values;
    UM_GLOBAL int32_t *to_pointers, *to_indices;
    UM_GLOBAL um_number *to_values;
} um_restating;

UM_INLINE int64_t restated_pointer(const um_restate_args *args, const um_restating *all,
                                   int64_t row) {
    if (row <= args->rows)
        return um_index_at(all->pointers, args->wide, row) + (args->has_diagonal ? row : 0);
    return um_index_at(all->pointers, args->wide, args->rows) +
           um_index_at(all->below_pointers, args->wide, row - args->rows);
}

UM_INLINE int64_t restated_row_of(const um_restate_args *args, const um_restating *all,
                                  int64_t place) {
    int64_t row = 0;
    for (int64_t end = args->rows; row + 1 < end;) {
        const int64_t middle = (row + end) >> 1;
        if (restated_pointer(args, all, middle) <= place)
            row = middle;
        else
            end = middle;
    }
    return row;
}

/* Writes the pointers and the entries at [first, end), as far as they exist. */
UM_INLINE void um_restate(const um_restate_args *args, const um_restating *all, int64_t first,
                          int64_t end) {
    const int64_t rows = args->rows + args->rows_below;
    for (int64_t row = first; row < end && row <= rows; row++)
        um_index_set(all->to_pointers, args->to_wide, row, restated_pointer(args, all, row));

    const int64_t top = restated_pointer(args, all, args->rows);
    const int64_t entries = restated_pointer(args, all, rows);
    int64_t diagonals = args->has_diagonal ? restated_row_of(args, all, first) : 0;
    for (int64_t place = first; place < end && place < entries; place++) {
        int64_t column;
        um_number value = um_zero();
        if (place >= top) {
            column = um_index_at(all->below_indices, args->wide, place - top);
            if (args->below_has_values)
                value = um_conjugated_if(all->below_values[place - top], args->below_conjugated);
        } else if (args->has_diagonal && place + 1 == restated_pointer(args, all, diagonals + 1)) {
            column = args->columns + diagonals++;
            value = um_number_from_words(args->diagonal);
        } else {
            column = um_index_at(all->indices, args->wide, place - diagonals);
            if (args->has_values)
                value =
                    um_scaled(um_number_from_words(args->scale),
                              um_conjugated_if(all->values[place - diagonals], args->conjugated));
        }
        um_index_set(all->to_indices, args->to_wide, place, column);
        if (args->has_values)
            all->to_values[place] = value;
    }
}

#endif
