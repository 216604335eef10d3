/* um_sparse_solve, its analysis, and um_sparse_factor, which shares that analysis. */
#include <inttypes.h>
#include <string.h>

#include "core/tensor.h"
#include "sparse/solve/gpu/kernels/solve_args.h"
#include "sparse/solve/job.h"

const um_kernel_tables um_sparse_solve_tables = {um_solve_cpu_kernels, um_solve_gpu_kernels};
const um_kernel_tables um_sparse_factor_tables = {um_factor_cpu_kernels, um_factor_gpu_kernels};

static int64_t analysis_bytes(const um_job *base) {
    const um_solve_job *job = (const um_solve_job *)base;
    return um_context_is_cpu(base->context) ? um_solve_cpu_analysis_bytes(job)
                                            : um_solve_gpu_analysis_bytes(job);
}

/* One analysis serves with a unit diagonal and without. */
static um_analysis_subject subject_of(const um_solve_job *job) {
    return (um_analysis_subject){.operation = "um_sparse_solve",
                                 .matrices = {&job->a},
                                 .options = {job->upper},
                                 .bytes = analysis_bytes};
}

static um_status describe_triangle(const um_sparse *a, uint32_t flags, um_solve_job *job) {
    *job = (um_solve_job){
        .upper = flags & UM_SOLVE_UPPER, .unit_diagonal = flags & UM_SOLVE_UNIT_DIAGONAL, .n = 1};
    UM_TRY(um_matrix_describe("a", a, &job->a));
    UM_TRY(um_sparse_check_flags(flags, UM_SOLVE_UPPER | UM_SOLVE_UNIT_DIAGONAL));
    if (job->a.rows != job->a.columns)
        return um_fail(UM_INVALID, "a has shape [%" PRId64 ", %" PRId64 "]; it must be square",
                       job->a.rows, job->a.columns);
    if (job->a.rows > INT32_MAX - 1 - job->a.entries / UM_ENTRIES_PER_PART)
        return um_fail(UM_UNSUPPORTED,
                       "a has %" PRId64 " rows and %" PRId64
                       " entries; rows + entries / %d must be below 2^31 - 1",
                       job->a.rows, job->a.entries, UM_ENTRIES_PER_PART);
    return UM_OK;
}

static bool is_same_view(const um_tensor *a, const um_tensor *b) {
    bool same = a->base == b->base && a->offset_bytes == b->offset_bytes &&
                a->device.backend == b->device.backend && a->device.index == b->device.index;
    for (int d = 0; d < a->ndim; d++)
        same &= a->shape[d] < 2 || a->strides[d] == b->strides[d];
    return same;
}

static um_status check_same_shape(const char *name, const um_tensor *tensor, const char *like_name,
                                  const um_tensor *like) {
    if (tensor->ndim == like->ndim &&
        memcmp(tensor->shape, like->shape, (size_t)like->ndim * sizeof *like->shape) == 0)
        return UM_OK;
    return um_fail(UM_INVALID, "%s has shape %s; it must have that of %s, %s", name,
                   um_shape_describe(tensor->ndim, tensor->shape).text, like_name,
                   um_shape_describe(like->ndim, like->shape).text);
}

static um_status finish(um_operation *operation, um_solve_job *job, const um_tensor *pivot,
                        const um_sparse_analysis *analysis, const um_call *call, bool planning,
                        um_plan *plan) {
    if (um_tensor_present(pivot))
        UM_TRY(um_tensor_check_holds("pivot", pivot, UM_I64, 1, "for a row's number"));
    um_operation_add(operation, "pivot", pivot, UM_WRITE | UM_NARROW, &job->pivot);
    const um_analysis_subject subject = subject_of(job);
    UM_TRY(um_analysis_use(operation, &subject, analysis, &job->analysis));
    return um_sparse_dispatch(operation, call, planning, plan);
}

um_status um_solve_report_pivot(const um_solve_job *job, int64_t row) {
    if (job->pivot.base)
        *(int64_t *)um_buffer_pointer(job->pivot) = row;
    else if (row != UM_NO_BAD_PIVOT)
        return um_fail(UM_INVALID, "the pivot of row %" PRId64 " is %s or missing", row,
                       job->kind == UM_IC0 ? "not positive," : "zero");
    return UM_OK;
}

static um_status analyze(const um_sparse *a, uint32_t flags, um_sparse_analysis *analysis,
                         const um_call *call, bool planning, um_plan *plan) {
    um_solve_job job;
    UM_TRY(describe_triangle(a, flags, &job));
    job.made = &job.analysis;
    um_operation operation = {.tables = &um_sparse_solve_tables, .job = &job.job};
    um_operation_add_matrix(&operation, "a", a, UM_READ | UM_NARROW, 0, &job.a);
    const um_analysis_subject subject = subject_of(&job);
    return um_analysis_make(&operation, &subject, analysis, job.made, call, planning, plan);
}

