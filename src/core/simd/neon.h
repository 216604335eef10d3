/* The vocabulary of types.h for Arm64's baseline NEON. */
#ifndef UM_CORE_SIMD_NEON_H
#define UM_CORE_SIMD_NEON_H

#include <arm_neon.h>

#define UM_LANES 4
#include "core/simd/types.h"

UM_INLINE um_vec um_vec_fma(um_vec a, um_vec b, um_vec c) { return vfmaq_f32(c, a, b); }
UM_INLINE float um_vec_sum(um_vec v) { return vaddvq_f32(v); }
UM_INLINE um_ivec um_vec_max(um_ivec a, um_ivec b) { return vmaxq_s32(a, b); }
UM_INLINE um_ivec um_vec_min(um_ivec a, um_ivec b) { return vminq_s32(a, b); }
UM_INLINE int32_t um_vec_largest(um_ivec v) { return vmaxvq_s32(v); }

UM_INLINE void um_vec_transpose(um_vec rows[UM_LANES]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]), odd = vzipq_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

UM_INLINE um_vec um_vec_gather(const float *table, const uint8_t *indices) {
    return (um_vec){table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}

UM_INLINE um_uvec um_vec_load_u16(const uint16_t *from) { return vmovl_u16(vld1_u16(from)); }
UM_INLINE void um_vec_store_u16(uint16_t *to, um_uvec v) { vst1_u16(to, vmovn_u32(v)); }

UM_INLINE um_vec um_vec_load_f16(const uint16_t *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

UM_INLINE void um_vec_store_f16(uint16_t *to, um_vec v) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

struct um_table {
    uint8x16_t planes[4], bf16_planes[2];
};

UM_INLINE um_table um_table_load(const um_lookup *lookup) {
    return (um_table){
        {vld1q_u8(lookup->planes[0]), vld1q_u8(lookup->planes[1]), vld1q_u8(lookup->planes[2]),
         vld1q_u8(lookup->planes[3])},
        {vld1q_u8(lookup->bf16_planes[0]), vld1q_u8(lookup->bf16_planes[1])},
    };
}

/* The 16-bit values that two byte planes give for 16 codes. */
UM_INLINE uint8x16x2_t um_look_up_halves(const uint8x16_t planes[2], uint8x16_t codes) {
    return vzipq_u8(vqtbl1q_u8(planes[0], codes), vqtbl1q_u8(planes[1], codes));
}

UM_INLINE void um_table_decode(const um_table *table, const uint8_t *bytes, bool low_first,
                               float scale, um_vec out[UM_GROUP_VECTORS]) {
    uint8x16_t pairs = vld1q_u8(bytes);
    uint8x16x2_t codes =
        low_first ? vzipq_u8(pairs & 15, pairs >> 4) : vzipq_u8(pairs >> 4, pairs & 15);
    UM_UNROLL
    for (int half = 0; half < 2; half++) {
        uint8x16x2_t low = um_look_up_halves(table->planes, codes.val[half]);
        uint8x16x2_t high = um_look_up_halves(table->planes + 2, codes.val[half]);
        UM_UNROLL
        for (int i = 0; i < 2; i++) {
            *out++ = scale * (um_vec)vzip1q_u16((uint16x8_t)low.val[i], (uint16x8_t)high.val[i]);
            *out++ = scale * (um_vec)vzip2q_u16((uint16x8_t)low.val[i], (uint16x8_t)high.val[i]);
        }
    }
}

UM_INLINE uint8x16_t um_narrow_to_bytes(const um_ivec codes[4]) {
    return vuzp1q_u8((uint8x16_t)vuzp1q_u16((uint16x8_t)codes[0], (uint16x8_t)codes[1]),
                     (uint8x16_t)vuzp1q_u16((uint16x8_t)codes[2], (uint16x8_t)codes[3]));
}

UM_INLINE void um_vec_store_bytes(uint8_t *bytes, const um_ivec codes[UM_GROUP_VECTORS]) {
    vst1q_u8(bytes, um_narrow_to_bytes(codes));
    vst1q_u8(bytes + 16, um_narrow_to_bytes(codes + 4));
}

UM_INLINE void um_vec_store_nibbles(uint8_t *bytes, bool low_first,
                                    const um_ivec codes[UM_GROUP_VECTORS]) {
    uint8x16x2_t nibbles = vuzpq_u8(um_narrow_to_bytes(codes), um_narrow_to_bytes(codes + 4));
    vst1q_u8(bytes, vsliq_n_u8(nibbles.val[!low_first], nibbles.val[low_first], 4));
}

#endif
