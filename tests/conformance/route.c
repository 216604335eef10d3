/* `route` gives exactly the ids of a stable sort, and gammas held to f64. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bounds.h"
#include "routing.h"

/* Backward, LOGITS receives their gradient. */
enum { LOGITS, IDS, GAMMAS, GRAD_GAMMAS };

typedef enum {
    NORMAL,
    TIES,       /* three values, and zeros of both signs */
    WIDE,       /* every size, so that differences overflow and exponentials vanish */
    INFINITIES, /* mostly negative, as in masked experts */
    NANS,       /* whole rows, and single ones of both signs */
    NO_EXPERT   /* backward, some ids are out of range, with gammas of 0 */
} pattern;

static const char *const pattern_names[] = {"normal",     "ties", "wide",
                                            "infinities", "nans", "noexpert"};

typedef struct {
    int32_t dtype;
    int64_t tokens, experts, top_k;
    int32_t id_dtype, gamma_dtype;
    pattern pattern;
    view_kind view;
    bool backward;
} route_case;

typedef struct {
    route_case spec;
    host_array ids;
    double *gammas;
} route_details;

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const um_tensor *logits = &tensors[LOGITS], *ids = &tensors[IDS], *gammas = &tensors[GAMMAS];
    const um_tensor *grad_gammas = &tensors[GRAD_GAMMAS];
    if (grad_gammas->dtype)
        return plan ? um_route_backward_plan(grad_gammas, ids, gammas, logits, call, plan)
                    : um_route_backward(grad_gammas, ids, gammas, logits, call);
    return plan ? um_route_plan(logits, ids, gammas, call, plan)
                : um_route(logits, ids, gammas, call);
}

/* The floor is f16's smallest step, and f32's at 1/2. */
static bool is_close(const char *name, const host_array *array, int64_t index, double wanted,
                     double magnitude) {
    float found = array_get(array, index);
    double allowed = magnitude > 0 ? product_tolerance(array->dtype) * magnitude + 0x1p-24 : 0;
    return (isnan(wanted) ? isnan(found) : fabs(found - wanted) <= allowed) ||
           fail_because("%s[%" PRId64 "] is %.9g, not %.9g", name, index, found, wanted);
}

static bool judge_forward(const test_case *test, const host_array *results) {
    const route_details *details = test->details;
    bool passed = require_same_bits("experts", &results[IDS], &details->ids);
    for (int64_t i = 0; i < details->ids.count && passed; i++)
        passed = is_close("gammas", &results[GAMMAS], i, details->gammas[i], details->gammas[i]);
    return passed;
}

static bool gradient_is_right(const test_case *test, const host_array *found, int64_t token) {
    const route_case *spec = &((const route_details *)test->details)->spec;
    const host_array *gammas = &test->operands[GAMMAS].array;
    const host_array *grads = &test->operands[GRAD_GAMMAS].array;
    const int64_t first = token * spec->top_k, end = first + spec->top_k;
    double mean = 0, mean_size = 0;
    for (int64_t pair = first; pair < end; pair++) {
        mean += (double)array_get(gammas, pair) * array_get(grads, pair);
        mean_size += fabs((double)array_get(gammas, pair) * array_get(grads, pair));
    }
    for (int64_t expert = 0; expert < spec->experts; expert++) {
        int64_t pair = first;
        while (pair < end && array_integer(&test->operands[IDS].array, pair) != expert)
            pair++;
        double gamma = pair < end ? array_get(gammas, pair) : 0;
        double grad = pair < end ? array_get(grads, pair) : 0;
        if (!is_close("grad_logits", found, token * spec->experts + expert,
                      pair < end ? gamma * (grad - mean) : 0, gamma * (fabs(grad) + mean_size)))
            return false;
    }
    return true;
}

static bool judge_backward(const test_case *test, const host_array *results) {
    for (int64_t token = 0; token < results[LOGITS].shape[0]; token++)
        if (!gradient_is_right(test, &results[LOGITS], token))
            return false;
    return true;
}

