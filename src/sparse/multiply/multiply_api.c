/* Checks the arguments of SpMV and SpMM. */
#include <inttypes.h>

#include "core/tensor.h"
#include "sparse/multiply/cpu/kernels.h"

const um_kernel_tables um_sparse_multiply_tables = {um_sparse_multiply_cpu_kernels,
                                                    um_sparse_multiply_gpu_kernels};

static int64_t analysis_bytes(const um_job *job) {
    return um_context_is_cpu(job->context) ? um_sparse_multiply_cpu_analysis_bytes(job)
                                           : um_sparse_multiply_gpu_analysis_bytes(job);
}

static um_analysis_subject subject_of(const um_sparse_multiply_job *job) {
    return (um_analysis_subject){"um_sparse_multiply", {&job->a}, .bytes = analysis_bytes};
}

static um_status analyze(const um_sparse *a, um_sparse_analysis *analysis, const um_call *call,
                         bool planning, um_plan *plan) {
    um_sparse_multiply_job job = {.analyzes = true};
    UM_TRY(um_matrix_describe("a", a, &job.a));
    um_operation operation = {.tables = &um_sparse_multiply_tables, .job = &job.job};
    um_operation_add_matrix(&operation, "a", a, UM_READ,
                            a->values.device.backend == UM_CPU ? 0 : UM_READ, &job.a);
    const um_analysis_subject subject = subject_of(&job);
    return um_analysis_make(&operation, &subject, analysis, &job.analysis, call, planning, plan);
}

static um_status check_shapes(const um_matrix *a, const um_tensor *x, const um_tensor *y) {
    if (x->ndim < 1 || x->ndim > 2 || x->shape[0] != a->columns)
        return um_fail(UM_INVALID,
                       "x has shape %s; it must be [%" PRId64 "] or [%" PRId64
                       ", n], since a has that many columns",
                       um_shape_describe(x->ndim, x->shape).text, a->columns, a->columns);
    const int64_t wanted[] = {a->rows, x->ndim == 2 ? x->shape[1] : 0};
    if (y->ndim != x->ndim || y->shape[0] != wanted[0] ||
        (y->ndim == 2 && y->shape[1] != wanted[1]))
        return um_fail(UM_INVALID, "y has shape %s; the product has %s",
                       um_shape_describe(y->ndim, y->shape).text,
                       um_shape_describe(x->ndim, wanted).text);
    return UM_OK;
}

static um_status multiply(um_scalar alpha, const um_sparse *a, const um_tensor *x, um_scalar beta,
                          const um_tensor *y, uint32_t flags, const um_sparse_analysis *analysis,
                          const um_call *call, bool planning, um_plan *plan) {
    um_sparse_multiply_job job = {.alpha = alpha, .beta = beta};
    UM_TRY(um_matrix_describe("a", a, &job.a));
    UM_TRY(um_sparse_check_flags(flags, UM_CONJUGATE_X));
    UM_TRY(um_sparse_check_scalar("alpha", alpha, job.a.dtype));
    UM_TRY(um_sparse_check_scalar("beta", beta, job.a.dtype));
    UM_TRY(um_sparse_check_dense("x", x, job.a.dtype));
    UM_TRY(um_sparse_check_dense("y", y, job.a.dtype));
    UM_TRY(check_shapes(&job.a, x, y));
    job.n = x->ndim == 2 ? x->shape[1] : 1;
    job.conjugates_x = flags & UM_CONJUGATE_X && um_dtype_is_complex(job.a.dtype);

    const uint32_t narrow = job.n == 1 ? UM_NARROW : 0;
    const uint32_t reads_y = beta.real != 0 || beta.imaginary != 0 ? UM_READ : 0;
    um_operation operation = {.tables = &um_sparse_multiply_tables, .job = &job.job};
    um_operation_add_matrix(&operation, "a", a, UM_READ, UM_READ, &job.a);
    um_operation_add(&operation, "x", x, UM_READ | narrow, &job.x);
    um_operation_add(&operation, "y", y, UM_WRITE | reads_y | narrow, &job.y);
    const um_analysis_subject subject = subject_of(&job);
    UM_TRY(um_analysis_use(&operation, &subject, analysis, &job.analysis));
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_multiply_analyze(const um_sparse *a, um_sparse_analysis *analysis,
                                     const um_call *call) {
    return analyze(a, analysis, call, false, NULL);
}

um_status um_sparse_multiply_analyze_plan(const um_sparse *a, um_sparse_analysis *analysis,
                                          const um_call *call, um_plan *plan) {
    return analyze(a, analysis, call, true, plan);
}

um_status um_sparse_multiply(um_scalar alpha, const um_sparse *a, const um_tensor *x,
                             um_scalar beta, const um_tensor *y, uint32_t flags,
                             const um_sparse_analysis *analysis, const um_call *call) {
    return multiply(alpha, a, x, beta, y, flags, analysis, call, false, NULL);
}

um_status um_sparse_multiply_plan(um_scalar alpha, const um_sparse *a, const um_tensor *x,
                                  um_scalar beta, const um_tensor *y, uint32_t flags,
                                  const um_sparse_analysis *analysis, const um_call *call,
                                  um_plan *plan) {
    return multiply(alpha, a, x, beta, y, flags, analysis, call, true, plan);
}
