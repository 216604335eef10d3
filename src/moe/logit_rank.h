/* The order of logits. Host code and kernels both include this file. */
#ifndef UM_MOE_LOGIT_RANK_H
#define UM_MOE_LOGIT_RANK_H

/* An integer in the order of the logits with these bits: zeros are equal, and NaN is on top. */
UM_INLINE uint32_t um_logit_rank(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return 0xffffffffu;
    return bits >> 31 ? 0x80000000u - magnitude : 0x80000000u + magnitude;
}

#endif
