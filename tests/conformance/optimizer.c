/* A step gives the reference's state bit for bit, and its parameter but for the last bits of the
 * update. The Python tests hold the reference to bitsandbytes' vectors and PyTorch's optimizers. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "maps.h"
#include "suite.h"

enum { PARAMETER, GRADIENT, VALUES, SCALES = VALUES + 3, MAPS = SCALES + 3, SQUARE = MAPS + 2 };

typedef enum { PLAIN, FRESH, SKIPPING, NON_FINITE, LIMITED, GIVEN_NORM, OTHER_MAPS } variation;

typedef struct {
    int32_t rule, bits, dtype;
    int64_t rows, columns;
    variation kind;
    view_kind view;
    um_optimizer optimizer;
    host_array wanted[MAX_OPERANDS];
} step_case;

static um_status invoke(const test_case *test, const um_tensor *t, const um_call *call,
                        um_plan *plan) {
    const um_optimizer *optimizer = &((const step_case *)test->details)->optimizer;
    um_optimizer_state state = {.size = sizeof state};
    memcpy(state.values, &t[VALUES], sizeof state.values);
    memcpy(state.scales, &t[SCALES], sizeof state.scales);
    memcpy(state.maps, &t[MAPS], sizeof state.maps);
    return plan ? um_optimizer_step_plan(optimizer, &t[PARAMETER], &t[GRADIENT], &state, &t[SQUARE],
                                         call, plan)
                : um_optimizer_step(optimizer, &t[PARAMETER], &t[GRADIENT], &state, &t[SQUARE],
                                    call);
}

static bool judge_parameter(const test_case *test, const host_array *found) {
    const step_case *spec = test->details;
    const host_array *wanted = &spec->wanted[PARAMETER];
    int64_t differing = 0;
    for (int64_t i = 0; (i = array_difference(found, wanted, i)) >= 0; i++, differing++) {
        const float before = array_get(&test->operands[PARAMETER].array, i);
        const float right = array_get(wanted, i), ulp = neighbour(spec->dtype, right, 1) - right;
        const float bound = 2 * fabsf(ulp) + 2e-6f * fabsf(right - before);
        if (!(fabsf(array_get(found, i) - right) <= bound))
            return fail_because("parameter[%" PRId64 "] is %.9g, not %.9g", i, array_get(found, i),
                                right);
    }
    return spec->dtype == UM_F32 || differing <= 2 + found->count / 100 ||
           fail_because("%" PRId64 " parameters are rounded otherwise", differing);
}

static bool judge(const test_case *test, const host_array *results) {
    const host_array *wanted = ((const step_case *)test->details)->wanted;
    for (int i = VALUES; i < MAPS; i++)
        if (!require_same_bits(test->operands[i].name, &results[i], &wanted[i]))
            return false;
    if (wanted[SQUARE].dtype) {
        const float found = array_get(&results[SQUARE], 0), right = array_get(&wanted[SQUARE], 0);
        if (!(fabsf(found - right) <= 3e-6f * right))
            return fail_because("update_square is %.9g, not %.9g", found, right);
    }
    return judge_parameter(test, &results[PARAMETER]);
}

static um_optimizer settings(const step_case *spec) {
    const bool limited = spec->kind == LIMITED || spec->kind == GIVEN_NORM;
    return (um_optimizer){.size = sizeof(um_optimizer),
                          .flags = spec->kind == SKIPPING     ? UM_OPTIMIZER_SKIP_ZEROS
                                   : spec->kind == GIVEN_NORM ? UM_OPTIMIZER_GIVEN_NORM
                                                              : 0,
                          .step = spec->kind == FRESH ? 1 : 7,
                          .rule = spec->rule,
                          .lr = 0.05f,
                          .beta1 = 0.9f,
                          .beta2 = 0.99f,
                          .beta3 = 0.999f,
                          .alpha = 5,
                          .eps = 1e-8f,
                          .weight_decay = spec->kind == FRESH ? 0 : 0.3f,
                          .gradient_scale = spec->kind == FRESH ? 1 : 0.7f,
                          .max_update_ratio = limited ? 0.02f : 0,
                          .parameter_norm = 3};
}

/* The second block's is all zero. */
static float gradient_value(const step_case *spec, int64_t index, random_source *random) {
    static const float odd[] = {NAN, INFINITY, -INFINITY};
    if (index % 5 == 2 || index / UM_OPTIMIZER_BLOCK == 1)
        return index % 2 ? -0.0f : 0;
    if (spec->kind == NON_FINITE && index % 211 == 4)
        return odd[index / 211 % 3];
    return ldexpf(random_normal(random), index % 2 ? 0 : -(int)random_below(random, 28));
}

