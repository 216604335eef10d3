#ifndef UM_SPARSE_PRODUCT_RESTATE_ARGS_H
#define UM_SPARSE_PRODUCT_RESTATE_ARGS_H

#include "sparse/indices.h"

enum { UM_RESTATE_THREADS = 256, UM_RESTATE_ITEMS = 4 };

/* to = [scale top, diagonal I], or top with the rows of `below` under it. */
typedef struct {
    int64_t items; /* at least the pointers of `to`, and its entries */
    int64_t rows, columns, rows_below;
    um_number_words scale, diagonal;
    int32_t wide, to_wide;
    int32_t has_diagonal, has_values, below_has_values; /* without them, its values are 0 */
    int32_t conjugated, below_conjugated, unused;
} um_restate_args;

#endif
