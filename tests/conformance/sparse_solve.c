/* Triangular solves leave in each row a residual no larger than its rounding explains. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_triangular.h"

enum { B = TRIANGULAR_OPERANDS, X };
enum { UPPER = UM_SOLVE_UPPER, UNIT = UM_SOLVE_UNIT_DIAGONAL };
enum { RANDOM = WITH_RANDOM_VALUES, MESSY = RANDOM | WITH_DUPLICATES | WITH_SHUFFLING };

typedef struct {
    matrix_pattern pattern;
    int64_t rows, per_row;
    uint32_t traits;
    int64_t n;
    uint32_t flags;
    pivot_fault fault;
    bool has_nans;
} solve_spec;

typedef struct {
    triangular_case shared;
    host_matrix matrix;
    double complex alpha;
    const double *exact;
} solve_case;

/* One with no b is in place. */
static int given_operand(const test_case *test) { return test->operands[B].array.dtype ? B : X; }

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const solve_case *details = test->details;
    const um_sparse_analysis *analysis;
    const um_status analyzed = triangular_analysis(test, tensors, call, plan, &analysis);
    if (analyzed != UM_OK)
        return analyzed;
    const um_sparse a = matrix_view(&details->shared.a, tensors);
    const um_tensor *b = &tensors[given_operand(test)], *x = &tensors[X];
    const um_tensor *pivot = details->shared.lacks_pivot ? NULL : &tensors[PIVOT];
    const um_scalar alpha = scalar_of(details->alpha);
    const uint32_t flags = details->shared.flags;
    if (plan)
        return um_sparse_solve_plan(alpha, &a, b, x, flags, pivot, analysis, call, plan);
    return triangular_status(um_sparse_solve(alpha, &a, b, x, flags, pivot, analysis, call));
}

typedef struct {
    double complex off_diagonal, diagonal;
    double size, terms;
} row_sums;

static bool judge_column(const test_case *test, const host_array *x, int64_t n, int64_t column) {
    const solve_case *details = test->details;
    const host_matrix *a = &details->matrix;
    const bool upper = details->shared.flags & UPPER, unit = details->shared.flags & UNIT;
    row_sums *sums = allocate_zeroed((a->rows + 1) * (int64_t)sizeof *sums);
    for (const host_entry *entry = a->entries; entry < a->entries + a->count; entry++) {
        if (entry->row == entry->column ? unit : upper != (entry->column > entry->row))
            continue;
        row_sums *sum = &sums[entry->row];
        const double complex term = entry->value * array_number(x, entry->column * n + column);
        *(entry->row == entry->column ? &sum->diagonal : &sum->off_diagonal) += term;
        sum->size += cabs(term);
        sum->terms++;
    }
    bool passed = true;
    for (int64_t row = 0; row < a->rows && passed; row++) {
        const int64_t at = row * n + column;
        const row_sums *sum = &sums[row];
        const double complex given =
            details->alpha * array_number(&test->operands[given_operand(test)].array, at);
        const double slack =
            4 * (sum->terms + 4) * unit_roundoff(x->dtype) * (sum->size + cabs(given));
        passed =
            require_close("x times the diagonal", at, unit ? array_number(x, at) : sum->diagonal,
                          given - sum->off_diagonal, slack);
    }
    free(sums);
    return passed;
}

static bool judge(const test_case *test, const host_array *results) {
    const solve_case *details = test->details;
    const host_array *x = &results[X];
    const int64_t n = x->ndim == 2 ? x->shape[1] : 1;
    bool passed = require_right_pivot(test, results);
    for (int64_t column = 0; column < n && passed && details->shared.bad_row < 0; column++)
        passed = judge_column(test, x, n, column);
    for (int64_t i = 0; i < x->count && passed && details->exact; i++)
        passed = require_close("x", i, array_number(x, i), details->exact[i], 0);
    return passed;
}

/* All ones, which is what a GPU marks unsolved values with. */
static void put_nans(const host_array *b) {
    const int64_t bytes = um_dtype_bytes(b->dtype);
    for (int64_t i = b->count / 4; i < b->count; i += b->count / 4 + 1)
        memset((char *)b->values + i * bytes, 0xff, (size_t)bytes);
}

