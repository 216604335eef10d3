/* The 8-bit blockwise codec gives the reference's bits, and no entry is nearer than a code's. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "maps.h"
#include "suite.h"

enum { VALUES, MAP, CODES, SCALES, NON_FINITE };

typedef enum { NORMAL, TIES, EDGES } data_kind;

typedef struct {
    int32_t dtype, block;
    int64_t rows, columns;
    map_kind map;
    data_kind data;
    view_kind view;
} blockwise_case;

static um_status encode(const test_case *test, const um_tensor *t, const um_call *call,
                        um_plan *plan) {
    const int32_t block = ((const blockwise_case *)test->details)->block;
    return plan ? um_quantize_blockwise_plan(&t[VALUES], &t[MAP], block, &t[CODES], &t[SCALES],
                                             &t[NON_FINITE], call, plan)
                : um_quantize_blockwise(&t[VALUES], &t[MAP], block, &t[CODES], &t[SCALES],
                                        &t[NON_FINITE], call);
}

static um_status decode(const test_case *test, const um_tensor *t, const um_call *call,
                        um_plan *plan) {
    const int32_t block = ((const blockwise_case *)test->details)->block;
    return plan ? um_dequantize_blockwise_plan(&t[CODES], &t[SCALES], &t[MAP], block, &t[VALUES],
                                               call, plan)
                : um_dequantize_blockwise(&t[CODES], &t[SCALES], &t[MAP], block, &t[VALUES], call);
}

/* Every midpoint and the two numbers on each side of it, in blocks whose scale is 1. */
static float tie_value(const blockwise_case *spec, int64_t index) {
    const int code = (int)(index / 5 % 255), steps = (int)(index % 5) - 2;
    const float cut = (map_entry(spec->map, code) + map_entry(spec->map, code + 1)) * 0.5f;
    if (index % spec->block == spec->block - 1 || fabsf(cut) >= 1)
        return 1;
    return cut == 0 ? (float)steps * 0x1p-30f : neighbour(UM_F32, cut, steps);
}

/* A block of each kind in turn; those after the third are ordinary but for one value. */
static float edge_value(const blockwise_case *spec, int64_t index, float ordinary) {
    static const float odd[] = {0, NAN, 0x1p-130f, NAN, INFINITY, -INFINITY, 0x1p127f, -0.0f, 0};
    const int64_t kind = index / spec->block % UM_COUNT(odd);
    return kind < 3 || index % spec->block == 5 ? odd[kind] : ordinary;
}

static void fill_source(const blockwise_case *spec, const host_array *source,
                        random_source *random) {
    for (int64_t i = 0; i < source->count; i++) {
        const float ordinary =
            ldexpf(random_normal(random), i % 2 ? 0 : -(int)random_below(random, 28));
        array_set(source, i,
                  spec->data == TIES    ? tie_value(spec, i)
                  : spec->data == EDGES ? edge_value(spec, i, ordinary)
                                        : ordinary);
    }
}

static bool judge_codes(const test_case *test, const host_array *results) {
    const blockwise_case *spec = test->details;
    const host_array *source = &test->operands[VALUES].array, *map = &test->operands[MAP].array;
    const uint8_t *codes = results[CODES].values;
    bool finite = true;
    for (int64_t i = 0; i < source->count; i++) {
        const float x = array_get(source, i), v = x / array_get(&results[SCALES], i / spec->block);
        finite &= isfinite(x) != 0;
        const float error = fabsf(v - array_get(map, codes[i]));
        for (int code = codes[i] - 1; code <= codes[i] + 1 && spec->data != EDGES; code++)
            if (code >= 0 && code < 256 &&
                fabsf(v - array_get(map, code)) < error - 1e-6f * fabsf(v))
                return fail_because("%g at %" PRId64 " is nearer to code %d than to %d", v, i, code,
                                    codes[i]);
    }
    if (array_integer(&results[NON_FINITE], 0) != !finite)
        return fail_because("non_finite is not %d", !finite);
    return require_same_bits("codes", &results[CODES], &test->operands[CODES].array) &&
           require_same_bits("scales", &results[SCALES], &test->operands[SCALES].array);
}

