/* The forward product for few tokens, where reading the weights is the cost. Weights are looked up
 * in registers and multiplied at once, along k, with activations that were arranged to match.
 * Needs k % 32 == 0. */
#ifndef UM_LINEAR_CPU_FEW_H
#define UM_LINEAR_CPU_FEW_H

#include "linear/cpu/product.h"

enum {
    UM_FEW_MOST_TOKENS = 16,
    UM_FEW_TOKENS = 4,        /* share each lookup */
    UM_FEW_ROWS = 4,          /* share each read of the activations */
    UM_FEW_BATCH_ROWS = 32,   /* stay in the cache while all the tokens pass */
    UM_FEW_MOST_SCALES = 2048 /* of a row, on the stack */
};

typedef struct {
    int64_t (*token_bytes)(int64_t k);
    /* `arranged` is the place of all the product's tokens. */
    void (*arrange)(const um_cpu_product *product, int64_t token, void *arranged);
    /* Finishes outputs [first, end). */
    void (*multiply)(const um_cpu_product *product, const void *arranged, int64_t first,
                     int64_t end);
} um_few_kernel;

/* log2 of the groups of a row that share a scale, as far as kernels use it. */
UM_INLINE int32_t um_few_step_shift(const um_cpu_product *product) {
    return product->packed->block_shift > UM_GROUP_SHIFT && product->k / UM_GROUP % 2 == 0;
}

UM_INLINE int64_t um_few_row_scales(const um_cpu_product *product) {
    return product->k / UM_GROUP * um_group_microscales(product->packed->format) >>
           um_few_step_shift(product);
}

bool um_few_fits(const um_cpu_product *product);
/* The fewest outputs that are worth a thread's taking. */
int64_t um_few_least_rows(const um_cpu_product *product);
void um_few_run(const um_job *job, const um_few_kernel *kernel, const um_cpu_product *product);

#endif
