/* Quantising, dequantising and rescaling give the reference's bits. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "int8.h"

enum { VALUES, CODES, SCALES, OUTLIER_COLUMNS };
enum { SUMS, ROW_SCALES, COLUMN_SCALES, BIAS, Y };

typedef enum {
    NORMAL, /* so none reaches a threshold of 6 */
    FEW_OUTLIERS,
    MANY_OUTLIERS,
    UNUSUAL /* a kind of row after another; see unusual_value */
} content_kind;

typedef struct {
    int64_t rows, columns;
    int32_t dtype;
    content_kind content;
    float threshold;
    bool unlisted;
    view_kind view;
} codec_case;

static const int32_t dtypes[] = {UM_F16, UM_BF16, UM_F32};

static um_status quantize(const test_case *test, const um_tensor *tensors, const um_call *call,
                          um_plan *plan) {
    const codec_case *spec = test->details;
    const um_int8_rows q = int8_rows(&tensors[CODES], &tensors[SCALES]);
    const um_tensor *x = &tensors[VALUES],
                    *list = spec->unlisted ? NULL : &tensors[OUTLIER_COLUMNS];
    return plan ? um_int8_quantize_plan(x, spec->threshold, &q, list, call, plan)
                : um_int8_quantize(x, spec->threshold, &q, list, call);
}

static um_status dequantize(const test_case *test, const um_tensor *tensors, const um_call *call,
                            um_plan *plan) {
    const um_int8_rows q = int8_rows(&tensors[CODES], &tensors[SCALES]);
    return plan ? um_int8_dequantize_plan(&q, &tensors[VALUES], call, plan)
                : um_int8_dequantize(&q, &tensors[VALUES], call);
}

static um_status rescale(const test_case *test, const um_tensor *tensors, const um_call *call,
                         um_plan *plan) {
    const um_tensor *sums = &tensors[SUMS], *rows = &tensors[ROW_SCALES],
                    *columns = &tensors[COLUMN_SCALES];
    const um_tensor *bias = tensors[BIAS].dtype ? &tensors[BIAS] : NULL;
    return plan ? um_int8_rescale_plan(sums, rows, columns, bias, &tensors[Y], call, plan)
                : um_int8_rescale(sums, rows, columns, bias, &tensors[Y], call);
}

/* `marked` is true at one place in the row. */
static float unusual_value(const codec_case *spec, int64_t row, bool marked, float normal) {
    enum {
        ZEROS,
        ONE_NAN,
        ONE_INFINITY,
        TIES,
        AT_THRESHOLD,
        BELOW_THRESHOLD,
        TINY,
        HUGE_ONE,
        KINDS
    };
    switch (row % KINDS) {
    case ZEROS:
        return normal * 0;
    case ONE_NAN:
        return marked ? copysignf(NAN, normal) : normal;
    case ONE_INFINITY:
        return marked ? copysignf(INFINITY, normal) : normal;
    case TIES: /* the factor is 32 */
        return marked ? 127.0f / 32 : (floorf(normal * 32) + 0.5f) / 32;
    case AT_THRESHOLD:
        return marked ? copysignf(6, normal) : normal;
    case BELOW_THRESHOLD:
        return marked ? neighbour(spec->dtype, copysignf(6, normal), -1) : normal;
    case TINY: /* subnormal in f16; in the others the factor overflows */
        return normal * (spec->dtype == UM_F16 ? 0x1p-20f : 0x1p-124f);
    default:
        return marked ? (spec->dtype == UM_F16 ? 65504 : 0x1p126f) : normal;
    }
}

static host_array new_values(const codec_case *spec, random_source *random) {
    host_array x = array_new(spec->dtype, 2, (int64_t[]){spec->rows, spec->columns});
    for (int64_t row = 0; row < spec->rows && x.count; row++) {
        const int64_t marked = random_below(random, spec->columns);
        for (int64_t column = 0; column < spec->columns; column++) {
            const float normal = random_normal(random);
            array_set(&x, row * spec->columns + column,
                      spec->content == UNUSUAL ? unusual_value(spec, row, column == marked, normal)
                                               : normal);
        }
    }
    if (!x.count || spec->content == NORMAL || spec->content == UNUSUAL)
        return x;
    for (int64_t i = spec->content == FEW_OUTLIERS ? 4 : spec->columns; i > 0; i--)
        array_set(&x, random_below(random, x.count),
                  random_between(random, 6, 60) * (i % 2 ? -1 : 1));
    array_set(&x, x.count - 1, 40);
    return x;
}

static bool begin(test_suite *suite, test_case *test, const char *step, const codec_case *spec) {
    static const char *const contents[] = {"normal", "few", "many", "unusual"};
    *test = (test_case){.view = spec->view, .details = spec};
    snprintf(test->name, sizeof test->name, "%s-%" PRId64 "x%" PRId64 "-%s-%s-t%g%s-%s", step,
             spec->rows, spec->columns, um_dtype_name(spec->dtype), contents[spec->content],
             spec->threshold, spec->unlisted ? "-unlisted" : "", view_name(spec->view));
    return suite_wants(suite, test->name);
}

