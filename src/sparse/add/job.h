/* What the kernels of sparse addition are given. Any size may be 0. */
#ifndef UM_SPARSE_ADD_JOB_H
#define UM_SPARSE_ADD_JOB_H

#include "sparse/add/args.h"
#include "sparse/analysis.h"
#include "sparse/rows.h"

typedef struct {
    um_job job;
    um_matrix a, b, out;
    bool analyzes; /* fill in the analysis, and no more; then there are no values and no `out` */
    bool intersects;
    um_analysis analysis;
    um_scalar alpha, beta;
} um_sparse_add_job;

/* The operands as canonical rows, and the parts of the analysis that steps.h describes. */
typedef struct {
    const um_sparse_add_job *job;
    um_add_args args;
    um_rows a, b;
    um_buffer cuts;    /* [tiles + 1] um_add_cut */
    um_buffer offsets; /* [tiles + 1] i64: each tile's results, and then those before it */
    um_buffer runs;    /* [tiles, UM_ADD_RUNS] u32 */
} um_add_merge;

typedef um_status um_add_pass(const um_add_merge *merge);

/* A kernel's variant. */
typedef struct {
    um_add_pass *find_steps, *fill[4]; /* by um_typed_index */
} um_add_passes;

um_add_pass um_add_find_steps_cpu, UM_EACH_TYPED(um_add_fill_cpu), UM_EACH_TYPED(um_add_reference);
um_add_pass um_add_find_steps_gpu, um_add_fill_gpu;

int64_t um_sparse_add_analysis_bytes(const um_job *job);

#endif