static void run_laid_out(test_suite *suite, solve_spec spec, matrix_layout layout, int turn) {
    static const char *const faults[] = {"", "-zero", "-missing", "-cancelling"};
    const matrix_spec shape = {spec.pattern, spec.rows, spec.rows, spec.per_row, spec.traits};
    const bool is_bad = spec.fault && !(spec.flags & UNIT), in_place = turn % 5 == 3;
    solve_case details = {.shared = {.flags = spec.flags,
                                     .analyzed = turn % 2,
                                     .lacks_pivot = turn % 3 == 2,
                                     .bad_row = is_bad ? faulty_row(spec.rows) : -1},
                          .alpha = number_rounded(layout.dtype, turn % 4 ? 0.75 - 0.5 * I : 1)};
    /* A call that fails writes nothing back to a view. */
    const bool fails = is_bad && details.shared.lacks_pivot;
    test_case test = {.view = fails ? VIEW_SHIFTED : (view_kind)(turn % 7),
                      .invoke = invoke,
                      .judge = judge,
                      .outgrows_reference = spec.rows * spec.per_row > REFERENCE_WORK};
    snprintf(test.name, sizeof test.name, "%s-n%" PRId64 "-%s%s%s%s%s-%s",
             matrix_label(shape, layout).text, spec.n < 0 ? 1 : spec.n,
             spec.flags & UPPER ? "upper" : "lower", spec.flags & UNIT ? "-unit" : "",
             faults[spec.fault], spec.has_nans ? "-nans" : "", in_place ? "-in_place" : "",
             view_name(test.view));
    if (!suite_wants(suite, test.name) || !suite_has_dtype(suite, layout.dtype))
        return;
    random_source random = random_seeded(test.name);
    details.matrix = dominant_matrix_new(shape, layout.dtype, false, spec.fault, &random);
    triangular_begin(&test, &details.shared, &details.matrix, layout);
    test.operands[X] = dense_random("x", in_place ? ROLE_IN_OUT : ROLE_OUTPUT, layout.dtype,
                                    spec.rows, spec.n, false, &random);
    if (!in_place)
        test.operands[B] =
            dense_random("b", ROLE_INPUT, layout.dtype, spec.rows, spec.n, false, &random);
    if (spec.has_nans)
        put_nans(&test.operands[given_operand(&test)].array);
    suite_run(suite, &test);
    free(details.matrix.entries);
}

/* What users of hipSPARSE reported: right-hand sides in either order, and descriptors that are made
 * anew after the analysis. */
static void run_report(test_suite *suite, int32_t format) {
    static host_entry entries[] = {{0, 0, 2}, {1, 0, 1}, {1, 1, 1}, {2, 1, 3}, {2, 2, 4}};
    static const double b[] = {2, 4, 3, 3, 10, 11}, x[] = {1, 2, 2, 1, 1, 2};
    solve_case details = {{.analyzed = true, .bad_row = -1}, {3, 3, 5, 5, entries}, 1, x};
    test_case test = {.view = VIEW_TRANSPOSED, .invoke = invoke, .judge = judge};
    snprintf(test.name, sizeof test.name, "either_order-%s",
             format == UM_CSR   ? "csr"
             : format == UM_CSC ? "csc"
                                : "coo");
    if (!suite_wants(suite, test.name))
        return;
    triangular_begin(&test, &details.shared, &details.matrix,
                     (matrix_layout){format, UM_F32, UM_I32});
    test.operands[B] = (test_operand){"b", ROLE_INPUT, array_new(UM_F32, 2, (int64_t[]){3, 2})};
    test.operands[X] = (test_operand){"x", ROLE_OUTPUT, array_new(UM_F32, 2, (int64_t[]){3, 2})};
    for (int i = 0; i < UM_COUNT(b); i++)
        array_set_number(&test.operands[B].array, i, b[i]);
    suite_run(suite, &test);
}

