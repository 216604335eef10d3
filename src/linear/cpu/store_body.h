/* The last step of every kernel for few tokens. */
#ifndef UM_LINEAR_CPU_STORE_BODY_H
#define UM_LINEAR_CPU_STORE_BODY_H

#include "linear/cpu/product.h"

static void store_token(const um_cpu_product *product, int64_t token, int64_t first_row,
                        int64_t rows, const float *sums) {
    const int64_t start = um_out_start(product, token) + first_row;
    for (int64_t row = 0; row < rows; row += UM_LANES) {
        um_vec values = um_vec_load_some(sums, UM_F32, row, rows - row);
        if (product->bias)
            values += um_vec_load_some(product->bias, product->dtype, first_row + row, rows - row);
        um_vec_store_some(product->out, product->out_dtype, start + row, rows - row, values);
    }
}

#endif
