/* A model of the builtins under kernel/vendor/amd_scaled.h, with the lane layouts in Composable
 * Kernel's test of the instruction. */
#ifndef UM_SIMULATOR_MODELS_AMD_SCALED_H
#define UM_SIMULATOR_MODELS_AMD_SCALED_H

#include "models/language.h"

enum { SIM_E4M3 = 0, SIM_E5M2 = 1, SIM_E2M1 = 4 };

UM_INLINE float sim_small_float(int type, uint32_t code) {
    const int bits = type == SIM_E2M1 ? 4 : 8;
    const int fraction_bits = type == SIM_E4M3 ? 3 : type == SIM_E5M2 ? 2 : 1;
    const int bias = (1 << (bits - fraction_bits - 2)) - 1, one = 1 << fraction_bits;
    const int magnitude = (int)code & ((1 << (bits - 1)) - 1), exponent = magnitude / one;
    float value =
        (float)(magnitude % one + (exponent ? one : 0)) *
        sim_float((uint32_t)(127 + (exponent ? exponent : 1) - bias - fraction_bits) << 23);
    if (type == SIM_E4M3 && magnitude == 127)
        value = NAN;
    if (type == SIM_E5M2 && exponent == 31)
        value = magnitude % one ? NAN : INFINITY;
    return code >> (bits - 1) ? -value : value;
}

/* To nearest, ties to even. */
UM_INLINE uint32_t sim_e4m3_code(float value) {
    if (isnan(value))
        return 127;
    if (fabsf(value) > 448)
        sim_fault("a conversion to e4m3 overflows, and what that gives depends on a mode");
    const int exponent = fabsf(value) < 0x1p-6f ? -6 : ilogbf(value);
    return (sim_bits(value) >> 31 << 7) + (uint32_t)((exponent + 6) * 8) +
           (uint32_t)rintf(ldexpf(fabsf(value), 3 - exponent));
}

UM_INLINE int sim_pack_e4m3(float first, float second, int old, bool high) {
    const uint32_t pair = sim_e4m3_code(first) | sim_e4m3_code(second) << 8;
    return (int)(high ? ((uint32_t)old & 0xffff) | pair << 16 : ((uint32_t)old & ~0xffffu) | pair);
}

typedef struct {
    const void *codes;
    int type;
    uint32_t scale;
} sim_scaled_operand;

typedef struct {
    sim_scaled_operand operands[2];
    float *sums;
} sim_scaled_lane;

/* Lane l has row l % 16, and the scale of its block l / 16. */
UM_INLINE void sim_gather_scaled(void *const *lanes, int which, double (*matrix)[128]) {
    for (int lane = 0; lane < 64; lane++) {
        const sim_scaled_operand *own = &((const sim_scaled_lane *)lanes[lane])->operands[which];
        const uint8_t *bytes = own->codes;
        for (int i = 0; i < 32; i++)
            if (own->type == SIM_E2M1)
                matrix[lane % 16][lane / 16 * 32 + i] =
                    sim_small_float(own->type, bytes[i / 2] >> i % 2 * 4 & 15);
            else
                matrix[lane % 16][i / 16 * 64 + lane / 16 * 16 + i % 16] =
                    sim_small_float(own->type, bytes[i]);
    }
    for (int lane = 0; lane < 64; lane++) {
        const int code = (int)((const sim_scaled_lane *)lanes[lane])->operands[which].scale & 255;
        const double scale = code == 255 ? NAN : ldexp(1, code - 127);
        for (int i = 0; i < 32; i++)
            matrix[lane % 16][lane / 16 * 32 + i] *= scale;
    }
}

UM_INLINE void sim_scaled_mfma(void *const *lanes, int wave) {
    double a[16][128], b[16][128];
    sim_gather_scaled(lanes, 0, a);
    sim_gather_scaled(lanes, 1, b);
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 4; i++) {
            double sum = 0;
            for (int k = 0; k < 128; k++)
                sum += a[lane / 16 * 4 + i][k] * b[lane % 16][k];
            ((sim_scaled_lane *)lanes[lane])->sums[i] += (float)sum;
        }
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __builtin_amdgcn_cvt_pk_fp8_f32 sim_pack_e4m3
#define __builtin_amdgcn_cvt_f32_fp8(codes, byte)                                                  \
    sim_small_float(SIM_E4M3, (uint32_t)(codes) >> 8 * (byte) & 255)
#define __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, a_type, b_type, a_byte, a_scale, \
                                                         b_byte, b_scale)                          \
    ({                                                                                             \
        __typeof__(c) sim_c = (c);                                                                 \
        sim_wave(sim_scaled_mfma,                                                                  \
                 &(sim_scaled_lane){{{&(a), a_type, (uint32_t)(a_scale) >> 8 * (a_byte)},          \
                                     {&(b), b_type, (uint32_t)(b_scale) >> 8 * (b_byte)}},         \
                                    (float *)&sim_c});                                             \
        sim_c;                                                                                     \
    })
// NOLINTEND(bugprone-reserved-identifier)

#endif
