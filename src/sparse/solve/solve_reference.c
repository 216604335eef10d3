/* The right answers. They pass over the analysis, and stop at no bad pivot. */
#include "sparse/number.h"
#include "sparse/solve/cpu/kernels.h"

static um_number solve_one(const um_solve_job *job, const um_rows *t, int64_t row, int64_t column,
                           um_number *diagonal) {
    const bool wide = t->index_dtype == UM_I64;
    const int32_t *pointers = um_buffer_pointer(t->pointers), *order = um_buffer_pointer(t->order);
    const um_number *values = um_buffer_pointer(t->values), *x = um_buffer_pointer(job->x);
    const um_number *b = um_buffer_pointer(um_solve_input(job));
    um_number rest =
        um_scaled(um_number_of(job->alpha.real, job->alpha.imaginary), b[row * job->n + column]);
    *diagonal = um_number_of(job->unit_diagonal, 0);
    for (int64_t i = um_index_at(pointers, wide, row); i < um_index_at(pointers, wide, row + 1);
         i++) {
        const int64_t other = um_index_at(um_buffer_pointer(t->indices), wide, i);
        const um_number value =
            um_conjugated_if(values[order ? um_index_at(order, wide, i) : i], t->conjugated);
        if (um_is_dependency(job->upper, row, other))
            rest = um_minus(rest, um_times(value, x[other * job->n + column]));
        else if (other == row && !job->unit_diagonal)
            *diagonal = um_plus(*diagonal, value);
    }
    return um_over(rest, *diagonal);
}

int64_t UM_TYPED(um_solve_reference)(const um_solve_job *job, const um_rows *t, um_sweep sweep) {
    um_number *x = um_buffer_pointer(job->x), diagonal;
    int64_t bad = job->a.rows;
    for (int64_t step = sweep.first_step; step < sweep.end_step; step++) {
        const int64_t row = um_row_of_step(job, step);
        for (int64_t column = sweep.first_column; column < sweep.end_column; column++) {
            x[row * job->n + column] = solve_one(job, t, row, column, &diagonal);
            if (um_is_zero(diagonal))
                bad = um_min(bad, row);
        }
    }
    return bad;
}

/* 0 where nothing is stored. */
static um_number factor_at(const um_solve_job *job, int64_t row, int64_t column) {
    const bool wide = job->a.index_dtype == UM_I64;
    const int32_t *pointers = um_buffer_pointer(job->a.outer);
    const int32_t *indices = um_buffer_pointer(job->a.inner);
    const int64_t end = um_index_at(pointers, wide, row + 1);
    const int64_t i = um_index_search(indices, wide, um_index_at(pointers, wide, row), end, column);
    if (i == end || um_index_at(indices, wide, i) != column)
        return um_zero();
    return ((const um_number *)um_buffer_pointer(job->x))[i];
}

/* Of U, or of the adjoint of L. */
static um_number upper_factor_at(const um_solve_job *job, int64_t row, int64_t column) {
    return job->kind == UM_IC0 ? um_conjugated_if(factor_at(job, column, row), true)
                               : factor_at(job, row, column);
}

/* Each entry is what makes the product of the factors equal to the matrix there. */
static void factor_row(const um_solve_job *job, const um_rows *a, int64_t row) {
    const bool wide = a->index_dtype == UM_I64;
    const int32_t *pointers = um_buffer_pointer(a->pointers);
    const int32_t *indices = um_buffer_pointer(a->indices);
    const um_number *given = um_buffer_pointer(um_solve_input(job));
    um_number *values = um_buffer_pointer(job->x);
    const int64_t first = um_index_at(pointers, wide, row);
    for (int64_t i = first; i < um_index_at(pointers, wide, row + 1); i++) {
        const int64_t column = um_index_at(indices, wide, i);
        values[i] = um_conjugated_if(given[i], a->conjugated);
        if (job->kind == UM_IC0 && column > row)
            continue;
        for (int64_t j = first; j < i && um_index_at(indices, wide, j) < row; j++) {
            const um_number upper = upper_factor_at(job, um_index_at(indices, wide, j), column);
            if (!um_is_zero(upper))
                values[i] = um_minus(values[i], um_times(values[j], upper));
        }
        if (column < row)
            values[i] = um_over(values[i], factor_at(job, column, column));
        else if (job->kind == UM_IC0)
            values[i] = um_number_of(um_real_sqrt(um_real_part(values[i])), 0);
    }
}

int64_t UM_TYPED(um_factor_reference)(const um_solve_job *job, const um_rows *a, um_sweep sweep) {
    int64_t bad = job->a.rows;
    for (int64_t row = sweep.first_step; row < sweep.end_step; row++) {
        factor_row(job, a, row);
        const um_number pivot = factor_at(job, row, row);
        if (job->kind == UM_IC0 ? !(um_real_part(pivot) > 0) : um_is_zero(pivot))
            bad = um_min(bad, row);
    }
    return bad;
}
