/* A decoder's steps are held to the reference, which tests/python holds to PyTorch's f64. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "suite.h"

enum { IN, OUT, RESIDUAL, WEIGHT, POSITIONS, KEYS, VALUES, COS, SIN, OPERANDS };
typedef enum { NORM, ADD_AND_NORM, GATE, ROTATE } step;

static const char *const step_names[] = {"norm", "add-and-norm", "gate", "rotate"};
static const float epsilon = 1e-5f;

typedef struct {
    step step;
    int64_t rows, width; /* rows are a batch's tokens */
    view_kind view;
    float size; /* of the values, if not 1 */
    bool has_nan;
    int64_t batch, query_heads, key_heads, length;
    bool strays; /* some positions are outside the cache */
} decoder_case;

static um_status invoke(const test_case *test, const um_tensor *t, const um_call *call,
                        um_plan *plan) {
    const decoder_case *spec = test->details;
    const um_rotary_cache cache = {sizeof cache, 0, t[KEYS], t[VALUES], t[COS], t[SIN]};
    if (spec->step == ROTATE)
        return plan ? um_rotate_heads_plan(&t[IN], &t[POSITIONS], &cache, &t[OUT], call, plan)
                    : um_rotate_heads(&t[IN], &t[POSITIONS], &cache, &t[OUT], call);
    if (spec->step == GATE)
        return plan ? um_gated_silu_plan(&t[IN], &t[OUT], call, plan)
                    : um_gated_silu(&t[IN], &t[OUT], call);
    return plan ? um_rms_norm_plan(&t[IN], &t[RESIDUAL], &t[WEIGHT], epsilon, &t[OUT], call, plan)
                : um_rms_norm(&t[IN], &t[RESIDUAL], &t[WEIGHT], epsilon, &t[OUT], call);
}

/* Within f32's own errors, and then perhaps rounded the other way. */
static bool require_close(const char *name, const host_array *found, const host_array *wanted) {
    for (int64_t i = 0; i < wanted->count; i++) {
        const float own = array_get(found, i), right = array_get(wanted, i);
        const float slack = 2e-6f * (1 + fabsf(right));
        if (isnan(right) ? !isnan(own)
                         : !(own >= rounded(found->dtype, right - slack) &&
                             own <= rounded(found->dtype, right + slack)) &&
                               own != neighbour(found->dtype, right, 1) &&
                               right != neighbour(found->dtype, own, 1))
            return fail_because("%s[%" PRId64 "] is %.9g, not %.9g", name, i, own, right);
    }
    return true;
}

static bool judge(const test_case *test, const host_array *results) {
    host_array wanted[MAX_OPERANDS] = {0};
    for (int i = 0; i < OPERANDS; i++) {
        const host_array *given = &test->operands[i].array;
        if (!given->dtype)
            continue;
        wanted[i] = array_new_like(given, given->dtype);
        memcpy(wanted[i].values, given->values, (size_t)array_bytes(given));
    }
    run_reference(test, wanted);
    bool passed = true;
    for (int i = 0; i < OPERANDS; i++) {
        const test_operand *operand = &test->operands[i];
        if (passed && operand->role != ROLE_INPUT)
            passed = (i == RESIDUAL || i == VALUES ? require_same_bits : require_close)(
                operand->name, &results[i], &wanted[i]);
        free(wanted[i].values);
    }
    return passed;
}

static host_array normal(random_source *random, float size, host_array array) {
    for (int64_t i = 0; i < array.count; i++)
        array_set(&array, i, size * random_normal(random));
    return array;
}

static void add_rows(test_case *test, int32_t dtype, random_source *random) {
    const decoder_case *spec = test->details;
    const float size = spec->size ? spec->size : 1;
    const int64_t shape[] = {spec->rows, spec->width};
    const int64_t in_shape[] = {spec->rows, spec->width << (spec->step == GATE)};
    test_operand *operands = test->operands;
    operands[IN] =
        (test_operand){"x", ROLE_INPUT, normal(random, size, array_new(dtype, 2, in_shape))};
    operands[OUT] = (test_operand){"out", ROLE_OUTPUT, array_new(dtype, 2, shape)};
    if (spec->step != GATE)
        operands[WEIGHT] = (test_operand){"weight", ROLE_INPUT,
                                          normal(random, 1, array_new_flat(dtype, spec->width))};
    if (spec->step == ADD_AND_NORM)
        operands[RESIDUAL] = (test_operand){"residual", ROLE_IN_OUT,
                                            normal(random, size, array_new(dtype, 2, shape))};
}

