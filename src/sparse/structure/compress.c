/* The analysis is a selection. */
#include <inttypes.h>
#include <string.h>

#include "sparse/structure/job.h"
#include "sparse/structure/selection.h"

enum { KNOWN_RULES = UM_COMPRESS_SUM_DUPLICATES | UM_COMPRESS_DROP_SMALL | UM_COMPRESS_KEEP_BAND };

static um_selection selection_in(const um_structure_job *job, um_carver *memory) {
    return um_selection_carve(&job->a, &job->rule, (um_wishes){0}, memory);
}

static int64_t analysis_bytes(const um_job *base) {
    um_carver memory = {0};
    selection_in((const um_structure_job *)base, &memory);
    return memory.bytes;
}

static int64_t analysis_workspace(const um_structure_job *job) {
    const um_selection selection = selection_in(job, &(um_carver){0});
    return um_selection_scratch_bytes(&job->job, &selection);
}

static um_status analyze(um_structure_job *job) {
    const um_selection selection = selection_in(job, &(um_carver){.start = job->analysis.memory});
    UM_TRY(um_selection_make(&job->job, &selection, job->job.workspace));
    return um_read_element(&job->job, um_field_of(selection.places, UM_I64), job->a.entries,
                           &job->analysis.entries);
}

static um_status compress(um_structure_job *job) {
    um_selection selection = selection_in(job, &(um_carver){.start = job->analysis.memory});
    const um_entries out = um_entries_of(&job->out);
    selection.flags |= job->a.flags & UM_SPARSE_CONJUGATED ? UM_STEP_CONJUGATES : 0;
    return um_selection_write(&job->job, &selection, &out);
}

/* What its flags leave unused becomes 0. */
static um_status describe_rule(const um_compress_rule *given, um_compress_rule *rule) {
    UM_TRY(um_check_struct("rule", given, sizeof *given));
    if (given->flags & ~(uint32_t)KNOWN_RULES)
        return um_fail(UM_INVALID, "rule.flags=%#x has unknown bits", given->flags);
    rule->flags = given->flags;
    if (rule->flags & UM_COMPRESS_DROP_SMALL)
        rule->tolerance = given->tolerance;
    if (rule->flags & UM_COMPRESS_KEEP_BAND) {
        rule->lowest = given->lowest;
        rule->highest = given->highest;
    }
    if (!(rule->tolerance >= 0))
        return um_fail(UM_INVALID, "rule.tolerance=%g must be 0 or more", rule->tolerance);
    return UM_OK;
}

static um_status describe(um_operation *operation, um_structure_job *job, const um_sparse *a,
                          const um_compress_rule *rule, um_analysis_subject *subject) {
    UM_TRY(um_matrix_describe("a", a, &job->a));
    UM_TRY(describe_rule(rule, &job->rule));
    um_operation_add_matrix(operation, "a", a, UM_READ | UM_NARROW, UM_READ | UM_NARROW, &job->a);
    *subject = (um_analysis_subject){"um_sparse_compress",
                                     {&job->a},
                                     {job->rule.flags, job->rule.lowest, job->rule.highest},
                                     analysis_bytes};
    memcpy(&subject->options[3], &job->rule.tolerance, sizeof job->rule.tolerance);
    return UM_OK;
}

static um_status call_analyze(const um_sparse *a, const um_compress_rule *rule,
                              um_sparse_analysis *analysis, const um_call *call, bool planning,
                              um_plan *plan) {
    static const um_structure_task task = {.workspace = analysis_workspace, .run = analyze};
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    um_analysis_subject subject;
    UM_TRY(describe(&operation, &job, a, rule, &subject));
    return um_analysis_make(&operation, &subject, analysis, &job.analysis, call, planning, plan);
}

static um_status call_compress(const um_sparse *a, const um_compress_rule *rule,
                               const um_sparse_analysis *analysis, const um_sparse *out,
                               const um_call *call, bool planning, um_plan *plan) {
    static const um_structure_task task = {.run = compress, .reference = um_compress_reference};
    const uint32_t writes = UM_WRITE | UM_NARROW;
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    um_analysis_subject subject;
    UM_TRY(describe(&operation, &job, a, rule, &subject));
    UM_TRY(um_check_struct("analysis", analysis, sizeof *analysis));
    UM_TRY(um_analysis_use(&operation, &subject, analysis, &job.analysis));
    UM_TRY(um_matrix_describe_result(out, job.a.rows, job.a.columns, job.a.dtype,
                                     job.analysis.entries, &job.out));
    if (job.out.format != job.a.format)
        return um_fail(UM_INVALID, "out.format=%" PRId64 " must be that of a, %" PRId64,
                       out->format, a->format);
    um_operation_add_matrix(&operation, "out", out, writes, writes, &job.out);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_compress_analyze(const um_sparse *a, const um_compress_rule *rule,
                                     um_sparse_analysis *analysis, const um_call *call) {
    return call_analyze(a, rule, analysis, call, false, NULL);
}

um_status um_sparse_compress_analyze_plan(const um_sparse *a, const um_compress_rule *rule,
                                          um_sparse_analysis *analysis, const um_call *call,
                                          um_plan *plan) {
    return call_analyze(a, rule, analysis, call, true, plan);
}

um_status um_sparse_compress(const um_sparse *a, const um_compress_rule *rule,
                             const um_sparse_analysis *analysis, const um_sparse *out,
                             const um_call *call) {
    return call_compress(a, rule, analysis, out, call, false, NULL);
}

um_status um_sparse_compress_plan(const um_sparse *a, const um_compress_rule *rule,
                                  const um_sparse_analysis *analysis, const um_sparse *out,
                                  const um_call *call, um_plan *plan) {
    return call_compress(a, rule, analysis, out, call, true, plan);
}
