/* SpGEMM gives the entries of all products, sorted and summed in f64, and the reference's bits. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_product.h"

enum { A = 0, B = A + MATRIX_OPERANDS, OUT = B + MATRIX_OPERANDS, D = OUT + MATRIX_OPERANDS };

typedef struct {
    product_case spec;
    stored_matrix a, b, d, out;
    double complex alpha, beta;
    host_matrix wanted;
    bool has_reference;
    int64_t *counted;
} product_details;

static const um_sparse *addend(const product_details *details, const um_tensor *tensors,
                               um_sparse *view) {
    if (!(details->spec.traits & (ADDEND | UNREAD_ADDEND)))
        return NULL;
    *view = matrix_view(&details->d, tensors);
    return view;
}

static um_status analyze(const test_case *test, const um_tensor *tensors,
                         um_sparse_analysis *analysis, const um_call *call, um_plan *plan) {
    const product_details *details = test->details;
    um_sparse a = matrix_view(&details->a, tensors), b = matrix_view(&details->b, tensors), view;
    const um_sparse *d = addend(details, tensors, &view);
    return plan ? um_sparse_product_analyze_plan(&a, &b, d, analysis, call, plan)
                : um_sparse_product_analyze(&a, &b, d, analysis, call);
}

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const product_details *details = test->details;
    const um_sparse_analysis *analysis;
    const um_status status = analysis_for_run(analyze, test, tensors, call, plan, &analysis);
    if (status != UM_OK)
        return status;
    *details->counted = analysis->entries;
    if (details->spec.traits & ONLY_COUNTED) {
        um_sparse_analysis unused = {.size = sizeof unused};
        return plan ? analyze(test, tensors, &unused, call, plan) : UM_OK;
    }
    um_sparse a = matrix_view(&details->a, tensors), b = matrix_view(&details->b, tensors), view;
    const um_sparse out = matrix_view(&details->out, tensors), *d = addend(details, tensors, &view);
    const um_scalar alpha = scalar_of(details->alpha), beta = scalar_of(details->beta);
    return plan ? um_sparse_product_plan(alpha, &a, &b, beta, d, analysis, &out, call, plan)
                : um_sparse_product(alpha, &a, &b, beta, d, analysis, &out, call);
}

static bool judge(const test_case *test, const host_array *results) {
    const product_details *details = test->details;
    if (details->spec.traits & ONLY_COUNTED)
        return *details->counted == details->spec.rows * details->spec.columns ||
               fail_because("the analysis counts %" PRId64 " entries", *details->counted);
    host_matrix found = {0};
    const bool passed = matrix_read(&details->out, test, results, &found) &&
                        require_same_matrix("out", &found, &details->wanted);
    free(found.entries);
    return passed && (!details->has_reference ||
                      require_same_bits("beside the reference, out", &results[OUT + VALUES],
                                        &test->operands[OUT + VALUES].array));
}

static int64_t *row_starts(const host_matrix *sorted) {
    int64_t *starts = allocate_zeroed((sorted->rows + 1) * (int64_t)sizeof *starts);
    for (int64_t i = 0; i < sorted->count; i++)
        starts[sorted->entries[i].row + 1]++;
    for (int64_t row = 0; row < sorted->rows; row++)
        starts[row + 1] += starts[row];
    return starts;
}

/* A term is rounded once for each list of its row, and for each duplicate. `roundoff` is 0 if the
 * values are exact. */
static host_matrix solve(const product_details *details, host_matrix *a, host_matrix *b,
                         const host_matrix *d, double roundoff) {
    enum { OTHER_ROUNDINGS = 32 };
    host_matrix sum = {a->rows, b->columns};
    matrix_sort(a);
    matrix_sort(b);
    int64_t *a_starts = row_starts(a), *b_starts = row_starts(b);
    for (int64_t i = 0; i < a->count; i++) {
        const host_entry left = a->entries[i];
        const int64_t roundings = a_starts[left.row + 1] - a_starts[left.row] + OTHER_ROUNDINGS;
        for (int64_t j = b_starts[left.column]; j < b_starts[left.column + 1]; j++) {
            const double complex term = details->alpha * left.value * b->entries[j].value;
            matrix_append(&sum, (host_entry){left.row, b->entries[j].column, term,
                                             2 * roundoff * (double)roundings * cabs(term)});
        }
    }
    for (int64_t i = 0; i < d->count; i++) {
        host_entry entry = d->entries[i];
        entry.value = details->beta == 0 ? 0 : details->beta * entry.value;
        entry.slack = 2 * roundoff * OTHER_ROUNDINGS * cabs(entry.value);
        matrix_append(&sum, entry);
    }
    free(a_starts);
    free(b_starts);
    matrix_sum_duplicates(&sum);
    return sum;
}

static void set_values(host_matrix *matrix, double value) {
    for (int64_t i = 0; i < matrix->count; i++)
        matrix->entries[i].value = value;
}