static void add_heads(test_case *test, int32_t dtype, random_source *random) {
    const decoder_case *spec = test->details;
    const int64_t heads[] = {spec->batch, spec->rows, spec->query_heads + 2 * spec->key_heads,
                             spec->width};
    const int64_t queries[] = {spec->batch, spec->query_heads, spec->rows, spec->width};
    const int64_t cache[] = {spec->batch, spec->key_heads, spec->length, spec->width};
    const int64_t angles[] = {spec->length, spec->width / 2};
    test_operand *operands = test->operands;
    operands[IN] =
        (test_operand){"heads", ROLE_INPUT, normal(random, 1, array_new(dtype, 4, heads))};
    operands[OUT] = (test_operand){"queries", ROLE_OUTPUT, array_new(dtype, 4, queries)};
    for (int i = 0; i < 2; i++) {
        operands[KEYS + i] = (test_operand){i ? "values" : "keys", ROLE_IN_OUT,
                                            normal(random, 1, array_new(dtype, 4, cache))};
        operands[COS + i] = (test_operand){i ? "sin" : "cos", ROLE_INPUT,
                                           normal(random, 0.3f, array_new(UM_F32, 2, angles))};
    }
    const host_array positions = array_new_flat(UM_I64, spec->rows);
    const int64_t strays[] = {-1, spec->length, INT64_MIN, INT64_MAX, (int64_t)1 << 32};
    for (int64_t i = 0; i < spec->rows; i++)
        array_set_integer(&positions, i,
                          spec->strays && i % 2 ? strays[i / 2] : spec->length - 1 - i);
    operands[POSITIONS] = (test_operand){"positions", ROLE_INPUT, positions};
}

static void run(test_suite *suite, decoder_case spec, int32_t dtype) {
    test_case test = {.view = spec.view, .details = &spec, .invoke = invoke, .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "x%" PRId64 "-%s", step_names[spec.step],
             um_dtype_name(dtype), spec.rows, spec.width, view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    (spec.step == ROTATE ? add_heads : add_rows)(&test, dtype, &random);
    if (spec.has_nan)
        array_set(&test.operands[IN].array, spec.width + 1, NAN);
    suite_run(suite, &test);
}

static const decoder_case cases[] = {
    {NORM, 0, 8},
    {ADD_AND_NORM, 2, 0},
    {NORM, 1, 1},
    {NORM, 3, 2056, VIEW_SHIFTED, .size = 1e-3f},
    {NORM, 3, 771, VIEW_TRANSPOSED, .has_nan = true},
    {ADD_AND_NORM, 2, 6152, VIEW_ALIGNED_16, .size = 5000},
    {ADD_AND_NORM, 3, 64, VIEW_PADDED, .has_nan = true},
    {ADD_AND_NORM, 2, 1301, VIEW_REVERSED},
    {GATE, 2, 0},
    {GATE, 3, 1032, VIEW_PADDED, .has_nan = true},
    {GATE, 5, 259, VIEW_GAPPED, .size = 30},
    {ROTATE, 0, 4, .batch = 1, 2, 1, 3},
    {ROTATE, 1, 128, VIEW_SHIFTED, .batch = 2, 4, 2, 5, .has_nan = true},
    {ROTATE, 10, 22, VIEW_TRANSPOSED, .batch = 3, 2, 1, 10, .strays = true},
    {ROTATE, 2, 2, .batch = 2, 0, 3, 4},
    {ROTATE, 3, 6, .batch = 1, 1, 0, 3},
    {ROTATE, 1, 16, .batch = 1, 1, 1, 0},
};

static const decoder_case full_cases[] = {
    {ADD_AND_NORM, 300, 4096},
    {NORM, 2, 1000003},
    {GATE, 70, 14336},
    {ROTATE, 33, 128, .batch = 4, 32, 8, 100},
};

void test_decoder(test_suite *suite) {
    static const int32_t dtypes[] = {UM_BF16, UM_F16, UM_F32};
    suite_begin(suite, "decoder", um_decoder_kernel_name);
    for (int d = 0; d < UM_COUNT(dtypes); d++) {
        for (int i = 0; i < UM_COUNT(cases); i++)
            run(suite, cases[i], dtypes[d]);
        for (int i = 0; suite->full && i < UM_COUNT(full_cases); i++)
            run(suite, full_cases[i], dtypes[d]);
    }
    suite_end(suite);
}
