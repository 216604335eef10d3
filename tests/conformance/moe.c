/* The operands of `moe`, and the bounds on its error. */
#include "moe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bounds.h"
#include "weights.h"

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const moe_details *details = test->details;
    const moe_case *spec = &details->spec;
    um_quantized gate_up = packed_quantized(&details->gate_up, tensors + GATE_UP);
    um_quantized down = packed_quantized(&details->down, tensors + DOWN);
    um_moe_layer layer = {.size = sizeof layer,
                          .activation = spec->silu ? UM_GATED_SILU : UM_CLAMPED_SWIGLU,
                          .alpha = spec->alpha,
                          .limit = spec->limit,
                          .gate_up = &gate_up,
                          .down = &down,
                          .gate_up_bias = tensors[GATE_UP_BIAS],
                          .down_bias = tensors[DOWN_BIAS]};
    const um_tensor *x = &tensors[X], *ids = &tensors[IDS], *out = &tensors[OUT];
    const um_tensor *gammas = tensors[GAMMAS].dtype ? &tensors[GAMMAS] : NULL;
    const um_tensor *grad_y = &tensors[GRAD_Y];
    const um_tensor *grad_gammas = tensors[GRAD_GAMMAS].dtype ? &tensors[GRAD_GAMMAS] : NULL;
    if (!spec->backward)
        return plan ? um_moe_plan(x, ids, gammas, &layer, out, call, plan)
                    : um_moe(x, ids, gammas, &layer, out, call);
    return plan ? um_moe_backward_plan(grad_y, x, ids, gammas, &layer, out, grad_gammas, call, plan)
                : um_moe_backward(grad_y, x, ids, gammas, &layer, out, grad_gammas, call);
}

static bool rounds_when_decoded(encoding as) { return !is_microscaled(as) || has_tensor_scale(as); }

/* In norm. A product's bound covers two roundings to 16 bits: forward those of z and y, and
 * backward those of the gradients of h and x. Roundings are independent, so r of them get sqrt(r /
 * 2) times that bound. A weight that 16 bits cannot hold adds one for each product that it is in,
 * and two more if that product is h: an error there reaches z through both factors, and the gate's
 * is steeper than linear. In f32 nothing is rounded, and each of two products in turn has its
 * bound. With 8-bit activations that is 1.5%. */
static double tolerance(const moe_case *spec) {
    if (spec->may_round)
        return 2 * 0.015;
    if (spec->dtype == UM_F32)
        return 2 * product_tolerance(UM_F32);
    int roundings = 2 + rounds_when_decoded(spec->down) +
                    rounds_when_decoded(spec->gate_up) * (3 + spec->backward);
    return product_tolerance(spec->dtype) * sqrt(roundings / 2.0);
}

/* So that one wrong element cannot hide in the norm. A token with no expert must be all zeros. */
static bool token_is_right(const moe_details *details, const host_array *out, int64_t token,
                           error_norm *error) {
    enum { WORST_ELEMENT = 16 }; /* in tolerances of the row's root mean square */
    const int64_t hidden = details->spec.hidden;
    const double *wanted = details->out + token * hidden;
    double squares = 0;
    for (int64_t i = 0; i < hidden; i++)
        squares += wanted[i] * wanted[i] / (double)hidden;
    const double allowed = WORST_ELEMENT * tolerance(&details->spec) * sqrt(squares);
    for (int64_t i = 0; i < hidden; i++) {
        float found = array_get(out, token * hidden + i);
        if (!(fabs(found - wanted[i]) <= allowed))
            return fail_because("token %" PRId64 ", output %" PRId64
                                " is %.9g, not %.9g; the row's root mean square is %.3g",
                                token, i, found, wanted[i], sqrt(squares));
        error_add(error, found, wanted[i]);
    }
    return true;
}

/* Each is one sum, whose terms may cancel, so the bound is on their norm. The tolerance is about
 * two standard deviations, and every one of thousands must pass. */
static bool grad_gammas_are_right(const moe_details *details, const host_array *found) {
    for (int64_t pair = 0; pair < found->count; pair++) {
        double wanted = details->grad_gammas[pair], size = details->gamma_sizes[pair];
        double allowed =
            4 * tolerance(&details->spec) * size + product_tolerance(found->dtype) * fabs(wanted);
        if (!(fabs(array_get(found, pair) - wanted) <= allowed))
            return fail_because("grad_gammas[%" PRId64
                                "] is %.9g, not %.9g; its terms' norm is %.3g",
                                pair, array_get(found, pair), wanted, size);
    }
    return true;
}

static bool judge(const test_case *test, const host_array *results) {
    const moe_details *details = test->details;
    error_norm error = {0};
    for (int64_t token = 0; token < details->spec.tokens; token++)
        if (!token_is_right(details, &results[OUT], token, &error))
            return false;
    return require_norm(test->operands[OUT].name, error, tolerance(&details->spec)) &&
           grad_gammas_are_right(details, &results[GRAD_GAMMAS]);
}

static bool cross_check(const test_case *test, const test_run *run) {
    const moe_details *details = test->details;
    const uint32_t weight = 1 << DATA | 1 << SCALES;
    routed_operands places = {
        X, IDS,
        .per_token = 1 << X | 1 << IDS | 1 << GAMMAS | 1 << GRAD_Y | 1 << OUT | 1 << GRAD_GAMMAS,
        .per_expert = weight << GATE_UP | weight << DOWN | 1 << GATE_UP_BIAS | 1 << DOWN_BIAS};
    return law_holds(details->spec.routing, places, test, run);
}

