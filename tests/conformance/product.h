/* Holds a product to f64 arithmetic on the decoded weights. */
#ifndef UM_TESTS_PRODUCT_H
#define UM_TESTS_PRODUCT_H

#include "suite.h"

/* A pair is a row of the input, an expert, and the row of the output that their product adds to. */
typedef struct {
    host_array in, bias;
    host_array weight;      /* f32 [experts, n, k] */
    const int64_t *experts; /* of each pair, or -1; NULL stands for all 0 */
    int64_t rows;           /* of the output */
    int64_t pairs_per_input, pairs_per_output;
    int64_t n, k;
    bool backward;
} product;

typedef struct {
    int64_t index;
    double value, magnitude; /* the sum of the terms, and of their absolute values */
} answer;

/* Of every output, or of a sample where that would take too long. Free `list`. */
typedef struct {
    int64_t count, outputs;
    answer *list;
} answers;

answers product_answers(const product *given, random_source *random);
bool product_is_right(const answers *wanted, const host_array *found, bool exact);

#endif
