#ifndef UM_SPARSE_SOLVE_CPU_KERNELS_H
#define UM_SPARSE_SOLVE_CPU_KERNELS_H

#include "sparse/solve/levels.h"

/* Rows, in the order of um_row_of_step, and right-hand sides. */
typedef struct {
    int64_t first_step, end_step, first_column, end_column;
} um_sweep;

/* Solves or factors them. Returns the first row with a bad pivot, or else the number of rows. */
typedef int64_t um_sweeper(const um_solve_job *job, const um_rows *rows, um_sweep sweep);

um_sweeper UM_EACH_TYPED(um_solve_sweep), UM_EACH_TYPED(um_factor_sweep);
um_sweeper UM_EACH_TYPED(um_solve_reference), UM_EACH_TYPED(um_factor_reference);

typedef struct {
    um_sweeper *typed[4];
    bool threaded;
} um_solve_variant;

int64_t um_solve_cpu_workspace(const um_job *base);
um_status um_solve_cpu_run(const um_job *base);

#endif
