/* Optimizer steps, with state in 32 or 8 bits. core.h has the rules that all calls share. */
#ifndef UNMOAT_OPTIM_H
#define UNMOAT_OPTIM_H

#include "core.h"

UM_BEGIN_DECLS

/* With gradient g and states a, b and c, a step is p -= lr * u. Below, avg(s, x, beta) is
 * beta * s + (1 - beta) * x, and d is sqrt(b / (1 - beta2^step)) + eps.
 *
 *   rule      states                                  u
 *   ADAM      a = avg(a, g, beta1)                    a / (1 - beta1^step) / d
 *             b = avg(b, g^2, beta2)
 *   ADEMAMIX  those, and c = avg(c, g, beta3)         (a / (1 - beta1^step) + alpha * c) / d
 *   LION      a = avg(a, g, beta2)                    sign(avg(old a, g, beta1))
 *   MOMENTUM  a = beta1 * a + g, or at step 1, g      a
 *   RMSPROP   a = avg(a, g^2, beta1)                  g / (sqrt(a) + eps)
 *   ADAGRAD   a = a + g^2                             g / (sqrt(a) + eps)
 *
 * Weight decay multiplies p by 1 - lr * weight_decay: for LION before the step, and for ADAM and
 * ADEMAMIX after the step has been rounded to p's dtype. The others add weight_decay * p to g, but
 * with 8-bit state not to the g in u. LAMB is ADAM, and LARS is MOMENTUM, with max_update_ratio. */
typedef enum {
    UM_ADAM = 1,
    UM_ADEMAMIX = 2,
    UM_LION = 3,
    UM_MOMENTUM = 4,
    UM_RMSPROP = 5,
    UM_ADAGRAD = 6
} um_optimizer_rule;

enum {
    /* Where the gradient is zero, the parameter and the states keep their values. */
    UM_OPTIMIZER_SKIP_ZEROS = 1,
    /* parameter_norm stands for the norm of p, which is otherwise measured. */
    UM_OPTIMIZER_GIVEN_NORM = 2
};

typedef struct {
    uint32_t size;
    uint32_t flags;
    int64_t step; /* from 1 */
    int32_t rule; /* um_optimizer_rule */
    float lr, beta1, beta2, beta3, alpha, eps, weight_decay;
    float gradient_scale; /* multiplies the gradient first; usually 1 */
    /* If above 0, u is scaled down to at most this times the norm of p. For 32-bit state only. */
    float max_update_ratio;
    float parameter_norm;
    uint32_t reserved; /* 0 */
} um_optimizer;

#define UM_OPTIMIZER_BLOCK 256

/* States a, b and c, in-out, with as many elements as the parameter; those that the rule lacks are
 * absent. They start as zero bytes. All are f32, or all are u8: then each is quantised as in
 * blockwise.h, in blocks of 256, with maps[0] for a and c and maps[1] for b. No value of a or c
 * takes a code of the other sign, where the map has both. */
typedef struct {
    uint32_t size;
    uint32_t flags; /* none yet */
    um_tensor values[3];
    um_tensor scales[3];
    um_tensor maps[2];
} um_optimizer_state;

/* Updates `parameter` (f32, f16 or bf16) and the state from `gradient`, of the same dtype and
 * count. The state's bits are the same on every device; on a GPU, u may differ by a few ulps of
 * f32. Where a gradient is not finite, ADAM and ADEMAMIX with 8-bit state keep p and zero the
 * states; otherwise it spreads to both, but that LION takes the sign of a NaN as 0.
 *
 * `update_square` is NULL or one f32. With max_update_ratio, it receives the sum of u^2. */
UM_API um_status um_optimizer_step(const um_optimizer *optimizer, const um_tensor *parameter,
                                   const um_tensor *gradient, const um_optimizer_state *state,
                                   const um_tensor *update_square, const um_call *call);
UM_API um_status um_optimizer_step_plan(const um_optimizer *optimizer, const um_tensor *parameter,
                                        const um_tensor *gradient, const um_optimizer_state *state,
                                        const um_tensor *update_square, const um_call *call,
                                        um_plan *plan);

/* The kernels that `device` can run, best first; NULL past the last. */
UM_API const char *um_optimizer_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
