/* A model of the builtins under kernel/vendor/amd.h, with the lane layouts of AMD's Matrix
 * Instruction Calculator. */
#ifndef UM_SIMULATOR_MODELS_AMD_H
#define UM_SIMULATOR_MODELS_AMD_H

#include "models/language.h"
#if UM_TARGET == UM_TARGET_CDNA4
#include "models/amd_scaled.h"
#endif

/* Lane l holds row l % 16 of A and column l % 16 of B and of the sums. */
UM_INLINE void sim_mfma(void *const *lanes, int wave) {
    sim_matrices m;
    for (int lane = 0; lane < wave; lane++) {
        const sim_matrix_lane *own = lanes[lane];
        for (int i = 0; i < 4; i++) {
            m.a[lane % 16][lane / 16 * 4 + i] = sim_widen(own->is_f16, own->a[i]);
            m.b[lane % 16][lane / 16 * 4 + i] = sim_widen(own->is_f16, own->b[i]);
        }
    }
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 4; i++)
            ((sim_matrix_lane *)lanes[lane])->sums[i] += sim_dot(&m, lane / 16 * 4 + i, lane % 16);
}

UM_INLINE void sim_wmma(void *const *lanes, int wave) {
    sim_matrices m;
    for (int lane = 0; lane < 16; lane++) {
        const sim_matrix_lane *own = lanes[lane], *twin = lanes[lane + 16];
        if (memcmp(own->a, twin->a, sizeof own->a) != 0 ||
            memcmp(own->b, twin->b, sizeof own->b) != 0)
            sim_fault("the halves of a wave gave WMMA different operands");
        for (int k = 0; k < 16; k++) {
            m.a[lane][k] = sim_widen(own->is_f16, own->a[k]);
            m.b[lane][k] = sim_widen(own->is_f16, own->b[k]);
        }
    }
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 8; i++)
            ((sim_matrix_lane *)lanes[lane])->sums[i] += sim_dot(&m, 2 * i + lane / 16, lane % 16);
}

/* gfx950's is twice as deep, with k = 8 (l / 16) + i: lanes 0 to 31 and then the rest. */
UM_INLINE void sim_mfma_k32(void *const *lanes, int wave) {
    for (int first = 0; first < wave; first += 32) {
        sim_matrices m;
        for (int lane = 0; lane < 32; lane++) {
            const sim_matrix_lane *own = lanes[first + lane];
            for (int i = 0; i < 8; i++) {
                m.a[lane % 16][lane / 16 * 8 + i] = sim_widen(own->is_f16, own->a[i]);
                m.b[lane % 16][lane / 16 * 8 + i] = sim_widen(own->is_f16, own->b[i]);
            }
        }
        for (int lane = 0; lane < wave; lane++)
            for (int i = 0; i < 4; i++)
                ((sim_matrix_lane *)lanes[lane])->sums[i] +=
                    sim_dot(&m, lane / 16 * 4 + i, lane % 16);
    }
}

UM_INLINE void sim_wmma_gfx12(void *const *lanes, int wave) {
    sim_matrices m;
    for (int lane = 0; lane < 32; lane++) {
        const sim_matrix_lane *own = lanes[lane];
        for (int i = 0; i < 8; i++) {
            int k = i / 4 * 8 + lane / 16 * 4 + i % 4;
            m.a[lane % 16][k] = sim_widen(own->is_f16, own->a[i]);
            m.b[lane % 16][k] = sim_widen(own->is_f16, own->b[i]);
        }
    }
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 8; i++)
            ((sim_matrix_lane *)lanes[lane])->sums[i] += sim_dot(&m, lane / 16 * 8 + i, lane % 16);
}

UM_INLINE uint32_t sim_perm(uint32_t high, uint32_t low, uint32_t picks) {
    uint32_t picked = 0;
    if (picks & 0xf8f8f8f8u)
        sim_fault("v_perm_b32 was asked for a sign or a constant, which this model lacks");
    for (int i = 0; i < 4; i++, picks >>= 8)
        picked |= ((picks & 4 ? high : low) >> 8 * (picks & 3) & 255) << 8 * i;
    return picked;
}

#define SIM_MATRIX(instruction, is_f16, a, b, c)                                                   \
    ({                                                                                             \
        __typeof__(a) sim_a = (a), sim_b = (b);                                                    \
        __typeof__(c) sim_c = (c);                                                                 \
        sim_matrix(instruction, is_f16, &sim_a, sizeof sim_a, &sim_b, sizeof sim_b, &sim_c,        \
                   sizeof sim_c);                                                                  \
        sim_c;                                                                                     \
    })

#define SIM_BYTE_MATRIX(twin, planes, a, b, c)                                                     \
    ({                                                                                             \
        __typeof__(a) sim_a = (a), sim_b = (b);                                                    \
        __typeof__(c) sim_c = (c);                                                                 \
        sim_byte_matrix(twin, planes, &sim_a, sizeof sim_a, &sim_b, sizeof sim_b, &sim_c,          \
                        sizeof sim_c);                                                             \
        sim_c;                                                                                     \
    })

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __builtin_amdgcn_workitem_id_x sim_thread
#define __builtin_amdgcn_workgroup_id_x sim_block
/* Only their ratio is used. */
#define __builtin_amdgcn_grid_size_x sim_blocks
#define __builtin_amdgcn_workgroup_size_x() 1
#define __builtin_amdgcn_readfirstlane(uniform) (uniform)
#define __builtin_amdgcn_perm sim_perm
#define __builtin_amdgcn_fence(order, scope, memory)
#define __builtin_amdgcn_s_barrier sim_barrier
#define __builtin_amdgcn_ds_bpermute(address, value) sim_shuffle((uint32_t)(value), (address) / 4)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) SIM_MATRIX(sim_mfma, true, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) SIM_MATRIX(sim_mfma, false, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) SIM_MATRIX(sim_wmma, true, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) SIM_MATRIX(sim_wmma, false, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, ...) SIM_MATRIX(sim_mfma_k32, true, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, c, ...)                                      \
    SIM_MATRIX(sim_mfma_k32, false, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c)                                  \
    SIM_MATRIX(sim_wmma_gfx12, true, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c)                                 \
    SIM_MATRIX(sim_wmma_gfx12, false, a, b, c)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, ...) SIM_BYTE_MATRIX(sim_mfma, 2, a, b, c)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(signed_a, a, signed_b, b, c, clamps)            \
    SIM_BYTE_MATRIX(sim_wmma, 1, a, b, c)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(signed_a, a, signed_b, b, c, clamps)      \
    SIM_BYTE_MATRIX(sim_wmma_gfx12, 1, a, b, c)
// NOLINTEND(bugprone-reserved-identifier)

#endif
