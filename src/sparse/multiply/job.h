/* What the kernels of products with dense operands are given. Any size may be 0. */
#ifndef UM_SPARSE_MULTIPLY_JOB_H
#define UM_SPARSE_MULTIPLY_JOB_H

#include "sparse/analysis.h"

/* y[rows, n] = alpha a x[columns, n] + beta y, with x and y in row-major order. */
typedef struct {
    um_job job;
    um_matrix a; /* on a GPU its arrays are aligned to 16 bytes, and so are x and y unless n is 1 */
    bool analyzes; /* fill in the analysis, and no more; then on the CPU a has no values */
    um_analysis analysis;
    int64_t n;
    um_scalar alpha, beta;
    bool conjugates_x;
    um_buffer x, y;
} um_sparse_multiply_job;

/* Both operands are rows of k: x[rows, k], and y[columns, k], the transpose of the caller's. */
typedef struct {
    um_job job;
    um_matrix c; /* of any format; never conjugated */
    int64_t k;
    um_scalar alpha, beta;
    bool conjugates_x, conjugates_y;
    um_buffer x, y;
} um_sparse_sample_job;

extern const um_kernel um_sparse_multiply_cpu_kernels[], um_sparse_multiply_gpu_kernels[];
extern const um_kernel um_sparse_sample_cpu_kernels[], um_sparse_sample_gpu_kernels[];

/* The size of an analysis on a GPU. */
int64_t um_sparse_multiply_gpu_analysis_bytes(const um_job *job);

#endif
