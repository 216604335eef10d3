#include "sparse/structure/selection.h"

#include <math.h>

/* The tolerance is rounded down, so that comparing in the values' own precision is exact. */
static um_number_words bound_of(double tolerance, int32_t dtype) {
    const bool is_single = dtype == UM_F32 || dtype == UM_C64;
    if (is_single)
        tolerance =
            (float)tolerance > tolerance ? nextafterf((float)tolerance, 0) : (float)tolerance;
    const int most = is_single ? 126 : 1022;
    const int exponent = (int)um_max(um_min(ilogb(tolerance), most), -most);
    return um_scalar_words((um_scalar){tolerance, ldexp(1, -exponent)}, dtype);
}

um_selection um_selection_carve(const um_matrix *matrix, const um_compress_rule *rule,
                                um_wishes wishes, um_carver *memory) {
    const bool sums =
        rule->flags & UM_COMPRESS_SUM_DUPLICATES && !(matrix->flags & UM_SPARSE_CANONICAL);
    const bool bands = rule->flags & UM_COMPRESS_KEEP_BAND;
    const int64_t lowest = um_max(rule->lowest, -INT64_MAX);
    const int64_t highest = um_max(rule->highest, -INT64_MAX);
    const bool by_columns = matrix->format == UM_CSC && !wishes.by_rows;
    wishes.flags |= sums ? UM_SPARSE_GROUPED | UM_SPARSE_SORTED : 0;
    wishes.has_lines |= sums || bands;
    um_selection selection = {.source = um_arranged_carve(matrix, wishes, memory),
                              .dtype = matrix->dtype,
                              .flags = (sums ? UM_STEP_SUMS : 0) | (bands ? UM_STEP_BANDS : 0) |
                                       (rule->flags & UM_COMPRESS_DROP_SMALL ? UM_STEP_DROPS : 0),
                              .lowest = by_columns ? -highest : lowest,
                              .highest = by_columns ? -lowest : highest,
                              .bound = bound_of(rule->tolerance, matrix->dtype)};
    selection.places = um_carve(memory, (matrix->entries + 1) * (int64_t)sizeof(int64_t));
    return selection;
}

int64_t um_selection_scratch_bytes(const um_job *job, const um_selection *selection) {
    return um_max(um_arrange_bytes(job, &selection->source.making),
                  um_prefix_sum_scratch_bytes(job, selection->source.entries.count));
}

um_step um_step_reading(int32_t kind, const um_arranged *source, int32_t dtype,
                        const um_entries *to) {
    um_step step = um_step_new(kind, &source->entries, to);
    step.dtype = dtype;
    step.order = source->order.at;
    step.args.order_bytes = source->order.bytes;
    return step;
}

static um_step step_of(int32_t kind, const um_selection *selection, const um_entries *to) {
    um_step step = um_step_reading(kind, &selection->source, selection->dtype, to);
    step.places = selection->places;
    step.args.flags = (int32_t)selection->flags;
    step.args.lowest = selection->lowest;
    step.args.highest = selection->highest;
    step.args.number = selection->bound;
    return step;
}

um_status um_selection_make(const um_job *job, const um_selection *selection, um_buffer scratch) {
    const um_step mark = step_of(UM_STEP_MARK, selection, NULL);
    UM_TRY(um_arrange(job, &selection->source.making, scratch));
    UM_TRY(um_step_run(job, &mark));
    return um_prefix_sum(job, selection->places, mark.args.count, scratch);
}

um_status um_selection_write(const um_job *job, const um_selection *selection,
                             const um_entries *to) {
    um_step keep = step_of(UM_STEP_KEEP, selection, to);
    if (to->pointers.bytes)
        keep.args.items = um_max(keep.args.count, keep.args.line_count + 1);
    return um_step_run(job, &keep);
}
