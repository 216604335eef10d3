/* Quantising gives the reference's bits. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "packed.h"
#include "quant/codebook.h"

enum { SOURCE = PACKED_OPERANDS, FLAG };
enum { FLAG_BEFORE = 6 }; /* neither 0 nor 1, to tell "left as it was" from "cleared" */

typedef enum {
    NORMAL,
    ZEROS,       /* of both signs, in whole blocks and between other values */
    CONSTANT,    /* every scale equals the offset */
    SUBNORMAL,   /* blocks wholly and partly below the smallest normal number */
    HUGE_VALUES, /* up to the largest number, where 1 / scale is subnormal */
    ANY_FINITE,  /* scales of every size */
    CUTS,        /* on and next to every cut, with a scale of 1 */
    SCALED_CUTS, /* the same, where the scale is not 1 */
    NESTED_CUTS, /* scales on and next to every cut of the nested map */
    NON_FINITE,  /* NaNs and infinities among normal values, and blocks of only NaNs */
    LAST_IS_NAN, /* the flag must see the very last value */
    ONE_INFINITY
} pattern;

static const char *const pattern_names[] = {"normal",     "zeros",     "constant", "subnormal",
                                            "huge",       "anyfinite", "cuts",     "scaledcuts",
                                            "nestedcuts", "nonfinite", "lastnan",  "oneinf"};

typedef struct {
    int32_t dtype;
    encoding encoding;
    int64_t rows, columns; /* no rows stands for one dimension */
    pattern pattern;
    view_kind view;
    bool offset_is_given, no_flag, rounds_down, tensor_scale_is_zero;
} quantize_case;

typedef struct {
    packed_layout layout;
    uint32_t flags;
    host_array wanted[MAX_OPERANDS];
} quantize_details;

static const int32_t dtypes[] = {UM_F32, UM_F16, UM_BF16};

static float largest(int32_t dtype) {
    return dtype == UM_F32 ? FLT_MAX : dtype == UM_F16 ? 65504 : um_bf16_to_f32(0x7f7f);
}

static float near_cut(const quantize_case *spec, int64_t index, float scale) {
    static const float cuts[] = {UM_NF4_CUTS, UM_FP4_CUTS};
    int64_t block = spec->encoding.block, turn = index - index / block;
    if (index % block == 0)
        return scale;
    float cut = cuts[turn / 10 % UM_COUNT(cuts)] * (turn % 2 ? -scale : scale);
    return neighbour(spec->dtype, cut, (int)(turn / 2 % 5) - 2);
}

/* With an offset of 0 the cuts above zero are met exactly; with 1, many of those below. */
static float near_nested_cut(const quantize_case *spec, const float *map, int64_t block) {
    int64_t code = block % UM_NESTED_BLOCK, group = block / UM_NESTED_BLOCK;
    float offset = spec->encoding.format == UM_FP4 ? 1 : 0;
    if (code == UM_NESTED_BLOCK - 1)
        return offset + 1;
    float cut = (map[code] + map[code + 1]) * 0.5f;
    return neighbour(spec->dtype, fabsf(offset + cut), (int)(group % 3) - 1);
}

/* The same for a microscaled format, whose cuts lie halfway between neighbouring codes. A block's
 * first value sets its scale, and is on or beside the value at which that scale changes. */
static float near_element_cut(const quantize_case *spec, int64_t index, float scale) {
    float_model type = element_model(spec->encoding);
    int64_t block = index / spec->encoding.block, turn = index - block;
    if (index % spec->encoding.block == 0)
        return neighbour(spec->dtype, model_value(type, type.largest_code) * scale,
                         block % 8 == 7 ? 1 : -(block % 8 == 3));
    int code = (int)(turn / 6 % type.largest_code);
    float cut = (model_value(type, code) + model_value(type, code + 1)) / 2;
    return neighbour(spec->dtype, cut * (turn % 2 ? -scale : scale), (int)(turn / 2 % 3) - 1);
}

/* Powers of two for MX. For NVFP4, each e4m3 value and each tie between two. */
static float any_microscale(const quantize_case *spec, int64_t block) {
    if (spec->encoding.format != UM_NVFP4)
        return ldexpf(1, spec->dtype == UM_F16 ? -(int)(block % 7) : (int)(block * 37 % 213) - 100);
    int halves = (int)(block % (2 * E4M3_MODEL.largest_code)) + 1;
    return (model_value(E4M3_MODEL, halves / 2) + model_value(E4M3_MODEL, (halves + 1) / 2)) / 2;
}

