/* Casts to and from float4 give the nearest value, as a search of all sixteen finds it. */
#include <inttypes.h>
#include <stdio.h>

#include "small_float_model.h"
#include "suite.h"

enum { SOURCE, OUT };

typedef struct {
    int32_t from, to;
    int64_t rows, columns; /* of values; no rows stands for one dimension */
    view_kind view;
} cast_case;

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    return plan ? um_cast_plan(&tensors[SOURCE], &tensors[OUT], call, plan)
                : um_cast(&tensors[SOURCE], &tensors[OUT], call);
}

static host_array new_values(const cast_case *spec, int32_t dtype) {
    int64_t columns = dtype == UM_E2M1_X2 ? spec->columns / 2 : spec->columns;
    return spec->rows ? array_new(dtype, 2, (int64_t[]){spec->rows, columns})
                      : array_new_flat(dtype, columns);
}

static float load_value(const host_array *array, int64_t index) {
    const uint8_t *bytes = array->values;
    if (array->dtype < UM_E2M1)
        return array_get(array, index);
    int code = array->dtype == UM_E2M1 ? bytes[index] : bytes[index / 2] >> index % 2 * 4;
    return model_value(E2M1_MODEL, code & 15);
}

static void store_value(const host_array *array, int64_t index, float value) {
    uint8_t *bytes = array->values;
    if (array->dtype < UM_E2M1)
        array_set(array, index, value);
    else if (array->dtype == UM_E2M1)
        bytes[index] = (uint8_t)model_nearest(E2M1_MODEL, value);
    else
        bytes[index / 2] |= (uint8_t)(model_nearest(E2M1_MODEL, value) << index % 2 * 4);
}

/* In turn: any bits at all, a multiple of 1/4, which every tie is, and the number beside one. */
static void fill_source(const host_array *source, random_source *random) {
    static const float special[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0f, 0x1p-133f, -0x1p-24f};
    uint8_t *bytes = source->values;
    random_fill_bytes(random, source);
    for (int64_t i = 0; i < source->count && source->dtype == UM_E2M1; i++)
        bytes[i] &= 15;
    for (int64_t i = 0; i < source->count && source->dtype < UM_E2M1; i++) {
        float quarters = (float)(i / 4 % 29 + 1) * (i / 116 % 2 ? -0.25f : 0.25f);
        if (i % 4)
            array_set(source, i, neighbour(source->dtype, quarters, (int)(i % 4) - 2));
        else if (i / 4 < UM_COUNT(special))
            array_set(source, i, special[i / 4]);
    }
}

static void run(test_suite *suite, cast_case spec) {
    test_case test = {.view = spec.view, .invoke = invoke, .judge = judge_same_bits};
    int64_t count = um_max(spec.rows, 1) * spec.columns;
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "-%s", um_dtype_name(spec.from),
             um_dtype_name(spec.to), count, view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    host_array source = new_values(&spec, spec.from), wanted = new_values(&spec, spec.to);
    fill_source(&source, &random);
    if (spec.view == VIEW_REPEATED)
        array_repeat_first(&source);
    for (int64_t i = 0; i < count; i++)
        store_value(&wanted, i, load_value(&source, i));
    test.operands[SOURCE] = (test_operand){"source", ROLE_INPUT, source};
    test.operands[OUT] = (test_operand){"out", ROLE_OUTPUT, wanted};
    suite_run(suite, &test);
}

static void run_pair(test_suite *suite, int32_t from, int32_t to, int turn) {
    static const int64_t lengths[] = {0, 1, 3, 17, 255};
    bool even = from == UM_E2M1_X2 || to == UM_E2M1_X2;
    run(suite, (cast_case){from, to, 0, lengths[turn % 5] * (1 + even)});
    run(suite, (cast_case){from, to, 0, (suite->full ? 70001 : 2305) + even});
    run(suite, (cast_case){from, to, 7, 33 + even, (view_kind)(VIEW_SHIFTED + turn % 7)});
}

void test_cast(test_suite *suite) {
    static const int32_t dtypes[] = {UM_F32, UM_F16, UM_BF16, UM_E2M1, UM_E2M1_X2};
    int turn = 0;
    suite_begin(suite, "cast", NULL);
    for (int from = 0; from < UM_COUNT(dtypes); from++)
        for (int to = 0; to < UM_COUNT(dtypes); to++)
            if (from != to && um_max(dtypes[from], dtypes[to]) >= UM_E2M1)
                run_pair(suite, dtypes[from], dtypes[to], turn++);
    suite_end(suite);
}
