/* To and from dense matrices. */
#include <inttypes.h>

#include "core/tensor.h"
#include "sparse/structure/job.h"
#include "sparse/structure/selection.h"

static void add_dense(um_operation *operation, um_structure_job *job, const char *name,
                      const um_tensor *dense, uint32_t access) {
    job->view = job->flipped ? um_dense_transposed(dense) : *dense;
    um_operation_add(operation, name, &job->view, access | UM_NARROW, &job->dense);
}

/* Duplicates are sorted together, so that one item adds them up. */
static um_arranged spread_source(const um_structure_job *job, um_carver *memory) {
    const um_wishes wishes = {
        .flags = job->a.flags & UM_SPARSE_CANONICAL ? 0 : UM_SPARSE_GROUPED | UM_SPARSE_SORTED,
        .has_lines = true,
        .moves_values = true};
    return um_arranged_carve(&job->a, wishes, memory);
}

static int64_t to_dense_workspace(const um_structure_job *job) {
    um_carver memory = {0};
    const um_arranged source = spread_source(job, &memory);
    return memory.bytes + um_arrange_bytes(&job->job, &source.making);
}

static um_status to_dense(um_structure_job *job) {
    const um_job *base = &job->job;
    const um_matrix *a = &job->a;
    um_carver memory = {.start = base->workspace};
    const um_arranged source = spread_source(job, &memory);
    const um_entries out = {.values = um_field_of(job->dense, a->dtype)};
    um_step spread = um_step_reading(UM_STEP_SPREAD, &source, a->dtype, &out);
    spread.args.flags = (a->flags & UM_SPARSE_CANONICAL ? 0 : UM_STEP_SUMS) |
                        (a->flags & UM_SPARSE_CONJUGATED ? UM_STEP_CONJUGATES : 0) |
                        (job->flipped != (a->format == UM_CSC) ? UM_STEP_FLIPS : 0);
    UM_TRY(um_arrange(base, &source.making, um_carve(&memory, 0)));
    UM_TRY(um_fill_bytes(base, job->dense, 0, a->rows * a->columns * out.values.bytes));
    return um_step_run(base, &spread);
}