static const solve_spec small_cases[] = {
    {PATTERN_EMPTY, 0, 0, 0, A_VECTOR},
    {PATTERN_EMPTY, 0, 0, 0, 3, UPPER},
    {PATTERN_UNIFORM, 9, 2, RANDOM, 0},
    {PATTERN_EMPTY, 1, 0, 0, A_VECTOR},
    {PATTERN_EMPTY, 2, 0, 0, 2, UNIT, MISSING_PIVOTS},
    {PATTERN_EMPTY, 2, 0, 0, 1, UPPER, MISSING_PIVOTS},
    {PATTERN_EMPTY_ROWS, 70, 3, MESSY | WITH_STORED_ZEROS, 3, UPPER},
    {PATTERN_BANDED, 270, 3, RANDOM, A_VECTOR},
    {PATTERN_BANDED, 75, 25, MESSY, A_VECTOR, UPPER},
    {PATTERN_STENCIL, 400, 0, RANDOM, A_VECTOR},
    {PATTERN_STENCIL, 64, 0, RANDOM, 5, UPPER | UNIT},
    {PATTERN_UNIFORM, 1500, 1, RANDOM, A_VECTOR},
    {PATTERN_UNIFORM, 40, 4, MESSY, 35},
    {PATTERN_POWER_LAW, 500, 4, MESSY, A_VECTOR, UPPER},
    {PATTERN_POWER_LAW, 500, 4, RANDOM, 2, UNIT},
    {PATTERN_DENSE, 133, 0, RANDOM, A_VECTOR},
    {PATTERN_BANDED, 50, 5, RANDOM, A_VECTOR, 0, ZERO_PIVOTS},
    {PATTERN_UNIFORM, 300, 4, MESSY, 2, UPPER, MISSING_PIVOTS},
    {PATTERN_UNIFORM, 60, 4, MESSY, A_VECTOR, UPPER, CANCELLING_PIVOTS},
    {PATTERN_UNIFORM, 60, 4, MESSY, 2, UNIT, ZERO_PIVOTS},
};

static const solve_spec full_cases[] = {
    {PATTERN_STENCIL, 490000, 0, RANDOM, A_VECTOR},
    {PATTERN_STENCIL, 40000, 0, MESSY, 9, UPPER},
    {PATTERN_BANDED, 30000, 3, RANDOM, A_VECTOR},
    {PATTERN_BANDED, 10000, 33, RANDOM, 2, UPPER},
    {PATTERN_BANDED, 1500, 400, RANDOM, A_VECTOR},
    {PATTERN_UNIFORM, 300000, 4, RANDOM, A_VECTOR},
    {PATTERN_UNIFORM, 30000, 20, MESSY, 3, UPPER | UNIT},
    {PATTERN_UNIFORM, 10000, 60, RANDOM, 7, UPPER, MISSING_PIVOTS},
    {PATTERN_UNIFORM, 10000, 60, RANDOM, 7},
    {PATTERN_UNIFORM, 3000, 6, RANDOM, 150},
    {PATTERN_UNIFORM, 50, 3, RANDOM, 5000, UPPER},
    {PATTERN_POWER_LAW, 100000, 6, MESSY, A_VECTOR},
    {PATTERN_POWER_LAW, 100000, 6, RANDOM, 2, UPPER},
    {PATTERN_EMPTY_ROWS, 200000, 2, RANDOM, A_VECTOR, UPPER, MISSING_PIVOTS},
    {PATTERN_STENCIL, 40000, 0, RANDOM, 2, 0, ZERO_PIVOTS},
    {PATTERN_STENCIL, 40000, 0, RANDOM, A_VECTOR, 0, SOUND_PIVOTS, true},
};

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_SOLVE, index);
}

void test_sparse_solve(test_suite *suite) {
    static const int32_t dtypes[] = {UM_F32, UM_F64, UM_C64, UM_C128};
    static const solve_spec nans = {PATTERN_UNIFORM, 40, 3, RANDOM, A_VECTOR, .has_nans = true};
    suite_begin(suite, "sparse_solve", kernel_name);
    for (int32_t format = UM_CSR; format <= UM_COO; format++)
        run_report(suite, format);
    for (int i = 0; i < UM_COUNT(dtypes); i++)
        run_laid_out(suite, nans, (matrix_layout){UM_CSR, dtypes[i], UM_I32}, 4 * i);
    for (int round = 0; round < (suite->full ? 12 : 1); round++)
        for (int i = 0; i < UM_COUNT(small_cases); i++)
            run_laid_out(suite, small_cases[i], layout_numbered(i + 23 * round), i + round);
    for (int i = 0; i < UM_COUNT(full_cases) && suite->full; i++)
        run_laid_out(suite, full_cases[i], layout_numbered(i), i + 1);
    suite_end(suite);
}