static float any_finite(int32_t dtype, random_source *random, int64_t block) {
    int exponent = dtype == UM_F16 ? (int)(block * 7 % 38) - 24 : (int)(block * 37 % 274) - 148;
    return ldexpf(random_normal(random), exponent);
}

static float non_finite(random_source *random, int64_t block) {
    bool rare = random_below(random, 16) == 0;
    if (block % 5 == 1 || (block % 5 == 2 && rare))
        return block % 2 ? NAN : -NAN;
    if (block % 5 == 3 && rare)
        return block % 2 ? INFINITY : -INFINITY;
    return random_normal(random);
}

static float source_value(const quantize_case *spec, const float *map, random_source *random,
                          int64_t index, int64_t count) {
    int64_t block = index / spec->encoding.block;
    float normal = random_normal(random);
    switch (spec->pattern) {
    case NORMAL:
        return normal * 0.02f;
    case ZEROS:
        return block % 2 && index % 3 ? normal : copysignf(0, normal);
    case CONSTANT:
        return copysignf(0.75f, normal);
    case SUBNORMAL:
        return ldexpf(normal, (spec->dtype == UM_F16 ? -18 : -130) + (int)(block % 8));
    case HUGE_VALUES:
        if (index % 97 == 0 && block % 4 == 0)
            return copysignf(largest(spec->dtype), normal);
        return ldexpf(normal, -2 - (int)(block % 4)) * largest(spec->dtype);
    case ANY_FINITE:
        return any_finite(spec->dtype, random, block);
    case CUTS:
        return (is_microscaled(spec->encoding) ? near_element_cut : near_cut)(spec, index, 1);
    case SCALED_CUTS:
        if (is_microscaled(spec->encoding))
            return near_element_cut(spec, index, any_microscale(spec, block));
        return near_cut(spec, index, (float)(129 + block * 2 % 126) / 1024);
    case NESTED_CUTS:
        return index % spec->encoding.block == 5 ? near_nested_cut(spec, map, block) : 0;
    case NON_FINITE:
        return non_finite(random, block);
    case LAST_IS_NAN:
        return index == count - 1 ? NAN : normal;
    case ONE_INFINITY:
        return index == count / 3 ? -INFINITY : normal;
    }
    return 0;
}

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    const quantize_details *details = test->details;
    um_quantized q = packed_quantized(&details->layout, tensors);
    const um_tensor *flag = tensors[FLAG].dtype ? &tensors[FLAG] : NULL;
    return plan ? um_quantize_plan(&tensors[SOURCE], &q, flag, details->flags, call, plan)
                : um_quantize(&tensors[SOURCE], &q, flag, details->flags, call);
}

static bool flag_is_right(const test_case *test, const host_array *flag) {
    const host_array *source = &test->operands[SOURCE].array;
    uint32_t wanted = FLAG_BEFORE;
    for (int64_t i = 0; i < source->count; i++)
        if (!isfinite(array_get(source, i)))
            wanted = 1;
    return array_bits(flag, 0) == wanted ||
           fail_because("non_finite is %" PRIu64 ", not %u", array_bits(flag, 0), wanted);
}

static bool judge(const test_case *test, const host_array *results) {
    const quantize_details *details = test->details;
    /* The offset comes first, since the nested scales follow from it. */
    for (int i = NESTED_OFFSET; i >= 0; i--)
        if (!require_same_bits(test->operands[i].name, &results[i], &details->wanted[i]))
            return false;
    return !results[FLAG].dtype || flag_is_right(test, &results[FLAG]);
}

static void add_operands(test_case *test, const quantize_case *spec, const packed_layout *layout) {
    test_operand *operands = test->operands;
    packed_add(operands, layout, ROLE_OUTPUT);
    if (spec->offset_is_given) {
        float offset = spec->pattern != NESTED_CUTS ? 0.043f : spec->encoding.format == UM_FP4;
        operands[NESTED_OFFSET].role = ROLE_INPUT;
        array_set(&operands[NESTED_OFFSET].array, 0, offset);
    }
    if (spec->tensor_scale_is_zero)
        array_set(&operands[TENSOR_SCALE].array, 0, 0);
    if (!spec->no_flag) {
        operands[FLAG] = (test_operand){"non_finite", ROLE_IN_OUT, array_new_flat(UM_I32, 1)};
        *(int32_t *)operands[FLAG].array.values = FLAG_BEFORE;
    }
    const float *own_map = operands[NESTED_MAP].array.values;
    const float *map = own_map ? own_map : um_nested_map();
    random_source random = random_seeded(test->name);
    host_array source = array_new(spec->dtype, layout->ndim, layout->shape);
    for (int64_t i = 0; i < source.count; i++)
        array_set(&source, i, source_value(spec, map, &random, i, source.count));
    if (spec->view == VIEW_REPEATED)
        array_repeat_first(&source);
    operands[SOURCE] = (test_operand){"source", ROLE_INPUT, source};
}