static void add_state(test_case *test, int s, random_source *random) {
    static const char *const names[] = {"a", "b", "c", "a's scales", "b's scales", "c's scales"};
    const step_case *spec = test->details;
    const bool squares = s == 1 || spec->rule >= UM_RMSPROP, quantized = spec->bits == 8;
    const host_array values =
        array_new_like(&test->operands[PARAMETER].array, quantized ? UM_U8 : UM_F32);
    test->operands[VALUES + s] = (test_operand){names[s], ROLE_IN_OUT, values};
    for (int64_t i = 0; i < values.count && spec->kind != FRESH; i++)
        if (quantized)
            ((uint8_t *)values.values)[i] =
                (uint8_t)(random_bits(random) | (spec->rule >= UM_RMSPROP ? 128 : 0));
        else
            array_set(&values, i, random_between(random, squares ? 0 : -1, 1));
    if (!quantized)
        return;
    const host_array scales = array_new_flat(UM_F32, um_ceil_div(values.count, UM_OPTIMIZER_BLOCK));
    test->operands[SCALES + s] = (test_operand){names[3 + s], ROLE_IN_OUT, scales};
    /* The last is large, so that a short block's missing values would show. */
    for (int64_t i = 0; i < scales.count && spec->kind != FRESH; i++)
        array_set(&scales, i, random_between(random, 1, 2) * (i + 1 < scales.count ? 1.0f : 50.0f));
    const map_kind maps[] = {MAP_SIGNED, MAP_UNSIGNED, MAP_LINEAR, MAP_SIGNED};
    if (s < 2)
        test->operands[MAPS + s] =
            (test_operand){"map", ROLE_INPUT, map_new(maps[s + 2 * (spec->kind == OTHER_MAPS)])};
}

static void run(test_suite *suite, step_case spec) {
    static const char *const rules[] = {"adam",     "ademamix", "lion",
                                        "momentum", "rmsprop",  "adagrad"};
    static const char *const kinds[] = {"plain",   "fresh",      "skipping",  "non_finite",
                                        "limited", "given_norm", "other_maps"};
    test_case test = {.view = spec.view, .details = &spec, .invoke = invoke, .judge = judge};
    snprintf(test.name, sizeof test.name, "%s%d-%s-%" PRId64 "x%" PRId64 "-%s-%s",
             rules[spec.rule - UM_ADAM], spec.bits, um_dtype_name(spec.dtype), spec.rows,
             spec.columns, kinds[spec.kind], view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    spec.optimizer = settings(&spec);
    const host_array parameter = array_new(spec.dtype, 2, (int64_t[]){spec.rows, spec.columns});
    const host_array gradient = array_new_like(&parameter, spec.dtype);
    for (int64_t i = 0; i < parameter.count; i++) {
        array_set(&parameter, i, random_normal(&random));
        array_set(&gradient, i, gradient_value(&spec, i, &random));
    }
    test.operands[PARAMETER] = (test_operand){"parameter", ROLE_IN_OUT, parameter};
    test.operands[GRADIENT] = (test_operand){"gradient", ROLE_INPUT, gradient};
    for (int s = 0; s < (spec.rule == UM_ADEMAMIX ? 3 : spec.rule == UM_ADAM ? 2 : 1); s++)
        add_state(&test, s, &random);
    if (spec.optimizer.max_update_ratio > 0)
        test.operands[SQUARE] =
            (test_operand){"update_square", ROLE_OUTPUT, array_new_flat(UM_F32, 1)};
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const host_array *given = &test.operands[i].array;
        if (!given->dtype)
            continue;
        spec.wanted[i] = array_new_like(given, given->dtype);
        memcpy(spec.wanted[i].values, given->values, (size_t)array_bytes(given));
    }
    run_reference(&test, spec.wanted);
    suite_run(suite, &test);
    free_results(spec.wanted);
}

static void run_width(test_suite *suite, int32_t bits) {
    static const int64_t lengths[] = {0, 1, 8, 255, 256, 2049};
    for (int32_t rule = UM_ADAM; rule <= UM_ADAGRAD; rule++) {
        for (variation kind = PLAIN; kind <= OTHER_MAPS; kind++)
            if (bits == 8 ? kind != LIMITED && kind != GIVEN_NORM : kind != OTHER_MAPS)
                run(suite, (step_case){rule, bits, UM_F32 + (rule + (int)kind) % 3, 3, 769 + rule,
                                       kind, kind == PLAIN ? (view_kind)rule : VIEW_DENSE});
        run(suite, (step_case){rule, bits, UM_F32, 1, lengths[rule - UM_ADAM],
                               bits == 8 ? PLAIN : LIMITED});
    }
    run(suite, (step_case){UM_ADAM, bits, UM_BF16, 1, suite->full ? 9000003 : 40001,
                           bits == 8 ? PLAIN : LIMITED});
}

void test_optimizer(test_suite *suite) {
    suite_begin(suite, "optimizer", um_optimizer_kernel_name);
    run_width(suite, 8);
    run_width(suite, 32);
    suite_end(suite);
}
