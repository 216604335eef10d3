/* The operands of `linear`, and of `grouped_linear`, which is the same with a choice of weight. */
#include "linear.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "product.h"
#include "rounding.h"
#include "weights.h"

enum { IN = PACKED_OPERANDS, BIAS, OUT, IDS };

typedef struct {
    linear_case spec;
    packed_layout layout;
    answers wanted, if_rounded;
} linear_details;

static const char *const pattern_names[] = {"normal",       "exact",      "nantoken",
                                            "largeinput",   "tinyscales", "largescales",
                                            "spreadscales", "nanscales"};

static bool is_grouped(const linear_case *spec) { return spec->routing.pattern; }

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const linear_details *details = test->details;
    um_quantized weight = packed_quantized(&details->layout, tensors);
    const um_tensor *in = &tensors[IN], *out = &tensors[OUT], *ids = &tensors[IDS];
    const um_tensor *bias = details->spec.bias ? &tensors[BIAS] : NULL;
    if (ids->dtype && details->spec.backward)
        return plan ? um_grouped_linear_backward_plan(in, ids, &weight, out, call, plan)
                    : um_grouped_linear_backward(in, ids, &weight, out, call);
    if (ids->dtype)
        return plan ? um_grouped_linear_plan(in, ids, &weight, bias, out, call, plan)
                    : um_grouped_linear(in, ids, &weight, bias, out, call);
    if (details->spec.backward)
        return plan ? um_linear_backward_plan(in, &weight, out, call, plan)
                    : um_linear_backward(in, &weight, out, call);
    return plan ? um_linear_plan(in, &weight, bias, out, call, plan)
                : um_linear(in, &weight, bias, out, call);
}

static bool judge(const test_case *test, const host_array *results) {
    const linear_details *details = test->details;
    const bool exact = details->spec.pattern == LINEAR_EXACT;
    return product_is_right(&details->wanted, &results[OUT], exact) ||
           (details->spec.may_round &&
            product_is_right(&details->if_rounded, &results[OUT], exact));
}

static bool cross_check(const test_case *test, const test_run *run) {
    const linear_details *details = test->details;
    routed_operands places = {IN, IDS, .per_token = 1 << IN | 1 << OUT | 1 << IDS,
                              .per_expert = 1 << DATA | 1 << SCALES | 1 << BIAS};
    return law_holds(details->spec.routing, places, test, run);
}

static int64_t pair_count(const linear_case *spec) {
    return spec->m * (is_grouped(spec) ? spec->routing.top_k : 1);
}

static answers compute_answers(const test_case *test, bool rounds, random_source *random) {
    const linear_details *details = test->details;
    const linear_case *spec = &details->spec;
    const host_array *ids = &test->operands[IDS].array;
    bool shares_rows = is_grouped(spec) && !spec->own_rows;
    int64_t sharing = shares_rows ? spec->routing.top_k : 1;
    int64_t *experts = is_grouped(spec) ? allocate_zeroed(ids->count * 8) : NULL;
    for (int64_t pair = 0; experts && pair < ids->count; pair++)
        experts[pair] = expert_of(spec->routing, ids, pair);
    product given = {.in = test->operands[IN].array,
                     .bias = test->operands[BIAS].array,
                     .weight = packed_decode(test->operands, &details->layout, UM_F32),
                     .experts = experts,
                     .rows = spec->backward && shares_rows ? spec->m : pair_count(spec),
                     .pairs_per_input = spec->backward ? 1 : sharing,
                     .pairs_per_output = spec->backward ? sharing : 1,
                     .n = spec->n,
                     .k = spec->k,
                     .backward = spec->backward};
    if (rounds) {
        given.in = rounded_activations(&given.in);
        round_table(&given.weight, test->operands, &details->layout);
    }
    answers wanted = product_answers(&given, random);
    if (rounds)
        free(given.in.values);
    free(given.weight.values);
    free(experts);
    return wanted;
}

typedef struct {
    float input, scale;
} sizes;

/* Decoded weights and answers stay within the normal range of the activations' dtype. */
static sizes sizes_of(const linear_case *spec) {
    bool narrow = spec->dtype == UM_F16;
    switch (spec->pattern) {
    case LINEAR_LARGE_INPUT:
        return narrow ? (sizes){0x1p14f, 0x1p-7f} : (sizes){0x1p100f, 0x1p-4f};
    case LINEAR_TINY_SCALES:
        return narrow ? (sizes){16, 0x1p-8f} : (sizes){1, 0x1p-80f};
    case LINEAR_LARGE_SCALES:
        return narrow ? (sizes){0x1p-7f, 0x1p14f} : (sizes){0x1p-40f, 0x1p100f};
    default:
        return (sizes){1, 0.1f};
    }
}

static void add_weight(test_operand *operands, const linear_details *details,
                       random_source *random) {
    const linear_case *spec = &details->spec;
    packed_add(operands, &details->layout, ROLE_INPUT);
    if (spec->pattern == LINEAR_EXACT)
        fill_exact_weight(operands, &details->layout, random);
    else
        fill_weight(operands, &details->layout, random, sizes_of(spec).scale, spec->dtype);
    if (spec->pattern == LINEAR_SPREAD_SCALES)
        spread_scales(operands, &details->layout, random);
    if (spec->pattern == LINEAR_NAN_SCALES)
        plant_rare_scales(operands, &details->layout, random);
}