static void run(test_suite *suite, quantize_case spec) {
    quantize_details details = {.layout = {spec.encoding,
                                           spec.rows ? 2 : 1,
                                           {spec.rows ? spec.rows : spec.columns, spec.columns}},
                                .flags = (spec.offset_is_given ? UM_QUANTIZE_GIVEN_OFFSET : 0) |
                                         (spec.rounds_down ? UM_QUANTIZE_SCALES_ROUND_DOWN : 0)};
    int64_t count = um_max(spec.rows, 1) * spec.columns;
    test_case test = {.view = spec.view,
                      .outgrows_reference = count > REFERENCE_WORK,
                      .details = &details,
                      .invoke = invoke,
                      .judge = judge};
    snprintf(test.name, sizeof test.name, "%s-%s-%" PRId64 "-%s-%s%s%s%s%s",
             um_dtype_name(spec.dtype), encoding_describe(spec.encoding).text, count,
             pattern_names[spec.pattern], view_name(spec.view),
             spec.offset_is_given ? "-given" : "", spec.no_flag ? "-noflag" : "",
             spec.rounds_down ? "-down" : "", spec.tensor_scale_is_zero ? "-timeszero" : "");
    if (!suite_wants(suite, test.name))
        return;
    add_operands(&test, &spec, &details.layout);

    /* The reference's answer lives in the output operands, whose values nothing else reads. */
    for (int i = 0; i < FLAG; i++)
        details.wanted[i] = test.operands[i].array;
    run_reference(&test, details.wanted);
    suite_run(suite, &test);
}

static void run_blocks(test_suite *suite) {
    for (int shift = 5; shift <= 12; shift++)
        for (int d = 0; d < UM_COUNT(dtypes); d++)
            for (int32_t format = UM_NF4; format <= UM_FP4; format++) {
                int32_t block = 1 << shift;
                encoding as = {format, block, (shift + d + format) % 2 ? NESTED : PLAIN};
                int64_t tail = format == UM_NF4 ? block / 2 + 1 + d : 0;
                run(suite, (quantize_case){dtypes[d], as, .columns = 8192 + block + tail});
            }
}

static void run_lengths(test_suite *suite) {
    static const int64_t lengths[] = {0,  1,   2,    7,     31,    33,    63,   64,
                                      65, 127, 1001, 16383, 16384, 16385, 50001};
    for (int i = 0; i < UM_COUNT(lengths); i++)
        for (scale_kind scales = PLAIN; scales <= NESTED; scales++)
            run(suite, (quantize_case){dtypes[(i + scales) % 3],
                                       {i % 2 ? UM_FP4 : UM_NF4, 64, scales},
                                       .columns = lengths[i],
                                       .no_flag = i % 4 == 3});
}

static void run_patterns(test_suite *suite) {
    for (pattern kind = ZEROS; kind <= ONE_INFINITY; kind++)
        for (int d = 0; d < UM_COUNT(dtypes) && kind != NESTED_CUTS; d++)
            for (int32_t format = UM_NF4; format <= UM_FP4; format++) {
                /* Plain scales show each block's own bits; nested ones go past 256 blocks. */
                run(suite, (quantize_case){
                               dtypes[d], {format, 64, PLAIN}, .columns = 2539, .pattern = kind});
                if (suite->full || (d + format) % 2)
                    run(suite,
                        (quantize_case){
                            dtypes[d], {format, 32, NESTED}, .columns = 9003, .pattern = kind});
                if (suite->full || (d + (int)kind) % 3 == format)
                    run(suite,
                        (quantize_case){
                            dtypes[d], {format, 1024, PLAIN}, .columns = 6001, .pattern = kind});
            }
    for (scale_kind scales = NESTED; scales <= NESTED_OWN_MAP; scales++)
        for (int32_t format = UM_NF4; format <= UM_FP4; format++)
            run(suite, (quantize_case){UM_F32,
                                       {format, 32, scales},
                                       3 * UM_NESTED_BLOCK,
                                       32,
                                       NESTED_CUTS,
                                       .offset_is_given = true});
}

