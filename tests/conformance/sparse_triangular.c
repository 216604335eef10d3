#include "sparse_triangular.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int64_t named_row;

static void put_diagonal(host_matrix *matrix, int64_t row, double complex value, bool split,
                         pivot_fault fault) {
    if (row != faulty_row(matrix->rows) && row != matrix->rows - 2)
        fault = SOUND_PIVOTS;
    if (fault != MISSING_PIVOTS)
        matrix_append(matrix, (host_entry){row, row, fault == ZERO_PIVOTS ? 0 : value});
    if (fault == CANCELLING_PIVOTS || (split && !fault))
        matrix_append(matrix, (host_entry){row, row, fault ? -value : value / 2});
}

host_matrix dominant_matrix_new(matrix_spec spec, int32_t dtype, bool positive, pivot_fault fault,
                                random_source *random) {
    const host_matrix given = matrix_new(spec, dtype, random);
    double *weights = allocate_zeroed((spec.rows + 1) * (int64_t)sizeof *weights);
    host_matrix matrix = {spec.rows, spec.rows};
    for (int64_t i = 0; i < given.count; i++) {
        weights[given.entries[i].row] += cabs(given.entries[i].value);
        weights[given.entries[i].column] += cabs(given.entries[i].value);
    }
    for (int64_t i = 0; i < given.count; i++) {
        host_entry entry = given.entries[i];
        const double weight = fmax(weights[entry.row], weights[entry.column]);
        entry.value = number_rounded(dtype, entry.value / (weight + 1));
        if (entry.row != entry.column)
            matrix_append(&matrix, entry);
    }
    for (int64_t row = 0; row < spec.rows; row++) {
        const double complex turn = positive ? 1 : number_random(dtype, true, random);
        put_diagonal(&matrix, row, number_rounded(dtype, turn * random_between(random, 1.5f, 3)),
                     spec.traits & WITH_DUPLICATES && row % 3 == 1, fault);
    }
    if (!(spec.traits & WITH_SHUFFLING))
        matrix_sort(&matrix);
    free(weights);
    free(given.entries);
    return matrix;
}

static bool gives_same_bits_either_way(const test_case *test, const test_run *run) {
    triangular_case *details = (triangular_case *)test->details;
    host_array results[MAX_OPERANDS];
    details->analyzed = !details->analyzed;
    bool passed = run_variant(test, run, results);
    details->analyzed = !details->analyzed;
    for (int i = PIVOT; i < MAX_OPERANDS && passed; i++)
        passed = require_same_bits(details->analyzed ? "without an analysis, an output"
                                                     : "with an analysis, an output",
                                   &results[i], &run->results[i]);
    free_results(results);
    return passed;
}

void triangular_begin(test_case *test, triangular_case *details, const host_matrix *matrix,
                      matrix_layout layout) {
    details->a = matrix_store(test, 0, matrix, layout);
    if (!details->lacks_pivot)
        test->operands[PIVOT] = (test_operand){"pivot", ROLE_OUTPUT, array_new_flat(UM_I64, 1)};
    test->details = details;
    test->cross_check = gives_same_bits_either_way;
}

/* Always with a unit diagonal, which an analysis must take no notice of. */
static um_status analyze(const test_case *test, const um_tensor *tensors,
                         um_sparse_analysis *analysis, const um_call *call, um_plan *plan) {
    const triangular_case *details = test->details;
    const um_sparse a = matrix_view(&details->a, tensors);
    const uint32_t flags = details->flags | UM_SOLVE_UNIT_DIAGONAL;
    return plan ? um_sparse_solve_analyze_plan(&a, flags, analysis, call, plan)
                : um_sparse_solve_analyze(&a, flags, analysis, call);
}

um_status triangular_analysis(const test_case *test, const um_tensor *tensors, const um_call *call,
                              const um_plan *plan, const um_sparse_analysis **analysis) {
    *analysis = NULL;
    if (!((const triangular_case *)test->details)->analyzed)
        return UM_OK;
    return analysis_for_run(analyze, test, tensors, call, plan, analysis);
}

um_status triangular_status(um_status status) {
    static const char start[] = "the pivot of row ";
    named_row = -1;
    if (status != UM_INVALID || strncmp(um_last_error(), start, strlen(start)) != 0)
        return status;
    named_row = strtoll(um_last_error() + strlen(start), NULL, 10);
    return UM_OK;
}

bool require_right_pivot(const test_case *test, const host_array *results) {
    const triangular_case *details = test->details;
    if (!details->lacks_pivot && named_row >= 0)
        return fail_because("the call failed, though it was given a pivot to fill in");
    const int64_t found = details->lacks_pivot ? named_row : array_integer(&results[PIVOT], 0);
    return found == details->bad_row ||
           fail_because("the first bad pivot is given as %" PRId64 ", not %" PRId64, found,
                        details->bad_row);
}
