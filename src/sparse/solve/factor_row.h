/* One row of ILU(0) or IC(0), for the CPU and for GPU kernels. No product is fused, so that a pivot
 * that cancels to zero does so on every device. */
#ifndef UM_SPARSE_SOLVE_FACTOR_ROW_H
#define UM_SPARSE_SOLVE_FACTOR_ROW_H

#include "sparse/number.h"

/* A canonical CSR matrix, and its factors. They may have the same values. */
typedef struct {
    const UM_GLOBAL int32_t *pointers, *indices;
    const UM_GLOBAL um_number *given;
    UM_GLOBAL um_number *values;
    bool wide, conjugated, cholesky;
} um_factoring;

typedef struct {
    int64_t first, end;
} um_entry_span;

typedef struct {
    um_entry_span lower, upper; /* the diagonal entry is between them, if there is room */
} um_split_row;

UM_INLINE um_split_row um_split_at_diagonal(const um_factoring *f, int64_t row) {
    um_split_row split;
    split.lower.first = um_index_at(f->pointers, f->wide, row);
    split.upper.end = um_index_at(f->pointers, f->wide, row + 1);
    const int64_t at =
        um_index_search(f->indices, f->wide, split.lower.first, split.upper.end, row);
    split.lower.end = at;
    split.upper.first = at + (at < split.upper.end && um_index_at(f->indices, f->wide, at) == row);
    return split;
}

UM_INLINE um_number um_pivot_of(const um_factoring *f, um_split_row row) {
    if (row.lower.end == row.upper.first)
        return um_zero();
    return f->values[row.lower.end];
}

/* Passes the first entry, and those with columns below `column`. Its steps double, so that a long
 * row costs a short one little. */
UM_INLINE int64_t um_skip_to(const um_factoring *f, um_entry_span span, int64_t column) {
    int64_t step = 1;
    for (; span.first + step < span.end &&
           um_index_at(f->indices, f->wide, span.first + step) < column;
         step *= 2)
        span.first += step;
    const int64_t end = span.first + step < span.end ? span.first + step : span.end;
    return um_index_search(f->indices, f->wide, span.first + 1, end, column);
}

/* Moves both spans on to the next column that they share, if there is one. */
UM_INLINE bool um_find_shared_column(const um_factoring *f, um_entry_span *a, um_entry_span *b) {
    while (a->first < a->end && b->first < b->end) {
        const int64_t in_a = um_index_at(f->indices, f->wide, a->first);
        const int64_t in_b = um_index_at(f->indices, f->wide, b->first);
        if (in_a == in_b)
            return true;
        if (in_a < in_b)
            a->first = um_skip_to(f, *a, in_b);
        else
            b->first = um_skip_to(f, *b, in_a);
    }
    return false;
}

UM_INLINE bool um_eliminate_lu(const um_factoring *f, um_split_row row) {
    for (int64_t i = row.lower.first; i < row.lower.end; i++) {
        const um_split_row above = um_split_at_diagonal(f, um_index_at(f->indices, f->wide, i));
        const um_number multiplier = um_over(f->values[i], um_pivot_of(f, above));
        f->values[i] = multiplier;
        um_entry_span own = {i + 1, row.upper.end}, other = above.upper;
        for (; um_find_shared_column(f, &own, &other); own.first++, other.first++)
            f->values[own.first] =
                um_minus(f->values[own.first], um_times(multiplier, f->values[other.first]));
    }
    return !um_is_zero(um_pivot_of(f, row));
}

UM_INLINE um_real um_nearest_root(um_real square) {
    const um_real root = um_real_sqrt(square);
#if defined(UM_KERNEL_KERNEL_H) && !UM_IS_DOUBLE /* where it was only near */
    const um_real correction = um_fma(-root, root, square) / (2 * root);
    if (correction == correction) // NOLINT(misc-redundant-expression)
        return root + correction;
#endif
    return root;
}

UM_INLINE bool um_eliminate_cholesky(const um_factoring *f, um_split_row row) {
    um_real square = um_real_part(um_pivot_of(f, row));
    for (int64_t i = row.lower.first; i < row.lower.end; i++) {
        const um_split_row above = um_split_at_diagonal(f, um_index_at(f->indices, f->wide, i));
        um_number rest = f->values[i];
        um_entry_span own = {row.lower.first, i}, other = above.lower;
        for (; um_find_shared_column(f, &own, &other); own.first++, other.first++)
            rest = um_minus(rest, um_times(f->values[own.first],
                                           um_conjugated_if(f->values[other.first], true)));
        const um_real root = um_real_part(um_pivot_of(f, above));
        const um_number entry =
            um_number_of(um_real_part(rest) / root, um_imaginary_part(rest) / root);
        f->values[i] = entry;
        square -= um_real_part(um_times(entry, um_conjugated_if(entry, true)));
    }
    if (row.lower.end < row.upper.first)
        f->values[row.lower.end] = um_number_of(um_nearest_root(square), 0);
    return square > 0;
}

/* Needs the rows that its lower entries name. Returns whether its pivot is sound. */
UM_INLINE bool um_factor_row(const um_factoring *f, int64_t number) {
    const um_split_row row = um_split_at_diagonal(f, number);
    for (int64_t i = row.lower.first; i < row.upper.end; i++)
        f->values[i] = um_conjugated_if(f->given[i], f->conjugated);
    return f->cholesky ? um_eliminate_cholesky(f, row) : um_eliminate_lu(f, row);
}

#endif