static um_status call_to_dense(const um_sparse *a, const um_tensor *out, const um_call *call,
                               bool planning, um_plan *plan) {
    static const um_structure_task task = {to_dense_workspace, to_dense, um_to_dense_reference};
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    UM_TRY(um_matrix_describe("a", a, &job.a));
    UM_TRY(um_sparse_check_dense("out", out, job.a.dtype));
    if (out->ndim != 2 || out->shape[0] != job.a.rows || out->shape[1] != job.a.columns)
        return um_fail(UM_INVALID, "out has shape %s; it must be [%" PRId64 ", %" PRId64 "], as a",
                       um_shape_describe(out->ndim, out->shape).text, job.a.rows, job.a.columns);
    const um_tensor by_columns = um_dense_transposed(out);
    job.flipped = um_tensor_is_dense(&by_columns);
    um_operation_add_matrix(&operation, "a", a, UM_READ | UM_NARROW, UM_READ | UM_NARROW, &job.a);
    add_dense(&operation, &job, "out", out, UM_WRITE);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_to_dense(const um_sparse *a, const um_tensor *out, const um_call *call) {
    return call_to_dense(a, out, call, false, NULL);
}

um_status um_sparse_to_dense_plan(const um_sparse *a, const um_tensor *out, const um_call *call,
                                  um_plan *plan) {
    return call_to_dense(a, out, call, true, plan);
}

/* The analysis of a dense matrix counts the entries before each piece of it. */
static int64_t piece_count(const um_structure_job *job) {
    return um_ceil_div(um_tensor_elements(&job->view), UM_PIECE_ELEMENTS);
}

static int64_t analysis_bytes(const um_job *base) {
    return (piece_count((const um_structure_job *)base) + 1) * (int64_t)sizeof(int64_t);
}

static int64_t analysis_workspace(const um_structure_job *job) {
    return um_prefix_sum_scratch_bytes(&job->job, piece_count(job));
}

static um_status run_pieces(const um_structure_job *job, int32_t kind, const um_entries *to) {
    const um_entries elements = {.count = um_tensor_elements(&job->view),
                                 .line_count = job->view.shape[0],
                                 .index_count = job->view.shape[1],
                                 .values = um_field_of(job->dense, job->view.dtype)};
    um_step step = um_step_new(kind, &elements, to);
    step.args.items = piece_count(job);
    step.dtype = job->view.dtype;
    step.places = job->analysis.memory;
    return um_step_run(&job->job, &step);
}

static um_status analyze(um_structure_job *job) {
    const um_buffer places = job->analysis.memory;
    UM_TRY(run_pieces(job, UM_STEP_COUNT, NULL));
    UM_TRY(um_prefix_sum(&job->job, places, piece_count(job), job->job.workspace));
    return um_read_element(&job->job, um_field_of(places, UM_I64), piece_count(job),
                           &job->analysis.entries);
}

static um_status from_dense(um_structure_job *job) {
    const um_entries out = um_entries_of(&job->out);
    if (out.count)
        return run_pieces(job, UM_STEP_COLLECT, &out);
    return um_fill_bytes(&job->job, out.pointers.at, 0, (out.line_count + 1) * out.pointers.bytes);
}

static um_status describe_dense(um_operation *operation, um_structure_job *job,
                                const um_tensor *dense, int32_t format,
                                um_analysis_subject *subject) {
    UM_TRY(um_tensor_check("dense", dense));
    if (dense->dtype != UM_F32 && dense->dtype != UM_F64 && !um_dtype_is_complex(dense->dtype))
        return um_fail(UM_INVALID, "dense is %s; it must be f32, f64, c64 or c128",
                       um_dtype_name(dense->dtype));
    if (dense->ndim != 2)
        return um_fail(UM_INVALID, "dense has shape %s; it must have 2 dimensions",
                       um_shape_describe(dense->ndim, dense->shape).text);
    if (format < UM_CSR || format > UM_COO)
        return um_fail(UM_INVALID, "format=%d is none of CSR, CSC and COO", format);
    job->flipped = format == UM_CSC;
    add_dense(operation, job, "dense", dense, UM_READ);
    *subject =
        (um_analysis_subject){.operation = "um_sparse_from_dense",
                              .options = {format, dense->dtype, dense->shape[0], dense->shape[1]},
                              .bytes = analysis_bytes};
    return UM_OK;
}

static um_status call_analyze(const um_tensor *dense, int32_t format, um_sparse_analysis *analysis,
                              const um_call *call, bool planning, um_plan *plan) {
    static const um_structure_task task = {.workspace = analysis_workspace, .run = analyze};
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    um_analysis_subject subject;
    UM_TRY(describe_dense(&operation, &job, dense, format, &subject));
    return um_analysis_make(&operation, &subject, analysis, &job.analysis, call, planning, plan);
}

static um_status call_from_dense(const um_tensor *dense, const um_sparse_analysis *analysis,
                                 const um_sparse *out, const um_call *call, bool planning,
                                 um_plan *plan) {
    static const um_structure_task task = {.run = from_dense, .reference = um_from_dense_reference};
    const uint32_t writes = UM_WRITE | UM_NARROW;
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    um_analysis_subject subject;
    UM_TRY(um_matrix_describe("out", out, &job.out));
    UM_TRY(describe_dense(&operation, &job, dense, job.out.format, &subject));
    UM_TRY(um_check_struct("analysis", analysis, sizeof *analysis));
    UM_TRY(um_analysis_use(&operation, &subject, analysis, &job.analysis));
    UM_TRY(um_matrix_describe_result(out, dense->shape[0], dense->shape[1], dense->dtype,
                                     job.analysis.entries, &job.out));
    um_operation_add_matrix(&operation, "out", out, writes, writes, &job.out);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_from_dense_analyze(const um_tensor *dense, int32_t format,
                                       um_sparse_analysis *analysis, const um_call *call) {
    return call_analyze(dense, format, analysis, call, false, NULL);
}

um_status um_sparse_from_dense_analyze_plan(const um_tensor *dense, int32_t format,
                                            um_sparse_analysis *analysis, const um_call *call,
                                            um_plan *plan) {
    return call_analyze(dense, format, analysis, call, true, plan);
}

um_status um_sparse_from_dense(const um_tensor *dense, const um_sparse_analysis *analysis,
                               const um_sparse *out, const um_call *call) {
    return call_from_dense(dense, analysis, out, call, false, NULL);
}

um_status um_sparse_from_dense_plan(const um_tensor *dense, const um_sparse_analysis *analysis,
                                    const um_sparse *out, const um_call *call, um_plan *plan) {
    return call_from_dense(dense, analysis, out, call, true, plan);
}
