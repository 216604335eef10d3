/* Products are held to f64 arithmetic on the weights as the reference decodes them. */
#include "linear.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { IN = PACKED_OPERANDS, BIAS, OUT };

/* In multiply-adds. Beyond the first, only a sample of the outputs is computed in f64. */
enum { WHOLE_WORK = 32 << 20, SAMPLE_WORK = 16 << 20, REFERENCE_WORK = 1 << 20 };
enum { NORM_OUTPUTS = 256 }; /* the bound on the norm holds from this many */

typedef struct {
    int64_t index;
    double value, magnitude; /* the sum of the terms, and of their absolute values */
} answer;

typedef struct {
    linear_case spec;
    packed_layout layout;
    int64_t outputs, depth; /* of one token */
    int64_t answer_count;
    answer *answers;
} linear_details;

static const char *const pattern_names[] = {"normal",     "exact",      "nantoken",
                                            "largeinput", "tinyscales", "largescales"};

static double tolerance(int32_t dtype) {
    return dtype == UM_F32 ? 1e-5 : dtype == UM_F16 ? 1e-3 : 5e-3;
}

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const linear_details *details = test->details;
    um_quantized weight = packed_quantized(&details->layout, tensors);
    const um_tensor *in = &tensors[IN], *out = &tensors[OUT];
    const um_tensor *bias = details->spec.bias ? &tensors[BIAS] : NULL;
    if (details->spec.backward)
        return plan ? um_linear_backward_plan(in, &weight, out, call, plan)
                    : um_linear_backward(in, &weight, out, call);
    return plan ? um_linear_plan(in, &weight, bias, out, call, plan)
                : um_linear(in, &weight, bias, out, call);
}

static float rounded(int32_t dtype, float value) {
    if (dtype == UM_F32)
        return value;
    return dtype == UM_F16 ? um_f16_to_f32(um_f32_to_f16(value))
                           : um_bf16_to_f32(um_f32_to_bf16(value));
}

static bool element_is_right(const linear_case *spec, float found, const answer *wanted) {
    if (isnan(wanted->value))
        return isnan(found);
    /* Where f16 is subnormal, even the correctly rounded answer may be outside the bound. */
    if (found == rounded(spec->dtype, (float)wanted->value))
        return true;
    return spec->pattern != LINEAR_EXACT &&
           fabs(found - wanted->value) <= 2 * tolerance(spec->dtype) * wanted->magnitude;
}

static bool judge(const test_case *test, const host_array *results) {
    const linear_details *details = test->details;
    double error = 0, norm = 0;
    int64_t compared = 0;
    for (int64_t i = 0; i < details->answer_count; i++) {
        const answer *wanted = &details->answers[i];
        float found = array_get(&results[OUT], wanted->index);
        if (!element_is_right(&details->spec, found, wanted))
            return fail_because("token %" PRId64 ", output %" PRId64
                                " is %.9g, not %.9g; its terms add up to %.3g in magnitude",
                                wanted->index / details->outputs, wanted->index % details->outputs,
                                found, wanted->value, wanted->magnitude);
        if (isnan(found))
            continue;
        error += (found - wanted->value) * (found - wanted->value);
        norm += wanted->value * wanted->value;
        compared++;
    }
    double allowed = tolerance(details->spec.dtype);
    return compared < NORM_OUTPUTS || sqrt(error) <= allowed * sqrt(norm) ||
           fail_because("the error's norm is %.3g of the answer's; %g is allowed",
                        sqrt(error / norm), allowed);
}

/* A sample begins with a diagonal, so that it meets every token and every output. */
static void choose_answers(linear_details *details, random_source *random) {
    int64_t m = details->spec.m, outputs = details->outputs, diagonal = um_max(m, outputs);
    bool whole = m * outputs * details->depth <= WHOLE_WORK || m == 1;
    details->answer_count = whole ? m * outputs : diagonal + SAMPLE_WORK / details->depth;
    details->answers = allocate_zeroed(details->answer_count * (int64_t)sizeof(answer));
    for (int64_t i = 0; i < details->answer_count; i++) {
        int64_t token = i < diagonal ? i % m : random_below(random, m);
        details->answers[i].index = whole ? i : token * outputs + i % outputs;
    }
}

