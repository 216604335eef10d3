/* The products of a sparse matrix with dense operands, as one module for each dtype. */
#include "sparse/multiply/gpu/kernels/finish.h"
#include "sparse/multiply/gpu/kernels/sample.h"
#include "sparse/multiply/gpu/kernels/spmm.h"
#include "sparse/multiply/gpu/kernels/spmv.h"

/* A thread to each element of y, for sizes that the others cannot count. */
UM_KERNEL(THREADS, 4) UM_TYPED(um_spmm_plain)(PRODUCT_PARAMETERS) {
    product p = GIVEN_PRODUCT;
    const int64_t n = p.args->n, step = (int64_t)um_blocks() * THREADS;
    um_wait_for_inputs();
    choose_values(&p);
    for (int64_t i = (int64_t)um_block() * THREADS + um_thread(); i < p.args->rows * n; i += step) {
        const int64_t row = i / n, end = pointer_at(&p, row + 1);
        um_number sum = um_zero();
        UM_NO_UNROLL
        for (int64_t entry = pointer_at(&p, row); entry < end; entry++)
            sum = um_multiply_add(
                as_factor(&p, value_at(&p, entry)),
                p.x[um_index_at(p.indices, p.args->wide, entry) * n + i - row * n], sum);
        p.y[i] = ended(&p, sum, p.y + i);
    }
}
