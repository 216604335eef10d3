/* SpMV and SpMM, against sums in double precision. Small integers must come out exactly. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

enum { A, X = MATRIX_OPERANDS, Y };
enum { RANDOM = WITH_RANDOM_VALUES, UNTIDY = WITH_DUPLICATES | WITH_SHUFFLING | WITH_STORED_ZEROS };

typedef struct {
    stored_matrix a;
    double complex alpha, beta;
    uint32_t flags;
    bool analyzed, with_other_values;
    double complex *answers;
    double *slacks;
} product_case;

static um_status analyze(const test_case *test, const um_tensor *tensors,
                         um_sparse_analysis *analysis, const um_call *call, um_plan *plan) {
    const product_case *own = test->details;
    um_sparse a = matrix_view(&own->a, tensors);
    if (own->with_other_values)
        a.values.strides[0] = 0;
    return plan ? um_sparse_multiply_analyze_plan(&a, analysis, call, plan)
                : um_sparse_multiply_analyze(&a, analysis, call);
}

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const product_case *own = test->details;
    const um_sparse a = matrix_view(&own->a, tensors);
    const um_scalar alpha = scalar_of(own->alpha), beta = scalar_of(own->beta);
    const um_tensor *x = &tensors[X], *y = &tensors[Y];
    const um_sparse_analysis *analysis = NULL;
    const um_status status =
        own->analyzed ? analysis_for_run(analyze, test, tensors, call, plan, &analysis) : UM_OK;
    if (status != UM_OK)
        return status;
    return plan ? um_sparse_multiply_plan(alpha, &a, x, beta, y, own->flags, analysis, call, plan)
                : um_sparse_multiply(alpha, &a, x, beta, y, own->flags, analysis, call);
}

static bool judge(const test_case *test, const host_array *results) {
    const product_case *own = test->details;
    for (int64_t i = 0; i < results[Y].count; i++)
        if (!require_close("y", i, array_number(&results[Y], i), own->answers[i], own->slacks[i]))
            return false;
    return true;
}

static bool analysis_changes_no_bit(const test_case *test, const test_run *run) {
    product_case other = *(const product_case *)test->details;
    other.analyzed = !other.analyzed;
    test_case variant = *test;
    variant.details = &other;
    host_array results[MAX_OPERANDS];
    const bool passed = run_variant(&variant, run, results) &&
                        require_same_bits(other.analyzed ? "with an analysis, y" : "without one, y",
                                          &results[Y], &run->results[Y]);
    free_results(results);
    return passed;
}

static void find_answers(const test_case *test, const host_matrix *a, int64_t n, bool exact,
                         product_case *own) {
    const host_array *x = &test->operands[X].array, *y = &test->operands[Y].array;
    own->answers = allocate_zeroed(y->count * (int64_t)sizeof *own->answers);
    own->slacks = allocate_zeroed(y->count * (int64_t)sizeof *own->slacks);
    int64_t *lengths = allocate_zeroed(a->rows * (int64_t)sizeof *lengths);
    for (int64_t i = 0; i < a->count; i++) {
        const host_entry *entry = &a->entries[i];
        lengths[entry->row]++;
        for (int64_t j = 0; j < n; j++) {
            const double complex given = array_number(x, entry->column * n + j);
            const double complex term = entry->value * (own->flags ? conj(given) : given);
            own->answers[entry->row * n + j] += term;
            own->slacks[entry->row * n + j] += size_of(term);
        }
    }
    for (int64_t i = 0; i < y->count; i++) {
        const double complex kept = own->beta * array_number(y, i);
        const double size = size_of(own->alpha) * own->slacks[i] + size_of(kept);
        own->answers[i] = own->alpha * own->answers[i] + kept;
        own->slacks[i] = exact ? 0 : sum_slack(y->dtype, lengths[i / n], size);
    }
    free(lengths);
}

/* The number picks what the other arguments leave open. */
static void run(test_suite *suite, matrix_spec spec, int64_t n, matrix_layout layout, int number) {
    product_case own = {.alpha = alpha_numbered(layout.dtype, number),
                        .beta = beta_numbered(layout.dtype, number),
                        .flags = number % 17 % 3 == 1 ? UM_CONJUGATE_X : 0,
                        .analyzed = number % 19 % 2,
                        .with_other_values = number % 7 % 2};
    test_case test = {.view = (view_kind)(number % 23 % VIEW_REPEATED),
                      .details = &own,
                      .invoke = invoke,
                      .judge = judge,
                      .cross_check = analysis_changes_no_bit};
    snprintf(test.name, sizeof test.name, "%s-n%" PRId64 "-%s-%d", matrix_label(spec, layout).text,
             um_max(n, n == A_VECTOR), view_name(test.view), number);
    if (!suite_wants(suite, test.name) || !suite_has_dtype(suite, layout.dtype))
        return;
    random_source random = random_seeded(test.name);
    const bool exact = !(spec.traits & RANDOM);
    host_matrix a = matrix_new(spec, layout.dtype, &random);
    for (int64_t i = 150; i < a.count && spec.pattern == PATTERN_BANDED; i += 701)
        a.entries[i].column /= 2; /* so that a row only nearly repeats the one before */
    own.a = matrix_store(&test, A, &a, layout);
    test.operands[X] = dense_random("x", ROLE_INPUT, layout.dtype, a.columns, n, exact, &random);
    test.operands[Y] = dense_random("y", own.beta == 0 ? ROLE_OUTPUT : ROLE_IN_OUT, layout.dtype,
                                    a.rows, n, exact, &random);
    find_answers(&test, &a, n == A_VECTOR ? 1 : n, exact, &own);
    free(a.entries);
    suite_run(suite, &test);
    free(own.answers);
    free(own.slacks);
}