static void compute_answers(const test_case *test, const linear_details *details) {
    const host_array *given = &test->operands[IN].array;
    host_array in = array_new_like(given, UM_F32);
    host_array weight = packed_decode(test, &details->layout, UM_F32);
    for (int64_t i = 0; i < in.count; i++)
        array_set(&in, i, array_get(given, i));
    int64_t k = details->spec.k;
    int64_t step = details->spec.backward ? k : 1, output_step = details->spec.backward ? 1 : k;
    const float *x = in.values, *w = weight.values;
    for (int64_t i = 0; i < details->answer_count; i++) {
        answer *wanted = &details->answers[i];
        int64_t token = wanted->index / details->outputs, output = wanted->index % details->outputs;
        double sum = details->spec.bias ? array_get(&test->operands[BIAS].array, output) : 0;
        double magnitude = fabs(sum);
        for (int64_t d = 0; d < details->depth; d++) {
            double term =
                (double)x[token * details->depth + d] * w[output * output_step + d * step];
            sum += term;
            magnitude += fabs(term);
        }
        wanted->value = sum;
        wanted->magnitude = magnitude;
    }
    free(in.values);
    free(weight.values);
}

/* Only codes whose values are 0 or a power of two, and scales that are powers of two. */
static void fill_exact_weight(const test_case *test, int32_t format, random_source *random) {
    static const uint8_t nf4_codes[] = {0, 7, 15, 0, 7, 15, 0, 15};
    static const uint8_t fp4_codes[] = {0, 3, 5, 7, 8, 11, 13, 15};
    const uint8_t *codes = format == UM_NF4 ? nf4_codes : fp4_codes;
    const host_array *data = &test->operands[DATA].array, *scales = &test->operands[SCALES].array;
    uint8_t *bytes = data->values;
    for (int64_t i = 0; i < data->count; i++)
        bytes[i] = (uint8_t)(codes[bytes[i] >> 4 & 7] << 4 | codes[bytes[i] & 7]);
    for (int64_t i = 0; i < scales->count; i++)
        array_set(scales, i, ldexpf(1, -(int)random_below(random, 4)));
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

static void fill_activations(const host_array *array, random_source *random, bool exact,
                             float size) {
    for (int64_t i = 0; i < array->count; i++)
        array_set(array, i,
                  exact ? (float)(random_below(random, 9) - 4) : random_normal(random) * size);
}

static host_array new_tokens(const linear_case *spec, int64_t width) {
    if (spec->batch)
        return array_new(spec->dtype, 3, (int64_t[]){spec->batch, spec->m / spec->batch, width});
    return array_new(spec->dtype, 2, (int64_t[]){spec->m, width});
}

static void add_operands(test_case *test, const linear_details *details, random_source *random) {
    const linear_case *spec = &details->spec;
    test_operand *operands = test->operands;
    sizes size = sizes_of(spec);
    bool exact = spec->pattern == LINEAR_EXACT;
    packed_add(test, &details->layout, ROLE_INPUT);
    packed_fill(test, random, size.scale);
    if (exact)
        fill_exact_weight(test, spec->encoding.format, random);

    host_array in = new_tokens(spec, details->depth);
    fill_activations(&in, random, exact, size.input);
    if (spec->view == VIEW_REPEATED)
        array_repeat_first(&in);
    if (spec->pattern == LINEAR_NAN_TOKEN) {
        array_set(&in, details->depth, NAN);
        array_set(&in, 2 * details->depth - 1, NAN);
    }
    operands[IN] = (test_operand){"the input", ROLE_INPUT, in};
    operands[OUT] = (test_operand){"the output", ROLE_OUTPUT, new_tokens(spec, details->outputs)};
    if (spec->bias) {
        operands[BIAS] = (test_operand){"bias", ROLE_INPUT, array_new_flat(spec->dtype, spec->n)};
        fill_activations(&operands[BIAS].array, random, exact, 4 * size.input * size.scale);
    }
}

void run_linear_case(test_suite *suite, linear_case spec) {
    linear_details details = {.spec = spec,
                              .layout = {spec.encoding, 2, {spec.n, spec.k}},
                              .outputs = spec.backward ? spec.k : spec.n,
                              .depth = spec.backward ? spec.n : spec.k};
    test_case test = {.view = spec.view,
                      .outgrows_reference = spec.m * spec.n * spec.k > REFERENCE_WORK,
                      .details = &details,
                      .invoke = invoke,
                      .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-%s-m%" PRId64 "-n%" PRId64 "-k%" PRId64 "-%s-%s-%s%s",
             spec.backward ? "backward" : "forward", um_dtype_name(spec.dtype), spec.m, spec.n,
             spec.k, encoding_describe(spec.encoding).text, pattern_names[spec.pattern],
             view_name(spec.view), spec.bias ? "-bias" : "");
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    add_operands(&test, &details, &random);
    choose_answers(&details, &random);
    compute_answers(&test, &details);
    suite_run(suite, &test);
    free(details.answers);
}
