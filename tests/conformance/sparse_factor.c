/* Wherever a matrix stores an entry, the product of its incomplete factors equals it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_triangular.h"

enum { FACTORS = TRIANGULAR_OPERANDS };
enum { PAST_THE_END = 7 }; /* in the factors, where the matrix is padded */

typedef struct {
    matrix_pattern pattern;
    int64_t rows, per_row;
    pivot_fault fault;
} factor_spec;

typedef struct {
    triangular_case shared;
    host_matrix matrix;
    int32_t kind;
    bool in_place;
} factor_case;

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const factor_case *details = test->details;
    const um_sparse_analysis *analysis;
    const um_status analyzed = triangular_analysis(test, tensors, call, plan, &analysis);
    if (analyzed != UM_OK)
        return analyzed;
    um_sparse a = matrix_view(&details->shared.a, tensors);
    const um_tensor *values = &tensors[FACTORS];
    const um_tensor *pivot = details->shared.lacks_pivot ? NULL : &tensors[PIVOT];
    if (details->in_place)
        a.values = *values;
    if (plan)
        return um_sparse_factor_plan(&a, details->kind, values, pivot, analysis, call, plan);
    return triangular_status(um_sparse_factor(&a, details->kind, values, pivot, analysis, call));
}

static int compare_positions(const void *a, const void *b) {
    const host_entry *left = a, *right = b;
    if (left->row != right->row)
        return left->row < right->row ? -1 : 1;
    return (left->column > right->column) - (left->column < right->column);
}

/* Of U, or of the adjoint of L. */
static double complex upper_factor(const factor_case *details, const host_array *factors,
                                   int64_t row, int64_t column) {
    const bool cholesky = details->kind == UM_IC0;
    const host_matrix *a = &details->matrix;
    const host_entry wanted = {cholesky ? column : row, cholesky ? row : column};
    const host_entry *found =
        bsearch(&wanted, a->entries, (size_t)a->count, sizeof wanted, compare_positions);
    const double complex value = found ? array_number(factors, found - a->entries) : 0;
    return cholesky ? conj(value) : value;
}

static bool judge_entry(const factor_case *details, const host_array *factors, int64_t row_start,
                        int64_t at) {
    const host_entry *entries = details->matrix.entries, own = entries[at];
    const double complex found = array_number(factors, at);
    if (details->kind == UM_IC0 && own.column > own.row)
        return require_close("values", at, found, own.value, 0);
    if (details->kind == UM_IC0 && own.column == own.row && (creal(found) <= 0 || cimag(found)))
        return fail_because("values[%" PRId64 "] is on the diagonal, but not positive", at);
    double complex product = 0;
    double size = 0, terms = 0;
    for (int64_t i = row_start; i <= at && entries[i].column <= own.row; i++, terms++) {
        const bool is_one = details->kind == UM_ILU0 && entries[i].column == own.row;
        const double complex term = (is_one ? 1 : array_number(factors, i)) *
                                    upper_factor(details, factors, entries[i].column, own.column);
        product += term;
        size += cabs(term);
    }
    return require_close("the factors' product", at, product, own.value,
                         4 * (terms + 4) * unit_roundoff(factors->dtype) * size);
}

static bool judge(const test_case *test, const host_array *results) {
    const factor_case *details = test->details;
    const host_matrix *a = &details->matrix;
    const host_array *factors = &results[FACTORS];
    bool passed = require_right_pivot(test, results);
    for (int64_t i = 0, start = 0; i < a->count && passed && details->shared.bad_row < 0; i++) {
        start = a->entries[i].row == a->entries[start].row ? start : i;
        passed = judge_entry(details, factors, start, i);
    }
    for (int64_t i = a->count; i < factors->count && passed; i++)
        passed = require_close("values", i, array_number(factors, i), PAST_THE_END, 0);
    return passed;
}

/* A pivot is zero only if elimination leaves it so. This makes two equal rows that nothing before
 * them touches, whose multiplier is exact. */
static void repeat_row(host_matrix *a, int64_t row) {
    int64_t kept = 0;
    for (int64_t i = 0; i < a->count; i++)
        if (a->entries[i].row != row - 1 && a->entries[i].row != row)
            a->entries[kept++] = a->entries[i];
    a->count = kept;
    for (int i = 0; i < 4; i++)
        matrix_append(a, (host_entry){row - i / 2, row - i % 2, 9});
    matrix_sort(a);
}

