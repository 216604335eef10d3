/* Sparse addition and intersection, against sorted triplets. Small integers come out exactly. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

enum { A, B = MATRIX_OPERANDS, OUT = 2 * MATRIX_OPERANDS };
enum { RANDOM = WITH_RANDOM_VALUES, UNTIDY = WITH_DUPLICATES | WITH_SHUFFLING | WITH_STORED_ZEROS };

typedef struct {
    matrix_spec a, b; /* b takes the shape of a, and whether its values are random */
} add_pair;

typedef struct {
    stored_matrix a, b, out;
    double complex alpha, beta;
    uint32_t flags;
    host_matrix answer;
} add_case;

static um_status analyze(const test_case *test, const um_tensor *tensors,
                         um_sparse_analysis *analysis, const um_call *call, um_plan *plan) {
    const add_case *own = test->details;
    const um_sparse a = matrix_view(&own->a, tensors), b = matrix_view(&own->b, tensors);
    return plan ? um_sparse_add_analyze_plan(&a, &b, own->flags, analysis, call, plan)
                : um_sparse_add_analyze(&a, &b, own->flags, analysis, call);
}

/* The call itself refuses an analysis that counted other entries than the answer's. */
static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const add_case *own = test->details;
    const um_sparse a = matrix_view(&own->a, tensors), b = matrix_view(&own->b, tensors);
    const um_sparse out = matrix_view(&own->out, tensors);
    const um_scalar alpha = scalar_of(own->alpha), beta = scalar_of(own->beta);
    const um_sparse_analysis *analysis;
    const um_status status = analysis_for_run(analyze, test, tensors, call, plan, &analysis);
    if (status != UM_OK)
        return status;
    return plan ? um_sparse_add_plan(alpha, &a, beta, &b, own->flags, analysis, &out, call, plan)
                : um_sparse_add(alpha, &a, beta, &b, own->flags, analysis, &out, call);
}

static bool judge(const test_case *test, const host_array *results) {
    const add_case *own = test->details;
    host_matrix found = {0};
    const bool passed = matrix_read(&own->out, test, results, &found) &&
                        require_same_matrix("out", &found, &own->answer);
    free(found.entries);
    return passed;
}

/* Appends it, scaled and canonical, with the sizes of its terms in the place of slacks. */
static void append_scaled(host_matrix *all, host_matrix *matrix, double complex factor) {
    for (int64_t i = 0; i < matrix->count; i++) {
        host_entry *entry = &matrix->entries[i];
        entry->value = factor == 0 ? 0 : factor * entry->value;
        entry->slack = size_of(entry->value);
    }
    matrix_sum_duplicates(matrix);
    for (int64_t i = 0; i < matrix->count; i++)
        matrix_append(all, matrix->entries[i]);
}

static void keep_products_of_pairs(host_matrix *all) {
    int64_t kept = 0;
    matrix_sort(all);
    for (int64_t i = 1; i < all->count; i++) {
        const host_entry a = all->entries[i - 1], b = all->entries[i];
        if (a.row == b.row && a.column == b.column)
            all->entries[kept++] =
                (host_entry){a.row, a.column, a.value * b.value, a.slack * b.slack};
    }
    all->count = kept;
}

static void find_answer(host_matrix *a, host_matrix *b, int32_t dtype, bool exact, add_case *own) {
    enum { TERMS = 8 }; /* about the most duplicates that a position has */
    host_matrix *all = &own->answer;
    append_scaled(all, a, own->alpha);
    append_scaled(all, b, own->beta);
    if (own->flags & UM_ADD_INTERSECT)
        keep_products_of_pairs(all);
    else
        matrix_sum_duplicates(all);
    for (int64_t i = 0; i < all->count; i++)
        all->entries[i].slack = exact ? 0 : sum_slack(dtype, TERMS, all->entries[i].slack);
}

