/* From a draw to an element of any dtype but f64, for the host and for kernels. */
#ifndef UM_RANDOM_VALUES_H
#define UM_RANDOM_VALUES_H

#include "random/normal.h"
#include "random/stream.h"

/* A uniform is the `bits` of a draw that lie above `shift`, as a fraction. */
typedef struct {
    int shift;
    uint32_t mask;
    float unit;
} um_fraction;

/* As many of the top bits as the dtype holds; JAX takes one fewer, from a narrowed draw. The dtypes
 * are f32, f16 and bf16, in the order of um_dtype. */
UM_INLINE um_fraction um_fraction_of(int dtype, int folds) {
    const int bits = (dtype == 1 ? 24 : dtype == 2 ? 11 : 8) - folds;
    const int width = !folds || dtype == 1 ? 32 : dtype == 2 ? 16 : 8;
    const um_fraction fraction = {width - bits, (1u << bits) - 1,
                                  um_bits_f32((uint32_t)(127 - bits) << 23)};
    return fraction;
}

UM_INLINE float um_uniform(um_fraction fraction, uint32_t draw) {
    return (float)(int32_t)(draw >> fraction.shift & fraction.mask) * fraction.unit;
}

UM_INLINE float um_scaled(const um_random_args *args, float value) {
    return um_bits_f32((uint32_t)args->offset) + um_bits_f32((uint32_t)args->scale) * value;
}

UM_INLINE bool um_makes_floats(const um_random_args *args) {
    return args->kind == UM_KERNEL_UNIFORM || args->kind == UM_KERNEL_NORMAL;
}

UM_INLINE float um_random_float(const um_random_args *args, uint32_t draw) {
    return um_scaled(args, args->kind == UM_KERNEL_NORMAL
                               ? um_normal(draw)
                               : um_uniform(um_fraction_of(args->dtype, args->stream.folds), draw));
}

/* Lemire's method. A rejected draw is hashed with its number, so no other element moves. */
UM_INLINE uint64_t um_bounded(const um_random_args *args, uint64_t draw, uint64_t number) {
    while (draw * args->span < args->threshold) {
        const um_block4x32 counter = {
            {(uint32_t)draw, (uint32_t)(draw >> 32), (uint32_t)number, (uint32_t)(number >> 32)}};
        const um_block4x32 made = um_philox4x32(counter, 0, 0);
        draw = um_join_words(made.word[0], made.word[1]);
    }
    return args->lowest + (args->span ? um_multiply_high(draw, args->span) : draw);
}

UM_INLINE uint64_t um_random_integer(const um_random_args *args, uint64_t draw, uint64_t number) {
    if (args->kind == UM_KERNEL_INTEGERS)
        return um_bounded(args, draw, number);
    return args->kind == UM_KERNEL_BERNOULLI ? draw < args->threshold : draw;
}

UM_INLINE void um_store_integer(UM_GLOBAL void *array, int bytes, int64_t index, uint64_t value) {
    if (bytes == 8)
        ((UM_GLOBAL uint64_t *)array)[index] = value;
    else if (bytes == 4)
        ((UM_GLOBAL uint32_t *)array)[index] = (uint32_t)value;
    else if (bytes == 2)
        ((UM_GLOBAL uint16_t *)array)[index] = (uint16_t)value;
    else
        ((UM_GLOBAL uint8_t *)array)[index] = (uint8_t)value;
}

#endif
