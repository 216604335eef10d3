/* The kernel language as plain C: one address space, and every parameter a pointer. */
#ifndef UM_SIMULATOR_MODELS_LANGUAGE_H
#define UM_SIMULATOR_MODELS_LANGUAGE_H

#include <math.h>
#include <string.h>

#include "simulator.h"

#define UM_KERNEL(threads, resident) __attribute__((visibility("default"))) void
#define UM_INLINE static inline
#define UM_GLOBAL
#define UM_LDS
#define UM_CONSTANT __attribute__((unused)) const
#define UM_UNROLL
#define UM_NO_UNROLL
// NOLINTBEGIN(bugprone-macro-parentheses): they are declarations
#define UM_BUFFER(type, name) type *name
#define UM_ARGS(type) const type *um_args
// NOLINTEND(bugprone-macro-parentheses)
#define UM_AT(name) (name)
#define UM_GIVEN_ARGS um_args
#define UM_GIVEN_SHARED sim_shared()

UM_INLINE uint32_t sim_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

UM_INLINE float sim_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A matrix instruction's operands in one lane. Each model says where its elements belong. */
typedef struct {
    bool is_f16;
    uint16_t a[16], b[16];
    float sums[8];
} sim_matrix_lane;

typedef struct {
    float a[16][16], b[16][16]; /* [row][k] and [column][k] */
} sim_matrices;

UM_INLINE float sim_dot(const sim_matrices *m, int row, int column) {
    float sum = 0;
    for (int k = 0; k < 16; k++)
        sum += m->a[row][k] * m->b[column][k];
    return sum;
}

/* Sizes are those of one lane's part. */
UM_INLINE void sim_matrix(sim_instruction instruction, bool is_f16, const void *a, size_t a_bytes,
                          const void *b, size_t b_bytes, void *sums, size_t sum_bytes) {
    sim_matrix_lane own = {.is_f16 = is_f16};
    memcpy(own.a, a, a_bytes);
    memcpy(own.b, b, b_bytes);
    memcpy(own.sums, sums, sum_bytes);
    sim_wave(instruction, &own);
    memcpy(sums, own.sums, sum_bytes);
    if (sim_swaps_sums)
        memcpy(sums, (float[]){own.sums[1], own.sums[0]}, 2 * sizeof(float));
}

/* An instruction on signed bytes has the layout of its 16-bit twin, with one or two `planes` of
 * bytes in the place of each element. bf16 holds a byte, and f32 the sum of 32 products. */
UM_INLINE void sim_byte_matrix(sim_instruction twin, size_t planes, const void *a, size_t a_bytes,
                               const void *b, size_t b_bytes, void *sums, size_t sum_bytes) {
    float added[8] = {0};
    uint32_t totals[8];
    int8_t own_a[32] = {0}, own_b[32] = {0};
    memcpy(own_a, a, a_bytes);
    memcpy(own_b, b, b_bytes);
    for (size_t plane = 0; plane < planes; plane++) {
        uint16_t wide_a[16] = {0}, wide_b[16] = {0};
        for (size_t i = plane; i < a_bytes; i += planes)
            wide_a[i / planes] = (uint16_t)(sim_bits(own_a[i]) >> 16);
        for (size_t i = plane; i < b_bytes; i += planes)
            wide_b[i / planes] = (uint16_t)(sim_bits(own_b[i]) >> 16);
        sim_matrix(twin, false, wide_a, sizeof wide_a, wide_b, sizeof wide_b, added, sum_bytes);
    }
    memcpy(totals, sums, sum_bytes);
    for (size_t i = 0; i < sum_bytes / sizeof *totals; i++)
        totals[i] += (uint32_t)(int32_t)added[i];
    memcpy(sums, totals, sum_bytes);
}

#endif
