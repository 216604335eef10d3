/* Both activations as one formula, and the order of logits. Host code and kernels both include
 * this file. */
#ifndef UM_LINEAR_GATING_H
#define UM_LINEAR_GATING_H

typedef struct {
    float alpha, limit, up_offset;
    int32_t interleaved; /* gate and up alternate in h; otherwise all gates come first */
} um_gating;

UM_INLINE int64_t um_gate_place(const um_gating *gating, int64_t j) {
    return gating->interleaved ? 2 * j : j;
}

UM_INLINE int64_t um_up_place(const um_gating *gating, int64_t inner, int64_t j) {
    return gating->interleaved ? 2 * j + 1 : inner + j;
}

/* An integer in the order of the logits with these bits: zeros are equal, and NaN is on top. */
UM_INLINE uint32_t um_logit_rank(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return 0xffffffffu;
    return bits >> 31 ? 0x80000000u - magnitude : 0x80000000u + magnitude;
}

#endif
