/* Shared by the kernels of LLM.int8 and the host code that launches them. */
#ifndef UM_INT8_ARGS_H
#define UM_INT8_ARGS_H

#include "kernel/targets.h"

#define UM_INT8_THREADS 256
/* Outliers are marked with a bit to a column. A block that finds them has this many bytes. */
#define UM_INT8_FINDER_BYTES 8
#define UM_INT8_ENDING_TOKENS 16

typedef struct {
    int64_t rows, columns;
    int32_t dtype;
    float threshold;
} um_int8_codec_args;

/* The kernels of a product take a k that is a multiple of 16, and padded rows if need be. */
typedef struct {
    int64_t m, n, k, padded_k;
    int64_t most_outliers;
    int32_t dtype, bias_dtype, x_dtype; /* a dtype of i32 leaves the sums as they are */
    int32_t row_blocks;
} um_int8_product_args;

/* The portable kernel. Threads that share a row are neighbours. */
#define UM_INT8_ROWS_ROWS 8
#define UM_INT8_ROWS_TOKENS 4

/* On the matrix units a block has eight waves. For few tokens they share 16 rows and divide k. For
 * many, two divide the tokens and four the rows. */
#define UM_INT8_WAVES 8
#define UM_INT8_FEW_TOKENS 16
#define UM_INT8_WAVE_ROWS(target) (UM_TARGET_IS_OPENCL(target) ? 16 : 32)
#define UM_INT8_WAVE_TOKENS(target) (UM_TARGET_IS_OPENCL(target) ? 16 : 64)

#endif
