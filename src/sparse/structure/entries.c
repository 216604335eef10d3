/* Steps, and the small blocks of rows.h. */
#include "sparse/structure/entries.h"

um_entries um_entries_of(const um_matrix *matrix) {
    const um_field outer = um_field_of(matrix->outer, matrix->index_dtype), none = {0};
    const bool is_coo = matrix->format == UM_COO;
    return (um_entries){.count = matrix->entries,
                        .line_count = um_matrix_lines(matrix),
                        .index_count = matrix->format == UM_CSC ? matrix->rows : matrix->columns,
                        .flags = matrix->flags & ~(is_coo ? 0u : UM_SPARSE_PADDED),
                        .pointers = is_coo ? none : outer,
                        .lines = is_coo ? outer : none,
                        .indices = um_field_of(matrix->inner, matrix->index_dtype),
                        .values = um_field_of(matrix->values, matrix->dtype)};
}

um_entries um_entries_flipped(const um_entries *entries) {
    return (um_entries){.count = entries->count,
                        .line_count = entries->index_count,
                        .index_count = entries->line_count,
                        .lines = entries->indices,
                        .indices = entries->lines,
                        .values = entries->values};
}

static um_widths list_fields(const um_entries *entries, um_buffer *buffers) {
    const um_field fields[] = {entries->pointers, entries->lines, entries->indices,
                               entries->values};
    for (int i = 0; i < UM_COUNT(fields); i++)
        buffers[i] = fields[i].bytes ? fields[i].at : (um_buffer){0};
    return (um_widths){fields[0].bytes, fields[1].bytes, fields[2].bytes, fields[3].bytes};
}

um_step um_step_new(int32_t kind, const um_entries *from, const um_entries *to) {
    um_step step = {.args = {.items = from->count,
                             .count = from->count,
                             .line_count = from->line_count,
                             .index_count = from->index_count,
                             .step = kind,
                             .flags = from->flags & UM_SPARSE_PADDED ? UM_STEP_PADDED : 0}};
    step.args.from = list_fields(from, step.from);
    if (to)
        step.args.to = list_fields(to, step.to);
    return step;
}

um_status um_step_run(const um_job *job, const um_step *step) {
    return step->args.items ? um_structure_of(job)->step(job, step) : UM_OK;
}

um_status um_read_element(const um_job *job, um_field field, int64_t position, int64_t *element) {
    union {
        int32_t narrow;
        int64_t wide;
    } read = {0};
    UM_TRY(job->context->ops->read(job->context, um_buffer_at(field.at, position * field.bytes),
                                   &read, field.bytes, job->call->stream));
    *element = field.bytes == 4 ? read.narrow : read.wide;
    return UM_OK;
}

int64_t um_prefix_sum_scratch_bytes(const um_job *job, int64_t count) {
    return um_round_up(um_structure_of(job)->prefix_sum_bytes(count), 64);
}

um_status um_prefix_sum(const um_job *job, um_buffer counts, int64_t count, um_buffer scratch) {
    return um_structure_of(job)->prefix_sum(job, counts, count, scratch);
}

um_status um_copy_indices(const um_job *job, um_buffer from, int32_t from_dtype, um_buffer to,
                          int32_t to_dtype, int64_t count) {
    const um_entries source = {.count = count, .indices = um_field_of(from, from_dtype)};
    const um_entries target = {.indices = um_field_of(to, to_dtype)};
    const um_step step = um_step_new(UM_STEP_COPY, &source, &target);
    return um_step_run(job, &step);
}

um_status um_fill_bytes(const um_job *job, um_buffer to, uint8_t value, int64_t bytes) {
    const um_entries words = {.count = bytes / 4}, target = {.values = {to, 4}};
    um_step step = um_step_new(UM_STEP_FILL, &words, &target);
    step.args.word = value * 0x01010101u;
    return um_step_run(job, &step);
}
