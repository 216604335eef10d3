/* Covariances are held to the definition, worked out in long double. */
#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "suite.h"

enum { X, Y, FWEIGHTS, AWEIGHTS, OUT, FLAG };
enum { COUNTED = 1, WEIGHTED = 2, NEGATIVE = 4, FRACTIONAL = 8 };

typedef long double complex number;

typedef struct {
    int32_t dtype;
    int64_t variables, more, observations;
    int weights;
    double ddof, mean;
    bool correlates, has_constant;
    view_kind view;
} covariance_case;

static bool is_complex(int32_t dtype) { return dtype == UM_C64 || dtype == UM_C128; }
static bool is_double(int32_t dtype) { return dtype == UM_F64 || dtype == UM_C128; }

static long double real_at(const host_array *array, int64_t index) {
    return is_double(array->dtype) ? ((double *)array->values)[index]
                                   : ((float *)array->values)[index];
}

static number number_at(const host_array *array, int64_t index) {
    return is_complex(array->dtype) ? real_at(array, 2 * index) + I * real_at(array, 2 * index + 1)
                                    : real_at(array, index);
}

static void set_real(const host_array *array, int64_t index, double value) {
    if (is_double(array->dtype))
        ((double *)array->values)[index] = value;
    else
        ((float *)array->values)[index] = (float)value;
}

static um_status invoke(const test_case *test, const um_tensor *t, const um_call *call,
                        um_plan *plan) {
    const covariance_case *spec = test->details;
    const um_sample sample = {sizeof sample, spec->correlates, t[X],      t[Y],
                              t[FWEIGHTS],   t[AWEIGHTS],      spec->ddof};
    return plan ? um_covariance_plan(&sample, &t[OUT], &t[FLAG], call, plan)
                : um_covariance(&sample, &t[OUT], &t[FLAG], call);
}

static long double weight_at(const test_case *test, int operand, int64_t index) {
    const host_array *weights = &test->operands[operand].array;
    return weights->dtype ? real_at(weights, index) : 1;
}

/* The whole matrix, to be freed. */
static number *define(const test_case *test) {
    const covariance_case *spec = test->details;
    const int64_t count = spec->variables + spec->more, n = spec->observations;
    number *z = allocate_zeroed(count * n * (int64_t)sizeof *z);
    number *out = allocate_zeroed(count * count * (int64_t)sizeof *out);
    long double total = 0, reweighted = 0;
    for (int64_t k = 0; k < n; k++) {
        total += weight_at(test, FWEIGHTS, k) * weight_at(test, AWEIGHTS, k);
        reweighted += weight_at(test, FWEIGHTS, k) * powl(weight_at(test, AWEIGHTS, k), 2);
    }
    for (int64_t i = 0; i < count; i++) {
        const host_array *from = &test->operands[i < spec->variables ? X : Y].array;
        const int64_t first = (i < spec->variables ? i : i - spec->variables) * n;
        number mean = 0;
        for (int64_t k = 0; k < n; k++) {
            z[i * n + k] = number_at(from, first + k) - number_at(from, first);
            mean +=
                z[i * n + k] * weight_at(test, FWEIGHTS, k) * weight_at(test, AWEIGHTS, k) / total;
        }
        for (int64_t k = 0; k < n; k++)
            z[i * n + k] = (z[i * n + k] - mean) *
                           sqrtl(weight_at(test, FWEIGHTS, k) * weight_at(test, AWEIGHTS, k));
    }
    const long double divisor = total - spec->ddof * reweighted / total;
    for (int64_t i = 0; i < count * count; i++) {
        for (int64_t k = 0; k < n; k++)
            out[i] += z[i / count * n + k] * conjl(z[i % count * n + k]);
        out[i] *= 1 / (divisor < 0 ? 0 : divisor);
    }
    free(z);
    return out;
}

static bool judge(const test_case *test, const host_array *results) {
    const covariance_case *spec = test->details;
    const bool is_bad = spec->weights & (NEGATIVE | FRACTIONAL);
    if (array_integer(&results[FLAG], 0) != is_bad)
        return fail_because("the flag is not %d", is_bad);
    const int64_t count = spec->variables + spec->more;
    number *wanted = define(test);
    bool passed = true;
    for (int64_t i = 0; i < count * count && passed && !is_bad; i++) {
        long double size =
            sqrtl(creall(wanted[i / count * (count + 1)] * wanted[i % count * (count + 1)]));
        const number found = number_at(&results[OUT], i);
        const number right = spec->correlates ? wanted[i] * (1 / size) : wanted[i];
        size = spec->correlates ? 1 : size;
        passed = isnan(creall(right)) ? isnan(creall(found))
                 : isinf(creall(right))
                     ? creall(found) == creall(right)
                     : cabsl(found - right) <= size * (is_double(spec->dtype) ? 1e-14 : 4e-6) &&
                           found == conjl(number_at(&results[OUT], i % count * count + i / count));
        if (!passed)
            fail_because("out[%" PRId64
                         "] is %.17Lg%+Lgi, not %.17Lg%+Lgi, or is not its mirror's conjugate",
                         i, creall(found), cimagl(found), creall(right), cimagl(right));
    }
    free(wanted);
    return passed;
}

