/* The contract of a product, in norm. */
#ifndef UM_TESTS_BOUNDS_H
#define UM_TESTS_BOUNDS_H

#include <math.h>

#include "suite.h"

UM_INLINE double product_tolerance(int32_t dtype) {
    return dtype == UM_F32 ? 1e-5 : dtype == UM_F16 ? 1e-3 : 5e-3;
}

typedef struct {
    double errors, answers; /* sums of squares */
    int64_t count;
} error_norm;

UM_INLINE void error_add(error_norm *norm, double found, double wanted) {
    norm->errors += (found - wanted) * (found - wanted);
    norm->answers += wanted * wanted;
    norm->count++;
}

UM_INLINE bool require_norm(const char *name, error_norm norm, double allowed) {
    return sqrt(norm.errors) <= allowed * sqrt(norm.answers) ||
           fail_because("the error in %s is %.3g of the answer, in norm; %.3g is allowed", name,
                        sqrt(norm.errors / norm.answers), allowed);
}

#endif
