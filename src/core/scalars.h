/* The host's forms of the scalar part of the kernel vocabulary, for rules that both compile. */
#ifndef UM_CORE_SCALARS_H
#define UM_CORE_SCALARS_H

#include <math.h>

#include "core/floats.h"

#define UM_GLOBAL
#define UM_LDS
#define UM_NO_UNROLL
#ifndef UM_UNROLL
#define UM_UNROLL _Pragma("GCC unroll 32")
#endif

/* Fused only where that is an instruction. */
UM_INLINE float um_multiply_add(float a, float b, float c) {
#if defined(__FMA__) || defined(__aarch64__)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* Only `a` may be a NaN, so that loops of it become vectors. */
UM_INLINE float um_fmax(float a, float b) { return a > b ? a : b; }
UM_INLINE float um_fabs(float value) { return fabsf(value); }
UM_INLINE float um_sqrt(float value) { return sqrtf(value); }
UM_INLINE float um_quick_reciprocal(float value) { return 1 / value; }

UM_INLINE float um_flush(float value) {
    return fabsf(value) < 0x1p-126f ? copysignf(0, value) : value;
}

UM_INLINE float um_multiply_flushed(float a, float b) {
    return um_flush(um_flush(a) * um_flush(b));
}

#endif
