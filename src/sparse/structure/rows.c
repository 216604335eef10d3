/* A matrix of any format, seen as CSR. */
#include "sparse/structure/selection.h"

/* Rows are the matrix as it is arranged, or if it may have duplicates, a selection from that. */
typedef struct {
    bool selects;
    um_selection selection;
    um_entries rows;
    int64_t kept_bytes;
    um_carver scratch; /* the rest is for making the selection */
} rows_layout;

static rows_layout lay_out(const um_matrix *matrix, um_rows_form form, um_buffer kept,
                           um_buffer scratch) {
    const bool is_canonical = form == UM_ROWS_CANONICAL;
    const um_wishes wishes = {.by_rows = true,
                              .flags = UM_SPARSE_GROUPED | (is_canonical ? UM_SPARSE_SORTED : 0),
                              .has_pointers = true,
                              .moves_values = is_canonical};
    um_carver memory = {.start = kept};
    rows_layout made = {.selects = is_canonical && !(matrix->flags & UM_SPARSE_CANONICAL),
                        .scratch = {.start = scratch}};
    if (made.selects) {
        const um_compress_rule rule = {.flags = UM_COMPRESS_SUM_DUPLICATES};
        const int32_t index_bytes = (int32_t)um_dtype_bytes(matrix->index_dtype);
        made.selection = um_selection_carve(matrix, &rule, wishes, &made.scratch);
        made.rows.pointers = um_carve_field(&memory, matrix->rows + 1, index_bytes);
        made.rows.indices = um_carve_field(&memory, matrix->entries, index_bytes);
        made.rows.values =
            um_carve_field(&memory, matrix->entries, (int32_t)um_dtype_bytes(matrix->dtype));
    } else {
        made.selection.source = um_arranged_carve(matrix, wishes, &memory);
        made.rows = made.selection.source.entries;
    }
    made.kept_bytes = memory.bytes;
    return made;
}

int64_t um_rows_kept_bytes(const um_job *job, const um_matrix *matrix, um_rows_form form) {
    return lay_out(matrix, form, (um_buffer){0}, (um_buffer){0}).kept_bytes;
}

int64_t um_rows_scratch_bytes(const um_job *job, const um_matrix *matrix, um_rows_form form) {
    const rows_layout made = lay_out(matrix, form, (um_buffer){0}, (um_buffer){0});
    return made.selects ? made.scratch.bytes + um_selection_scratch_bytes(job, &made.selection)
                        : um_arrange_bytes(job, &made.selection.source.making);
}

um_status um_rows_make(const um_job *job, const um_matrix *matrix, um_rows_form form,
                       um_buffer kept, um_buffer scratch) {
    rows_layout made = lay_out(matrix, form, kept, scratch);
    um_arranged *source = &made.selection.source;
    if (form == UM_ROWS_CANONICAL && !matrix->values.base)
        made.rows.values = source->entries.values = source->making.from.values =
            source->making.to.values = (um_field){0};
    if (!made.selects)
        return um_arrange(job, &source->making, scratch);
    UM_TRY(um_selection_make(job, &made.selection, um_carve(&made.scratch, 0)));
    return um_selection_write(job, &made.selection, &made.rows);
}

um_rows um_rows_at(const um_job *job, const um_matrix *matrix, um_rows_form form, um_buffer kept) {
    const rows_layout made = lay_out(matrix, form, kept, (um_buffer){0});
    return (um_rows){.index_dtype = matrix->index_dtype,
                     .dtype = matrix->dtype,
                     .conjugated = matrix->flags & UM_SPARSE_CONJUGATED,
                     .rows = matrix->rows,
                     .columns = matrix->columns,
                     .entries = matrix->entries,
                     .pointers = made.rows.pointers.at,
                     .indices = made.rows.indices.at,
                     .values = matrix->values.base ? made.rows.values.at : (um_buffer){0},
                     .order = made.selection.source.order.at};
}