static void run(test_suite *suite, factor_spec spec, int32_t kind, int turn) {
    static const char *const faults[] = {"", "", "-missing", "-cancelling"};
    const matrix_spec shape = {spec.pattern, spec.rows, spec.rows, spec.per_row,
                               WITH_RANDOM_VALUES | (turn % 2 ? WITH_STORED_ZEROS : 0)};
    matrix_layout layout = layout_numbered(turn);
    layout.format = layout.turn == AS_STORED ? UM_CSR : UM_CSC;
    layout.promised = true;
    factor_case details = {.shared = {.analyzed = turn % 2,
                                      .lacks_pivot = turn % 3 == 2,
                                      .bad_row = spec.fault ? faulty_row(spec.rows) : -1},
                           .kind = kind,
                           .in_place = turn % 5 == 3};
    const bool fails = spec.fault && details.shared.lacks_pivot;
    test_case test = {.view = fails ? VIEW_SHIFTED : (view_kind)(turn % 7),
                      .invoke = invoke,
                      .judge = judge,
                      .outgrows_reference = spec.rows > 2000};
    snprintf(test.name, sizeof test.name, "%s-%s%s%s-%s", kind == UM_IC0 ? "ic" : "ilu",
             matrix_label(shape, layout).text, faults[spec.fault],
             details.in_place ? "-in_place" : "", view_name(test.view));
    if (!suite_wants(suite, test.name) || !suite_has_dtype(suite, layout.dtype))
        return;
    random_source random = random_seeded(test.name);
    details.matrix = dominant_matrix_new(shape, layout.dtype, kind == UM_IC0,
                                         spec.fault ? MISSING_PIVOTS : SOUND_PIVOTS, &random);
    if (spec.fault == CANCELLING_PIVOTS)
        repeat_row(&details.matrix, details.shared.bad_row);
    triangular_begin(&test, &details.shared, &details.matrix, layout);
    const host_array *given = &test.operands[VALUES].array;
    const host_array factors = array_new_like(given, layout.dtype);
    for (int64_t i = 0; i < factors.count; i++)
        array_set_number(&factors, i,
                         details.in_place && i < details.matrix.count ? array_number(given, i)
                                                                      : PAST_THE_END);
    test.operands[FACTORS] = (test_operand){"values", ROLE_IN_OUT, factors};
    suite_run(suite, &test);
    free(details.matrix.entries);
}

static const factor_spec small_cases[] = {
    {PATTERN_EMPTY, 0},
    {PATTERN_EMPTY, 1},
    {PATTERN_EMPTY, 2, 0, MISSING_PIVOTS},
    {PATTERN_EMPTY_ROWS, 50, 8},
    {PATTERN_BANDED, 60, 9},
    {PATTERN_STENCIL, 100},
    {PATTERN_UNIFORM, 1500, 1},
    {PATTERN_POWER_LAW, 400, 6},
    {PATTERN_DENSE, 20},
    {PATTERN_UNIFORM, 40, 6, MISSING_PIVOTS},
    {PATTERN_BANDED, 40, 5, CANCELLING_PIVOTS},
};

static const factor_spec full_cases[] = {
    {PATTERN_STENCIL, 300000},    {PATTERN_BANDED, 4000, 21},
    {PATTERN_UNIFORM, 150000, 3}, {PATTERN_POWER_LAW, 3000, 8},
    {PATTERN_DENSE, 150},         {PATTERN_UNIFORM, 100000, 3, CANCELLING_PIVOTS},
};

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_FACTOR, index);
}

void test_sparse_factor(test_suite *suite) {
    suite_begin(suite, "sparse_factor", kernel_name);
    int turn = 0;
    for (int32_t kind = UM_ILU0; kind <= UM_IC0; kind++) {
        for (int i = 0; i < UM_COUNT(small_cases) * (suite->full ? 6 : 1); i++)
            run(suite, small_cases[i % UM_COUNT(small_cases)], kind, turn++);
        for (int i = 0; i < UM_COUNT(full_cases) && suite->full; i++)
            run(suite, full_cases[i], kind, turn++);
    }
    suite_end(suite);
}
