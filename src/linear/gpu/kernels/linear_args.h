/* Shared by the portable kernels and the host code that launches them. */
#ifndef UM_LINEAR_LINEAR_ARGS_H
#define UM_LINEAR_LINEAR_ARGS_H

#include "quant/gpu/kernels/packed_args.h"

#define UM_ROWS_THREADS 128
#define UM_ROWS_ROWS 4
#define UM_ROWS_TOKENS 4
#define UM_ROWS_MOST_MICROSCALED_K (1 << 29) /* whose rows are counted in 32 bits */

typedef struct {
    um_packed_args weight;
    int64_t m, n, k;
    int32_t dtype, unused;
} um_linear_args;

typedef struct {
    float table[16];
    float sums[UM_ROWS_TOKENS * UM_ROWS_ROWS][UM_ROWS_THREADS + 8];
} um_rows_shared;

#endif
