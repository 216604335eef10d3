/* SDDMM, against sums in double precision. Small integers must come out exactly. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

enum { C, X = MATRIX_OPERANDS, Y };
enum { RANDOM = WITH_RANDOM_VALUES, UNTIDY = WITH_DUPLICATES | WITH_SHUFFLING | WITH_STORED_ZEROS };

typedef struct {
    stored_matrix c;
    double complex alpha, beta;
    uint32_t flags;
    bool y_by_columns;
    host_matrix answer;
} sample_case;

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const sample_case *own = test->details;
    const um_sparse c = matrix_view(&own->c, tensors);
    const um_scalar alpha = scalar_of(own->alpha), beta = scalar_of(own->beta);
    const um_tensor y = own->y_by_columns ? dense_transposed(&tensors[Y]) : tensors[Y];
    return plan ? um_sparse_sample_plan(alpha, &tensors[X], &y, beta, &c, own->flags, call, plan)
                : um_sparse_sample(alpha, &tensors[X], &y, beta, &c, own->flags, call);
}

static bool judge(const test_case *test, const host_array *results) {
    const sample_case *own = test->details;
    const host_array *values = &results[C + VALUES];
    int64_t padding = 0;
    for (int64_t i = 0; i < values->count; i++)
        padding += isnan(creal(array_number(values, i))) != 0;
    host_matrix found = {0};
    const bool passed =
        matrix_read(&own->c, test, results, &found) &&
        require_same_matrix("c", &found, &own->answer) &&
        (padding == values->count - found.count || fail_because("wrote to padding"));
    free(found.entries);
    return passed;
}

static void find_answer(const test_case *test, int64_t k, bool exact, sample_case *own) {
    const host_array *x = &test->operands[X].array, *y = &test->operands[Y].array;
    matrix_read(&own->c, test, NULL, &own->answer);
    for (int64_t i = 0; i < own->answer.count; i++) {
        host_entry *entry = &own->answer.entries[i];
        const double complex kept = own->beta == 0 ? 0 : own->beta * entry->value;
        double complex sum = 0;
        double size = 0;
        for (int64_t j = 0; j < k; j++) {
            const double complex left = array_number(x, entry->row * k + j);
            const double complex right = array_number(
                y, own->y_by_columns ? entry->column * k + j : j * y->shape[1] + entry->column);
            const double complex term = (own->flags & UM_CONJUGATE_X ? conj(left) : left) *
                                        (own->flags & UM_CONJUGATE_Y ? conj(right) : right);
            sum += term;
            size += size_of(term);
        }
        entry->value = own->alpha * sum + kept;
        entry->slack =
            exact ? 0 : sum_slack(x->dtype, k, size_of(own->alpha) * size + size_of(kept));
    }
}

static void run(test_suite *suite, matrix_spec spec, int64_t k, int number) {
    const matrix_layout layout = layout_numbered(number);
    const int32_t dtype = layout.dtype;
    sample_case own = {.alpha = alpha_numbered(dtype, number),
                       .beta = beta_numbered(dtype, number),
                       .flags = (uint32_t)(number / 4 % 4),
                       .y_by_columns = number % 17 % 3 != 0};
    test_case test = {.view = (view_kind)(number % 23 % VIEW_REPEATED),
                      .details = &own,
                      .invoke = invoke,
                      .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-k%" PRId64 "-%s-%d", matrix_label(spec, layout).text,
             k, view_name(test.view), number);
    if (!suite_wants(suite, test.name) || !suite_has_dtype(suite, dtype))
        return;
    random_source random = random_seeded(test.name);
    const bool exact = !(spec.traits & RANDOM);
    host_matrix c = matrix_new(spec, dtype, &random);
    for (int64_t i = 0; i < c.count && own.beta == 0; i++)
        c.entries[i].value = NAN;
    own.c = matrix_store(&test, C, &c, layout);
    free(c.entries);
    test.operands[C + VALUES].role = ROLE_IN_OUT;
    test.operands[X] = dense_random("x", ROLE_INPUT, dtype, c.rows, k, exact, &random);
    test.operands[Y] = dense_random("y", ROLE_INPUT, dtype, own.y_by_columns ? c.columns : k,
                                    own.y_by_columns ? k : c.columns, exact, &random);
    find_answer(&test, k, exact, &own);
    suite_run(suite, &test);
    free(own.answer.entries);
}

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_SAMPLE, index);
}

void test_sparse_sample(test_suite *suite) {
    static const matrix_spec small[] = {{PATTERN_EMPTY_ROWS, 50, 31, 2, UNTIDY},
                                        {PATTERN_UNIFORM, 19, 40, 5, RANDOM | UNTIDY},
                                        {PATTERN_STENCIL, 36, 36, 0, RANDOM},
                                        {PATTERN_POWER_LAW, 30, 300, 3},
                                        {PATTERN_DENSE, 3, 7}};
    static const matrix_spec large[] = {{PATTERN_STENCIL, 4900, 4900, 0, RANDOM},
                                        {PATTERN_POWER_LAW, 3000, 9000, 5},
                                        {PATTERN_EMPTY_ROWS, 12000, 500, 2, UNTIDY},
                                        {PATTERN_BANDED, 900, 903, 27},
                                        {PATTERN_UNIFORM, 2000, 1500, 12, RANDOM | UNTIDY}};
    static const int64_t depths[] = {1, 2, 3, 4, 16, 33, 64, 128, 200, 0, 9};
    suite_begin(suite, "sparse_sample", kernel_name);
    run(suite, (matrix_spec){PATTERN_EMPTY, 0, 0}, 3, 0);
    run(suite, (matrix_spec){PATTERN_EMPTY, 0, 4}, 3, 1);
    run(suite, (matrix_spec){PATTERN_EMPTY, 6, 4}, 3, 17);
    for (int i = 0; i < 2 * UM_COUNT(depths); i++)
        run(suite, small[i % UM_COUNT(small)], depths[i % UM_COUNT(depths)], i);
    for (int i = 0; i < 3 * UM_COUNT(depths) && suite->full; i++)
        run(suite, large[i % UM_COUNT(large)], depths[i % UM_COUNT(depths)], 30 + i);
    if (suite->full)
        run(suite, (matrix_spec){PATTERN_UNIFORM, 30, 20, 4, RANDOM}, 5001, 64);
    suite_end(suite);
}
