/* One thread's rows of a solve or a factor. A row's sum runs in the order of its entries. */
#include "sparse/solve/cpu/kernels.h"
#include "sparse/solve/factor_row.h"

enum { PREFETCH_ENTRIES = 16 };

typedef struct {
    const int32_t *pointers, *indices, *order;
    const um_number *values, *b;
    um_number *x, alpha;
    int64_t n, stored;
    bool conjugated, upper, unit_diagonal;
} triangle;

UM_INLINE um_number value_at(const triangle *t, bool wide, int64_t i) {
    return um_conjugated_if(t->values[t->order ? um_index_at(t->order, wide, i) : i],
                            t->conjugated);
}

/* Both return the sum of the row's diagonal entries. */
UM_INLINE um_number solve_vector_row(const triangle *t, bool wide, int64_t row) {
    um_number rest = um_scaled(t->alpha, t->b[row]), diagonal = um_zero();
    const int64_t end = um_index_at(t->pointers, wide, row + 1);
    for (int64_t i = um_index_at(t->pointers, wide, row); i < end; i++) {
        const int64_t other = um_index_at(t->indices, wide, i);
        if (um_is_dependency(t->upper, row, other))
            rest = um_minus(rest, um_times(value_at(t, wide, i), t->x[other]));
        else if (other == row)
            diagonal = um_plus(diagonal, value_at(t, wide, i));
    }
    t->x[row] = t->unit_diagonal ? rest : um_over(rest, diagonal);
    return diagonal;
}

UM_INLINE void subtract_multiple(um_number *restrict rest, um_number value,
                                 const um_number *restrict solved, int64_t count) {
    for (int64_t j = 0; j < count; j++)
        rest[j] = um_minus(rest[j], um_times(value, solved[j]));
}

UM_INLINE um_number solve_matrix_row(const triangle *t, bool wide, int64_t row, int64_t count) {
    um_number *rest = t->x + row * t->n, diagonal = um_zero();
    for (int64_t j = 0; j < count; j++)
        rest[j] = um_scaled(t->alpha, t->b[row * t->n + j]);
    const int64_t end = um_index_at(t->pointers, wide, row + 1);
    for (int64_t i = um_index_at(t->pointers, wide, row); i < end; i++) {
        const int64_t other = um_index_at(t->indices, wide, i);
        const int64_t ahead = t->upper ? i - PREFETCH_ENTRIES : i + PREFETCH_ENTRIES;
        if (ahead >= 0 && ahead < t->stored)
            __builtin_prefetch(t->x + um_index_at(t->indices, wide, ahead) * t->n);
        if (um_is_dependency(t->upper, row, other))
            subtract_multiple(rest, value_at(t, wide, i), t->x + other * t->n, count);
        else if (other == row)
            diagonal = um_plus(diagonal, value_at(t, wide, i));
    }
    for (int64_t j = 0; j < count && !t->unit_diagonal; j++)
        rest[j] = um_over(rest[j], diagonal);
    return diagonal;
}

UM_INLINE int64_t solve_rows(const um_solve_job *job, const triangle *t, bool wide, bool is_vector,
                             um_sweep sweep) {
    int64_t bad = job->a.rows;
    for (int64_t step = sweep.first_step; step < sweep.end_step; step++) {
        const int64_t row = um_row_of_step(job, step);
        const um_number diagonal =
            is_vector ? solve_vector_row(t, wide, row)
                      : solve_matrix_row(t, wide, row, sweep.end_column - sweep.first_column);
        if (um_is_zero(diagonal) && !t->unit_diagonal)
            bad = um_min(bad, row);
    }
    return bad;
}

int64_t UM_TYPED(um_solve_sweep)(const um_solve_job *job, const um_rows *rows, um_sweep sweep) {
    const bool wide = rows->index_dtype == UM_I64;
    const triangle t = {.pointers = um_buffer_pointer(rows->pointers),
                        .indices = um_buffer_pointer(rows->indices),
                        .order = um_buffer_pointer(rows->order),
                        .values = um_buffer_pointer(rows->values),
                        .b = (const um_number *)um_buffer_pointer(um_solve_input(job)) +
                             sweep.first_column,
                        .x = (um_number *)um_buffer_pointer(job->x) + sweep.first_column,
                        .alpha = um_number_of(job->alpha.real, job->alpha.imaginary),
                        .n = job->n,
                        .stored = um_index_at(um_buffer_pointer(rows->pointers), wide, rows->rows),
                        .conjugated = rows->conjugated,
                        .upper = job->upper,
                        .unit_diagonal = job->unit_diagonal};
    if (job->n > 1)
        return solve_rows(job, &t, wide, false, sweep);
    return wide ? solve_rows(job, &t, true, true, sweep) : solve_rows(job, &t, false, true, sweep);
}

int64_t UM_TYPED(um_factor_sweep)(const um_solve_job *job, const um_rows *rows, um_sweep sweep) {
    const um_factoring f = {.pointers = um_buffer_pointer(rows->pointers),
                            .indices = um_buffer_pointer(rows->indices),
                            .given = um_buffer_pointer(um_solve_input(job)),
                            .values = um_buffer_pointer(job->x),
                            .wide = rows->index_dtype == UM_I64,
                            .conjugated = rows->conjugated,
                            .cholesky = job->kind == UM_IC0};
    int64_t bad = job->a.rows;
    for (int64_t row = sweep.first_step; row < sweep.end_step; row++)
        if (!um_factor_row(&f, row))
            bad = um_min(bad, row);
    return bad;
}