static float draw_logit(const route_case *spec, random_source *random, int64_t token) {
    float normal = random_normal(random);
    bool rare = random_below(random, spec->experts) == 0;
    switch (spec->pattern) {
    case TIES:
        return token % 3 == 2 ? -1.5f : copysignf(token % 3 ? 0 : fabsf(normal) > 1.5f, normal);
    case WIDE:
        return ldexpf(normal, spec->dtype == UM_F16 ? (int)(token * 7 % 39) - 24
                                                    : (int)(token * 29 % 262) - 135);
    case INFINITIES:
        if (token % 4 == 1 && rare)
            return INFINITY;
        return token % 4 == 2 || !(rare || normal > 1.5f) ? -INFINITY : normal;
    case NANS:
        if (token % 4 == 3 || (token % 4 == 1 && rare))
            return copysignf(NAN, normal);
        return token % 4 == 1 && normal > 1 ? INFINITY : normal;
    default:
        return 2 * normal;
    }
}

typedef struct {
    float logit;
    int32_t id;
} candidate;

static int by_precedence(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (!isnan(a->logit) != !isnan(b->logit))
        return isnan(a->logit) ? -1 : 1;
    return a->logit > b->logit ? -1 : a->logit < b->logit ? 1 : a->id - b->id;
}

static void solve(const route_details *details, const host_array *logits) {
    const int64_t experts = details->spec.experts, top_k = details->spec.top_k;
    candidate *row = allocate_zeroed(experts * (int64_t)sizeof *row);
    for (int64_t token = 0; token < details->spec.tokens; token++) {
        for (int32_t id = 0; id < experts; id++)
            row[id] = (candidate){array_get(logits, token * experts + id), id};
        qsort(row, (size_t)experts, sizeof *row, by_precedence);
        double *gammas = details->gammas + token * top_k, sum = 0;
        for (int64_t j = 0; j < top_k; j++) {
            array_set_integer(&details->ids, token * top_k + j, row[j].id);
            gammas[j] = exp((double)row[j].logit - row[0].logit);
            sum += gammas[j];
        }
        for (int64_t j = 0; j < top_k; j++)
            gammas[j] /= sum;
    }
    free(row);
}

/* The forward answers become inputs. */
static void turn_backward(test_operand *operands, const route_details *details,
                          random_source *random) {
    const host_array *gammas = &operands[GAMMAS].array;
    host_array grads = array_new_like(gammas, gammas->dtype);
    for (int64_t pair = 0; pair < grads.count; pair++) {
        bool dropped = details->spec.pattern == NO_EXPERT && pair % 3 == 0;
        array_set(gammas, pair, dropped ? 0 : (float)details->gammas[pair]);
        array_set(&grads, pair, random_normal(random));
        if (dropped)
            array_set_integer(&details->ids, pair,
                              id_of_no_expert(details->spec.experts, details->ids.dtype, pair / 3));
    }
    operands[LOGITS] = (test_operand){"grad_logits", ROLE_OUTPUT, operands[LOGITS].array};
    operands[IDS].role = operands[GAMMAS].role = ROLE_INPUT;
    operands[GRAD_GAMMAS] = (test_operand){"grad_gammas", ROLE_INPUT, grads};
}

