/* Scaling and casting between every two dtypes, with values that keep it exact. */
#include <inttypes.h>
#include <stdio.h>

#include "sparse_matrix.h"

enum { X, OUT };

typedef struct {
    int32_t x_dtype, out_dtype;
    int64_t count;
    int number;
    bool in_place;
    double complex alpha;
} scale_case;

static bool is_integer(int32_t dtype) { return dtype == UM_I32 || dtype == UM_I64; }
static uint32_t flags_of(const scale_case *own) { return own->number % 3 ? UM_CONJUGATE_X : 0; }

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const scale_case *own = test->details;
    const um_tensor *x = &tensors[X], *out = &tensors[own->in_place ? X : OUT];
    return plan ? um_sparse_scale_plan(scalar_of(own->alpha), x, flags_of(own), out, call, plan)
                : um_sparse_scale(scalar_of(own->alpha), x, flags_of(own), out, call);
}

static double complex element_of(const host_array *array, int64_t i) {
    return is_integer(array->dtype) ? (double)array_integer(array, i) : array_number(array, i);
}

static bool judge(const test_case *test, const host_array *results) {
    const scale_case *own = test->details;
    for (int64_t i = 0; i < 3 * own->count; i++) {
        const double complex x = element_of(&test->operands[X].array, i);
        double complex wanted = own->alpha * (flags_of(own) ? conj(x) : x);
        if (!is_integer(own->out_dtype))
            wanted = number_rounded(own->out_dtype, wanted);
        if (!require_close("out", i, element_of(&results[own->in_place ? X : OUT], i), wanted, 0))
            return false;
    }
    return true;
}

static void run(test_suite *suite, scale_case own) {
    static const view_kind views[] = {VIEW_SHIFTED, VIEW_TRANSPOSED, VIEW_GAPPED, VIEW_REVERSED};
    test_case test = {
        .view = views[own.number % 4], .details = &own, .invoke = invoke, .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "-%d%s", um_dtype_name(own.x_dtype),
             um_dtype_name(own.out_dtype), own.count, own.number, own.in_place ? "-in_place" : "");
    if (!suite_has_dtype(suite, own.x_dtype) || !suite_has_dtype(suite, own.out_dtype) ||
        !suite_wants(suite, test.name))
        return;
    const bool has_complex = is_complex(own.x_dtype) || is_complex(own.out_dtype);
    const bool only_casts = is_integer(own.out_dtype) || own.number % 5 == 0;
    own.alpha = only_casts ? 1 : alpha_numbered(has_complex ? UM_C64 : UM_F32, own.number);
    random_source random = random_seeded(test.name);
    const host_array x = array_new(own.x_dtype, 2, (int64_t[]){3, own.count});
    const int64_t reach = !only_casts                                        ? 100
                          : own.x_dtype == UM_I32 || own.out_dtype == UM_I32 ? INT32_MAX
                                                                             : (int64_t)1 << 50;
    for (int64_t i = 0; i < x.count; i++)
        if (is_integer(x.dtype))
            array_set_integer(&x, i, random_below(&random, 2 * reach) - reach);
        else
            array_set_number(&x, i, number_random(x.dtype, !only_casts, &random));
    test.operands[X] = (test_operand){"x", own.in_place ? ROLE_IN_OUT : ROLE_INPUT, x};
    if (!own.in_place)
        test.operands[OUT] = (test_operand){"out", ROLE_OUTPUT, array_new_like(&x, own.out_dtype)};
    suite_run(suite, &test);
}

void test_sparse_scale(test_suite *suite) {
    static const int32_t dtypes[] = {UM_F32, UM_F64, UM_C64, UM_C128, UM_I32, UM_I64};
    int number = 0;
    suite_begin(suite, "sparse_scale", NULL);
    for (int x = 0; x < UM_COUNT(dtypes); x++) {
        for (int out = 0; out < UM_COUNT(dtypes); out++) {
            if (is_integer(dtypes[out]) && !is_integer(dtypes[x]))
                continue;
            run(suite, (scale_case){dtypes[x], dtypes[out], 97, 5 * number++});
            run(suite, (scale_case){dtypes[x], dtypes[out], 13, 5 * number + 1});
        }
        run(suite, (scale_case){dtypes[x], dtypes[x], 50, x + 1, .in_place = true});
    }
    run(suite, (scale_case){UM_F32, UM_F32, 0, 1});
    if (suite->full)
        run(suite, (scale_case){UM_F32, UM_C64, 800001, 2});
    suite_end(suite);
}