static host_array observe(const covariance_case *spec, int64_t variables, random_source *random) {
    const host_array array = array_new(spec->dtype, 2, (int64_t[]){variables, spec->observations});
    const int64_t row = spec->observations << is_complex(spec->dtype);
    for (int64_t i = 0; i < variables * row; i++) {
        const double shared = sin((double)(i % row));
        set_real(&array, i,
                 spec->has_constant && i < row ? spec->mean + 0.1
                                               : spec->mean + shared + random_normal(random));
    }
    return array;
}

static void run(test_suite *suite, covariance_case spec) {
    test_case test = {.view = spec.view, .details = &spec, .invoke = invoke, .judge = judge};
    snprintf(test.name, sizeof test.name,
             "%s-%s-%" PRId64 "+%" PRId64 "x%" PRId64 "-weights%d-ddof%g-mean%g-%s",
             spec.correlates ? "corrcoef" : "cov", um_dtype_name(spec.dtype), spec.variables,
             spec.more, spec.observations, spec.weights, spec.ddof, spec.mean,
             view_name(spec.view));
    if (!suite_wants(suite, test.name) || (is_double(spec.dtype) && suite_lacks_doubles(suite)))
        return;
    random_source random = random_seeded(test.name);
    test.operands[X] = (test_operand){"x", ROLE_INPUT, observe(&spec, spec.variables, &random)};
    if (spec.more)
        test.operands[Y] = (test_operand){"y", ROLE_INPUT, observe(&spec, spec.more, &random)};
    for (int which = 0; which < 2; which++) {
        if (!(spec.weights >> which & 1))
            continue;
        const host_array weights =
            array_new_flat(is_double(spec.dtype) ? UM_F64 : UM_F32, spec.observations);
        for (int64_t i = 0; i < weights.count; i++)
            set_real(&weights, i,
                     which ? random_between(&random, 0, 2) : (double)random_below(&random, 5));
        if (spec.weights & (NEGATIVE | FRACTIONAL))
            set_real(&weights, weights.count - 1, spec.weights & NEGATIVE ? -1 : 1.5);
        test.operands[FWEIGHTS + which] = (test_operand){"weights", ROLE_INPUT, weights};
    }
    const int64_t count = spec.variables + spec.more;
    test.operands[OUT] =
        (test_operand){"out", ROLE_OUTPUT, array_new(spec.dtype, 2, (int64_t[]){count, count})};
    test.operands[FLAG] = (test_operand){"bad_weights", ROLE_IN_OUT, array_new_flat(UM_I32, 1)};
    suite_run(suite, &test);
}

static const covariance_case each_dtype[] = {
    {0, 3, 0, 50, .ddof = 1, .view = VIEW_TRANSPOSED},
    {0, 1, 1, 9001, .ddof = 1, .mean = 1e6},
    {0, 2, 3, 301, COUNTED | WEIGHTED, 2, 1e6, .has_constant = true, .view = VIEW_SHIFTED},
    {0, 20, 0, 530, .ddof = 1, .mean = -3, .correlates = true, .has_constant = true},
    {0, 2, 0, 1, .ddof = 1},
};

static const covariance_case others[] = {
    {UM_F32, 0, 0, 5},
    {UM_F32, 2, 0, 0, .ddof = 1},
    {UM_F32, 3, 0, 1},
    {UM_F32, 2, 0, 3, .ddof = 5},
    {UM_F32, 60, 10, 37, WEIGHTED, 1, .view = VIEW_PADDED},
    {UM_F32, 2, 0, 5000, COUNTED, 1, 1e6, .has_constant = true, .view = VIEW_REVERSED},
    {UM_F32, 2, 0, 4200, WEIGHTED | NEGATIVE},
    {UM_F64, 2, 0, 7, COUNTED | FRACTIONAL},
    {UM_F64, 2, 0, 999, .ddof = 1, .mean = 1e14},
};

static const covariance_case full_cases[] = {
    {UM_F32, 2, 0, 1100000, .ddof = 1, .mean = 1e6, .has_constant = true},
    {UM_F32, 17, 0, 30000, WEIGHTED, 1, 1e6},
    {UM_C64, 100, 30, 300, .ddof = 1, .correlates = true},
    {UM_F64, 200, 0, 260, .ddof = 1},
};

void test_covariance(test_suite *suite) {
    static const int32_t dtypes[] = {UM_F32, UM_F64, UM_C64, UM_C128};
    suite_begin(suite, "covariance", um_covariance_kernel_name);
    for (int i = 0; i < UM_COUNT(each_dtype) * UM_COUNT(dtypes); i++) {
        covariance_case spec = each_dtype[i / UM_COUNT(dtypes)];
        spec.dtype = dtypes[i % UM_COUNT(dtypes)];
        run(suite, spec);
    }
    for (int i = 0; i < UM_COUNT(others); i++)
        run(suite, others[i]);
    for (int i = 0; suite->full && i < UM_COUNT(full_cases); i++)
        run(suite, full_cases[i]);
    suite_end(suite);
}