static void run_quantize(test_suite *suite, codec_case spec) {
    test_case test;
    if (!begin(suite, &test, "quantize", &spec))
        return;
    random_source random = random_seeded(test.name);
    const host_array x = new_values(&spec, &random);
    test.invoke = quantize;
    test.operands[VALUES] = (test_operand){"x", ROLE_INPUT, x};
    test.operands[CODES] = (test_operand){"codes", ROLE_OUTPUT, array_new_like(&x, UM_I8)};
    test.operands[SCALES] =
        (test_operand){"scales", ROLE_OUTPUT, array_new_flat(UM_F32, spec.rows)};
    if (!spec.unlisted)
        test.operands[OUTLIER_COLUMNS] =
            (test_operand){"outlier_columns", ROLE_OUTPUT, array_new_flat(UM_I64, spec.columns)};
    int8_run_case(suite, &test);
}

static void run_dequantize(test_suite *suite, codec_case spec) {
    test_case test;
    if (!begin(suite, &test, "dequantize", &spec))
        return;
    random_source random = random_seeded(test.name);
    test.invoke = dequantize;
    test.operands[CODES] = int8_random_matrix("codes", UM_I8, spec.rows, spec.columns, &random);
    test.operands[SCALES] =
        int8_random_scales("scales", spec.rows, spec.content == UNUSUAL, &random);
    test.operands[VALUES] =
        (test_operand){"out", ROLE_OUTPUT, array_new_like(&test.operands[CODES].array, spec.dtype)};
    int8_run_case(suite, &test);
}

static void run_rescale(test_suite *suite, codec_case spec, int32_t bias_dtype) {
    test_case test;
    if (!begin(suite, &test, "rescale", &spec))
        return;
    random_source random = random_seeded(test.name);
    const bool unusual = spec.content == UNUSUAL;
    test.invoke = rescale;
    test.operands[SUMS] = int8_random_matrix("sums", UM_I32, spec.rows, spec.columns, &random);
    const host_array *sums = &test.operands[SUMS].array;
    for (int64_t i = 0; i < sums->count; i++) /* of every size, so that the bias matters to some */
        array_set_integer(sums, i, array_integer(sums, i) / ((int64_t)1 << i % 29));
    test.operands[ROW_SCALES] = int8_random_scales("row_scales", spec.rows, unusual, &random);
    test.operands[COLUMN_SCALES] =
        int8_random_scales("column_scales", spec.columns, unusual, &random);
    test.operands[BIAS] = int8_random_bias(bias_dtype, spec.columns, &random);
    test.operands[Y] = (test_operand){"y", ROLE_OUTPUT, array_new_like(sums, spec.dtype)};
    int8_run_case(suite, &test);
}

static void run_shape(test_suite *suite, int64_t rows, int64_t columns, int turn) {
    const int32_t dtype = dtypes[turn % 3], other = dtypes[(turn + 1) % 3];
    const view_kind view = rows * columns > 1 << 20 ? VIEW_DENSE : (view_kind)(turn % 8);
    const codec_case plain = {rows, columns, dtype, turn % 2 ? UNUSUAL : NORMAL, 0, true, view};
    run_quantize(suite, plain);
    run_quantize(suite, (codec_case){rows, columns, other, (content_kind)(1 + turn / 2 % 3), 6,
                                     false, view});
    run_dequantize(suite, plain);
    run_rescale(suite, plain, turn % 4 ? dtypes[turn % 4 - 1] : 0);
}

static void run_thresholds(test_suite *suite, int32_t dtype, int64_t columns) {
    run_quantize(suite, (codec_case){17, columns, dtype, UNUSUAL, 0});
    run_quantize(suite, (codec_case){17, columns, dtype, UNUSUAL, 6});
    run_quantize(suite, (codec_case){17, columns, dtype, UNUSUAL, 6, true});
    run_quantize(suite, (codec_case){9, columns, dtype, UNUSUAL, INFINITY});
    run_quantize(suite, (codec_case){9, columns, dtype, UNUSUAL, 5.999f}); /* not a 16-bit number */
    run_quantize(suite, (codec_case){3, columns, dtype, NORMAL, 6});
    run_quantize(suite, (codec_case){3, columns, dtype, NORMAL, 1e-30f});
    run_quantize(suite, (codec_case){1, columns, dtype, MANY_OUTLIERS, 6});
}

void test_int8_codec(test_suite *suite) {
    static const int64_t small[][2] = {{0, 0},    {0, 40},    {5, 0},    {1, 1},    {3, 70},
                                       {9, 7},    {1, 4096},  {8, 16},   {16, 576}, {11, 129},
                                       {2, 1027}, {33, 64},   {17, 264}, {300, 24}, {130, 3},
                                       {4, 2056}, {2, 20000}, {1, 33001}};
    static const int64_t full[][2] = {{16, 4096},   {1, 14336}, {16, 14336}, {512, 4096},
                                      {2049, 1001}, {70001, 8}, {3, 300007}, {64, 28672}};
    suite_begin(suite, "int8_codec", um_int8_codec_kernel_name);
    for (int i = 0; i < UM_COUNT(small); i++)
        run_shape(suite, small[i][0], small[i][1], i);
    for (int i = 0; i < UM_COUNT(dtypes); i++) {
        run_thresholds(suite, dtypes[i], 77);
        run_thresholds(suite, dtypes[i], 320);
    }
    for (int i = 0; i < UM_COUNT(full) && suite->full; i++)
        run_shape(suite, full[i][0], full[i][1], i);
    suite_end(suite);
}
