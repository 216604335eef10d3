/* The CPU's kernels of products with dense operands. */
#ifndef UM_SPARSE_MULTIPLY_CPU_KERNELS_H
#define UM_SPARSE_MULTIPLY_CPU_KERNELS_H

#include "core/threads.h"
#include "sparse/multiply/job.h"
#include "sparse/rows.h"

typedef um_status um_sparse_reference(const um_job *job);
um_sparse_reference UM_EACH_TYPED(um_sparse_multiply_reference);
um_sparse_reference UM_EACH_TYPED(um_sparse_sample_reference);

enum { UM_ROW_GROUP = 8 };

/* What an instruction set does for one dtype. Entries are numbered as in `a`. */
typedef struct {
    /* Writes the bytes that begin an analysis, one for each whole group of rows. */
    void (*mark_groups)(const um_sparse_multiply_job *job, const um_rows *a, int64_t first,
                        int64_t end);
    /* Rows [first, end) of y. */
    void (*multiply_rows)(const um_sparse_multiply_job *job, const um_rows *a, int64_t first,
                          int64_t end);
    /* The n sums over entries [first, end), a part of a row. */
    void (*sum_part)(const um_sparse_multiply_job *job, const um_rows *a, int64_t first,
                     int64_t end, void *sums);
    /* A row of y, from the sums of its parts. */
    void (*join_parts)(const um_sparse_multiply_job *job, const um_rows *a, int64_t row,
                       const void *sums, int64_t parts);
    um_range_task sample; /* takes the job, and stored entries */
} um_sparse_loops;

extern const um_sparse_loops UM_EACH_TYPED(um_sparse_avx2), UM_EACH_TYPED(um_sparse_portable);

int64_t um_sparse_multiply_cpu_analysis_bytes(const um_job *job);
/* These take as their variant the loops of the four dtypes. */
int64_t um_sparse_multiply_cpu_workspace(const um_job *job);
um_status um_sparse_multiply_cpu(const um_job *base);
um_status um_sparse_sample_cpu(const um_job *base);

#endif
