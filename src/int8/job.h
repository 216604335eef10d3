/* What the kernels of LLM.int8 are given. Any size may be 0. */
#ifndef UM_INT8_JOB_H
#define UM_INT8_JOB_H

#include "device/operation.h"

/* How sums[m, n] become y. */
typedef struct {
    int32_t dtype, bias_dtype; /* a dtype of UM_I32 leaves the sums as they are */
    um_buffer row_scales, column_scales;
    um_buffer bias; /* may be NULL */
    um_buffer out;
} um_int8_ending;

typedef enum { UM_INT8_QUANTIZE, UM_INT8_DEQUANTIZE, UM_INT8_RESCALE } um_int8_step;

typedef struct {
    um_job job;
    um_int8_step step;
    int64_t rows, columns;
    /* Quantising and dequantising. */
    int32_t dtype;
    float threshold; /* infinities are outliers only if it is above 0 */
    bool lists_outliers;
    um_buffer values, codes, scales, outlier_columns;
    /* Rescaling. */
    um_buffer sums;
    um_int8_ending ending;
} um_int8_codec_job;

/* a[m, k] times b[n, k]. */
typedef struct {
    um_job job;
    int64_t m, n, k;
    um_buffer a, b;
    um_int8_ending ending;
    int64_t most_outliers; /* the list's room; 0 without one */
    int32_t x_dtype;
    um_buffer x, outlier_columns;
} um_int8_linear_job;

extern const um_kernel um_int8_codec_cpu_kernels[], um_int8_codec_gpu_kernels[];
extern const um_kernel um_int8_linear_cpu_kernels[], um_int8_linear_gpu_kernels[];

#endif
