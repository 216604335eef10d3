/* The products of LLM.int8 give the reference's bits. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "int8.h"

enum { A, B, OUT, ROW_SCALES, COLUMN_SCALES, BIAS, X, COLUMNS };

typedef enum {
    NO_LIST,
    NO_ROOM,    /* a list of length 0 */
    EMPTY_LIST, /* k -1s */
    SOME,       /* ascending, and then -1s */
    EXACT,      /* no room to spare, in no order, with repeats */
    MANY,       /* every second column */
    CUT_SHORT   /* by a column far out of range, with good ones after it */
} list_kind;

typedef enum {
    RANDOM,
    UNUSUAL, /* scales of 0, NaN and infinity, and outliers likewise */
    EXTREME  /* rows of all -128 or all 127 */
} content_kind;

typedef struct {
    int64_t m, n, k;
    int32_t dtype, bias_dtype, x_dtype; /* a dtype of UM_I32 is um_int8_matmul */
    list_kind list;
    view_kind view;
    content_kind content;
} product_case;

static const int32_t dtypes[] = {UM_F16, UM_BF16, UM_F32};

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const um_int8_rows a = int8_rows(&tensors[A], &tensors[ROW_SCALES]);
    const um_int8_rows b = int8_rows(&tensors[B], &tensors[COLUMN_SCALES]);
    const um_int8_outliers listed = {sizeof listed, 0, tensors[X], tensors[COLUMNS]};
    const um_int8_outliers *outliers = tensors[X].dtype ? &listed : NULL;
    const um_tensor *out = &tensors[OUT], *bias = tensors[BIAS].dtype ? &tensors[BIAS] : NULL;
    if (out->dtype == UM_I32)
        return plan ? um_int8_matmul_plan(&a, &b, out, call, plan)
                    : um_int8_matmul(&a, &b, out, call);
    return plan ? um_int8_linear_plan(&a, outliers, &b, bias, out, call, plan)
                : um_int8_linear(&a, outliers, &b, bias, out, call);
}

static test_operand new_codes(const char *name, const product_case *spec, int64_t rows,
                              random_source *random) {
    test_operand codes = int8_random_matrix(name, UM_I8, rows, spec->k, random);
    for (int64_t row = 0; row < rows && spec->content == EXTREME; row++)
        memset((int8_t *)codes.array.values + row * spec->k, row % 2 ? INT8_MAX : INT8_MIN,
               (size_t)spec->k);
    return codes;
}

static int64_t listed_column(const product_case *spec, int64_t i, random_source *random) {
    const int64_t k = spec->k;
    switch (spec->list) {
    case SOME:
        return i < 5 ? (i + 1) * k / 5 - 1 : -1;
    case MANY:
        return 2 * i < k ? 2 * i : -1;
    case CUT_SHORT: /* in range if it were cut to 32 bits */
        return i == 2 ? (spec->m % 2 ? k : (int64_t)1 << 32) : random_below(random, k + !k);
    case EXACT:
        return random_below(random, k + !k);
    default:
        return -1;
    }
}

static void add_outliers(test_case *test, const product_case *spec, random_source *random) {
    const int64_t length = spec->list == NO_ROOM                            ? 0
                           : spec->list == EXACT || spec->list == CUT_SHORT ? 37
                                                                            : spec->k;
    const host_array list = array_new_flat(UM_I64, length);
    const host_array x = array_new_like(&test->operands[A].array, spec->x_dtype);
    for (int64_t i = 0; i < length; i++)
        array_set_integer(&list, i, listed_column(spec, i, random));
    for (int64_t i = 0; i < x.count; i++) {
        const bool infinite = spec->content == UNUSUAL && i / spec->k % 5 == 2 && i % 3 == 0;
        array_set(&x, i, infinite ? INFINITY : 20 * random_normal(random));
    }
    test->operands[X] = (test_operand){"x", ROLE_INPUT, x};
    test->operands[COLUMNS] = (test_operand){"columns", ROLE_INPUT, list};
}

