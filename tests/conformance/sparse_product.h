/* A case of SpGEMM. */
#ifndef UM_TESTS_SPARSE_PRODUCT_H
#define UM_TESTS_SPARSE_PRODUCT_H

#include "sparse_matrix.h"

enum {
    SCALED = 1,
    ADDEND = 2,
    UNREAD_ADDEND = 4, /* of NaNs, with a beta of 0 */
    CLUSTERED = 8,     /* only the last eighth of b's columns are spread */
    ALL_ONES = 16,     /* of dense factors, whose answer needs no products */
    ONLY_COUNTED = 32  /* likewise */
};

typedef struct {
    matrix_pattern a_pattern;
    int64_t rows, inner, a_per_row;
    matrix_pattern b_pattern;
    int64_t columns, b_per_row;
    uint32_t traits;
    int spread_bits; /* by which b's columns are shifted */
} product_case;

/* The number picks its layouts. A plain case has canonical CSR of random values, which kernels take
 * as it is. */
void run_product_case(test_suite *suite, product_case spec, int number, bool is_plain);

#endif
