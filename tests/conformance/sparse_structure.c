/* Conversions and compression, held to the same steps on a host matrix. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

enum { A = 0, OUT = MATRIX_OPERANDS, DENSE = 2 * MATRIX_OPERANDS };
enum { GROUPED = UM_SPARSE_GROUPED, SORTED = UM_SPARSE_SORTED };
enum { MESSY = WITH_DUPLICATES | WITH_SHUFFLING | WITH_STORED_ZEROS };

typedef enum { CONVERT, COMPRESS, TO_DENSE, FROM_DENSE } operation;

typedef struct {
    operation does;
    matrix_spec spec;
    matrix_layout layout, out_layout;
    uint32_t out_flags;
    um_compress_rule rule;
    view_kind view;
    bool has_clusters;
    /* Made from those. */
    stored_matrix a, out;
    host_matrix wanted;
} structure_case;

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

static void run(test_suite *suite, structure_case own) {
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

static structure_case numbered(operation does, matrix_spec spec, int number) {
    static const view_kind views[] = {VIEW_DENSE, VIEW_SHIFTED, VIEW_TRANSPOSED, VIEW_GAPPED,
                                      VIEW_REVERSED};
    static const uint32_t orders[] = {0, SORTED, GROUPED, GROUPED | SORTED};
    static const int64_t bands[][2] = {{-3, 5}, {0, INT64_MAX}, {INT64_MIN, -1}, {2, 1}, {0, 0}};
    const int64_t *band = bands[number / 8 % UM_COUNT(bands)];
    structure_case made = {
        does, spec, layout_numbered(number),
        .out_layout = {UM_CSR + number / 3 % 3, 0, number / 2 % 3 ? UM_I32 : UM_I64},
        .view = views[number / 2 % UM_COUNT(views)]};
    if (does == CONVERT)
        made.out_flags = orders[number / 9 % UM_COUNT(orders)];
    if (does == COMPRESS)
        made.rule = (um_compress_rule){sizeof made.rule, (uint32_t)(number + number / 8) % 8,
                                       number % 5 < 2 ? 0 : number % 5 - 1, band[0], band[1]};
    return made;
}

/* Several tiles, several digits, and long runs of empty lines are all among these. */
static const matrix_spec small_specs[] = {
    {PATTERN_EMPTY, 0, 0},
    {PATTERN_EMPTY, 0, 7},
    {PATTERN_EMPTY, 70, 3},
    {PATTERN_DENSE, 1, 1},
    {PATTERN_DENSE, 33, 1, 0, MESSY},
    {PATTERN_DENSE, 16, 16},
    {PATTERN_UNIFORM, 37, 64, 5, MESSY},
    {PATTERN_UNIFORM, 64, 31, 4, WITH_DUPLICATES},
    {PATTERN_BANDED, 256, 256, 15, WITH_STORED_ZEROS},
    {PATTERN_EMPTY_ROWS, 700, 40, 2, MESSY},
    {PATTERN_POWER_LAW, 9, 4100, 8, WITH_SHUFFLING},
};

static const matrix_spec large_specs[] = {
    {PATTERN_STENCIL, 67600, 67600},
    {PATTERN_POWER_LAW, 10000, 150000, 8, MESSY},
    {PATTERN_EMPTY_ROWS, 300000, 2000, 1, WITH_DUPLICATES},
};

static void run_family(test_suite *suite, operation does, int rounds) {
    const bool has_dense = does == TO_DENSE || does == FROM_DENSE;
    int number = 0;
    for (int round = 0; round < rounds * (suite->full ? 5 : 1); round++) {
        for (int i = 0; i < UM_COUNT(small_specs); i++)
            run(suite, numbered(does, small_specs[i], number++));
        number++; /* or a spec would always meet the same promises */
        number += round % 2;
    }
    for (int i = 0; suite->full && i < 2 * UM_COUNT(large_specs); i++) {
        const matrix_spec wide = {PATTERN_POWER_LAW, 500 + i, 1100, 40, i % 2 ? MESSY : 0};
        run(suite, numbered(does, has_dense ? wide : large_specs[i / 2], 4 * i + 7));
    }
}

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_STRUCTURE, index);
}

