/* Plain loops with no calls or branches, which the compiler turns into vectors. */
#include "moe/cpu/gates.h"

#include <math.h>

#include "core/floats.h"

/* 2^n * e^r, with |r| at most ln(2) / 2; within 2 ulp. It is for sigmoids, which cannot tell e^-87
 * from 0 nor e^88 from infinity. */
UM_INLINE float um_exp(float value) {
    const float least = -87, most = 88, log2_e = 1.44269504f, rounder = 0x1.8p23f;
    const float ln2_high = 0.693359375f, ln2_low = -2.12194440e-4f; /* n * ln2_high is exact */
    const float x = value < least ? least : value;
    const float whole = x * log2_e + rounder, n = whole - rounder;
    const float r = x - n * ln2_high - n * ln2_low;
    const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    const float series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * tail)));
    const float result = series * um_bits_f32((um_f32_bits(whole) + 127) << 23);
    return value > most ? INFINITY : result;
}

UM_INLINE float um_quick_reciprocal(float value) { return 1 / value; }

#include "linear/activation.h"

UM_INLINE void activate(um_gating gating, bool interleaved, int64_t inner, const float *restrict h,
                        float *restrict z) {
    gating.interleaved = interleaved;
    for (int64_t j = 0; j < inner; j++)
        z[j] =
            um_activate(&gating, h[um_gate_place(&gating, j)], h[um_up_place(&gating, inner, j)]);
}

UM_INLINE void differentiate(um_gating gating, bool interleaved, int64_t inner, float *restrict h,
                             float *restrict grad_z) {
    gating.interleaved = interleaved;
    for (int64_t j = 0; j < inner; j++) {
        float *gate = h + um_gate_place(&gating, j), *up = h + um_up_place(&gating, inner, j);
        const um_activation_slopes z = um_differentiate(&gating, *gate, *up);
        *gate = grad_z[j] * z.by_gate;
        *up = grad_z[j] * z.by_up;
        grad_z[j] *= z.value;
    }
}

void um_activate_row(um_gating gating, int64_t inner, const float *h, float *z) {
    if (gating.interleaved)
        activate(gating, true, inner, h, z);
    else
        activate(gating, false, inner, h, z);
}

void um_differentiate_row(um_gating gating, int64_t inner, float *h, float *grad_z) {
    if (gating.interleaved)
        differentiate(gating, true, inner, h, grad_z);
    else
        differentiate(gating, false, inner, h, grad_z);
}