static void run(test_suite *suite, route_case spec) {
    route_details details = {.spec = spec};
    test_case test = {.view = spec.view,
                      .outgrows_reference =
                          spec.tokens * spec.experts * spec.top_k > REFERENCE_WORK,
                      .details = &details,
                      .invoke = invoke,
                      .judge = spec.backward ? judge_backward : judge_forward};
    snprintf(test.name, sizeof test.name,
             "%s-%s-t%" PRId64 "-e%" PRId64 "-top%" PRId64 "-%s-%s-%s-%s",
             spec.backward ? "backward" : "forward", um_dtype_name(spec.dtype), spec.tokens,
             spec.experts, spec.top_k, um_dtype_name(spec.id_dtype),
             um_dtype_name(spec.gamma_dtype), pattern_names[spec.pattern], view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    host_array logits = array_new(spec.dtype, 2, (int64_t[]){spec.tokens, spec.experts});
    for (int64_t i = 0; i < logits.count; i++)
        array_set(&logits, i, draw_logit(&spec, &random, i / spec.experts));
    if (spec.view == VIEW_REPEATED)
        array_repeat_first(&logits);
    details.ids = array_new(spec.id_dtype, 2, (int64_t[]){spec.tokens, spec.top_k});
    details.gammas = allocate_zeroed(details.ids.count * (int64_t)sizeof(double));
    solve(&details, &logits);

    test.operands[LOGITS] = (test_operand){"logits", ROLE_INPUT, logits};
    test.operands[IDS] = (test_operand){"experts", ROLE_OUTPUT, details.ids};
    test.operands[GAMMAS] =
        (test_operand){"gammas", ROLE_OUTPUT, array_new_like(&details.ids, spec.gamma_dtype)};
    if (spec.backward)
        turn_backward(test.operands, &details, &random);
    suite_run(suite, &test);
    free(details.gammas);
}

/* Columns: dtype, tokens, experts, top_k, the dtypes of ids and gammas. Each runs both ways. */
static const route_case edge_cases[] = {
    {UM_BF16, 0, 8, 2, UM_I32, UM_BF16},
    {UM_F32, 3, 8, 0, UM_I64, UM_F32},
    {UM_F16, 3, 0, 0, UM_I32, UM_F16},
    {UM_F32, 5, 1, 1, UM_I32, UM_F32},
    {UM_BF16, 1, 32, 4, UM_I32, UM_BF16},
    {UM_F16, 2, 128, 8, UM_I64, UM_F32},
    {UM_F32, 5, 7, 7, UM_I64, UM_BF16},
    {UM_BF16, 3, 33, 33, UM_I32, UM_F16},
    {UM_F32, 2, 130, 130, UM_I32, UM_F32},
    {UM_F32, 3, 1031, 6, UM_I64, UM_F32},
    {UM_BF16, 130, 9, 2, UM_I32, UM_F32},
    {UM_F32, 6, 32, 4, UM_I32, UM_F32, TIES},
    {UM_BF16, 6, 300, 9, UM_I64, UM_BF16, TIES},
    {UM_F16, 3, 65, 65, UM_I32, UM_F32, TIES},
    {UM_F32, 10, 20, 3, UM_I32, UM_F32, WIDE},
    {UM_BF16, 10, 20, 20, UM_I32, UM_F32, WIDE},
    {UM_F16, 12, 20, 3, UM_I64, UM_F16, WIDE},
    {UM_F32, 12, 32, 4, UM_I32, UM_F32, INFINITIES},
    {UM_F16, 8, 70, 12, UM_I64, UM_BF16, INFINITIES},
    {UM_BF16, 8, 32, 4, UM_I32, UM_BF16, NANS},
    {UM_F32, 12, 100, 5, UM_I64, UM_F32, NANS},
    {UM_F16, 8, 3, 3, UM_I32, UM_F16, NANS},
    {UM_F32, 6, 8, 3, UM_I64, UM_F32, NO_EXPERT},
    {UM_BF16, 6, 8, 2, UM_I32, UM_BF16, NO_EXPERT},
};

static const route_case full_cases[] = {
    {UM_BF16, 4096, 32, 4, UM_I32, UM_BF16},       {UM_BF16, 1000, 128, 4, UM_I64, UM_F32, NANS},
    {UM_F32, 70001, 5, 2, UM_I32, UM_F32},         {UM_F16, 9, 5000, 40, UM_I32, UM_F32},
    {UM_F32, 2, 1100, 1100, UM_I64, UM_F32, TIES},
};

static void run_both_ways(test_suite *suite, route_case spec) {
    run(suite, spec);
    spec.backward = true;
    run(suite, spec);
}

void test_route(test_suite *suite) {
    suite_begin(suite, "route", um_route_kernel_name);
    for (int i = 0; i < UM_COUNT(edge_cases); i++)
        run_both_ways(suite, edge_cases[i]);
    for (view_kind view = VIEW_SHIFTED; view <= VIEW_REPEATED; view++)
        run_both_ways(suite, (route_case){UM_F32 + view % 3, 3, 11, 3, view % 2 ? UM_I64 : UM_I32,
                                          UM_F32 + view / 2 % 3, .view = view});
    for (int i = 0; suite->full && i < UM_COUNT(full_cases); i++)
        run_both_ways(suite, full_cases[i]);
    suite_end(suite);
}