static void prepare_encoding(test_case *test, random_source *random) {
    test_operand *operands = test->operands;
    fill_source(test->details, &operands[VALUES].array, random);
    run_reference(test, (host_array[MAX_OPERANDS]){operands[VALUES].array, operands[MAP].array,
                                                   operands[CODES].array, operands[SCALES].array});
    operands[NON_FINITE] = (test_operand){"non_finite", ROLE_IN_OUT, array_new_flat(UM_I32, 1)};
}

static void prepare_decoding(test_case *test, random_source *random) {
    const blockwise_case *spec = test->details;
    const host_array *codes = &test->operands[CODES].array, *scales = &test->operands[SCALES].array;
    random_fill_bytes(random, codes);
    for (int64_t i = 0; i < scales->count; i++)
        array_set(scales, i, i % 7 == 3 ? 0 : ldexpf(random_between(random, 1, 2), (int)(i % 20)));
    for (int64_t i = 0; i < codes->count; i++)
        array_set(&test->operands[VALUES].array, i,
                  map_entry(spec->map, ((const uint8_t *)codes->values)[i]) *
                      array_get(scales, i / spec->block));
}

static void run(test_suite *suite, bool decodes, blockwise_case spec) {
    test_case test = {.view = spec.view,
                      .details = &spec,
                      .invoke = decodes ? decode : encode,
                      .judge = decodes ? judge_same_bits : judge_codes};
    snprintf(test.name, sizeof test.name, "%s-b%d-%" PRId64 "x%" PRId64 "-map%d-data%d-%s",
             um_dtype_name(spec.dtype), spec.block, spec.rows, spec.columns, spec.map, spec.data,
             view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    const host_array values = array_new(spec.dtype, 2, (int64_t[]){spec.rows, spec.columns});
    const operand_role encoded = decodes ? ROLE_INPUT : ROLE_OUTPUT;
    test.operands[VALUES] = (test_operand){"values", decodes ? ROLE_OUTPUT : ROLE_INPUT, values};
    test.operands[MAP] = (test_operand){"map", ROLE_INPUT, map_new(spec.map)};
    test.operands[CODES] = (test_operand){"codes", encoded, array_new_like(&values, UM_U8)};
    test.operands[SCALES] = (test_operand){
        "scales", encoded, array_new_flat(UM_F32, um_ceil_div(values.count, spec.block))};
    (decodes ? prepare_decoding : prepare_encoding)(&test, &random);
    suite_run(suite, &test);
}

static void run_all(test_suite *suite, bool decodes) {
    static const int64_t lengths[] = {0, 1, 7, 9, 31, 4097};
    suite_begin(suite, decodes ? "blockwise_decode" : "blockwise_encode", um_blockwise_kernel_name);
    for (int i = 0; i < 8; i++)
        run(suite, decodes,
            (blockwise_case){UM_F32 + i % 3, 32 << i, 3, 1667 + i, (map_kind)(i % MAP_KINDS),
                             NORMAL, (view_kind)(i % VIEW_REPEATED)});
    for (int i = 0; i < UM_COUNT(lengths); i++)
        run(suite, decodes, (blockwise_case){UM_F32 + i % 3, 64, 1, lengths[i]});
    for (map_kind map = 0; map < MAP_KINDS && !decodes; map++) {
        run(suite, false, (blockwise_case){UM_F32, 256, 1, 2560, map, TIES});
        run(suite, false, (blockwise_case){UM_F32 + (int)map % 3, 64, 1, 609, map, EDGES});
    }
    run(suite, decodes, (blockwise_case){UM_BF16, 4096, 1, suite->full ? 5000003 : 70001});
    suite_end(suite);
}

void test_blockwise(test_suite *suite) {
    run_all(suite, false);
    run_all(suite, true);
}