static const encoding microscaled_encodings[] = {MXFP4(PLAIN), NVFP4(PLAIN), NVFP4(SCALED),
                                                 E4M3(PLAIN), E5M2(PLAIN)};

static void run_microscaled(test_suite *suite, encoding as, int turn) {
    static const int64_t block_counts[] = {0, 1, 3, 33, 1031};
    bool is_mx = as.format != UM_NVFP4;
    for (int i = 0; i < UM_COUNT(block_counts); i++)
        run(suite, (quantize_case){dtypes[(i + turn) % 3], as,
                                   .columns = block_counts[i] * as.block, .no_flag = i == 2});
    for (pattern kind = NORMAL; kind <= ONE_INFINITY; kind++)
        for (int i = 0; i < (is_mx ? 6 : 3) && kind != NESTED_CUTS; i++)
            if (suite->full || (i + (int)kind + turn) % 3 == 0)
                run(suite, (quantize_case){dtypes[i % 3], as, kind == ANY_FINITE ? 92 : 43, 96,
                                           kind, .rounds_down = i >= 3});
    for (view_kind view = VIEW_SHIFTED + turn % 2; view <= VIEW_REPEATED; view += 2)
        run(suite, (quantize_case){dtypes[view % 3], as, 9, 96, .view = view});
    if (suite->full)
        run(suite, (quantize_case){dtypes[(turn + 2) % 3], as, 361, 2880});
}

static const quantize_case other_cases[] = {
    {UM_BF16, {UM_NF4, 64, NESTED}, 54, 128, .offset_is_given = true},
    {UM_F16, {UM_FP4, 32, NESTED}, 130, 160, .offset_is_given = true},
    {UM_F32, {UM_NF4, 64, NESTED}, 0, 0, .offset_is_given = true},
    {UM_F32, {UM_NF4, 64, NESTED_OWN_MAP}, 100, 333, .pattern = NORMAL},
    {UM_BF16, {UM_NF4, 64, PLAIN}, 9, 64, NON_FINITE, .no_flag = true},
    {UM_F16, {UM_NF4, 4096, PLAIN}, 0, 5, .pattern = NORMAL},
    {UM_F32, {UM_NF4, 64, PLAIN}, 0, 1, .pattern = LAST_IS_NAN},
    {UM_BF16, {UM_FP4, 64, NESTED}, 0, 65, .pattern = LAST_IS_NAN},
    {UM_BF16, {UM_NF4, 64, NESTED}, 300, 1001, .pattern = NORMAL},
    {UM_F32, NVFP4(SCALED), 3, 96, ZEROS, .tensor_scale_is_zero = true},
};

static const quantize_case full_cases[] = {
    {UM_BF16, {UM_NF4, 64, NESTED}, 4096, 4096, .pattern = NORMAL},
    {UM_F16, {UM_FP4, 128, PLAIN}, 2880, 2881, .pattern = NORMAL},
    {UM_F32, {UM_NF4, 32, NESTED}, 1025, 4099, .pattern = ANY_FINITE},
    {UM_BF16, {UM_NF4, 4096, NESTED}, 1100, 4097, .pattern = NORMAL},
    {UM_F32, {UM_NF4, 64, PLAIN}, 1024, 2048, SCALED_CUTS, .view = VIEW_TRANSPOSED},
};

void test_quantize(test_suite *suite) {
    suite_begin(suite, "quantize", um_quantize_kernel_name);
    run_blocks(suite);
    run_lengths(suite);
    run_patterns(suite);
    for (int i = 0; i < UM_COUNT(microscaled_encodings); i++)
        run_microscaled(suite, microscaled_encodings[i], i);
    for (view_kind view = VIEW_SHIFTED; view <= VIEW_REPEATED; view++) {
        run(suite, (quantize_case){dtypes[view % 3], {UM_NF4, 64, PLAIN}, 17, 96, .view = view});
        run(suite, (quantize_case){
                       dtypes[(view + 1) % 3], {UM_FP4, 32, NESTED_OWN_MAP}, 91, 99, .view = view});
    }
    for (int i = 0; i < UM_COUNT(other_cases); i++)
        run(suite, other_cases[i]);
    for (int i = 0; suite->full && i < UM_COUNT(full_cases); i++)
        run(suite, full_cases[i]);
    suite_end(suite);
}
