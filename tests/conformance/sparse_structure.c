/* Conversions and compression, held to the same steps on a host matrix. */
#include "sparse_structure.h"

#include <stdio.h>
#include <stdlib.h>

enum { A = 0, OUT = MATRIX_OPERANDS, DENSE = 2 * MATRIX_OPERANDS };

static um_status analyze(const test_case *test, const um_tensor *tensors,
                         um_sparse_analysis *analysis, const um_call *call, um_plan *plan) {
    const structure_case *own = test->details;
    const int32_t format = own->out_layout.format;
    const um_sparse a = matrix_view(&own->a, tensors);
    if (own->does == COMPRESS)
        return plan ? um_sparse_compress_analyze_plan(&a, &own->rule, analysis, call, plan)
                    : um_sparse_compress_analyze(&a, &own->rule, analysis, call);
    return plan ? um_sparse_from_dense_analyze_plan(&tensors[DENSE], format, analysis, call, plan)
                : um_sparse_from_dense_analyze(&tensors[DENSE], format, analysis, call);
}

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const structure_case *own = test->details;
    const um_sparse a = matrix_view(&own->a, tensors), out = matrix_view(&own->out, tensors);
    const um_tensor *dense = &tensors[DENSE];
    if (own->does == CONVERT)
        return plan ? um_sparse_convert_plan(&a, &out, call, plan)
                    : um_sparse_convert(&a, &out, call);
    if (own->does == TO_DENSE)
        return plan ? um_sparse_to_dense_plan(&a, dense, call, plan)
                    : um_sparse_to_dense(&a, dense, call);
    const um_sparse_analysis *analysis;
    const um_status status = analysis_for_run(analyze, test, tensors, call, plan, &analysis);
    if (status != UM_OK)
        return status;
    if (own->does == COMPRESS)
        return plan ? um_sparse_compress_plan(&a, &own->rule, analysis, &out, call, plan)
                    : um_sparse_compress(&a, &own->rule, analysis, &out, call);
    return plan ? um_sparse_from_dense_plan(dense, analysis, &out, call, plan)
                : um_sparse_from_dense(dense, analysis, &out, call);
}

static bool judge(const test_case *test, const host_array *results) {
    const structure_case *own = test->details;
    if (own->does == TO_DENSE) {
        bool passed = true;
        for (int64_t i = 0; passed && i < results[DENSE].count; i++)
            passed = require_close("out", i, array_number(&results[DENSE], i),
                                   array_number(&test->operands[DENSE].array, i), 0);
        return passed;
    }
    host_matrix found = {0};
    const bool passed = matrix_read(&own->out, test, results, &found) &&
                        require_same_matrix("out", &found, &own->wanted);
    free(found.entries);
    return passed;
}

/* For GROUPED alone, the indices wait among the slacks while the lines are sorted. */
static void put_in_order(host_matrix *matrix, int32_t format, uint32_t flags, bool sums) {
    if (format == UM_CSC)
        matrix_transpose(matrix, false);
    for (int64_t i = 0; i < matrix->count && !(flags & SORTED); i++) {
        matrix->entries[i].slack = (double)matrix->entries[i].column;
        matrix->entries[i].column = 0;
    }
    if (sums)
        matrix_sum_duplicates(matrix);
    else if (flags || format != UM_COO)
        matrix_sort(matrix);
    for (int64_t i = 0; i < matrix->count && !(flags & SORTED); i++) {
        matrix->entries[i].column = (int64_t)matrix->entries[i].slack;
        matrix->entries[i].slack = 0;
    }
    if (format == UM_CSC)
        matrix_transpose(matrix, false);
}

static void drop(host_matrix *matrix, um_compress_rule rule) {
    int64_t kept = 0;
    for (int64_t i = 0; i < matrix->count; i++) {
        const host_entry entry = matrix->entries[i];
        const int64_t offset = entry.column - entry.row;
        if (!(rule.flags & UM_COMPRESS_DROP_SMALL && cabs(entry.value) <= rule.tolerance) &&
            !(rule.flags & UM_COMPRESS_KEEP_BAND &&
              (offset < rule.lowest || offset > rule.highest)))
            matrix->entries[kept++] = entry;
    }
    matrix->count = kept;
}

