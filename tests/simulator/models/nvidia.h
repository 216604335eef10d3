/* A model of kernel/vendor/nvidia_ptx.h, with the lane layouts of the PTX ISA. */
#ifndef UM_SIMULATOR_MODELS_NVIDIA_H
#define UM_SIMULATOR_MODELS_NVIDIA_H

#include "models/language.h"

UM_INLINE int um_thread(void) { return sim_thread(); }
UM_INLINE int um_block(void) { return sim_block(); }
UM_INLINE int um_blocks(void) { return sim_blocks(); }
UM_INLINE void um_barrier(void) { sim_barrier(); }
UM_INLINE int um_keep(int value) { return value; }
UM_INLINE uint32_t um_f32_bits(float value) { return sim_bits(value); }
UM_INLINE float um_bits_f32(uint32_t bits) { return sim_float(bits); }
UM_INLINE float um_fma(float a, float b, float c) { return fmaf(a, b, c); }
UM_INLINE float um_fmax(float a, float b) { return a != a || a < b ? b : a; }
UM_INLINE float um_fabs(float value) { return fabsf(value); }
UM_INLINE float um_reciprocal(float value) { return 1 / value; }
UM_INLINE float um_quick_reciprocal(float value) { return 1 / value; }
UM_INLINE float um_sqrt(float value) { return sqrtf(value); }
UM_INLINE float um_exp(float value) { return exp2f(value * UM_LOG2_E); }
UM_INLINE float um_f16_to_f32(uint16_t bits) { return sim_widen(true, bits); }

/* Reads, so that ASan sees a hint that leaves its buffer. */
UM_INLINE void um_prefetch(const void *address) { (void)*(const volatile uint8_t *)address; }

UM_INLINE float um_exchange(float value, int mask) {
    return sim_float(sim_shuffle(sim_bits(value), sim_thread() % 32 ^ mask));
}

UM_INLINE float sim_ftz(float value) {
    return fpclassify(value) == FP_SUBNORMAL ? value * 0 : value;
}
UM_INLINE float um_multiply_flushed(float a, float b) { return sim_ftz(sim_ftz(a) * sim_ftz(b)); }

UM_INLINE uint32_t um_ptx_dp4a(uint32_t a, uint32_t b, uint32_t addend) {
    for (int shift = 0; shift < 32; shift += 8)
        addend += (a >> shift & 255) * (b >> shift & 255);
    return addend;
}

UM_INLINE uint32_t um_dot_signed_bytes(uint32_t a, uint32_t b, uint32_t sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (uint32_t)((int8_t)(a >> shift) * (int8_t)(b >> shift));
    return sum;
}

/* A pick's top bit asks for the byte's sign in all eight. */
UM_INLINE uint32_t um_permute(uint32_t low, uint32_t high, uint32_t picks) {
    uint32_t picked = 0;
    for (int i = 0; i < 4; i++, picks >>= 4) {
        uint32_t byte = (picks & 4 ? high : low) >> 8 * (picks & 3) & 255;
        picked |= (picks & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    return picked;
}

UM_INLINE uint32_t um_pack_f16(float low, float high) {
    return sim_narrow(true, low) | (uint32_t)sim_narrow(true, high) << 16;
}

#if UM_TARGET >= UM_TARGET_SM80

UM_INLINE uint32_t um_pack_bf16(float low, float high) {
    return sim_narrow(false, low) | (uint32_t)sim_narrow(false, high) << 16;
}

UM_INLINE void um_copy_async(uint8_t *to, const uint8_t *from, bool present) {
    sim_copy_async(to, from, present);
}
UM_INLINE void um_copy_close_batch(void) { sim_copy_close_batch(); }
UM_INLINE void um_copy_wait(int pending) { sim_copy_wait(pending); }

typedef struct {
    const um_u32x4 *row;
    uint32_t *out;
} sim_ldmatrix_lane;

/* Lanes 8i to 8i + 7 name the rows of matrix i, and four lanes share each row. */
UM_INLINE void sim_ldmatrix(void *const *lanes, int wave) {
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 4; i++)
            ((sim_ldmatrix_lane *)lanes[lane])->out[i] =
                ((sim_ldmatrix_lane *)lanes[8 * i + lane / 4])->row->at[lane % 4];
}

UM_INLINE void um_ptx_ldmatrix_x4(uint32_t *out, const uint8_t *row) {
    sim_wave(sim_ldmatrix, &(sim_ldmatrix_lane){(const um_u32x4 *)row, out});
}

UM_INLINE void sim_mma(void *const *lanes, int wave) {
    sim_matrices m;
    for (int lane = 0; lane < wave; lane++) {
        const sim_matrix_lane *own = lanes[lane];
        int group = lane / 4, k = lane % 4 * 2;
        for (int i = 0; i < 8; i++)
            m.a[group + i / 2 % 2 * 8][k + i % 2 + i / 4 * 8] = sim_widen(own->is_f16, own->a[i]);
        for (int i = 0; i < 4; i++)
            m.b[group][k + i % 2 + i / 2 * 8] = sim_widen(own->is_f16, own->b[i]);
    }
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 4; i++)
            ((sim_matrix_lane *)lanes[lane])->sums[i] +=
                sim_dot(&m, lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2);
}

UM_INLINE void um_ptx_mma_m16n8k16(int dtype, float *c, const uint32_t *a, const uint32_t *b) {
    sim_matrix(sim_mma, dtype == UM_KERNEL_F16, a, 16, b, 8, c, 16);
}

UM_INLINE void um_ptx_mma_m16n8k32(uint32_t *c, const uint32_t *a, const uint32_t *b) {
    sim_byte_matrix(sim_mma, 2, a, 16, b, 8, c, 16);
}

#endif

#if UM_TARGET >= UM_TARGET_SM90

UM_INLINE void um_wait_for_inputs(void) { sim_wait_for_inputs(); }
UM_INLINE void um_cluster_barrier(void) { sim_cluster_barrier(); }

UM_INLINE um_f32x4 um_cluster_load(const um_f32x4 *address, int rank) {
    return *(const um_f32x4 *)sim_cluster_address(address, rank);
}

#endif
#endif
