/* Products with quantised weights. core.h has the rules that all calls share.
 *
 * Activations, bias and result share one dtype: f32, f16 or bf16. Sums are kept in f32, and the
 * same call on the same device gives the same bits. The result must not overlap an input. */
#ifndef UNMOAT_LINEAR_H
#define UNMOAT_LINEAR_H

#include "quant.h"

UM_BEGIN_DECLS

/* y[..., n] = x[..., k] * weight[n, k]^T + bias[n]. `bias` may be NULL. */
UM_API um_status um_linear(const um_tensor *x, const um_quantized *weight, const um_tensor *bias,
                           const um_tensor *y, const um_call *call);
UM_API um_status um_linear_plan(const um_tensor *x, const um_quantized *weight,
                                const um_tensor *bias, const um_tensor *y, const um_call *call,
                                um_plan *plan);

/* The input gradient: grad_x[..., k] = grad_y[..., n] * weight[n, k]. */
UM_API um_status um_linear_backward(const um_tensor *grad_y, const um_quantized *weight,
                                    const um_tensor *grad_x, const um_call *call);
UM_API um_status um_linear_backward_plan(const um_tensor *grad_y, const um_quantized *weight,
                                         const um_tensor *grad_x, const um_call *call,
                                         um_plan *plan);

/* The kernels that `device` can run, in either direction, best first; NULL past the last.
 * Forcing one on a call that it does not fit gives UM_UNSUPPORTED. */
UM_API const char *um_linear_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
