/* The right answers: list the entries, put the list in order, and store it. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/tensor.h"
#include "sparse/indices.h"
#include "sparse/structure/job.h"

/* Padding has a row and a column of -1. The keys are what it is sorted by. */
typedef struct {
    int64_t row, column;
    uint64_t keys[3];
    double parts[2];
} entry;

int64_t um_structure_reference_bytes(const um_structure_job *job) {
    return um_max(job->a.entries, job->out.entries) * (int64_t)sizeof(entry);
}

static bool is_single(int32_t dtype) { return dtype == UM_F32 || dtype == UM_C64; }
static int part_count(int32_t dtype) { return um_dtype_is_complex(dtype) ? 2 : 1; }

static void load_value(um_buffer values, int32_t dtype, int64_t i, entry *to) {
    const void *array = um_buffer_pointer(values);
    for (int part = 0; part < part_count(dtype); part++) {
        const int64_t at = i * part_count(dtype) + part;
        to->parts[part] =
            is_single(dtype) ? ((const float *)array)[at] : ((const double *)array)[at];
    }
}

static void store_value(um_buffer values, int32_t dtype, int64_t i, const entry *from) {
    void *array = um_buffer_pointer(values);
    for (int part = 0; part < part_count(dtype); part++) {
        const int64_t at = i * part_count(dtype) + part;
        if (is_single(dtype))
            ((float *)array)[at] = (float)from->parts[part];
        else
            ((double *)array)[at] = from->parts[part];
    }
}

static entry *list_entries(const um_structure_job *job) {
    const um_matrix *a = &job->a;
    const int32_t *outer = um_buffer_pointer(a->outer), *inner = um_buffer_pointer(a->inner);
    const bool wide = a->index_dtype == UM_I64;
    entry *list = um_buffer_pointer(job->job.workspace);
    int64_t line = 0;
    for (int64_t i = 0; i < a->entries; i++) {
        if (a->format == UM_COO)
            line = um_index_at(outer, wide, i);
        else
            while (line < um_matrix_lines(a) && um_index_at(outer, wide, line + 1) <= i)
                line++;
        const int64_t index = um_index_at(inner, wide, i);
        const int64_t row = a->format == UM_CSC ? index : line;
        const int64_t column = a->format == UM_CSC ? line : index;
        list[i] = (entry){.row = -1, .column = -1};
        if (row >= 0 && row < a->rows && column >= 0 && column < a->columns) {
            list[i] = (entry){.row = row, .column = column};
            load_value(a->values, a->dtype, i, &list[i]);
        }
    }
    return list;
}

static int compare_entries(const void *first, const void *second) {
    const entry *a = first, *b = second;
    for (int i = 0; i < UM_COUNT(a->keys); i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static void sort_entries(entry *list, int64_t count, int32_t format, uint32_t flags) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t line = format == UM_CSC ? list[i].column : list[i].row;
        const int64_t index = format == UM_CSC ? list[i].row : list[i].column;
        list[i].keys[0] = flags & UM_SPARSE_GROUPED ? (uint64_t)line : 0;
        list[i].keys[1] = flags & UM_SPARSE_SORTED ? (uint64_t)index : 0;
        list[i].keys[2] = (uint64_t)i;
    }
    if (count)
        qsort(list, (size_t)count, sizeof *list, compare_entries);
}

/* Gives how many are left. */
static int64_t sum_duplicates(entry *list, int64_t count, int32_t format, int32_t dtype) {
    int64_t kept = 0;
    sort_entries(list, count, format, UM_SPARSE_GROUPED | UM_SPARSE_SORTED);
    for (int64_t i = 0; i < count && list[i].row >= 0; i++) {
        if (!kept || list[kept - 1].row != list[i].row || list[kept - 1].column != list[i].column) {
            list[kept++] = list[i];
            continue;
        }
        for (int part = 0; part < 2; part++) {
            const double sum = list[kept - 1].parts[part] + list[i].parts[part];
            list[kept - 1].parts[part] = is_single(dtype) ? (float)sum : sum;
        }
    }
    return kept;
}

