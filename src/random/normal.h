/* An f32 normal from each draw, by the inverse of the distribution function, so that a value
 * depends on no other. The draw's top bit is the sign, and the rest give the chance q of a greater
 * magnitude. With w = -log(q (2 - q)), the magnitude over 1 - q is smooth in w, and in the tails in
 * its root (Giles, 2010). scripts/fit_normal.py gives the polynomials. */
#ifndef UM_RANDOM_NORMAL_H
#define UM_RANDOM_NORMAL_H

#include "kernel/logarithm.h"

UM_INLINE float um_normal_chance(uint32_t draw) {
    return um_multiply_add((float)(int32_t)(draw & 0x7fffffffu), 0x1p-31f, 0x1p-32f);
}

UM_INLINE float um_with_sign_of(float size, uint32_t draw) {
    return um_bits_f32(um_f32_bits(size) ^ (draw & 0x80000000u));
}

/* One draw in 300, where w passes 4.99. */
UM_INLINE bool um_normal_in_tails(uint32_t draw) { return (int32_t)(draw & 0x7fffffffu) < 7300000; }

/* The magnitude over 1 - q. */
UM_INLINE float um_normal_middle_ratio(float q) {
    const float terms[] = {-1.26316508e-8f, 3.17214185e-7f,   -2.84012456e-6f, 5.86992424e-6f,
                           6.22944165e-5f,  -0.000178953841f, -0.00330257135f, 0.0163329859f,
                           0.328116939f,    1.25331414f};
    /* The compiler folds the logarithm's unit into the terms. */
    const float w = -um_log_in_units(q * (2 - q));
    float powers[10];
    powers[9] = 1;
    UM_UNROLL
    for (int i = 9; i > 0; i--)
        powers[i - 1] = powers[i] * UM_LOG_UNIT;
    float sum = terms[0] * powers[0];
    UM_UNROLL
    for (int i = 1; i < 10; i++)
        sum = um_multiply_add(sum, w, terms[i] * powers[i]);
    return sum;
}

UM_INLINE float um_normal_middle(uint32_t draw) {
    const float q = um_normal_chance(draw);
    return um_with_sign_of(um_normal_middle_ratio(q) * (1 - q), draw);
}

UM_INLINE float um_normal_tails(uint32_t draw) {
    const float terms[] = {8.01673294e-6f,  -2.564301e-5f,   4.23247248e-6f,   0.000115210259f,
                           -0.00032968134f, 0.000608881898f, -0.000956539614f, 0.00154577524f,
                           -0.00291863141f, 0.00463433555f,  1.42463468f,      4.71708913f};
    const float q = um_normal_chance(draw), offset = um_sqrt(-um_log(q * (2 - q))) - 3.5f;
    float sum = terms[0];
    UM_UNROLL
    for (int i = 1; i < 12; i++)
        sum = um_multiply_add(sum, offset, terms[i]);
    return um_with_sign_of(sum * (1 - q), draw);
}

UM_INLINE float um_normal(uint32_t draw) {
    return um_normal_in_tails(draw) ? um_normal_tails(draw) : um_normal_middle(draw);
}

#endif