static um_status solve(um_scalar alpha, const um_sparse *a, const um_tensor *b, const um_tensor *x,
                       uint32_t flags, const um_tensor *pivot, const um_sparse_analysis *analysis,
                       const um_call *call, bool planning, um_plan *plan) {
    um_solve_job job;
    UM_TRY(describe_triangle(a, flags, &job));
    UM_TRY(um_sparse_check_scalar("alpha", alpha, job.a.dtype));
    UM_TRY(um_sparse_check_dense("b", b, job.a.dtype));
    UM_TRY(um_sparse_check_dense("x", x, job.a.dtype));
    if (b->ndim < 1 || b->ndim > 2 || b->shape[0] != job.a.rows)
        return um_fail(UM_INVALID, "b has shape %s; it must be [%" PRId64 "] or [%" PRId64 ", n]",
                       um_shape_describe(b->ndim, b->shape).text, job.a.rows, job.a.rows);
    UM_TRY(check_same_shape("x", x, "b", b));
    job.alpha = alpha;
    job.n = b->ndim == 2 ? b->shape[1] : 1;
    job.in_place = is_same_view(b, x);

    um_operation operation = {.tables = &um_sparse_solve_tables, .job = &job.job};
    um_operation_add_matrix(&operation, "a", a, UM_READ | UM_NARROW, UM_READ | UM_NARROW, &job.a);
    if (!job.in_place)
        um_operation_add(&operation, "b", b, UM_READ | UM_NARROW, &job.b);
    um_operation_add(&operation, "x", x, (job.in_place ? UM_READ : 0) | UM_WRITE | UM_NARROW,
                     &job.x);
    return finish(&operation, &job, pivot, analysis, call, planning, plan);
}

static um_status factor(const um_sparse *a, int32_t kind, const um_tensor *values,
                        const um_tensor *pivot, const um_sparse_analysis *analysis,
                        const um_call *call, bool planning, um_plan *plan) {
    um_solve_job job;
    UM_TRY(describe_triangle(a, 0, &job));
    if (kind != UM_ILU0 && kind != UM_IC0)
        return um_fail(UM_INVALID, "kind=%d is neither UM_ILU0 nor UM_IC0", kind);
    if (job.a.format != UM_CSR || !(job.a.flags & UM_SPARSE_CANONICAL))
        return um_fail(UM_INVALID, "a must be CSR, with the flag UM_SPARSE_CANONICAL; "
                                   "um_sparse_convert and um_sparse_compress make it so");
    UM_TRY(um_sparse_check_dense("values", values, job.a.dtype));
    UM_TRY(check_same_shape("values", values, "a.values", &a->values));
    job.kind = kind;
    job.in_place = is_same_view(values, &a->values);

    um_operation operation = {.tables = &um_sparse_factor_tables, .job = &job.job};
    um_operation_add_matrix(&operation, "a", a, UM_READ | UM_NARROW,
                            job.in_place ? 0 : UM_READ | UM_NARROW, &job.a);
    /* Read, so that a view keeps what lies past the last pointer. */
    um_operation_add(&operation, "values", values, UM_READ | UM_WRITE | UM_NARROW, &job.x);
    return finish(&operation, &job, pivot, analysis, call, planning, plan);
}

um_status um_sparse_solve_analyze(const um_sparse *a, uint32_t flags, um_sparse_analysis *analysis,
                                  const um_call *call) {
    return analyze(a, flags, analysis, call, false, NULL);
}

um_status um_sparse_solve_analyze_plan(const um_sparse *a, uint32_t flags,
                                       um_sparse_analysis *analysis, const um_call *call,
                                       um_plan *plan) {
    return analyze(a, flags, analysis, call, true, plan);
}

um_status um_sparse_solve(um_scalar alpha, const um_sparse *a, const um_tensor *b,
                          const um_tensor *x, uint32_t flags, const um_tensor *pivot,
                          const um_sparse_analysis *analysis, const um_call *call) {
    return solve(alpha, a, b, x, flags, pivot, analysis, call, false, NULL);
}

um_status um_sparse_solve_plan(um_scalar alpha, const um_sparse *a, const um_tensor *b,
                               const um_tensor *x, uint32_t flags, const um_tensor *pivot,
                               const um_sparse_analysis *analysis, const um_call *call,
                               um_plan *plan) {
    return solve(alpha, a, b, x, flags, pivot, analysis, call, true, plan);
}

um_status um_sparse_factor(const um_sparse *a, int32_t kind, const um_tensor *values,
                           const um_tensor *pivot, const um_sparse_analysis *analysis,
                           const um_call *call) {
    return factor(a, kind, values, pivot, analysis, call, false, NULL);
}

um_status um_sparse_factor_plan(const um_sparse *a, int32_t kind, const um_tensor *values,
                                const um_tensor *pivot, const um_sparse_analysis *analysis,
                                const um_call *call, um_plan *plan) {
    return factor(a, kind, values, pivot, analysis, call, true, plan);
}