static void conjugate_as(const um_matrix *a, entry *list, int64_t count) {
    for (int64_t i = 0; i < count && a->flags & UM_SPARSE_CONJUGATED; i++)
        list[i].parts[1] = -list[i].parts[1];
}

static um_status store_entries(const entry *list, int64_t count, const um_matrix *out) {
    int32_t *outer = um_buffer_pointer(out->outer), *inner = um_buffer_pointer(out->inner);
    const bool wide = out->index_dtype == UM_I64;
    int64_t next_line = 0;
    if (count != out->entries)
        return um_fail(UM_INVALID, "the analysis is for other values: it has %" PRId64 " entries",
                       out->entries);
    for (int64_t i = 0; i < count; i++) {
        const int64_t line = out->format == UM_CSC ? list[i].column : list[i].row;
        um_index_set(inner, wide, i, out->format == UM_CSC ? list[i].row : list[i].column);
        store_value(out->values, out->dtype, i, &list[i]);
        if (out->format == UM_COO)
            um_index_set(outer, wide, i, line);
        else
            while (next_line <= (line < 0 ? um_matrix_lines(out) : line))
                um_index_set(outer, wide, next_line++, i);
    }
    while (out->format != UM_COO && next_line <= um_matrix_lines(out))
        um_index_set(outer, wide, next_line++, count);
    return UM_OK;
}

um_status um_convert_reference(const um_structure_job *job) {
    entry *list = list_entries(job);
    sort_entries(list, job->a.entries, job->out.format, job->out.flags);
    conjugate_as(&job->a, list, job->a.entries);
    return store_entries(list, job->a.entries, &job->out);
}

static bool is_dropped(const um_compress_rule *rule, const entry *of) {
    const int64_t offset = of->column - of->row;
    return of->row < 0 ||
           (rule->flags & UM_COMPRESS_KEEP_BAND &&
            (offset < rule->lowest || offset > rule->highest)) ||
           (rule->flags & UM_COMPRESS_DROP_SMALL && !isunordered(of->parts[0], of->parts[1]) &&
            hypot(of->parts[0], of->parts[1]) <= rule->tolerance);
}

um_status um_compress_reference(const um_structure_job *job) {
    entry *list = list_entries(job);
    int64_t count = job->a.entries, kept = 0;
    if (job->rule.flags & UM_COMPRESS_SUM_DUPLICATES)
        count = sum_duplicates(list, count, job->a.format, job->a.dtype);
    for (int64_t i = 0; i < count; i++)
        if (!is_dropped(&job->rule, &list[i]))
            list[kept++] = list[i];
    conjugate_as(&job->a, list, kept);
    return store_entries(list, kept, &job->out);
}

um_status um_to_dense_reference(const um_structure_job *job) {
    const um_matrix *a = &job->a;
    entry *list = list_entries(job);
    const int64_t count = sum_duplicates(list, a->entries, a->format, a->dtype);
    conjugate_as(a, list, count);
    memset(um_buffer_pointer(job->dense), 0,
           (size_t)(a->rows * a->columns * um_dtype_bytes(a->dtype)));
    for (int64_t i = 0; i < count; i++)
        store_value(job->dense, a->dtype,
                    job->flipped ? list[i].column * a->rows + list[i].row
                                 : list[i].row * a->columns + list[i].column,
                    &list[i]);
    return UM_OK;
}

um_status um_from_dense_reference(const um_structure_job *job) {
    entry *list = um_buffer_pointer(job->job.workspace);
    int64_t count = 0;
    for (int64_t i = 0; i < um_tensor_elements(&job->view); i++) {
        const int64_t line = i / job->view.shape[1], index = i % job->view.shape[1];
        entry found = {.row = job->flipped ? index : line, .column = job->flipped ? line : index};
        load_value(job->dense, job->view.dtype, i, &found);
        if ((found.parts[0] != 0 || found.parts[1] != 0) && count++ < job->out.entries)
            list[count - 1] = found;
    }
    return store_entries(list, count, &job->out);
}
