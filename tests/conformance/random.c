/* Random numbers are the known answers and the reference's, however a draw is split. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "philox_answers.h"
#include "suite.h"

enum { OUT, KEY, POSITION };

typedef struct {
    int32_t kind, dtype, algorithm, convention;
    int64_t count;
    uint64_t position;
    view_kind view;
    bool on_device, scaled, wraps;
    int64_t lowest, highest;
} random_case;

typedef struct {
    um_generator generator;
    um_distribution distribution;
} random_details;

static const char *const algorithm_names[] = {"4x32", "2x32", "4x64", "2x64"};
static const char *const kind_names[] = {"", "bits", "uniform", "normal", "integers", "bernoulli"};
static const int key_words[] = {2, 1, 4, 2};

static um_status invoke(const test_case *test, const um_tensor *tensors, const um_call *call,
                        um_plan *plan) {
    random_details details = *(const random_details *)test->details;
    details.generator.device_key = tensors[KEY];
    details.generator.device_position = tensors[POSITION];
    return plan ? um_random_plan(&details.generator, &details.distribution, &tensors[OUT], call,
                                 plan)
                : um_random(&details.generator, &details.distribution, &tensors[OUT], call);
}

static double value_at(const host_array *array, int64_t index) {
    return array->dtype == UM_F64 ? ((const double *)array->values)[index]
                                  : array_get(array, index);
}

static bool judge_normals(const test_case *test, const host_array *results) {
    const um_distribution *distribution = &((const random_details *)test->details)->distribution;
    const host_array *wanted = &test->operands[OUT].array;
    const int32_t dtype = wanted->dtype;
    /* A 16-bit value is the f32 rounded, so it may be the next one. */
    const int bits = dtype == UM_F64 ? 53 : dtype == UM_F32 ? 24 : dtype == UM_F16 ? 11 : 8;
    const double ulps = bits > 11 ? UM_NORMAL_ULPS : 1;
    for (int64_t i = 0; i < wanted->count; i++) {
        const double right = value_at(wanted, i), found = value_at(&results[OUT], i);
        int exponent;
        frexp(fabs(right) + 2 * fabs(distribution->offset), &exponent);
        exponent = dtype == UM_F16 && exponent < -13 ? -13 : exponent;
        if (!(fabs(found - right) <= ldexp(ulps, exponent - bits)))
            return fail_because("out[%" PRId64 "] is %.17g, not %.17g", i, found, right);
    }
    return true;
}

static bool judge_out(const test_case *test, const host_array *results) {
    return require_same_bits("out", &results[OUT], &test->operands[OUT].array);
}

/* The rest of a draw, after a third of it, has the very same bits: normals too. */
static bool splits(const test_case *test, const test_run *run) {
    const host_array *whole = &run->results[OUT];
    random_details details = *(const random_details *)test->details;
    const int64_t first = um_min(whole->count / 3 | 1, whole->count);
    const um_tensor drawn = um_tensor_dense(NULL, run->device, whole->dtype, 1, &first);
    if (test->operands[POSITION].array.dtype)
        return true;
    require_ok(um_random_advance(&details.generator, &details.distribution, &drawn));
    test_case rest = *test;
    rest.details = &details;
    host_array *wanted = &rest.operands[OUT].array, results[MAX_OPERANDS];
    *wanted = (host_array){whole->dtype,
                           1,
                           {whole->count - first},
                           whole->count - first,
                           (char *)whole->values + first * um_dtype_bytes(whole->dtype)};
    const bool passed = run_variant(&rest, run, results) &&
                        require_same_bits("the second part", &results[OUT], wanted);
    free_results(results);
    return passed;
}

static void place_words(uint64_t *pairs, int count, int words, random_source *random) {
    for (int i = 0; i < count; i++)
        pairs[i] = words > 2 * i + 1 ? random_bits(random)
                   : words > 2 * i   ? random_bits(random) >> 32
                                     : 0;
}

