#include "sparse/structure/arrange.h"
#include "sparse/structure/job.h"

static um_arrangement arrangement_of(const um_structure_job *job) {
    return (um_arrangement){um_entries_of(&job->a), um_entries_of(&job->out),
                            (job->a.format == UM_CSC) != (job->out.format == UM_CSC)};
}

static int64_t convert_workspace(const um_structure_job *job) {
    const um_arrangement arrangement = arrangement_of(job);
    return um_arrange_bytes(&job->job, &arrangement);
}

static um_status convert(um_structure_job *job) {
    const um_arrangement arrangement = arrangement_of(job);
    const um_matrix *out = &job->out;
    UM_TRY(um_arrange(&job->job, &arrangement, job->job.workspace));
    if (!(job->a.flags & UM_SPARSE_CONJUGATED))
        return UM_OK;
    return um_scale_values(&job->job, (um_scalar){1, 0}, true, out->entries, out->values,
                           out->dtype, out->values, out->dtype);
}

static um_status call_convert(const um_sparse *a, const um_sparse *out, const um_call *call,
                              bool planning, um_plan *plan) {
    static const um_structure_task task = {convert_workspace, convert, um_convert_reference};
    const uint32_t reads = UM_READ | UM_NARROW, writes = UM_WRITE | UM_NARROW;
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    UM_TRY(um_matrix_describe("a", a, &job.a));
    UM_TRY(um_matrix_describe_result(out, job.a.rows, job.a.columns, job.a.dtype, job.a.entries,
                                     &job.out));
    um_operation_add_matrix(&operation, "a", a, reads, reads, &job.a);
    um_operation_add_matrix(&operation, "out", out, writes, writes, &job.out);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_convert(const um_sparse *a, const um_sparse *out, const um_call *call) {
    return call_convert(a, out, call, false, NULL);
}

um_status um_sparse_convert_plan(const um_sparse *a, const um_sparse *out, const um_call *call,
                                 um_plan *plan) {
    return call_convert(a, out, call, true, plan);
}
