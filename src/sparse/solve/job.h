/* A triangular solve, its analysis, or an incomplete factor, as kernels see it. */
#ifndef UM_SPARSE_SOLVE_JOB_H
#define UM_SPARSE_SOLVE_JOB_H

#include "sparse/analysis.h"
#include "sparse/indices.h"
#include "sparse/rows.h"

typedef struct {
    um_job job;
    um_matrix a;
    bool upper, unit_diagonal;
    int32_t kind; /* of a factor; otherwise 0 */
    int64_t n;    /* right-hand sides; 1 for a factor */
    um_scalar alpha;
    bool in_place;   /* x is also the input, and b, or a factor's a.values, is absent */
    um_buffer b, x;  /* a factor's values are x */
    um_buffer pivot; /* if it is absent, a bad pivot fails the call */
    um_analysis analysis;
    um_analysis *made; /* in the analysis itself, what it fills in; otherwise NULL */
} um_solve_job;

/* The analysis takes the solve's table, whose names include the factor's. */
extern const um_kernel um_solve_cpu_kernels[], um_solve_gpu_kernels[];
extern const um_kernel um_factor_cpu_kernels[], um_factor_gpu_kernels[];

int64_t um_solve_cpu_analysis_bytes(const um_solve_job *job);
int64_t um_solve_gpu_analysis_bytes(const um_solve_job *job);

enum { UM_NO_BAD_PIVOT = -1 };

/* Ends a call that knows its first bad pivot on the host. */
um_status um_solve_report_pivot(const um_solve_job *job, int64_t row);

/* The right-hand sides, or the values to be factored. */
UM_INLINE um_buffer um_solve_input(const um_solve_job *job) {
    return job->in_place ? job->x : job->kind ? job->a.values : job->b;
}

/* Rows are solved downwards, or in an upper triangle upwards. It is its own inverse. */
UM_INLINE int64_t um_row_of_step(const um_solve_job *job, int64_t step) {
    return job->upper ? job->a.rows - 1 - step : step;
}

/* Whether an entry lies in the triangle, and off the diagonal. */
UM_INLINE bool um_is_dependency(bool upper, int64_t row, int64_t column) {
    return upper ? column > row : column < row;
}

#endif