/* One in sixteen is `far` from the rest, either way. */
static host_array new_bias(int32_t dtype, const packed_layout *weight, float size, float far,
                           random_source *random) {
    host_array bias = array_new(dtype, 2, weight->shape);
    for (int64_t i = 0; i < bias.count; i++) {
        float value = random_normal(random) * size;
        array_set(&bias, i, random_below(random, 16) ? value : value + copysignf(far, value));
    }
    return bias;
}

static void add_layer(test_operand *operands, const moe_details *details, random_source *random) {
    const moe_case *spec = &details->spec;
    packed_add(operands + GATE_UP, &details->gate_up, ROLE_INPUT);
    packed_add(operands + DOWN, &details->down, ROLE_INPUT);
    fill_weight(operands + GATE_UP, &details->gate_up, random, 0.1f, spec->dtype);
    fill_weight(operands + DOWN, &details->down, random, 0.1f, spec->dtype);
    /* The far ones clamp h however small its spread. */
    if (spec->gate_up_bias)
        operands[GATE_UP_BIAS] =
            (test_operand){"gate_up_bias", ROLE_INPUT,
                           new_bias(spec->dtype, &details->gate_up, moe_spread(spec) / 4,
                                    spec->silu ? 0 : 15, random)};
    if (spec->down_bias)
        operands[DOWN_BIAS] = (test_operand){
            "down_bias", ROLE_INPUT, new_bias(spec->dtype, &details->down, 0.5f, 0, random)};
}

/* NaN where there is no expert, which a kernel that multiplies by zero would show. */
static host_array new_gammas(const moe_case *spec, const host_array *ids, random_source *random) {
    host_array gammas = array_new_like(ids, spec->gamma_dtype);
    for (int64_t pair = 0; pair < ids->count; pair++)
        array_set(&gammas, pair,
                  expert_of(spec->routing, ids, pair) < 0 ? NAN : random_between(random, 0.2f, 1));
    return gammas;
}

static void add_tokens(test_operand *operands, const moe_case *spec, random_source *random) {
    host_array x = array_new(spec->dtype, 2, (int64_t[]){spec->tokens, spec->hidden});
    host_array ids = routing_ids(spec->routing, spec->tokens, random);
    operands[X] = (test_operand){"x", ROLE_INPUT, x};
    operands[IDS] = (test_operand){"experts", ROLE_INPUT, ids};
    operands[OUT] =
        (test_operand){spec->backward ? "grad_x" : "y", ROLE_OUTPUT, array_new_like(&x, x.dtype)};
    if (spec->gamma_dtype)
        operands[GAMMAS] = (test_operand){"gammas", ROLE_INPUT, new_gammas(spec, &ids, random)};
    if (!spec->backward)
        return;
    operands[GRAD_Y] = (test_operand){"grad_y", ROLE_INPUT, array_new_like(&x, x.dtype)};
    if (!spec->no_grad_gammas)
        operands[GRAD_GAMMAS] =
            (test_operand){"grad_gammas", ROLE_OUTPUT,
                           array_new_like(&ids, spec->gamma_dtype ? spec->gamma_dtype : UM_F32)};
}

static void name_case(test_case *test, const moe_case *spec) {
    snprintf(test->name, sizeof test->name,
             "%s-%s-t%" PRId64 "-h%" PRId64 "-i%" PRId64 "-%s-%s-%s-%s-%s%s%s%s",
             spec->backward ? "backward" : "forward", um_dtype_name(spec->dtype), spec->tokens,
             spec->hidden, spec->inner, encoding_describe(spec->gate_up).text,
             encoding_describe(spec->down).text, routing_describe(spec->routing).text,
             spec->silu ? "silu" : "swiglu", view_name(spec->view),
             spec->gate_up_bias || spec->down_bias ? "-bias" : "",
             spec->gamma_dtype ? "-gammas" : "", spec->may_round ? "-a8" : "");
}

void run_moe_case(test_suite *suite, moe_case spec) {
    if (!spec.down.format)
        spec.down = spec.gate_up;
    const int64_t experts = spec.routing.experts, pairs = spec.tokens * spec.routing.top_k;
    moe_details details = {.spec = spec,
                           .gate_up = {spec.gate_up, 3, {experts, 2 * spec.inner, spec.hidden}},
                           .down = {spec.down, 3, {experts, spec.hidden, spec.inner}}};
    test_case test = {.view = spec.view,
                      .outgrows_reference = 3 * pairs * spec.hidden * spec.inner > REFERENCE_WORK,
                      .flags = spec.may_round ? UM_CALL_8BIT_ACTIVATIONS : 0,
                      .details = &details,
                      .invoke = invoke,
                      .judge = judge,
                      .cross_check = cross_check};
    name_case(&test, &spec);
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    add_layer(test.operands, &details, &random);
    add_tokens(test.operands, &spec, &random);
    moe_draw_and_solve(test.operands, &details, &random);
    suite_run(suite, &test);
    free(details.out);
    free(details.grad_gammas);
    free(details.gamma_sizes);
}