/* Neither time nor memory may follow a dimension that has no pointers. */
static void run_wide(test_suite *suite, operation does, int64_t columns) {
    const matrix_spec spec = {PATTERN_UNIFORM, 3, columns, 20, MESSY};
    const matrix_layout layouts[] = {{UM_CSR, UM_F32, UM_I64, .padded = true},
                                     {UM_COO, UM_C64, UM_I64, AS_ADJOINT, .padded = true}};
    for (int i = 0; i < UM_COUNT(layouts); i++)
        run(suite, (structure_case){does,
                                    spec,
                                    layouts[i],
                                    {i ? UM_CSR : UM_COO, 0, UM_I64},
                                    SORTED,
                                    {sizeof(um_compress_rule), does == COMPRESS}});
}

static void run_transposition(test_suite *suite, matrix_spec spec, bool padded) {
    run(suite, (structure_case){CONVERT,
                                spec,
                                {UM_CSR, UM_F32, UM_I32, .padded = padded},
                                {UM_CSC, 0, UM_I32},
                                SORTED});
}

/* Where a tile's indices lie near each other a GPU makes one pass. The last two miss that: by the
 * buckets to a tile, and if large, by the tiles to a bucket. */
static void run_near(test_suite *suite, int64_t side) {
    const int64_t rows = side * side;
    const matrix_spec stencil = {PATTERN_STENCIL, rows, rows};
    const matrix_spec band = {PATTERN_BANDED, rows / 4, rows / 4 + 300, 17, WITH_DUPLICATES};
    run(suite, (structure_case){CONVERT,
                                stencil,
                                {UM_CSR, UM_F32, UM_I32, .padded = true},
                                {UM_CSC, 0, UM_I32},
                                .has_clusters = true});
    run(suite, (structure_case){
                   CONVERT, band, {UM_CSC, UM_C128, UM_I64, .padded = true}, {UM_CSR, 0, UM_I64}});
    run(suite, (structure_case){CONVERT, band, {UM_COO, UM_F64, UM_I32}, {UM_CSC, 0, UM_I32}});
    run_transposition(suite, (matrix_spec){PATTERN_UNIFORM, rows, 4200, 5}, false);
    run_transposition(suite, (matrix_spec){PATTERN_UNIFORM, rows, 4096, 5}, false);
}

void test_sparse_structure(test_suite *suite) {
    suite_begin(suite, "sparse_convert", kernel_name);
    run_family(suite, CONVERT, 6);
    run_wide(suite, CONVERT, ((int64_t)1 << 31) + 8);
    run_wide(suite, CONVERT, (int64_t)1 << 48);
    run_transposition(suite, (matrix_spec){PATTERN_EMPTY_ROWS, 9000, 1 << 17, 2}, true);
    for (int32_t format = UM_CSR; format <= UM_COO; format++) /* from mostly empty lines */
        run(suite, (structure_case){CONVERT,
                                    {PATTERN_UNIFORM, 9, 70000, 20},
                                    {UM_CSC, UM_F32, UM_I32, .padded = true},
                                    {format, 0, UM_I32}});
    run_near(suite, suite->full ? 352 : 72);
    if (suite->full) {
        run_transposition(suite, (matrix_spec){PATTERN_POWER_LAW, 400000, 1 << 22, 6}, true);
        run_transposition(suite, (matrix_spec){PATTERN_DENSE, 1100000, 1}, false);
    }
    suite_end(suite);
    suite_begin(suite, "sparse_compress", kernel_name);
    run_family(suite, COMPRESS, 4);
    run_wide(suite, COMPRESS, ((int64_t)1 << 31) + 8);
    if (suite->full)
        run(suite, numbered(COMPRESS,
                            (matrix_spec){PATTERN_BANDED, 70000, 70000, 31, WITH_STORED_ZEROS}, 2));
    suite_end(suite);
    suite_begin(suite, "sparse_to_dense", kernel_name);
    run_family(suite, TO_DENSE, 2);
    suite_end(suite);
    suite_begin(suite, "sparse_from_dense", kernel_name);
    run_family(suite, FROM_DENSE, 2);
    suite_end(suite);
}