static matrix_layout plain_layout(int number) {
    return (matrix_layout){UM_CSR, layout_numbered(number).dtype,
                           number % 3 == 2 ? UM_I64 : UM_I32};
}

static void run_small(test_suite *suite) {
    static const matrix_spec tiny[] = {{PATTERN_EMPTY, 0, 0},
                                       {PATTERN_EMPTY, 0, 5},
                                       {PATTERN_EMPTY, 5, 0},
                                       {PATTERN_EMPTY, 7, 9},
                                       {PATTERN_DENSE, 1, 1},
                                       {PATTERN_DENSE, 9, 40, 0, RANDOM},
                                       {PATTERN_EMPTY_ROWS, 50, 31, 3, UNTIDY},
                                       {PATTERN_UNIFORM, 33, 70, 9, RANDOM | UNTIDY},
                                       {PATTERN_BANDED, 45, 41, 7},
                                       {PATTERN_STENCIL, 64, 64, 0, RANDOM},
                                       {PATTERN_POWER_LAW, 60, 300, 4, WITH_DUPLICATES}};
    static const int64_t widths[] = {1, 2, 3, 4, 16, 33, 64, 128, 200, 0, 15, 8};
    int number = 0;
    for (int i = 0; i < 2 * UM_COUNT(tiny); i++, number++)
        run(suite, tiny[i / 2], i % 2 ? 3 : A_VECTOR, layout_numbered(number), number);
    for (int i = 0; i < UM_COUNT(widths); i++, number++)
        run(suite, tiny[5 + i % 6], widths[i], layout_numbered(number), number);
    for (int i = 0; i < 8; i++, number++) /* rows that repeat the one before, a column on */
        run(suite,
            (matrix_spec){i < 4 ? PATTERN_BANDED : PATTERN_STENCIL, 401, 403, 2 + 3 * i,
                          i % 3 ? RANDOM : 0},
            A_VECTOR, plain_layout(i), number);

    /* Rows, and runs of empty ones, that span several tiles. */
    const matrix_spec long_row = {PATTERN_POWER_LAW, 90, 17000, 3};
    const matrix_spec gaps = {PATTERN_EMPTY_ROWS, 13000, 50, 1, RANDOM};
    run(suite, long_row, A_VECTOR, plain_layout(0), number++);
    run(suite, (matrix_spec){PATTERN_DENSE, 2, 4500, 0, RANDOM}, A_VECTOR, plain_layout(3),
        number++);
    run(suite, gaps, A_VECTOR, plain_layout(5), number++);
    run(suite, (matrix_spec){PATTERN_POWER_LAW, 40, 2200, 3}, 65, plain_layout(2), number++);
    run(suite, (matrix_spec){PATTERN_EMPTY_ROWS, 2500, 50, 1}, 16, plain_layout(4), number);
}

static void run_large(test_suite *suite) {
    static const matrix_spec specs[] = {
        {PATTERN_STENCIL, 40000, 40000, 0, RANDOM},         {PATTERN_BANDED, 5000, 5003, 27},
        {PATTERN_UNIFORM, 9000, 7001, 12, RANDOM | UNTIDY}, {PATTERN_POWER_LAW, 20000, 60000, 6},
        {PATTERN_EMPTY_ROWS, 70000, 900, 2, UNTIDY},        {PATTERN_DENSE, 5, 25000},
        {PATTERN_POWER_LAW, 3000, 30000, 30, RANDOM}};
    static const int64_t widths[] = {2, 3, 4, 16, 33, 64, 128, 200, 32};
    int number = 100;
    for (int i = 0; i < 4 * UM_COUNT(specs); i++, number++)
        run(suite, specs[i % UM_COUNT(specs)], A_VECTOR,
            i % 3 ? plain_layout(i) : layout_numbered(i + i / 3), number);
    for (int i = 0; i < 4 * UM_COUNT(widths); i++, number++) {
        const int64_t n = widths[i % UM_COUNT(widths)];
        matrix_spec spec = specs[i % UM_COUNT(specs)];
        const int64_t shrink = 1 + n / 12; /* to keep the work about the same */
        spec.rows = spec.rows / shrink + 2;
        spec.columns = spec.columns / shrink + 2;
        run(suite, spec, n, i % 5 < 3 ? plain_layout(i) : layout_numbered(i), number);
    }
    /* More tiles than a GPU holds at once, a row over hundreds of them, and a y beyond the cache.
     */
    run(suite, (matrix_spec){PATTERN_POWER_LAW, 700000, 700000, 4}, A_VECTOR, plain_layout(0), 0);
    run(suite, (matrix_spec){PATTERN_EMPTY_ROWS, 70000, 3000, 1}, 64 + 8, plain_layout(1), 0);
    run(suite, (matrix_spec){PATTERN_UNIFORM, 2, 2, 1}, 1048576 + 5, plain_layout(0), 1);
}

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_MULTIPLY, index);
}

void test_sparse_multiply(test_suite *suite) {
    suite_begin(suite, "sparse_multiply", kernel_name);
    run_small(suite);
    if (suite->full)
        run_large(suite);
    suite_end(suite);
}
