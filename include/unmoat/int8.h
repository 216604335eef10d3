/* LLM.int8: rows of 8-bit integers that each have a scale, and their products. core.h has the rules
 * that all calls share. A float tensor is f32, f16 or bf16, and scales are f32. */
#ifndef UNMOAT_INT8_H
#define UNMOAT_INT8_H

#include "core.h"

UM_BEGIN_DECLS

/* A code stands for code * scale / 127. */
typedef struct {
    uint32_t size;
    uint32_t flags;   /* none yet */
    um_tensor codes;  /* i8, [..., k] */
    um_tensor scales; /* one to a row, in any shape; um_int8_matmul needs none */
} um_int8_rows;

/* Encodes x[..., k]. A row's scale is its largest magnitude, or NaN if it holds one, and a code is
 * x * (127 / scale), to nearest with ties to even. A row whose factor 127 / scale is not a positive
 * finite number gets codes of 0. The bits are the same on every device.
 *
 * With a threshold above 0, values of at least that magnitude are outliers. They are left out of
 * the scale, and their codes are 0. If `outlier_columns` (i64, [k]) is given, so are all the codes
 * of a column that holds one, and it receives those columns in ascending order, and then -1s. */
UM_API um_status um_int8_quantize(const um_tensor *x, float threshold, const um_int8_rows *q,
                                  const um_tensor *outlier_columns, const um_call *call);
UM_API um_status um_int8_quantize_plan(const um_tensor *x, float threshold, const um_int8_rows *q,
                                       const um_tensor *outlier_columns, const um_call *call,
                                       um_plan *plan);

/* out = (code * scale) * f32(1 / 127), in the shape of the codes. */
UM_API um_status um_int8_dequantize(const um_int8_rows *q, const um_tensor *out,
                                    const um_call *call);
UM_API um_status um_int8_dequantize_plan(const um_int8_rows *q, const um_tensor *out,
                                         const um_call *call, um_plan *plan);

/* sums[..., n] = a[..., k] * b[n, k]^T, of the codes alone, in i32. It is exact, and wraps round
 * if a sum overflows, which takes a k of 2^17 or more. */
UM_API um_status um_int8_matmul(const um_int8_rows *a, const um_int8_rows *b, const um_tensor *sums,
                                const um_call *call);
UM_API um_status um_int8_matmul_plan(const um_int8_rows *a, const um_int8_rows *b,
                                     const um_tensor *sums, const um_call *call, um_plan *plan);

/* y[..., n] = fma((sums * row_scales[...]) * column_scales[n], f32(1 / 127^2), bias[n]), rounded
 * once to y's dtype. `bias` may be NULL, and has any float dtype. */
UM_API um_status um_int8_rescale(const um_tensor *sums, const um_tensor *row_scales,
                                 const um_tensor *column_scales, const um_tensor *bias,
                                 const um_tensor *y, const um_call *call);
UM_API um_status um_int8_rescale_plan(const um_tensor *sums, const um_tensor *row_scales,
                                      const um_tensor *column_scales, const um_tensor *bias,
                                      const um_tensor *y, const um_call *call, um_plan *plan);

/* The activations that um_int8_quantize left out of its codes. */
typedef struct {
    uint32_t size;
    uint32_t flags;    /* none yet */
    um_tensor x;       /* float, in the shape of the codes */
    um_tensor columns; /* i64, of any length; the list ends before the first outside [0, k) */
} um_int8_outliers;

/* um_int8_matmul and um_int8_rescale in one. Before the rounding, for each listed column c in
 * turn, y = fma(x[..., c], the decoded weight[n, c], y). `outliers` and `bias` may be NULL. The
 * bits are the same on every device. A sum that could overflow is refused: k is below 2^17. */
UM_API um_status um_int8_linear(const um_int8_rows *x, const um_int8_outliers *outliers,
                                const um_int8_rows *weight, const um_tensor *bias,
                                const um_tensor *y, const um_call *call);
UM_API um_status um_int8_linear_plan(const um_int8_rows *x, const um_int8_outliers *outliers,
                                     const um_int8_rows *weight, const um_tensor *bias,
                                     const um_tensor *y, const um_call *call, um_plan *plan);

/* The kernels that `device` can run, best first; NULL past the last. The first list is that of
 * quantize, dequantize and rescale, and the second that of matmul and linear. */
UM_API const char *um_int8_codec_kernel_name(um_device device, int32_t index);
UM_API const char *um_int8_linear_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
