/* Decoding is exact, except that a subnormal product may flush to zero. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "weights.h"

enum { OUT = PACKED_OPERANDS };

typedef struct {
    int32_t dtype;
    encoding encoding;
    int64_t rows, columns; /* no rows stands for one dimension */
    view_kind view;
    bool any_scale; /* scales of every size and sign, NaN and infinity included */
} dequantize_case;

typedef struct {
    packed_layout layout;
    host_array wanted, products; /* the products are f32, and absent if none is subnormal */
} dequantize_details;

static const int32_t dtypes[] = {UM_F32, UM_F16, UM_BF16};

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const dequantize_details *details = test->details;
    um_quantized q = packed_quantized(&details->layout, tensors);
    return plan ? um_dequantize_plan(&q, &tensors[OUT], call, plan)
                : um_dequantize(&q, &tensors[OUT], call);
}

static bool judge(const test_case *test, const host_array *results) {
    const dequantize_details *details = test->details;
    const host_array *out = &results[OUT], *wanted = &details->wanted;
    for (int64_t i = 0; (i = array_difference(out, wanted, i)) >= 0; i++) {
        bool flushed = details->products.dtype && array_get(out, i) == 0 &&
                       fpclassify(array_get(&details->products, i)) == FP_SUBNORMAL;
        if (!flushed)
            return fail_because("out[%" PRId64 "] has bits %#" PRIx64 ", not %#" PRIx64, i,
                                array_bits(out, i), array_bits(wanted, i));
    }
    return true;
}

static void fill_any_scale(const host_array *scales, random_source *random) {
    /* The last four put a code of 1 halfway between two f16, then two bf16. */
    static const float special[] = {0,          -0.0f,      NAN,       INFINITY,  -INFINITY,
                                    FLT_MAX,    -FLT_MAX,   FLT_MIN,   0x1p-140f, 0x1p-124f,
                                    65504,      65520,      0x1p-14f,  0x1p-24f,  0x1p-25f,
                                    0x1.002p0f, 0x1.006p0f, 0x1.01p0f, 0x1.03p0f};
    for (int64_t i = 0; i < scales->count; i++) {
        int exponent =
            (int)(i % 2 ? random_below(random, 48) - 28 : random_below(random, 276) - 150);
        array_set(scales, i,
                  i < UM_COUNT(special) ? special[i] : ldexpf(random_normal(random), exponent));
    }
}

/* Every code meets every scale: each of 256 rows has one scale, and all the codes. */
static void fill_every_microscale(const test_operand *operands, const packed_layout *layout) {
    uint8_t *data = operands[DATA].array.values;
    int64_t blocks = packed_blocks(layout);
    for (int64_t i = 0; i < operands[DATA].array.count; i++)
        data[i] = (uint8_t)(has_byte_codes(layout->encoding) ? i : i * 0x11 + 1);
    for (int64_t block = 0; block < blocks; block++)
        *packed_microscale(operands, layout, block) = (uint8_t)(block * layout->shape[0] / blocks);
}

static void run(test_suite *suite, dequantize_case spec) {
    dequantize_details details = {.layout = {spec.encoding,
                                             spec.rows ? 2 : 1,
                                             {spec.rows ? spec.rows : spec.columns, spec.columns}}};
    int64_t count = um_max(spec.rows, 1) * spec.columns;
    test_case test = {.view = spec.view,
                      .outgrows_reference = count > REFERENCE_WORK,
                      .details = &details,
                      .invoke = invoke,
                      .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "-%s%s", um_dtype_name(spec.dtype),
             encoding_describe(spec.encoding).text, count, view_name(spec.view),
             spec.any_scale ? "-anyscale" : "");
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    packed_add(test.operands, &details.layout, ROLE_INPUT);
    fill_weight(test.operands, &details.layout, &random, 0.1f, UM_F32);
    if (spec.view == VIEW_REPEATED)
        array_repeat_first(&test.operands[SCALES].array);
    if (spec.any_scale) {
        if (is_microscaled(spec.encoding))
            fill_every_microscale(test.operands, &details.layout);
        else
            fill_any_scale(&test.operands[SCALES].array, &random);
        details.products = packed_decode(test.operands, &details.layout, UM_F32);
    }
    details.wanted = packed_decode(test.operands, &details.layout, spec.dtype);
    test.operands[OUT] = (test_operand){"out", ROLE_OUTPUT, details.wanted};
    suite_run(suite, &test);
    free(details.products.values);
}