/* If `plain`, both are canonical CSR and say so. The number picks the rest. */
static void run(test_suite *suite, add_pair pair, bool plain, int number) {
    matrix_layout left = layout_numbered(number), right = layout_numbered(number + number / 2 + 1);
    if (plain)
        left = right =
            (matrix_layout){UM_CSR, left.dtype, left.index_dtype, AS_STORED, true, left.padded};
    right.dtype = left.dtype;
    right.index_dtype = left.index_dtype;
    pair.b.rows = pair.a.rows;
    pair.b.columns = pair.a.columns;
    pair.b.traits |= pair.a.traits & RANDOM;
    add_case own = {.alpha = alpha_numbered(left.dtype, number),
                    .beta = number % 9 == 7 ? 0 : alpha_numbered(left.dtype, number + 3),
                    .flags = number % 17 % 3 == 2 ? UM_ADD_INTERSECT : 0};
    test_case test = {.view = (view_kind)(number % 23 % VIEW_REPEATED),
                      .details = &own,
                      .invoke = invoke,
                      .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-%s-%s-%d", matrix_label(pair.a, left).text,
             own.flags ? "times" : "plus", matrix_label(pair.b, right).text, number);
    if (!suite_wants(suite, test.name) || !suite_has_dtype(suite, left.dtype))
        return;
    random_source random = random_seeded(test.name);
    host_matrix a = matrix_new(pair.a, left.dtype, &random);
    host_matrix b = matrix_new(pair.b, left.dtype, &random);
    for (int64_t i = 0; i < b.count && own.beta == 0; i++)
        b.entries[i].value = NAN;
    own.a = matrix_store(&test, A, &a, left);
    own.b = matrix_store(&test, B, &b, right);
    find_answer(&a, &b, left.dtype, !(pair.a.traits & RANDOM), &own);
    free(a.entries);
    free(b.entries);
    const bool is_wide = a.columns > INT32_MAX || number % 19 % 3 == 1;
    own.out = matrix_store_result(&test, OUT, a.rows, a.columns, own.answer.count,
                                  (matrix_layout){UM_CSR, left.dtype, is_wide ? UM_I64 : UM_I32});
    suite_run(suite, &test);
    free(own.answer.entries);
}

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_ADD, index);
}

static void run_small(test_suite *suite) {
    static const add_pair tiny[] = {
        {{PATTERN_EMPTY, 0, 0}, {PATTERN_EMPTY}},
        {{PATTERN_EMPTY, 4, 0}, {PATTERN_EMPTY}},
        {{PATTERN_EMPTY, 6, 9}, {PATTERN_EMPTY}},
        {{PATTERN_EMPTY, 12, 9}, {PATTERN_UNIFORM, .per_row = 3}},
        {{PATTERN_DENSE, 3, 7}, {PATTERN_EMPTY}},
        {{PATTERN_UNIFORM, 30, 21, 4, RANDOM | UNTIDY}, {PATTERN_BANDED, .per_row = 5}},
        {{PATTERN_EMPTY_ROWS, 50, 17, 3}, {PATTERN_POWER_LAW, .per_row = 4, UNTIDY}},
        {{PATTERN_STENCIL, 49, 49, 0, RANDOM}, {PATTERN_STENCIL}}};
    /* Over several tiles. After the end of a dense row, pairs straddle every cut. */
    static const add_pair tiled[] = {
        {{PATTERN_DENSE, 2, 3000}, {PATTERN_DENSE}},
        {{PATTERN_POWER_LAW, 30, 5500, 3}, {PATTERN_UNIFORM, .per_row = 40}},
        {{PATTERN_EMPTY_ROWS, 8000, 6, 0}, {PATTERN_BANDED, .per_row = 3}},
        {{PATTERN_UNIFORM, 300, 30, 6, RANDOM}, {PATTERN_EMPTY_ROWS, .per_row = 9}}};
    for (int i = 0; i < 2 * UM_COUNT(tiny); i++)
        run(suite, tiny[i % UM_COUNT(tiny)], i < UM_COUNT(tiny), i);
    for (int i = 0; i < UM_COUNT(tiled); i++)
        run(suite, tiled[i], true, 17 + i);
    const add_pair past_32_bits = {{PATTERN_UNIFORM, 5, (int64_t)1 << 40, 6},
                                   {PATTERN_UNIFORM, .per_row = 4}};
    run(suite, past_32_bits, true, 1);
}

void test_sparse_add(test_suite *suite) {
    static const add_pair large[] = {
        {{PATTERN_STENCIL, 40000, 40000, 0, RANDOM}, {PATTERN_STENCIL}},
        {{PATTERN_BANDED, 5000, 5003, 27}, {PATTERN_BANDED, .per_row = 12}},
        {{PATTERN_UNIFORM, 9000, 90, 12, RANDOM}, {PATTERN_UNIFORM, .per_row = 7}},
        {{PATTERN_POWER_LAW, 20000, 90000, 6}, {PATTERN_POWER_LAW, .per_row = 9}},
        {{PATTERN_EMPTY_ROWS, 70000, 9, 2}, {PATTERN_EMPTY_ROWS, .per_row = 1}},
        {{PATTERN_DENSE, 3, 25001}, {PATTERN_UNIFORM, .per_row = 9000}},
        {{PATTERN_EMPTY, 3, 50000}, {PATTERN_DENSE}}};
    suite_begin(suite, "sparse_add", kernel_name);
    run_small(suite);
    for (int i = 0; i < 3 * UM_COUNT(large) && suite->full; i++) {
        add_pair pair = large[i % UM_COUNT(large)];
        const bool plain = i < 2 * UM_COUNT(large);
        (i % 2 ? &pair.a : &pair.b)->traits |= plain ? 0 : UNTIDY;
        run(suite, pair, plain, 30 + i);
    }
    if (suite->full) /* more tiles than a GPU holds at once */
        run(suite, (add_pair){{PATTERN_STENCIL, 490000, 490000}, {PATTERN_BANDED, .per_row = 3}},
            true, 0);
    suite_end(suite);
}
