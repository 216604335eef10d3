#include "int8.h"

#include <math.h>

test_operand int8_random_matrix(const char *name, int32_t dtype, int64_t rows, int64_t columns,
                                random_source *random) {
    host_array array = array_new(dtype, 2, (int64_t[]){rows, columns});
    random_fill_bytes(random, &array);
    return (test_operand){name, ROLE_INPUT, array};
}

test_operand int8_random_scales(const char *name, int64_t count, bool unusual,
                                random_source *random) {
    static const float special[] = {0, NAN, INFINITY, 1e18f};
    host_array array = array_new_flat(UM_F32, count);
    for (int64_t i = 0; i < count; i++)
        array_set(&array, i,
                  unusual && i % 3 == 1 ? special[i / 3 % UM_COUNT(special)]
                                        : random_between(random, 0.05f, 4));
    return (test_operand){name, ROLE_INPUT, array};
}

test_operand int8_random_bias(int32_t dtype, int64_t count, random_source *random) {
    host_array array = dtype ? array_new_flat(dtype, count) : (host_array){0};
    for (int64_t i = 0; i < array.count; i++)
        array_set(&array, i, random_normal(random));
    return (test_operand){"bias", ROLE_INPUT, array};
}

void int8_run_case(test_suite *suite, test_case *test) {
    host_array arrays[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) {
        arrays[i] = test->operands[i].array;
        if (test->view == VIEW_REPEATED && test->operands[i].role == ROLE_INPUT && arrays[i].count)
            array_repeat_first(&arrays[i]);
    }
    run_reference(test, arrays);
    test->judge = judge_same_bits;
    suite_run(suite, test);
}