static host_matrix spread_matrix(const product_case *spec, matrix_spec shape, int32_t dtype,
                                 random_source *random) {
    host_matrix matrix = matrix_new(shape, dtype, random);
    for (int64_t i = 0; i < matrix.count; i++)
        if (!(spec->traits & CLUSTERED) || matrix.entries[i].column >= matrix.columns / 8 * 7)
            matrix.entries[i].column <<= spec->spread_bits;
    matrix.columns <<= spec->spread_bits;
    return matrix;
}

/* The layout of b or d. With columns spread, pointers to them would not fit in memory. */
static matrix_layout layout_beside(const product_case *spec, matrix_layout a, int number) {
    matrix_layout layout = layout_numbered(number);
    layout.dtype = a.dtype;
    layout.index_dtype = a.index_dtype;
    if (spec->spread_bits && layout.format != UM_COO)
        layout.format = layout.turn == AS_STORED ? UM_CSR : UM_CSC;
    return layout;
}

static void make_operands(test_case *test, product_details *details, const matrix_spec *shapes,
                          const matrix_layout *layouts) {
    const product_case *spec = &details->spec;
    const int32_t dtype = layouts[0].dtype;
    random_source random = random_seeded(test->name);
    host_matrix a = matrix_new(shapes[0], dtype, &random), d = {0};
    host_matrix b = spread_matrix(spec, shapes[1], dtype, &random);
    details->alpha = spec->traits & SCALED ? number_random(dtype, true, &random) : 1;
    details->beta = spec->traits & ADDEND ? number_random(dtype, true, &random) : 0;
    if (spec->traits & (ADDEND | UNREAD_ADDEND)) {
        d = spread_matrix(spec, shapes[2], dtype, &random);
        if (spec->traits & UNREAD_ADDEND)
            set_values(&d, NAN);
        details->d = matrix_store(test, D, &d, layouts[2]);
    }
    if (spec->traits & ALL_ONES) {
        details->wanted =
            matrix_new((matrix_spec){PATTERN_DENSE, a.rows, b.columns}, dtype, &random);
        set_values(&a, 1);
        set_values(&b, 1);
        set_values(&details->wanted, (double)spec->inner);
    }
    details->a = matrix_store(test, A, &a, layouts[0]);
    details->b = matrix_store(test, B, &b, layouts[1]);
    if (details->has_reference)
        details->wanted = solve(details, &a, &b, &d,
                                shapes[0].traits & WITH_RANDOM_VALUES ? unit_roundoff(dtype) : 0);
    if (!(spec->traits & ONLY_COUNTED))
        details->out =
            matrix_store_result(test, OUT, a.rows, b.columns, details->wanted.count, layouts[3]);
    free(a.entries);
    free(b.entries);
    free(d.entries);
}

void run_product_case(test_suite *suite, product_case spec, int number, bool is_plain) {
    static const uint32_t mixed_traits[] = {
        WITH_RANDOM_VALUES, WITH_DUPLICATES | WITH_SHUFFLING,
        WITH_STORED_ZEROS,  WITH_RANDOM_VALUES | WITH_SHUFFLING | WITH_DUPLICATES,
        WITH_DUPLICATES,    0};
    const uint32_t traits = is_plain ? WITH_RANDOM_VALUES : mixed_traits[number / 2 % 6];
    const bool is_wide = spec.columns << spec.spread_bits > INT32_MAX;
    matrix_layout a = layout_numbered(number);
    if (is_plain)
        a = (matrix_layout){UM_CSR, a.dtype, a.index_dtype, .promised = true};
    a.index_dtype = is_wide ? UM_I64 : a.index_dtype;
    const matrix_layout layouts[] = {
        a,
        is_plain ? a : layout_beside(&spec, a, 2 * number + 1),
        is_plain ? a : layout_beside(&spec, a, 5 * number + 2),
        {UM_CSR, a.dtype, is_wide || number % 3 == 1 ? UM_I64 : UM_I32}};
    const matrix_spec shapes[] = {
        {spec.a_pattern, spec.rows, spec.inner, spec.a_per_row, traits},
        {spec.b_pattern, spec.inner, spec.columns, spec.b_per_row, traits},
        {PATTERN_EMPTY_ROWS, spec.rows, spec.columns, 4, traits}};
    int64_t counted;
    product_details details = {.spec = spec,
                               .has_reference = !(spec.traits & (ALL_ONES | ONLY_COUNTED)),
                               .counted = &counted};
    test_case test = {.view = is_plain ? VIEW_SHIFTED : (view_kind)(number % VIEW_REPEATED),
                      .outgrows_reference = !details.has_reference,
                      .details = &details,
                      .invoke = invoke,
                      .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-by-%s-traits%u-spread%d",
             matrix_label(shapes[0], layouts[0]).text, matrix_label(shapes[1], layouts[1]).text,
             (uint8_t)spec.traits, (uint8_t)spec.spread_bits);
    if (!suite_has_dtype(suite, a.dtype) || !suite_wants(suite, test.name))
        return;
    make_operands(&test, &details, shapes, layouts);
    host_array arrays[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++)
        arrays[i] = test.operands[i].array;
    if (details.has_reference)
        run_reference(&test, arrays);
    suite_run(suite, &test);
    free(details.wanted.entries);
}
