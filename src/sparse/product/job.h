/* SpGEMM. Kernels only multiply two canonical matrices: factors.c folds in all the rest, as
 *
 *   alpha a b + beta d = [alpha a, beta I] [b]
 *                                          [d]
 *
 * Row i of the result adds up its *lists*: the rows of b that a's row i names, each times that
 * entry. Every kernel starts each sum at 0 and adds rounded products in the order of a's row, so
 * all give the same bits. */
#ifndef UM_SPARSE_PRODUCT_JOB_H
#define UM_SPARSE_PRODUCT_JOB_H

#include "sparse/analysis.h"
#include "sparse/product/restate_args.h"
#include "sparse/rows.h"

typedef struct {
    um_job base;
    bool fills; /* or else it analyzes, and has no values and no `out` */
    bool has_addend, reads_addend;
    um_scalar alpha, beta;
    um_matrix a, b, d, out;
    um_analysis *analysis; /* its memory starts with the result's pointers, as i64 */
} um_spgemm_job;

/* Neither is conjugated, and they have one index dtype. */
typedef struct {
    um_rows a, b;
} um_factors;

/* The `variant` of a kernel's row. */
typedef struct {
    int64_t (*scratch_bytes)(const um_spgemm_job *job);
    um_status (*restate)(const um_spgemm_job *job, const um_restate_args *args, const um_rows *top,
                         const um_rows *below, const um_rows *to);
    /* Puts the length of each row in the place of its pointer. */
    um_status (*count)(const um_spgemm_job *job, const um_factors *factors, um_buffer scratch);
    /* Writes out's columns and values. */
    um_status (*fill)(const um_spgemm_job *job, const um_factors *factors, um_buffer scratch);
} um_spgemm_method;

/* Their sizes, without buffers. */
um_factors um_spgemm_factors(const um_spgemm_job *job);

int64_t um_spgemm_workspace(const um_job *base);
um_status um_spgemm_run(const um_job *base);

#define UM_SPGEMM_KERNEL(method)                                                                   \
    .workspace = um_spgemm_workspace, .run = um_spgemm_run, .variant = &(method)

extern const um_kernel um_spgemm_cpu_kernels[], um_spgemm_gpu_kernels[];
int64_t um_spgemm_cpu_analysis_bytes(const um_spgemm_job *job);
int64_t um_spgemm_gpu_analysis_bytes(const um_spgemm_job *job);
um_status um_spgemm_gpu_check(const um_spgemm_job *job);

#endif
