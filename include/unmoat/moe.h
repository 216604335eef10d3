/* Mixtures of experts with quantised weights. core.h has the rules that all calls share.
 *
 * `experts` holds ids, i32 or i64. One outside [0, count) means "no expert": its row is zero, and
 * it adds nothing to a sum. Ids may repeat and come in any order. Activations, biases, results and
 * their gradients share one dtype: f32, f16 or bf16. Gammas and logits have any of the three.
 *
 * Nothing waits for the device, sums are kept in f32 and taken in a fixed order, and workspace
 * grows with the number of ids. A token's result does not depend on the values of other tokens. */
#ifndef UNMOAT_MOE_H
#define UNMOAT_MOE_H

#include "quant.h"

UM_BEGIN_DECLS

/* The top_k largest of logits[..., count], in descending order, as experts[..., top_k], and the
 * softmax of those alone as gammas[..., top_k]. A tie goes to the lower id. A NaN counts as the
 * largest, so it shows in the row's gammas, and the ids are still distinct and in range. */
UM_API um_status um_route(const um_tensor *logits, const um_tensor *experts,
                          const um_tensor *gammas, const um_call *call);
UM_API um_status um_route_plan(const um_tensor *logits, const um_tensor *experts,
                               const um_tensor *gammas, const um_call *call, um_plan *plan);

/* grad_logits[..., count], from what um_route gave. grad_gammas has the dtype of gammas. */
UM_API um_status um_route_backward(const um_tensor *grad_gammas, const um_tensor *experts,
                                   const um_tensor *gammas, const um_tensor *grad_logits,
                                   const um_call *call);
UM_API um_status um_route_backward_plan(const um_tensor *grad_gammas, const um_tensor *experts,
                                        const um_tensor *gammas, const um_tensor *grad_logits,
                                        const um_call *call, um_plan *plan);

/* y[i, n] = x[i, k] * weight[experts[i], n, k]^T + bias[experts[i], n], where i runs over the shape
 * of `experts`. If x lacks the last dimension of `experts`, those ids share a row of x. `bias` may
 * be NULL. */
UM_API um_status um_grouped_linear(const um_tensor *x, const um_tensor *experts,
                                   const um_quantized *weight, const um_tensor *bias,
                                   const um_tensor *y, const um_call *call);
UM_API um_status um_grouped_linear_plan(const um_tensor *x, const um_tensor *experts,
                                        const um_quantized *weight, const um_tensor *bias,
                                        const um_tensor *y, const um_call *call, um_plan *plan);

/* The input gradient. grad_x has either shape that x may have. */
UM_API um_status um_grouped_linear_backward(const um_tensor *grad_y, const um_tensor *experts,
                                            const um_quantized *weight, const um_tensor *grad_x,
                                            const um_call *call);
UM_API um_status um_grouped_linear_backward_plan(const um_tensor *grad_y, const um_tensor *experts,
                                                 const um_quantized *weight,
                                                 const um_tensor *grad_x, const um_call *call,
                                                 um_plan *plan);

typedef enum {
    /* GPT-OSS. g = min(h[2j], limit); u = clamp(h[2j + 1], -limit, limit);
     * z[j] = g * sigmoid(alpha * g) * (u + 1). */
    UM_CLAMPED_SWIGLU = 0,
    /* Mixtral and Qwen. g = h[j]; u = h[inner + j]; z[j] = g * sigmoid(g) * u. */
    UM_GATED_SILU = 1
} um_activation;

/* Expert e turns x into down[e] * z + down_bias[e], where z is the activation of
 * h = gate_up[e] * x + gate_up_bias[e]. The two weights may differ in format. */
typedef struct {
    uint32_t size;
    int32_t activation;          /* um_activation */
    float alpha, limit;          /* of UM_CLAMPED_SWIGLU; 0 stands for 1.702 and for 7 */
    const um_quantized *gate_up; /* [count, 2 * inner, hidden] */
    const um_quantized *down;    /* [count, hidden, inner] */
    um_tensor gate_up_bias;      /* [count, 2 * inner], or absent */
    um_tensor down_bias;         /* [count, hidden], or absent */
} um_moe_layer;

/* y[..., hidden] is the sum, in order, of gammas[..., j] times what expert experts[..., j] makes of
 * x[..., hidden]. If `gammas` is NULL they are all 1. */
UM_API um_status um_moe(const um_tensor *x, const um_tensor *experts, const um_tensor *gammas,
                        const um_moe_layer *layer, const um_tensor *y, const um_call *call);
UM_API um_status um_moe_plan(const um_tensor *x, const um_tensor *experts, const um_tensor *gammas,
                             const um_moe_layer *layer, const um_tensor *y, const um_call *call,
                             um_plan *plan);

/* The gradients of x and, unless grad_gammas is NULL, of the gammas. It works h out again, so
 * um_moe need keep nothing. */
UM_API um_status um_moe_backward(const um_tensor *grad_y, const um_tensor *x,
                                 const um_tensor *experts, const um_tensor *gammas,
                                 const um_moe_layer *layer, const um_tensor *grad_x,
                                 const um_tensor *grad_gammas, const um_call *call);
UM_API um_status um_moe_backward_plan(const um_tensor *grad_y, const um_tensor *x,
                                      const um_tensor *experts, const um_tensor *gammas,
                                      const um_moe_layer *layer, const um_tensor *grad_x,
                                      const um_tensor *grad_gammas, const um_call *call,
                                      um_plan *plan);

/* The kernels that `device` can run, in either direction, best first; NULL past the last. */
UM_API const char *um_route_kernel_name(um_device device, int32_t index);
UM_API const char *um_grouped_linear_kernel_name(um_device device, int32_t index);
UM_API const char *um_moe_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
