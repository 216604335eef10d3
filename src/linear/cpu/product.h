/* What the CPU's microkernels are given: a dense layer, or one expert and its tokens. */
#ifndef UM_LINEAR_CPU_PRODUCT_H
#define UM_LINEAR_CPU_PRODUCT_H

#include "quant/cpu/decoder.h"

/* As um_linear_job. While planning, only `packed`, the sizes and the dtypes are set. */
typedef struct {
    const um_packed *packed;
    const um_decoder *weight;
    int64_t first_row; /* of this matrix, where the weights are a stack of them */
    int64_t m, n, k;
    bool backward;
    bool m_varies;  /* with other tokens' ids, so a token's bits must not depend on it */
    bool may_round; /* activations, to 8 bits */
    int32_t dtype;  /* of the bias and the call's result: the precision to keep */
    int32_t in_dtype, out_dtype; /* that, or f32 */
    const void *in, *bias;
    void *out;
    const int32_t *in_rows, *out_rows; /* of each token; NULL for 0, 1, 2, ... */
} um_cpu_product;

UM_INLINE int64_t um_product_outputs(const um_cpu_product *product) {
    return product->backward ? product->k : product->n;
}

/* The size that is summed over. */
UM_INLINE int64_t um_product_depth(const um_cpu_product *product) {
    return product->backward ? product->n : product->k;
}

/* The index of a token's first element. */
UM_INLINE int64_t um_in_start(const um_cpu_product *product, int64_t token) {
    return (product->in_rows ? product->in_rows[token] : token) * um_product_depth(product);
}

UM_INLINE int64_t um_out_start(const um_cpu_product *product, int64_t token) {
    return (product->out_rows ? product->out_rows[token] : token) * um_product_outputs(product);
}

#endif