static void run_blocks(test_suite *suite) {
    for (int shift = 5; shift <= 12; shift++)
        for (int d = 0; d < UM_COUNT(dtypes); d++)
            for (int32_t format = UM_NF4; format <= UM_FP4; format++) {
                int32_t block = 1 << shift;
                encoding as = {format, block, (scale_kind)((shift + d + format) % 3)};
                int64_t tail = format == UM_NF4 ? block / 2 + 1 + d : 0;
                run(suite, (dequantize_case){dtypes[d], as, .columns = 8192 + block + tail});
            }
}

static void run_lengths(test_suite *suite) {
    static const int64_t lengths[] = {0,  1,   2,    7,     31,    33,    63,    64,
                                      65, 127, 1001, 16383, 16384, 16385, 50001, 300301};
    for (int i = 0; i < UM_COUNT(lengths); i++)
        for (scale_kind scales = PLAIN; scales <= NESTED; scales++)
            run(suite, (dequantize_case){dtypes[(i + scales) % 3],
                                         {i % 2 ? UM_FP4 : UM_NF4, 64, scales},
                                         .columns = lengths[i]});
}

static const encoding microscaled_encodings[] = {MXFP4(PLAIN),        MXFP4(CDNA4), NVFP4(PLAIN),
                                                 NVFP4(SCALED_CDNA4), E4M3(PLAIN),  E5M2(CDNA4)};

static void run_microscaled(test_suite *suite, encoding as, int turn) {
    static const int64_t shapes[][2] = {{3, 0}, {1, 1}, {33, 9}, {70, 11}, {2, 515}};
    for (int i = 0; i < UM_COUNT(shapes); i++)
        run(suite,
            (dequantize_case){dtypes[(i + turn) % 3], as, shapes[i][0], shapes[i][1] * as.block});
    for (int d = 0; d < UM_COUNT(dtypes); d++)
        run(suite, (dequantize_case){dtypes[d], as, 256, has_byte_codes(as) ? 256 : 32,
                                     .any_scale = true});
    if (!is_swizzled(as))
        run(suite, (dequantize_case){dtypes[turn % 3], as, .columns = 67 * as.block});
    for (view_kind view = VIEW_SHIFTED + turn % 3; view <= VIEW_REPEATED; view += 3)
        run(suite, (dequantize_case){dtypes[turn % 3], as, 17, 96, .view = view});
    if (suite->full)
        run(suite, (dequantize_case){dtypes[(turn + 2) % 3], as, 1001, 2880});
}

static const dequantize_case full_cases[] = {
    {UM_BF16, {UM_NF4, 64, NESTED}, 4096, .columns = 4096},
    {UM_F16, {UM_FP4, 128, PLAIN}, 2880, .columns = 2881},
    {UM_F32, {UM_NF4, 32, NESTED_OWN_MAP}, 1025, .columns = 4099},
    {UM_BF16, {UM_NF4, 4096, NESTED}, 1100, .columns = 4097},
    {UM_F16, {UM_NF4, 64, PLAIN}, 1024, 2048, .view = VIEW_TRANSPOSED},
};

void test_dequantize(test_suite *suite) {
    suite_begin(suite, "dequantize", um_dequantize_kernel_name);
    run_blocks(suite);
    run_lengths(suite);
    for (int i = 0; i < UM_COUNT(microscaled_encodings); i++)
        run_microscaled(suite, microscaled_encodings[i], i);
    for (int d = 0; d < UM_COUNT(dtypes); d++)
        for (int32_t format = UM_NF4; format <= UM_FP4; format++)
            run(suite, (dequantize_case){
                           dtypes[d], {format, 64, PLAIN}, .columns = 20001, .any_scale = true});
    for (view_kind view = VIEW_SHIFTED; view <= VIEW_REPEATED; view++) {
        run(suite, (dequantize_case){dtypes[view % 3], {UM_NF4, 64, PLAIN}, 17, 96, .view = view});
        run(suite, (dequantize_case){
                       dtypes[(view + 1) % 3], {UM_FP4, 32, NESTED_OWN_MAP}, 91, 99, .view = view});
    }
    for (int i = 0; suite->full && i < UM_COUNT(full_cases); i++)
        run(suite, full_cases[i]);
    suite_end(suite);
}