static void add_dense(test_case *test, operand_role role, const host_matrix *of, int32_t dtype) {
    const host_array dense = array_new(dtype, 2, (int64_t[]){of->rows, of->columns});
    for (int64_t i = 0; i < of->count; i++)
        array_set_number(&dense, of->entries[i].row * of->columns + of->entries[i].column,
                         of->entries[i].value);
    test->operands[DENSE] = (test_operand){"dense", role, dense};
}

static int32_t viewed_format(matrix_layout layout) {
    if (layout.turn == AS_STORED || layout.format == UM_COO)
        return layout.format;
    return layout.format == UM_CSR ? UM_CSC : UM_CSR;
}

static void find_answer(test_case *test, structure_case *own) {
    host_matrix *wanted = &own->wanted;
    const int32_t format = own->out_layout.format;
    if (own->does == CONVERT)
        put_in_order(wanted, format, own->out_flags, false);
    else if (own->does != COMPRESS || own->rule.flags & UM_COMPRESS_SUM_DUPLICATES)
        put_in_order(wanted, format, SORTED, true);
    if (own->does == TO_DENSE || own->does == FROM_DENSE)
        add_dense(test, own->does == TO_DENSE ? ROLE_OUTPUT : ROLE_INPUT, wanted,
                  own->layout.dtype);
    drop(wanted,
         own->does == FROM_DENSE ? (um_compress_rule){.flags = UM_COMPRESS_DROP_SMALL} : own->rule);
    if (own->does == TO_DENSE)
        return;
    const int64_t room =
        own->does == CONVERT ? test->operands[A + INNER].array.count : wanted->count;
    own->out = matrix_store_result(test, OUT, wanted->rows, wanted->columns, room, own->out_layout);
    own->out.stored.flags =
        own->out_flags | (room > wanted->count && format == UM_COO ? UM_SPARSE_PADDED : 0);
}

/* Puts whole runs of columns in a random order, as a mesh's numbering does. */
static void scatter_columns(host_matrix *matrix, random_source *random) {
    enum { RUN = 256 };
    const int64_t runs = matrix->columns / RUN;
    int64_t *order = allocate_zeroed(runs * (int64_t)sizeof *order);
    for (int64_t i = 0; i < runs; i++) {
        const int64_t other = random_below(random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (int64_t i = 0; i < matrix->count; i++) {
        const int64_t column = matrix->entries[i].column;
        if (column / RUN < runs)
            matrix->entries[i].column = order[column / RUN] * RUN + column % RUN;
    }
    free(order);
}

void structure_run(test_suite *suite, structure_case own) {
    test_case test = {.view = own.view, .details = &own, .invoke = invoke, .judge = judge};
    own.out_layout.dtype = own.layout.dtype;
    if (own.does == COMPRESS)
        own.out_layout.format = viewed_format(own.layout);
    /* The host matrix adds in double precision, so only there can it show the order of a sum. */
    if (own.does == CONVERT || unit_roundoff(own.layout.dtype) < 0x1p-24)
        own.spec.traits |= own.rule.tolerance == 0 ? WITH_RANDOM_VALUES : 0;
    snprintf(test.name, sizeof test.name, "%s-to%d-%s-flags%u-rule%u-%s",
             matrix_label(own.spec, own.layout).text, own.out_layout.format,
             um_dtype_name(own.out_layout.index_dtype), own.out_flags, own.rule.flags,
             view_name(own.view));
    if (!suite_has_dtype(suite, own.layout.dtype) || !suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    host_matrix made = matrix_new(own.spec, own.layout.dtype, &random);
    if (made.count > 2 && !(own.spec.traits & WITH_DUPLICATES))
        made.entries[made.count / 2].value = NAN;
    if (own.has_clusters)
        scatter_columns(&made, &random);
    test.outgrows_reference = made.count > REFERENCE_WORK;
    own.a = matrix_store(&test, A, &made, own.layout);
    free(made.entries);
    matrix_read(&own.a, &test, NULL, &own.wanted);
    find_answer(&test, &own);
    suite_run(suite, &test);
    free(own.wanted.entries);
}
