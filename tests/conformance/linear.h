#ifndef UM_TESTS_LINEAR_H
#define UM_TESTS_LINEAR_H

#include "packed.h"

typedef enum {
    LINEAR_NORMAL,
    LINEAR_EXACT,       /* every sum is exact in f32, so the answer has one rounding */
    LINEAR_NAN_TOKEN,   /* the second token holds a NaN at each end */
    LINEAR_LARGE_INPUT, /* as large as the dtype allows, with small scales */
    LINEAR_TINY_SCALES,
    LINEAR_LARGE_SCALES
} linear_pattern;

typedef struct {
    int32_t dtype;
    int64_t m, n, k;
    encoding encoding;
    bool bias, backward;
    linear_pattern pattern;
    view_kind view;
    int64_t batch; /* if given, the tokens have shape [batch, m / batch] */
} linear_case;

void run_linear_case(test_suite *suite, linear_case spec);

#endif
