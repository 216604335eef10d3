/* The natural logarithm of a positive normal f32, to within 2^-21 or two ulps, whichever is more.
 * For the host, after core/scalars.h, and for kernels. */
#ifndef UM_KERNEL_LOGARITHM_H
#define UM_KERNEL_LOGARITHM_H

#define UM_LN_2 0x1.62e43p-1f

#ifdef UM_KERNEL_KERNEL_H
#define um_multiply_add um_fma
#endif

#ifdef __CUDA_ARCH__
#include "kernel/vendor/nvidia_logarithm.h"
#else
#define UM_LOG_UNIT 1.0f

UM_INLINE float um_log_in_units(float value) {
    const uint32_t root_half = 0x3f3504f3u;
    const int exponent = (int)(um_f32_bits(value) - root_half) >> 23;
    const float f = um_bits_f32(um_f32_bits(value) - ((uint32_t)exponent << 23)) - 1;
    /* From scripts/fit_normal.py. */
    const float terms[] = {-0.0777974557f, 0.128505257f, -0.131492705f, 0.141896753f, -0.166230335f,
                           0.200017247f,   -0.25000892f, 0.333333262f,  -0.499999972f};
    float sum = terms[0];
    UM_UNROLL
    for (int i = 1; i < 9; i++)
        sum = um_multiply_add(sum, f, terms[i]);
    return um_multiply_add((float)exponent, UM_LN_2, um_multiply_add(sum * f, f, f));
}
#endif

UM_INLINE float um_log(float value) { return um_log_in_units(value) * UM_LOG_UNIT; }

#endif
