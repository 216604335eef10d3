#ifndef UM_TESTS_LINEAR_H
#define UM_TESTS_LINEAR_H

#include "packed.h"
#include "routing.h"

typedef enum {
    LINEAR_NORMAL,
    LINEAR_EXACT,       /* every sum is exact in f32, so the answer has one rounding */
    LINEAR_NAN_TOKEN,   /* the second token holds a NaN at each end */
    LINEAR_LARGE_INPUT, /* as large as the dtype allows, with small scales */
    LINEAR_TINY_SCALES,
    LINEAR_LARGE_SCALES,
    LINEAR_SPREAD_SCALES, /* microscales of every size; not for f16 */
    LINEAR_NAN_SCALES     /* a few microscales are NaN, and a few large; not for f16 */
} linear_pattern;

typedef struct {
    int32_t dtype;
    int64_t m, n, k;
    encoding encoding;
    bool bias, backward;
    linear_pattern pattern;
    view_kind view;
    int64_t batch;   /* if given, the tokens have shape [batch, m / batch] */
    routing routing; /* if given, the operation is grouped_linear */
    bool may_round;  /* activations, to 8 bits */
    bool own_rows;   /* x has a row for each id; with a top_k of 1, the ids then have shape [m] */
} linear_case;

void run_linear_case(test_suite *suite, linear_case spec);
/* With UM_CALL_8BIT_ACTIVATIONS, on the CPU: a GPU takes no notice of it. */
void run_rounding_cases(test_suite *suite, bool grouped);
/* Forward, then backward without the bias. */
void run_both_directions(test_suite *suite, linear_case spec);

#endif
