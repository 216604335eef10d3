/* A host matrix as the three arrays of a format, and back. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

enum { PADDING = 5, PAD_EVERY = 11, FAR_AWAY = 1 << 30 };

matrix_layout layout_numbered(int number) {
    static const int32_t formats[] = {UM_CSR, UM_CSC, UM_COO};
    static const int32_t dtypes[] = {UM_F32, UM_F64, UM_C64, UM_C128};
    static const matrix_turn turns[] = {AS_STORED,  AS_STORED,  AS_TRANSPOSED, AS_STORED,
                                        AS_ADJOINT, AS_ADJOINT, AS_TRANSPOSED};
    return (matrix_layout){formats[number % 3],
                           dtypes[number % 4],
                           number % 5 % 2 ? UM_I64 : UM_I32,
                           turns[number % 7],
                           .promised = number % 11 % 2 == 0,
                           .padded = number % 13 % 3 == 1};
}

matrix_text matrix_label(matrix_spec spec, matrix_layout layout) {
    static const char *const patterns[] = {"empty",   "gaps",      "uniform", "banded",
                                           "stencil", "power_law", "dense"};
    static const char *const formats[] = {[UM_CSR] = "csr", [UM_CSC] = "csc", [UM_COO] = "coo"};
    static const char *const turns[] = {"", "-transposed", "-adjoint"};
    matrix_text label;
    snprintf(label.text, sizeof label.text,
             "%s-%" PRId64 "x%" PRId64 "x%" PRId64 "%s%s%s%s-%s-%s-%s%s%s%s",
             patterns[spec.pattern], spec.rows, spec.columns, spec.per_row,
             spec.traits & WITH_RANDOM_VALUES ? "-random" : "",
             spec.traits & WITH_DUPLICATES ? "-dup" : "",
             spec.traits & WITH_SHUFFLING ? "-shuffled" : "",
             spec.traits & WITH_STORED_ZEROS ? "-zeros" : "", formats[layout.format],
             um_dtype_name(layout.dtype), um_dtype_name(layout.index_dtype), turns[layout.turn],
             layout.promised ? "-promised" : "", layout.padded ? "-padded" : "");
    return label;
}

static stored_matrix add_operands(test_case *test, int first, operand_role role, int64_t rows,
                                  int64_t columns, int64_t entries, matrix_layout layout) {
    const int64_t lines = layout.format == UM_CSC ? columns : rows;
    const int64_t outer = layout.format == UM_COO ? entries : lines + 1;
    test_operand *operands = &test->operands[first];
    operands[OUTER] = (test_operand){"outer", role, array_new_flat(layout.index_dtype, outer)};
    operands[INNER] = (test_operand){"inner", role, array_new_flat(layout.index_dtype, entries)};
    operands[VALUES] = (test_operand){"values", role, array_new_flat(layout.dtype, entries)};
    return (stored_matrix){first, AS_STORED, {sizeof(um_sparse), 0, layout.format, rows, columns}};
}

stored_matrix matrix_store_result(test_case *test, int first, int64_t rows, int64_t columns,
                                  int64_t entries, matrix_layout layout) {
    return add_operands(test, first, ROLE_OUTPUT, rows, columns, entries, layout);
}

static int64_t far_past(int64_t size) { return size < FAR_AWAY ? FAR_AWAY : size; }

/* The entries with their lines as rows, and in COO with its padding. */
static host_matrix by_lines(const host_matrix *matrix, matrix_layout layout) {
    const int64_t rows = matrix->rows, columns = matrix->columns;
    const bool pads = layout.padded && layout.format == UM_COO;
    const host_entry pad[] = {
        {0, columns, NAN}, {-1, 0, NAN}, {far_past(rows), 0, NAN}, {0, -FAR_AWAY, NAN}};
    host_matrix copy = {rows, columns};
    for (int64_t i = 0; i < matrix->count; i++) {
        if (pads && !layout.promised && i % PAD_EVERY == 2)
            matrix_append(&copy, pad[i / PAD_EVERY % UM_COUNT(pad)]);
        matrix_append(&copy, matrix->entries[i]);
    }
    for (int i = 0; i < PADDING && pads; i++)
        matrix_append(&copy, (host_entry){rows + i, columns + i, NAN});
    if (layout.turn != AS_STORED)
        matrix_transpose(&copy, layout.turn == AS_ADJOINT);
    if (layout.format == UM_CSC)
        matrix_transpose(&copy, false);
    return copy;
}

/* Orders the entries by line, and leaves where each line starts in `pointers`. */
static void group(host_matrix *lines, const host_array *pointers) {
    int64_t *next = allocate_zeroed((lines->rows + 1) * (int64_t)sizeof *next);
    host_entry *grouped = allocate_zeroed(lines->count * (int64_t)sizeof *grouped);
    for (int64_t i = 0; i < lines->count; i++)
        next[lines->entries[i].row + 1]++;
    for (int64_t line = 1; line <= lines->rows; line++) {
        next[line] += next[line - 1];
        array_set_integer(pointers, line, next[line]);
    }
    for (int64_t i = 0; i < lines->count; i++)
        grouped[next[lines->entries[i].row]++] = lines->entries[i];
    free(next);
    free(lines->entries);
    lines->entries = grouped;
}

