/* Both directions are held to the layout's formula, so each undoes the other. */
#include <inttypes.h>
#include <stdio.h>

#include "packed.h"

enum { PLAIN_SCALES, SWIZZLED };

typedef struct {
    int32_t ndim;
    int64_t shape[3];
    view_kind view;
    bool stays_plain, undoes;
} swizzle_case;

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const swizzle_case *spec = test->details;
    const um_tensor *scales = &tensors[PLAIN_SCALES], *swizzled = &tensors[SWIZZLED];
    int32_t layout = spec->stays_plain ? UM_SCALES_PLAIN : UM_SCALES_CDNA4;
    if (spec->undoes)
        return plan ? um_unswizzle_scales_plan(swizzled, layout, scales, call, plan)
                    : um_unswizzle_scales(swizzled, layout, scales, call);
    return plan ? um_swizzle_scales_plan(scales, layout, swizzled, call, plan)
                : um_swizzle_scales(scales, layout, swizzled, call);
}

static void run(test_suite *suite, swizzle_case spec) {
    test_case test = {
        .view = spec.view, .details = &spec, .invoke = invoke, .judge = judge_same_bits};
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "x%" PRId64 "x%" PRId64 "-%s",
             spec.undoes ? "from" : "to", spec.stays_plain ? "plain" : "cdna4", spec.shape[0],
             spec.shape[1], spec.ndim == 3 ? spec.shape[2] : 1, view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    host_array scales = array_new(UM_U8, spec.ndim, spec.shape);
    host_array swizzled =
        spec.stays_plain ? array_new_like(&scales, UM_U8) : cdna4_new(spec.ndim, spec.shape);
    random_fill_bytes(&random, &scales);
    if (spec.undoes) /* padding is written as zeros, but never read */
        random_fill_bytes(&random, &swizzled);
    int64_t rows = spec.shape[spec.ndim - 2], columns = spec.shape[spec.ndim - 1];
    for (int64_t i = 0; i < scales.count; i++)
        ((uint8_t *)swizzled.values)[spec.stays_plain ? i : cdna4_place(rows, columns, i)] =
            ((const uint8_t *)scales.values)[i];
    test.operands[PLAIN_SCALES] =
        (test_operand){"scales", spec.undoes ? ROLE_OUTPUT : ROLE_INPUT, scales};
    test.operands[SWIZZLED] =
        (test_operand){"swizzled", spec.undoes ? ROLE_INPUT : ROLE_OUTPUT, swizzled};
    suite_run(suite, &test);
}

static const swizzle_case cases[] = {
    {2, {0, 5}},
    {2, {5, 0}},
    {3, {0, 33, 9}},
    {2, {1, 1}},
    {2, {32, 8}},
    {2, {31, 7}},
    {2, {33, 9}},
    {2, {17, 300}},
    {3, {3, 64, 16}},
    {3, {2, 100, 90}},
    {3, {40, 1, 1}},
    {3, {2, 33, 5}, .stays_plain = true},
    {2, {0, 3}, .stays_plain = true},
    {2, {35, 11}, VIEW_SHIFTED},
    {3, {2, 35, 11}, VIEW_TRANSPOSED},
    {3, {2, 16, 3}, VIEW_REVERSED},
    {2, {40, 12}, VIEW_PADDED},
    {2, {9, 6}, VIEW_GAPPED, .stays_plain = true},
};

static void run_both_ways(test_suite *suite, swizzle_case spec) {
    run(suite, spec);
    spec.undoes = true;
    run(suite, spec);
}

void test_swizzle(test_suite *suite) {
    suite_begin(suite, "swizzle", NULL);
    for (int i = 0; i < UM_COUNT(cases); i++)
        run_both_ways(suite, cases[i]);
    if (suite->full)
        run_both_ways(suite, (swizzle_case){3, {4, 5760, 90}});
    suite_end(suite);
}
