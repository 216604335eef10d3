/* um_sparse_product and its analysis. */
#include <inttypes.h>

#include "sparse/product/job.h"

const um_kernel_tables um_sparse_product_tables = {um_spgemm_cpu_kernels, um_spgemm_gpu_kernels};

static int64_t analysis_bytes(const um_job *base) {
    const um_spgemm_job *job = (const um_spgemm_job *)base;
    return um_context_is_cpu(base->context) ? um_spgemm_cpu_analysis_bytes(job)
                                            : um_spgemm_gpu_analysis_bytes(job);
}

static um_analysis_subject subject_of(const um_spgemm_job *job) {
    return (um_analysis_subject){.operation = "um_sparse_product",
                                 .matrices = {&job->a, &job->b, job->has_addend ? &job->d : NULL},
                                 .bytes = analysis_bytes};
}

static um_status describe_addend(const um_sparse *d, um_spgemm_job *job) {
    UM_TRY(um_matrix_describe("d", d, &job->d));
    UM_TRY(um_matrix_check_alike("d", &job->d, "a", &job->a));
    if (job->d.rows != job->a.rows || job->d.columns != job->b.columns)
        return um_fail(UM_INVALID,
                       "d is %" PRId64 " x %" PRId64 "; the product is %" PRId64 " x %" PRId64,
                       job->d.rows, job->d.columns, job->a.rows, job->b.columns);
    job->has_addend = true;
    job->reads_addend = job->beta.real != 0 || job->beta.imaginary != 0;
    return UM_OK;
}

static um_status list_inputs(const um_sparse *a, const um_sparse *b, const um_sparse *d,
                             um_spgemm_job *job, um_operation *operation) {
    UM_TRY(um_matrix_describe("a", a, &job->a));
    UM_TRY(um_matrix_describe("b", b, &job->b));
    UM_TRY(um_matrix_check_alike("b", &job->b, "a", &job->a));
    if (job->a.columns != job->b.rows)
        return um_fail(UM_INVALID,
                       "a has %" PRId64 " columns but b has %" PRId64 " rows; they must be equal",
                       job->a.columns, job->b.rows);
    if (d)
        UM_TRY(describe_addend(d, job));
    if (a->outer.device.backend != UM_CPU)
        UM_TRY(um_spgemm_gpu_check(job));
    const uint32_t read = UM_READ | UM_NARROW, read_values = job->fills ? read : 0;
    um_operation_add_matrix(operation, "a", a, read, read_values, &job->a);
    um_operation_add_matrix(operation, "b", b, read, read_values, &job->b);
    if (d)
        um_operation_add_matrix(operation, "d", d, read, job->reads_addend ? read : 0, &job->d);
    return UM_OK;
}

static um_status analyze(const um_sparse *a, const um_sparse *b, const um_sparse *d,
                         um_sparse_analysis *analysis, const um_call *call, bool planning,
                         um_plan *plan) {
    um_analysis made = {0};
    um_spgemm_job job = {.alpha = {1, 0}, .analysis = &made};
    um_operation operation = {.tables = &um_sparse_product_tables, .job = &job.base};
    UM_TRY(list_inputs(a, b, d, &job, &operation));
    const um_analysis_subject subject = subject_of(&job);
    return um_analysis_make(&operation, &subject, analysis, &made, call, planning, plan);
}

static um_status multiply(um_scalar alpha, const um_sparse *a, const um_sparse *b, um_scalar beta,
                          const um_sparse *d, const um_sparse_analysis *analysis,
                          const um_sparse *out, const um_call *call, bool planning, um_plan *plan) {
    um_analysis used = {0};
    um_spgemm_job job = {.fills = true, .alpha = alpha, .beta = beta, .analysis = &used};
    um_operation operation = {.tables = &um_sparse_product_tables, .job = &job.base};
    UM_TRY(list_inputs(a, b, d, &job, &operation));
    UM_TRY(um_sparse_check_scalar("alpha", alpha, job.a.dtype));
    UM_TRY(um_sparse_check_scalar("beta", beta, job.a.dtype));
    if (!analysis)
        return um_fail(UM_INVALID,
                       "analysis is a null pointer; call um_sparse_product_analyze first");
    const um_analysis_subject subject = subject_of(&job);
    UM_TRY(um_analysis_use(&operation, &subject, analysis, &used));
    UM_TRY(um_matrix_describe_result(out, job.a.rows, job.b.columns, job.a.dtype, used.entries,
                                     &job.out));
    if (job.out.format != UM_CSR)
        return um_fail(UM_INVALID, "out must be CSR; for CSC, transpose every operand");
    const uint32_t write = UM_WRITE | UM_NARROW;
    um_operation_add_matrix(&operation, "out", out, write, write, &job.out);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_product_analyze(const um_sparse *a, const um_sparse *b, const um_sparse *d,
                                    um_sparse_analysis *analysis, const um_call *call) {
    return analyze(a, b, d, analysis, call, false, NULL);
}

um_status um_sparse_product_analyze_plan(const um_sparse *a, const um_sparse *b, const um_sparse *d,
                                         um_sparse_analysis *analysis, const um_call *call,
                                         um_plan *plan) {
    return analyze(a, b, d, analysis, call, true, plan);
}

um_status um_sparse_product(um_scalar alpha, const um_sparse *a, const um_sparse *b, um_scalar beta,
                            const um_sparse *d, const um_sparse_analysis *analysis,
                            const um_sparse *out, const um_call *call) {
    return multiply(alpha, a, b, beta, d, analysis, out, call, false, NULL);
}

um_status um_sparse_product_plan(um_scalar alpha, const um_sparse *a, const um_sparse *b,
                                 um_scalar beta, const um_sparse *d,
                                 const um_sparse_analysis *analysis, const um_sparse *out,
                                 const um_call *call, um_plan *plan) {
    return multiply(alpha, a, b, beta, d, analysis, out, call, true, plan);
}
