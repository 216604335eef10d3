/* What um_sparse_check finds in sound matrices, and what it says of spoiled ones. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sparse_matrix.h"

typedef enum {
    SOUND,
    FIRST_POINTER,
    DECREASE,
    OVERRUN,
    TOO_HIGH,
    NEGATIVE,
    BAD_ROW,
    GARBAGE
} fault;

typedef struct {
    stored_matrix a;
    uint32_t wanted;
    char cause[NAME_BYTES]; /* empty if it is sound */
} check_case;

static char mistake[2 * NAME_BYTES];

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const check_case *own = test->details;
    const um_sparse a = matrix_view(&own->a, tensors);
    uint32_t found = UINT32_MAX;
    if (plan)
        return um_sparse_check_plan(&a, &found, call, plan);
    const um_status status = um_sparse_check(&a, &found, call);
    const bool is_right =
        *own->cause
            ? status == UM_INVALID && strstr(um_last_error(), own->cause) && found == UINT32_MAX
            : status == UM_OK && found == own->wanted;
    if (!is_right)
        snprintf(mistake, sizeof mistake, "found %#x and \"%.200s\", not %#x and \"%.200s\"", found,
                 status == UM_OK ? "" : um_last_error(), own->wanted, own->cause);
    return UM_OK;
}

/* It is also asked after the second run. */
static bool judge(const test_case *test, const host_array *results) {
    const bool passed = !*mistake || fail_because("%s", mistake);
    *mistake = 0;
    return passed;
}

static bool judge_again(const test_case *test, const test_run *run) { return judge(test, NULL); }

/* Spoils two places, of which the first must be named. */
static void spoil(const test_case *test, check_case *own, fault kind, random_source *random) {
    const host_array *outer = &test->operands[OUTER].array, *inner = &test->operands[INNER].array;
    const um_sparse *a = &own->a.stored;
    const bool is_csc = a->format == UM_CSC, in_outer = kind <= OVERRUN || kind == BAD_ROW;
    const host_array *array = in_outer ? outer : inner;
    const int64_t at = kind == FIRST_POINTER ? 0 : array->count / 3 + 1;
    const int64_t huge = inner->dtype == UM_I64 ? (int64_t)1 << 32 : INT32_MAX;
    const int64_t values[] = {
        [FIRST_POINTER] = 1,          [DECREASE] = -1,
        [OVERRUN] = inner->count + 1, [TOO_HIGH] = is_csc ? a->rows : a->columns,
        [NEGATIVE] = -huge,           [BAD_ROW] = huge};
    if (kind == GARBAGE) {
        random_fill_bytes(random, outer);
        random_fill_bytes(random, inner);
        snprintf(own->cause, sizeof own->cause, "at position 0 is");
        return;
    }
    array_set_integer(array, at, values[kind]);
    array_set_integer(array, array->count * 2 / 3, values[kind]);
    if (kind == DECREASE)
        snprintf(own->cause, sizeof own->cause, "pointer at position %" PRId64 " decreases", at);
    else
        snprintf(own->cause, sizeof own->cause, "%s at position %" PRId64 " is %" PRId64,
                 kind <= OVERRUN             ? "pointer"
                 : is_csc || kind == BAD_ROW ? "row index"
                                             : "column index",
                 at, values[kind]);
}

static void run(test_suite *suite, matrix_spec spec, int number, fault kind) {
    check_case own = {0};
    test_case test = {.view = number % 2 ? VIEW_SHIFTED : VIEW_REVERSED,
                      .details = &own,
                      .invoke = invoke,
                      .judge = judge,
                      .cross_check = judge_again};
    matrix_layout layout = layout_numbered(number);
    const bool is_coo = layout.format == UM_COO;
    layout.turn = AS_STORED;
    layout.promised = true;
    layout.padded &= kind == SOUND;
    snprintf(test.name, sizeof test.name, "%s-fault%d", matrix_label(spec, layout).text, kind);
    if ((is_coo ? kind >= FIRST_POINTER && kind <= OVERRUN : kind == BAD_ROW) ||
        !suite_has_dtype(suite, layout.dtype) || !suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    host_matrix made = matrix_new(spec, layout.dtype, &random);
    own.a = matrix_store(&test, 0, &made, layout);
    free(made.entries);
    own.wanted = own.a.stored.flags & ~(uint32_t)UM_SPARSE_PADDED;
    own.a.stored.flags &= UM_SPARSE_PADDED;
    if (kind != SOUND)
        spoil(&test, &own, kind, &random);
    suite_run(suite, &test);
}

void test_sparse_check(test_suite *suite) {
    static const matrix_spec specs[] = {
        {PATTERN_EMPTY, 0, 0},
        {PATTERN_EMPTY, 9, 4},
        {PATTERN_DENSE, 40, 1},
        {PATTERN_UNIFORM, 30, 20, 3, WITH_DUPLICATES},
        {PATTERN_UNIFORM, 30, 20, 3, WITH_SHUFFLING},
        {PATTERN_EMPTY_ROWS, 2500, 300, 2},
    };
    const matrix_spec large = {PATTERN_POWER_LAW, 200000, 500000, 4};
    suite_begin(suite, "sparse_check", NULL);
    for (int i = 0; i < 6 * UM_COUNT(specs); i++)
        run(suite, specs[i / 6], i, SOUND);
    for (int i = 0; i < 3 * GARBAGE; i++)
        run(suite, (matrix_spec){PATTERN_BANDED, 900, 1000, 5}, i, FIRST_POINTER + i / 3);
    for (int i = 0; suite->full && i < 4; i++)
        run(suite, large, 2 * i, (const fault[]){SOUND, SOUND, TOO_HIGH, DECREASE}[i]);
    suite_end(suite);
}