static void fill_activations(const host_array *array, random_source *random, bool exact,
                             float size) {
    for (int64_t i = 0; i < array->count; i++)
        array_set(array, i,
                  exact ? (float)(random_below(random, 9) - 4) : random_normal(random) * size);
}

/* So that every block counts in the sum, however small its scale. */
static void undo_spread(const host_array *in, const linear_case *spec) {
    for (int64_t i = 0; i < in->count; i++) {
        int exponent = spread_exponent(spec->backward ? i % spec->n : i % spec->k / UM_MX_BLOCK);
        array_set(in, i, ldexpf(array_get(in, i), -exponent));
    }
}

static void fill_input(const host_array *in, const linear_case *spec, random_source *random) {
    int64_t depth = spec->backward ? spec->n : spec->k;
    fill_activations(in, random, spec->pattern == LINEAR_EXACT, sizes_of(spec).input);
    if (spec->pattern == LINEAR_SPREAD_SCALES && spec->encoding.format != UM_NVFP4)
        undo_spread(in, spec);
    if (spec->view == VIEW_REPEATED)
        array_repeat_first(in);
    if (spec->pattern == LINEAR_NAN_TOKEN) {
        array_set(in, depth, NAN);
        array_set(in, 2 * depth - 1, NAN);
    }
}

static bool has_flat_ids(const linear_case *spec) {
    return spec->own_rows && spec->routing.top_k == 1;
}

static host_array new_rows(const linear_case *spec, int64_t width, bool for_each_id) {
    if (for_each_id && !has_flat_ids(spec))
        return array_new(spec->dtype, 3, (int64_t[]){spec->m, spec->routing.top_k, width});
    if (spec->batch)
        return array_new(spec->dtype, 3, (int64_t[]){spec->batch, spec->m / spec->batch, width});
    return array_new(spec->dtype, 2, (int64_t[]){spec->m, width});
}

static void add_operands(test_operand *operands, const linear_details *details,
                         random_source *random) {
    const linear_case *spec = &details->spec;
    add_weight(operands, details, random);
    host_array x = new_rows(spec, spec->k, spec->own_rows);
    host_array y = new_rows(spec, spec->n, is_grouped(spec));
    operands[IN] = (test_operand){"the input", ROLE_INPUT, spec->backward ? y : x};
    operands[OUT] = (test_operand){"the output", ROLE_OUTPUT, spec->backward ? x : y};
    fill_input(&operands[IN].array, spec, random);
    if (spec->bias) {
        sizes size = sizes_of(spec);
        host_array bias = array_new(spec->dtype, details->layout.ndim - 1, details->layout.shape);
        fill_activations(&bias, random, spec->pattern == LINEAR_EXACT, 4 * size.input * size.scale);
        operands[BIAS] = (test_operand){"bias", ROLE_INPUT, bias};
    }
    if (is_grouped(spec)) {
        host_array ids = routing_ids(spec->routing, spec->m, random);
        ids.ndim -= has_flat_ids(spec);
        operands[IDS] = (test_operand){"experts", ROLE_INPUT, ids};
    }
}

static void name_case(test_case *test, const linear_case *spec) {
    snprintf(test->name, sizeof test->name,
             "%s-%s-m%" PRId64 "-n%" PRId64 "-k%" PRId64 "-%s-%s-%s%s%s%s%s",
             spec->backward ? "backward" : "forward", um_dtype_name(spec->dtype), spec->m, spec->n,
             spec->k, encoding_describe(spec->encoding).text, pattern_names[spec->pattern],
             view_name(spec->view), spec->bias ? "-bias" : "", spec->may_round ? "-a8" : "",
             spec->own_rows     ? "-ownrows-"
             : is_grouped(spec) ? "-"
                                : "",
             is_grouped(spec) ? routing_describe(spec->routing).text : "");
}

void run_linear_case(test_suite *suite, linear_case spec) {
    linear_details details = {.spec = spec, .layout = {spec.encoding, 2, {spec.n, spec.k}}};
    if (is_grouped(&spec))
        details.layout = (packed_layout){spec.encoding, 3, {spec.routing.experts, spec.n, spec.k}};
    test_case test = {.view = spec.view,
                      .outgrows_reference = pair_count(&spec) * spec.n * spec.k > REFERENCE_WORK,
                      .flags = spec.may_round ? UM_CALL_8BIT_ACTIVATIONS : 0,
                      .details = &details,
                      .invoke = invoke,
                      .judge = judge,
                      .cross_check = cross_check};
    name_case(&test, &spec);
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    add_operands(test.operands, &details, &random);
    details.wanted = compute_answers(&test, false, &random);
    if (spec.may_round)
        details.if_rounded = compute_answers(&test, true, &random);
    suite_run(suite, &test);
    free(details.wanted.list);
    free(details.if_rounded.list);
}

void run_both_directions(test_suite *suite, linear_case spec) {
    run_linear_case(suite, spec);
    spec.backward = true;
    spec.bias = false;
    run_linear_case(suite, spec);
}