static void move_to_device(test_case *test, um_generator *generator) {
    const uint64_t part = generator->position - generator->position / 3;
    host_array key = array_new_flat(UM_U32, key_words[generator->algorithm]);
    host_array position = array_new_flat(UM_U32, 2);
    memcpy(key.values, generator->key, (size_t)array_bytes(&key));
    memcpy(position.values, &part, sizeof part);
    test->operands[KEY] = (test_operand){"device_key", ROLE_INPUT, key};
    test->operands[POSITION] = (test_operand){"device_position", ROLE_INPUT, position};
    generator->key[0] = generator->key[1] = 0;
    generator->position -= part;
}

static void run(test_suite *suite, random_case spec) {
    random_details details = {{.size = sizeof(um_generator),
                               .algorithm = spec.algorithm,
                               .convention = spec.convention,
                               .position = spec.position},
                              {sizeof(um_distribution), spec.scaled, spec.kind,
                               spec.scaled ? -3.25 : 0, 1.7, 0.3, spec.lowest, spec.highest}};
    test_case test = {.view = spec.view,
                      .details = &details,
                      .invoke = invoke,
                      .judge = spec.kind == UM_RANDOM_NORMAL ? judge_normals : judge_out,
                      .cross_check = splits};
    snprintf(test.name, sizeof test.name,
             "%s-%s-%s%s-%" PRId64 "-at%" PRIu64 "-to%" PRId64 "%s%s%s-%s", kind_names[spec.kind],
             um_dtype_name(spec.dtype), algorithm_names[spec.algorithm],
             spec.convention ? "-jax" : "", spec.count, spec.position, spec.highest,
             spec.on_device ? "-ondevice" : "", spec.scaled ? "-scaled" : "",
             spec.wraps ? "-wraps" : "", view_name(spec.view));
    if (!suite_wants(suite, test.name) || (spec.dtype == UM_F64 && suite_lacks_doubles(suite)))
        return;
    random_source random = random_seeded(test.name);
    place_words(details.generator.key, 2, key_words[spec.algorithm], &random);
    place_words(details.generator.counter, 4, 2 * key_words[spec.algorithm], &random);
    if (spec.wraps)
        details.generator.counter[0] = UINT64_MAX - 20;
    host_array arrays[MAX_OPERANDS] = {array_new_flat(spec.dtype, spec.count)};
    run_reference(&test, arrays);
    test.operands[OUT] = (test_operand){"out", ROLE_OUTPUT, arrays[OUT]};
    if (spec.on_device)
        move_to_device(&test, &details.generator);
    suite_run(suite, &test);
}

static void run_known_answer(test_suite *suite, int number) {
    const philox_answer *known = &philox_answers[number];
    random_details details = {
        {.size = sizeof(um_generator), .algorithm = (known->bits == 64) * 2 + (known->words == 2)},
        {.size = sizeof(um_distribution), .kind = UM_RANDOM_BITS}};
    test_case test = {.details = &details, .invoke = invoke, .judge = judge_out};
    snprintf(test.name, sizeof test.name, "known-answer-%d", number);
    if (!suite_wants(suite, test.name))
        return;
    const host_array answer = array_new_flat(known->bits == 64 ? UM_U64 : UM_U32, known->words);
    for (int i = 0, bytes = known->bits / 8; i < known->words; i++) {
        memcpy((char *)answer.values + i * bytes, &known->answer[i], (size_t)bytes);
        memcpy((char *)details.generator.counter + i * bytes, &known->counter[i], (size_t)bytes);
        memcpy((char *)details.generator.key + i / 2 * bytes, &known->key[i / 2], (size_t)bytes);
    }
    test.operands[OUT] = (test_operand){"out", ROLE_OUTPUT, answer};
    suite_run(suite, &test);
}

