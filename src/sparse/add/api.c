/* Checks the arguments of sparse addition. */
#include <inttypes.h>

#include "sparse/add/job.h"

static um_analysis_subject subject_of(const um_sparse_add_job *job) {
    return (um_analysis_subject){
        "um_sparse_add", {&job->a, &job->b}, {job->intersects}, um_sparse_add_analysis_bytes};
}

static um_status add_inputs(um_operation *operation, const um_sparse *a, const um_sparse *b,
                            uint32_t flags, um_sparse_add_job *job) {
    UM_TRY(um_matrix_describe("a", a, &job->a));
    UM_TRY(um_matrix_describe("b", b, &job->b));
    UM_TRY(um_matrix_check_alike("a", &job->a, "b", &job->b));
    if (a->rows != b->rows || a->columns != b->columns)
        return um_fail(UM_INVALID,
                       "a is %" PRId64 " x %" PRId64 " but b is %" PRId64 " x %" PRId64
                       "; they must have one shape",
                       a->rows, a->columns, b->rows, b->columns);
    UM_TRY(um_sparse_check_flags(flags, UM_ADD_INTERSECT));
    job->intersects = flags & UM_ADD_INTERSECT;
    const uint32_t reads = UM_READ | UM_NARROW, values = job->analyzes ? 0 : reads;
    um_operation_add_matrix(operation, "a", a, reads, values, &job->a);
    um_operation_add_matrix(operation, "b", b, reads, values, &job->b);
    return UM_OK;
}

static um_status analyze(const um_sparse *a, const um_sparse *b, uint32_t flags,
                         um_sparse_analysis *analysis, const um_call *call, bool planning,
                         um_plan *plan) {
    um_sparse_add_job job = {.analyzes = true};
    um_operation operation = {.tables = &um_sparse_add_tables, .job = &job.job};
    UM_TRY(add_inputs(&operation, a, b, flags, &job));
    const um_analysis_subject subject = subject_of(&job);
    return um_analysis_make(&operation, &subject, analysis, &job.analysis, call, planning, plan);
}

static um_status add(um_scalar alpha, const um_sparse *a, um_scalar beta, const um_sparse *b,
                     uint32_t flags, const um_sparse_analysis *analysis, const um_sparse *out,
                     const um_call *call, bool planning, um_plan *plan) {
    um_sparse_add_job job = {.alpha = alpha, .beta = beta};
    um_operation operation = {.tables = &um_sparse_add_tables, .job = &job.job};
    UM_TRY(add_inputs(&operation, a, b, flags, &job));
    UM_TRY(um_sparse_check_scalar("alpha", alpha, job.a.dtype));
    UM_TRY(um_sparse_check_scalar("beta", beta, job.a.dtype));
    if (!analysis)
        return um_fail(UM_INVALID, "analysis is a null pointer; call um_sparse_add_analyze first");
    const um_analysis_subject subject = subject_of(&job);
    UM_TRY(um_analysis_use(&operation, &subject, analysis, &job.analysis));
    UM_TRY(um_matrix_describe_result(out, a->rows, a->columns, job.a.dtype, job.analysis.entries,
                                     &job.out));
    if (job.out.format != UM_CSR)
        return um_fail(UM_INVALID, "out must be CSR; for CSC, transpose every operand");
    um_operation_add_matrix(&operation, "out", out, UM_WRITE | UM_NARROW, UM_WRITE | UM_NARROW,
                            &job.out);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_add_analyze(const um_sparse *a, const um_sparse *b, uint32_t flags,
                                um_sparse_analysis *analysis, const um_call *call) {
    return analyze(a, b, flags, analysis, call, false, NULL);
}

um_status um_sparse_add_analyze_plan(const um_sparse *a, const um_sparse *b, uint32_t flags,
                                     um_sparse_analysis *analysis, const um_call *call,
                                     um_plan *plan) {
    return analyze(a, b, flags, analysis, call, true, plan);
}

um_status um_sparse_add(um_scalar alpha, const um_sparse *a, um_scalar beta, const um_sparse *b,
                        uint32_t flags, const um_sparse_analysis *analysis, const um_sparse *out,
                        const um_call *call) {
    return add(alpha, a, beta, b, flags, analysis, out, call, false, NULL);
}

um_status um_sparse_add_plan(um_scalar alpha, const um_sparse *a, um_scalar beta,
                             const um_sparse *b, uint32_t flags, const um_sparse_analysis *analysis,
                             const um_sparse *out, const um_call *call, um_plan *plan) {
    return add(alpha, a, beta, b, flags, analysis, out, call, true, plan);
}