static void run(test_suite *suite, product_case spec) {
    static const char *const lists[] = {"plain", "no_room", "empty", "some",
                                        "exact", "many",    "cut"};
    static const char *const contents[] = {"", "-unusual", "-extreme"};
    test_case test = {.view = spec.view,
                      .invoke = invoke,
                      .outgrows_reference = spec.m * spec.n * spec.k > REFERENCE_WORK};
    snprintf(test.name, sizeof test.name, "%" PRId64 "x%" PRId64 "x%" PRId64 "-%s-%s%s-%s", spec.m,
             spec.n, spec.k, um_dtype_name(spec.dtype), lists[spec.list], contents[spec.content],
             view_name(spec.view));
    if (!suite_wants(suite, test.name))
        return;
    random_source random = random_seeded(test.name);
    test.operands[A] = new_codes("a", &spec, spec.m, &random);
    test.operands[B] = new_codes("b", &spec, spec.n, &random);
    test.operands[OUT] =
        (test_operand){"out", ROLE_OUTPUT, array_new(spec.dtype, 2, (int64_t[]){spec.m, spec.n})};
    if (spec.dtype != UM_I32) {
        const bool unusual = spec.content == UNUSUAL;
        test.operands[ROW_SCALES] = int8_random_scales("a.scales", spec.m, unusual, &random);
        test.operands[COLUMN_SCALES] = int8_random_scales("b.scales", spec.n, unusual, &random);
        test.operands[BIAS] = int8_random_bias(spec.bias_dtype, spec.n, &random);
    }
    if (spec.list != NO_LIST)
        add_outliers(&test, &spec, &random);
    int8_run_case(suite, &test);
}

/* The turn picks the rest, with periods that share no factor. */
static void run_linear(test_suite *suite, const int64_t shape[3], int turn, view_kind view) {
    run(suite, (product_case){shape[0], shape[1], shape[2], dtypes[turn % 3],
                              turn % 4 ? dtypes[turn % 4 - 1] : 0, dtypes[(turn + turn / 5) % 3],
                              (list_kind)(turn % 7), view, turn % 5 == 4 ? UNUSUAL : RANDOM});
}

static void run_small(test_suite *suite) {
    static const int64_t shapes[][3] = {
        {0, 8, 32},    {3, 0, 32},    {3, 9, 0},      {1, 1, 1},     {3, 33, 70},   {1, 40, 64},
        {1, 17, 1024}, {2, 130, 128}, {4, 7, 15},     {5, 16, 48},   {7, 65, 192},  {8, 32, 256},
        {9, 31, 80},   {15, 24, 333}, {16, 72, 576},  {17, 9, 1040}, {24, 35, 320}, {32, 64, 128},
        {33, 47, 96},  {64, 20, 257}, {65, 129, 144}, {130, 70, 64}, {300, 11, 40}, {259, 136, 192},
        {1, 5, 20000}, {6, 3, 8256},  {19, 18, 4160}, {70, 17, 2112}};
    for (int i = 0; i < UM_COUNT(shapes); i++) {
        run(suite, (product_case){shapes[i][0], shapes[i][1], shapes[i][2], UM_I32,
                                  .view = (view_kind)((i + 3) % 8)});
        run_linear(suite, shapes[i], i, (view_kind)(i % 8));
    }
    static const int64_t tokens[] = {1, 12, 40};
    for (int i = 0; i < UM_COUNT(tokens); i++) {
        for (int list = NO_LIST; list <= CUT_SHORT; list++)
            run_linear(suite, (int64_t[]){tokens[i], 19 + 5 * i, 320}, 7 * i + list, VIEW_DENSE);
        run(suite, (product_case){tokens[i], 18, 192, UM_I32, .content = EXTREME});
    }
    /* The largest sum that fits, and two that wrap round. */
    run(suite, (product_case){2, 2, (1 << 17) - 1, UM_F32, .content = EXTREME});
    run(suite, (product_case){2, 3, 1 << 17, UM_I32, .content = EXTREME});
    run(suite, (product_case){1, 2, 140001, UM_I32, .content = EXTREME});
}

static void run_layers(test_suite *suite) {
    static const int64_t shapes[][3] = {{1, 4096, 4096},  {16, 4096, 4096}, {1, 1024, 14336},
                                        {4, 14336, 4096}, {8, 1024, 4096},  {13, 2048, 14336},
                                        {33, 1001, 4099}, {64, 1024, 4096}, {300, 1032, 2048},
                                        {1100, 520, 1040}};
    for (int i = 0; i < UM_COUNT(shapes); i++) {
        const int64_t *shape = shapes[i];
        run(suite, (product_case){shape[0], shape[1], shape[2], dtypes[i % 3], dtypes[i % 2],
                                  dtypes[i % 3], i % 2 ? SOME : EXACT});
    }
    run(suite, (product_case){2, 2048, 2048, UM_F16, 0, UM_F16, MANY});
    run(suite, (product_case){200, 300, 1024, UM_BF16, 0, UM_BF16, MANY});
    run(suite, (product_case){16, 1024, 4096, UM_I32});
    run(suite, (product_case){513, 515, 1024, UM_I32});
    run(suite, (product_case){40, 33, 1 << 17, UM_I32, .content = EXTREME});
}

void test_int8_linear(test_suite *suite) {
    suite_begin(suite, "int8_linear", um_int8_linear_kernel_name);
    run_small(suite);
    if (suite->full)
        run_layers(suite);
    suite_end(suite);
}