static uint32_t promises_kept(const host_matrix *lines) {
    uint32_t flags = UM_SPARSE_GROUPED | UM_SPARSE_SORTED | UM_SPARSE_CANONICAL;
    for (int64_t i = 1; i < lines->count; i++) {
        const host_entry *before = &lines->entries[i - 1], *entry = &lines->entries[i];
        if (entry->row < before->row)
            return 0;
        if (entry->row == before->row && entry->column <= before->column)
            flags &= UM_SPARSE_GROUPED | (entry->column == before->column ? UM_SPARSE_SORTED : 0);
    }
    return flags;
}

stored_matrix matrix_store(test_case *test, int first, const host_matrix *matrix,
                           matrix_layout layout) {
    host_matrix lines = by_lines(matrix, layout);
    const bool is_coo = layout.format == UM_COO, is_csc = layout.format == UM_CSC;
    const int64_t length = lines.count + (layout.padded && !is_coo ? PADDING : 0);
    stored_matrix made = add_operands(test, first, ROLE_INPUT, is_csc ? lines.columns : lines.rows,
                                      is_csc ? lines.rows : lines.columns, length, layout);
    const test_operand *operands = &test->operands[first];
    if (!is_coo)
        group(&lines, &operands[OUTER].array);
    const host_entry pad = {0, far_past(lines.columns), NAN};
    for (int64_t i = 0; i < length; i++) {
        const host_entry *entry = i < lines.count ? &lines.entries[i] : &pad;
        if (is_coo)
            array_set_integer(&operands[OUTER].array, i, entry->row);
        array_set_integer(&operands[INNER].array, i, entry->column);
        array_set_number(&operands[VALUES].array, i, entry->value);
    }
    made.turn = layout.turn;
    made.stored.flags = (layout.promised ? promises_kept(&lines) : 0) |
                        (layout.padded && is_coo ? UM_SPARSE_PADDED : 0);
    free(lines.entries);
    return made;
}

um_sparse matrix_view(const stored_matrix *matrix, const um_tensor *tensors) {
    um_sparse view = matrix->stored;
    view.outer = tensors[matrix->first + OUTER];
    view.inner = tensors[matrix->first + INNER];
    view.values = tensors[matrix->first + VALUES];
    if (matrix->turn == AS_STORED)
        return view;
    return matrix->turn == AS_ADJOINT ? um_sparse_adjoint(&view) : um_sparse_transposed(&view);
}

static bool read_entry(const host_array *arrays, uint32_t flags, int64_t line, int64_t i,
                       host_matrix *lines) {
    const int64_t index = array_integer(&arrays[INNER], i);
    if (line < 0 || line >= lines->rows || index < 0 || index >= lines->columns)
        return flags & UM_SPARSE_PADDED ||
               fail_because("entry %" PRId64 " is out of range: line %" PRId64 ", index %" PRId64,
                            i, line, index);
    matrix_append(lines, (host_entry){line, index, array_number(&arrays[VALUES], i)});
    return true;
}

static bool read_lines(const um_sparse *stored, const host_array *arrays, host_matrix *lines) {
    const bool is_coo = stored->format == UM_COO;
    for (int64_t at = 0, i = 0; at < arrays[OUTER].count; at++) {
        const int64_t outer = array_integer(&arrays[OUTER], at);
        if (is_coo && !read_entry(arrays, stored->flags, outer, at, lines))
            return false;
        if (!is_coo && (outer < i || outer > (at ? arrays[INNER].count : 0)))
            return fail_because("pointer %" PRId64 " is %" PRId64 ", after %" PRId64, at, outer, i);
        for (; !is_coo && i < outer; i++)
            if (!read_entry(arrays, 0, at - 1, i, lines))
                return false;
    }
    return true;
}

bool matrix_read(const stored_matrix *matrix, const test_case *test, const host_array *results,
                 host_matrix *found) {
    host_array arrays[MATRIX_OPERANDS];
    for (int i = 0; i < MATRIX_OPERANDS; i++) {
        const test_operand *operand = &test->operands[matrix->first + i];
        const bool is_result = results && operand->role != ROLE_INPUT;
        arrays[i] = is_result ? results[matrix->first + i] : operand->array;
    }
    const um_sparse *stored = &matrix->stored;
    const bool is_csc = stored->format == UM_CSC;
    found->rows = is_csc ? stored->columns : stored->rows;
    found->columns = is_csc ? stored->rows : stored->columns;
    const bool is_sound = read_lines(stored, arrays, found);
    if (is_csc)
        matrix_transpose(found, false);
    if (matrix->turn != AS_STORED)
        matrix_transpose(found, matrix->turn == AS_ADJOINT);
    return is_sound;
}
