#include <inttypes.h>

#include "sparse/structure/entries.h"
#include "sparse/structure/findings.h"
#include "sparse/structure/job.h"

static um_status refuse_pointer(const um_job *job, const um_entries *a, int64_t position) {
    int64_t pointer, before;
    UM_TRY(um_read_element(job, a->pointers, position, &pointer));
    if (!position)
        return um_fail(UM_INVALID, "the pointer at position 0 is %" PRId64 "; it must be 0",
                       pointer);
    UM_TRY(um_read_element(job, a->pointers, position - 1, &before));
    if (pointer < before)
        return um_fail(UM_INVALID,
                       "the pointer at position %" PRId64 " decreases, from %" PRId64
                       " to %" PRId64,
                       position, before, pointer);
    return um_fail(UM_INVALID,
                   "the pointer at position %" PRId64 " is %" PRId64 ", past the %" PRId64
                   " entries",
                   position, pointer, a->count);
}

static um_status check_index(const um_job *job, um_field indices, int64_t position,
                             const char *axis, int64_t limit) {
    int64_t index;
    UM_TRY(um_read_element(job, indices, position, &index));
    if (index >= 0 && index < limit)
        return UM_OK;
    return um_fail(UM_INVALID,
                   "the %s index at position %" PRId64 " is %" PRId64 ", out of range for %" PRId64
                   " %ss",
                   axis, position, index, limit, axis);
}

static int64_t check_workspace(const um_structure_job *job) {
    return um_structure_of(&job->job)->inspect_bytes;
}

static um_status check(um_structure_job *job) {
    const um_job *base = &job->job;
    const um_entries a = um_entries_of(&job->a);
    um_step step = um_step_new(0, &a, NULL);
    um_findings found = um_no_findings();
    step.args.items = um_max(a.count, a.pointers.bytes ? a.line_count + 1 : 0);
    if (step.args.items)
        UM_TRY(um_structure_of(base)->inspect(base, &step, base->workspace, &found));
    if (found.bad_pointer != UM_NOWHERE)
        return refuse_pointer(base, &a, found.bad_pointer);
    if (found.bad_entry != UM_NOWHERE) {
        if (a.lines.bytes)
            UM_TRY(check_index(base, a.lines, found.bad_entry, "row", a.line_count));
        return check_index(base, a.indices, found.bad_entry,
                           job->a.format == UM_CSC ? "row" : "column", a.index_count);
    }
    job->found = found.ungrouped  ? 0
                 : found.descents ? UM_SPARSE_GROUPED
                 : found.repeats  ? UM_SPARSE_GROUPED | UM_SPARSE_SORTED
                                  : UM_SPARSE_GROUPED | UM_SPARSE_SORTED | UM_SPARSE_CANONICAL;
    return UM_OK;
}

static um_status call_check(const um_sparse *a, uint32_t *found, const um_call *call, bool planning,
                            um_plan *plan) {
    static const um_structure_task task = {.workspace = check_workspace, .run = check};
    um_structure_job job = {0};
    um_operation operation = um_structure_begin(&job, &task);
    operation.always_runs = true;
    UM_TRY(um_matrix_describe("a", a, &job.a));
    um_operation_add_matrix(&operation, "a", a, UM_READ | UM_NARROW, 0, &job.a);
    UM_TRY(um_sparse_dispatch(&operation, call, planning, plan));
    if (found && !planning)
        *found = job.found;
    return UM_OK;
}

um_status um_sparse_check(const um_sparse *a, uint32_t *found, const um_call *call) {
    return call_check(a, found, call, false, NULL);
}

um_status um_sparse_check_plan(const um_sparse *a, uint32_t *found, const um_call *call,
                               um_plan *plan) {
    return call_check(a, found, call, true, plan);
}