static const random_case each_stream[] = {
    {UM_RANDOM_BITS, UM_U32, .count = 3001, .wraps = true},
    {UM_RANDOM_BITS, UM_U64, .count = 1700, .position = 7},
    {UM_RANDOM_BITS, UM_I16, .count = 90, .position = (1ull << 34) - 41, .on_device = true},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 1, .position = 3},
    {UM_RANDOM_UNIFORM, UM_F16, .count = 301},
    {UM_RANDOM_UNIFORM, UM_BF16, .count = 301, .scaled = true},
    {UM_RANDOM_UNIFORM, UM_F64, .count = 600, .position = 5, .on_device = true, .scaled = true},
    {UM_RANDOM_NORMAL, UM_F32, .count = 2100, .position = 2},
    {UM_RANDOM_INTEGERS, UM_I32, .count = 515, .position = 1, .lowest = -5, .highest = 1000},
};

static const random_case others[] = {
    {UM_RANDOM_UNIFORM, UM_F32, .count = 0},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 8192},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 8192, .position = 1},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 17001, .scaled = true, .wraps = true},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 17000, .position = 1ull << 62, .on_device = true},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 9000, .position = 0xffffffff, .on_device = true},
    {UM_RANDOM_UNIFORM, UM_F32, .count = 77, .view = VIEW_SHIFTED},
    {UM_RANDOM_UNIFORM, UM_F64, .count = 77, .view = VIEW_REVERSED},
    {UM_RANDOM_NORMAL, UM_F32, .count = 110003},
    {UM_RANDOM_NORMAL, UM_F32, .count = 9000, .position = 8, .scaled = true, .view = VIEW_GAPPED},
    {UM_RANDOM_UNIFORM, UM_F16, .count = 8300, .scaled = true},
    {UM_RANDOM_UNIFORM, UM_BF16, .count = 8300},
    {UM_RANDOM_BERNOULLI, UM_U8, .count = 8300},
    {UM_RANDOM_NORMAL, UM_F16, .count = 8300},
    {UM_RANDOM_NORMAL, UM_BF16, .count = 8300, .scaled = true},
    {UM_RANDOM_NORMAL, UM_F64, .count = 30000},
    {UM_RANDOM_BITS, UM_U8, .count = 1025, .view = VIEW_SHIFTED},
    {UM_RANDOM_BERNOULLI, UM_U8, .count = 4099, .position = 6},
    {UM_RANDOM_INTEGERS, UM_I8, .count = 99, .lowest = -128, .highest = 127},
    {UM_RANDOM_INTEGERS, UM_U16, .count = 99, .lowest = 9, .highest = 9},
    {UM_RANDOM_INTEGERS, UM_U64, .count = 99, .highest = -1},
    {UM_RANDOM_INTEGERS, UM_I64, .count = 99, .lowest = INT64_MIN, .highest = INT64_MAX},
    /* Half of these draws are rejected. */
    {UM_RANDOM_INTEGERS, UM_I64, .count = 2000, .position = 3, .lowest = -1, .highest = INT64_MAX},
};

void test_random(test_suite *suite) {
    suite_begin(suite, "random", um_random_kernel_name);
    for (int i = 0; i < UM_COUNT(philox_answers); i++)
        run_known_answer(suite, i);
    for (int stream = 0; stream < 6; stream++)
        for (int i = 0; i < UM_COUNT(each_stream); i++) {
            random_case spec = each_stream[i];
            spec.algorithm = stream % 4;
            spec.convention = stream / 4;
            run(suite, spec);
        }
    for (int i = 0; i < UM_COUNT(others); i++)
        run(suite, others[i]);
    for (int kind = UM_RANDOM_BITS; suite->full && kind <= UM_RANDOM_NORMAL; kind++)
        for (int algorithm = 0; algorithm <= UM_PHILOX_4X64; algorithm += 2)
            run(suite, (random_case){kind, kind == UM_RANDOM_BITS ? UM_U32 : UM_F32, algorithm,
                                     .count = (1 << (algorithm ? 20 : 22)) + 1});
    suite_end(suite);
}
