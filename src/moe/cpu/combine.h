/* Each token's sum over its pairs, in their own order. */
#ifndef UM_MOE_CPU_COMBINE_H
#define UM_MOE_CPU_COMBINE_H

#include "moe/job.h"

typedef struct {
    const um_routing *routing;
    int64_t width;
    const float *results; /* [pairs, width]; those of pairs with no expert are not read */
    const void *gammas;   /* NULL for ones */
    int32_t gamma_dtype, out_dtype;
    void *out; /* [tokens, width] */
} um_combination;

void um_combine(const um_call *call, um_combination combination);

#endif
