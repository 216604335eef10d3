/* Both activations as one formula. Host code and kernels both include this file. */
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

#endif
