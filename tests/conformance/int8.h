/* What the cases of LLM.int8 share. */
#ifndef UM_TESTS_INT8_H
#define UM_TESTS_INT8_H

#include "suite.h"

UM_INLINE um_int8_rows int8_rows(const um_tensor *codes, const um_tensor *scales) {
    return (um_int8_rows){.size = sizeof(um_int8_rows), .codes = *codes, .scales = *scales};
}

/* An input of any bits, in [rows, columns]. */
test_operand int8_random_matrix(const char *name, int32_t dtype, int64_t rows, int64_t columns,
                                random_source *random);

/* An input of scales. If they are `unusual`, some are 0, NaN or infinite. */
test_operand int8_random_scales(const char *name, int64_t count, bool unusual,
                                random_source *random);

/* An input of normal values; absent if `dtype` is 0. */
test_operand int8_random_bias(int32_t dtype, int64_t count, random_source *random);

/* Runs a case, whose outputs must have the reference's bits. */
void int8_run_case(test_suite *suite, test_case *test);

#endif
