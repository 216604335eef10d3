/* A model of kernel/vendor/hopper_ptx.h, after the PTX ISA. Copies and products are as late as
 * they may be: they read their operands and write their results only when waited for. */
#ifndef UM_SIMULATOR_MODELS_HOPPER_H
#define UM_SIMULATOR_MODELS_HOPPER_H

#include "copy_engine.h"
#include "models/language.h"

#define UM_MAPPED_ARGS UM_ARGS

UM_INLINE void sim_nothing(void *const *lanes, int wave) {}
UM_INLINE void um_ptx_converge(void) { sim_wave(sim_nothing, NULL); }
UM_INLINE int um_uniform(int value) { return (int)sim_shuffle((uint32_t)value, 0); }
UM_INLINE bool um_ptx_elect(void) { return sim_thread() % 32 == 0; }
UM_INLINE void um_ptx_partial_barrier(int id, int threads) {
    sim_partial_barrier(id, threads, true);
}
UM_INLINE void um_ptx_partial_arrive(int id, int threads) {
    sim_partial_barrier(id, threads, false);
}

UM_INLINE void sim_any(void *const *lanes, int wave) {
    bool any = false;
    for (int lane = 0; lane < wave; lane++)
        any |= *(bool *)lanes[lane];
    for (int lane = 0; lane < wave; lane++)
        *(bool *)lanes[lane] = any;
}

UM_INLINE bool um_ptx_any(bool own) {
    sim_wave(sim_any, &own);
    return own;
}

/* Rounding the f32 product again is harmless, since it is exact or far too small. */
UM_INLINE uint32_t um_ptx_multiply_pairs(int dtype, uint32_t a, uint32_t b) {
    const bool is_f16 = dtype == UM_KERNEL_F16;
    uint32_t product = 0;
    for (int shift = 0; shift < 32; shift += 16)
        product |= (uint32_t)sim_narrow(is_f16, sim_widen(is_f16, (uint16_t)(a >> shift)) *
                                                    sim_widen(is_f16, (uint16_t)(b >> shift)))
                   << shift;
    return product;
}

UM_INLINE uint32_t um_ptx_repeat_half(uint32_t word, int which) {
    return (word >> 16 * which & 0xffff) * 0x10001;
}

/* A lane gets column lane / 4 of two neighbouring rows. */
UM_INLINE void sim_ldmatrix_transposed(void *const *lanes, int wave) {
    for (int lane = 0; lane < wave; lane++)
        for (int i = 0; i < 8; i++) {
            const sim_ldmatrix_lane *from = lanes[i / 2 * 8 + lane % 4 * 2 + i % 2];
            ((uint16_t *)((sim_ldmatrix_lane *)lanes[lane])->out)[i] =
                ((const uint16_t *)from->row)[lane / 4];
        }
}

UM_INLINE void um_ptx_ldmatrix_x4_transposed(uint32_t *out, const uint8_t *row) {
    sim_wave(sim_ldmatrix_transposed, &(sim_ldmatrix_lane){(const um_u32x4 *)row, out});
}

UM_INLINE const uint8_t *um_ptx_keep_address(const uint8_t *address) { return address; }
UM_INLINE void um_ptx_lend_registers(bool more) {}
UM_INLINE void um_ptx_borrow_registers(bool more) {}
UM_INLINE void um_ptx_return_registers(void) {}
UM_INLINE void um_ptx_reclaim_registers(void) {}
UM_INLINE void um_ptx_prefetch_map(const um_tile_map *map) {}
UM_INLINE void um_ptx_prefetch_box(const um_tile_map *map, int column, int row) {}
UM_INLINE void um_ptx_publish_mbarriers(void) {}

#define um_ptx_mbarrier_init sim_mbarrier_init
#define um_ptx_mbarrier_arrive(barrier) sim_mbarrier_arrive(barrier, 0)
#define um_ptx_mbarrier_expect sim_mbarrier_arrive
#define um_ptx_mbarrier_wait sim_mbarrier_wait
#define um_ptx_copy_box sim_copy_box
#define um_ptx_copy_bytes sim_copy_bytes

typedef struct {
    float *d;
    const uint32_t *a;
    const uint8_t *b;
    int dtype, tokens, group;
    bool adds;
} sim_wgmma;

typedef struct {
    sim_wgmma started[8];
    int count, open_group;
} sim_wgmma_queue;

UM_INLINE sim_wgmma_queue *sim_own_queue(void) {
    static sim_wgmma_queue queues[SIM_MAX_CLUSTER][SIM_MAX_THREADS];
    return &queues[sim_rank()][sim_thread()];
}

UM_INLINE void um_ptx_wgmma_fence(void) {}
UM_INLINE void um_ptx_wgmma_commit(void) { sim_own_queue()->open_group++; }

UM_INLINE void um_ptx_wgmma(int dtype, int tokens, float *d, const uint32_t *a, const uint8_t *b,
                            int b_offset, bool adds) {
    sim_wgmma_queue *queue = sim_own_queue();
    if (queue->count == 8)
        sim_fault("more products on their way than the simulator holds");
    queue->started[queue->count++] =
        (sim_wgmma){d, a, b + b_offset, dtype, tokens, queue->open_group, adds};
}

/* A wave's quarter of it is an mma for each 8 tokens. */
UM_INLINE void sim_run_wgmma(const sim_wgmma *product) {
    const int lane = sim_thread() % 32;
    for (int token = 0; token < product->tokens; token += 8) {
        float *d = product->d + token / 2;
        uint32_t b[2];
        for (int i = 0; i < 2; i++)
            memcpy(&b[i],
                   sim_swizzled(product->b + (token + lane / 4) * 128 + i * 16) + lane % 4 * 4, 4);
        if (!product->adds)
            memset(d, 0, 4 * sizeof *d);
        um_ptx_mma_m16n8k16(product->dtype, d, product->a, b);
    }
}

UM_INLINE void um_ptx_wgmma_wait(int pending, float *sums, int count) {
    sim_wgmma_queue *queue = sim_own_queue();
    int kept = 0;
    for (int i = 0; i < queue->count; i++)
        if (queue->started[i].group < queue->open_group - pending)
            sim_run_wgmma(&queue->started[i]);
        else
            queue->started[kept++] = queue->started[i];
    queue->count = kept;
}

#endif
