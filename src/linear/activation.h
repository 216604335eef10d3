/* The gated activations, which may end a product, and their derivatives. Host code and kernels both
 * include this file, after the header that gives them um_exp and um_quick_reciprocal. A NaN passes
 * through the clamps. */
#ifndef UM_LINEAR_ACTIVATION_H
#define UM_LINEAR_ACTIVATION_H

#include "linear/gating.h"

UM_INLINE float um_sigmoid(float value) { return um_quick_reciprocal(1.0f + um_exp(-value)); }

UM_INLINE float um_clamp_gate(const um_gating *gating, float gate) {
    return gate > gating->limit ? gating->limit : gate;
}

UM_INLINE float um_clamp_up(const um_gating *gating, float up) {
    return up < -gating->limit ? -gating->limit : um_clamp_gate(gating, up);
}

UM_INLINE float um_activate(const um_gating *gating, float gate, float up) {
    gate = um_clamp_gate(gating, gate);
    return gate * um_sigmoid(gating->alpha * gate) * (um_clamp_up(gating, up) + gating->up_offset);
}

typedef struct {
    float value, by_gate, by_up;
} um_activation_slopes;

/* At the limit itself the gradient passes, as in PyTorch's clamp. */
UM_INLINE um_activation_slopes um_differentiate(const um_gating *gating, float gate, float up) {
    const float g = um_clamp_gate(gating, gate), u = um_clamp_up(gating, up) + gating->up_offset;
    const float s = um_sigmoid(gating->alpha * g);
    um_activation_slopes slopes;
    slopes.value = g * s * u;
    slopes.by_gate = gate > gating->limit ? 0.0f : (s + gating->alpha * g * s * (1.0f - s)) * u;
    slopes.by_up = up > gating->limit || up < -gating->limit ? 0.0f : g * s;
    return slopes;
}

#endif
