/* The values of a typed file, which the build compiles once for each dtype with UM_NUMBER_BYTES
 * and UM_IS_COMPLEX set. What it exports is named UM_TYPED(name). For the host and for GPU kernels;
 * a kernel includes kernel/kernel.h first. */
#ifndef UM_SPARSE_NUMBER_H
#define UM_SPARSE_NUMBER_H

#include "sparse/indices.h"

#ifdef UM_KERNEL_KERNEL_H
#include "kernel/lanes.h"
#endif

#define UM_IS_DOUBLE (UM_NUMBER_BYTES == 8 << UM_IS_COMPLEX)
#define UM_NUMBER_WORDS (UM_NUMBER_BYTES / 4)

#if UM_IS_DOUBLE
#include "kernel/doubles.h"
typedef double um_real;
#else
typedef float um_real;
#endif

#if UM_IS_COMPLEX
typedef struct __attribute__((aligned(UM_NUMBER_BYTES))) {
    um_real real, imaginary;
} um_number;
#else
typedef um_real um_number;
#endif

#if UM_IS_COMPLEX && UM_IS_DOUBLE
#define UM_TYPED(name) name##_c128
#elif UM_IS_COMPLEX
#define UM_TYPED(name) name##_c64
#elif UM_IS_DOUBLE
#define UM_TYPED(name) name##_f64
#else
#define UM_TYPED(name) name##_f32
#endif

/* Fused on GPUs, and on the CPU where the file's instruction set has it. */
UM_INLINE um_real um_real_multiply_add(um_real a, um_real b, um_real c) {
#if !defined(UM_KERNEL_KERNEL_H) && !defined(__FMA__) && !defined(__aarch64__)
    return a * b + c;
#elif UM_IS_DOUBLE
    return um_fma64(a, b, c);
#elif defined(UM_KERNEL_KERNEL_H)
    return um_fma(a, b, c);
#else
    return __builtin_fmaf(a, b, c);
#endif
}

UM_INLINE um_real um_real_sqrt(um_real a) {
#if UM_IS_DOUBLE
    return um_sqrt64(a);
#elif defined(UM_KERNEL_KERNEL_H)
    return um_sqrt(a);
#else
    return __builtin_sqrtf(a);
#endif
}

UM_INLINE um_real um_real_abs(um_real a) { return a < 0 ? -a : a; }

#if UM_IS_COMPLEX

UM_INLINE um_number um_number_of(um_real real, um_real imaginary) {
    const um_number made = {real, imaginary};
    return made;
}
UM_INLINE um_real um_real_part(um_number a) { return a.real; }
UM_INLINE um_real um_imaginary_part(um_number a) { return a.imaginary; }

UM_INLINE um_number um_times(um_number a, um_number b) {
    return um_number_of(a.real * b.real - a.imaginary * b.imaginary,
                        a.real * b.imaginary + a.imaginary * b.real);
}

UM_INLINE um_number um_multiply_add(um_number a, um_number b, um_number c) {
    return um_number_of(
        um_real_multiply_add(-a.imaginary, b.imaginary,
                             um_real_multiply_add(a.real, b.real, c.real)),
        um_real_multiply_add(a.imaginary, b.real,
                             um_real_multiply_add(a.real, b.imaginary, c.imaginary)));
}

/* Smith's way, which never squares b and so keeps its range. */
UM_INLINE um_number um_over(um_number a, um_number b) {
    if (um_real_abs(b.real) < um_real_abs(b.imaginary)) {
        a = um_number_of(a.imaginary, -a.real);
        b = um_number_of(b.imaginary, -b.real);
    }
    const um_real ratio = b.imaginary / b.real, size = b.real + b.imaginary * ratio;
    return um_number_of((a.real + a.imaginary * ratio) / size,
                        (a.imaginary - a.real * ratio) / size);
}

#else

UM_INLINE um_number um_number_of(um_real real, um_real imaginary) { return real; }
UM_INLINE um_real um_real_part(um_number a) { return a; }
UM_INLINE um_real um_imaginary_part(um_number a) { return 0; }
UM_INLINE um_number um_times(um_number a, um_number b) { return a * b; }
UM_INLINE um_number um_over(um_number a, um_number b) { return a / b; }
UM_INLINE um_number um_multiply_add(um_number a, um_number b, um_number c) {
    return um_real_multiply_add(a, b, c);
}

#endif

UM_INLINE um_number um_zero(void) { return um_number_of(0, 0); }

UM_INLINE um_number um_plus(um_number a, um_number b) {
    return um_number_of(um_real_part(a) + um_real_part(b),
                        um_imaginary_part(a) + um_imaginary_part(b));
}

UM_INLINE um_number um_negated(um_number a) {
    return um_number_of(-um_real_part(a), -um_imaginary_part(a));
}

UM_INLINE um_number um_minus(um_number a, um_number b) { return um_plus(a, um_negated(b)); }

UM_INLINE um_number um_conjugated_if(um_number a, bool conjugates) {
    return um_number_of(um_real_part(a), conjugates ? -um_imaginary_part(a) : um_imaginary_part(a));
}

UM_INLINE bool um_is_zero(um_number a) { return um_real_part(a) == 0 && um_imaginary_part(a) == 0; }

/* For alpha and beta. A real factor scales each part, so 1 leaves an infinity as it is. */
UM_INLINE um_number um_scaled(um_number factor, um_number a) {
    if (um_imaginary_part(factor) != 0)
        return um_times(factor, a);
    return um_number_of(um_real_part(factor) * um_real_part(a),
                        um_real_part(factor) * um_imaginary_part(a));
}

typedef union {
    um_number value;
    uint32_t words[UM_NUMBER_WORDS];
} um_number_bits;

UM_INLINE um_number um_number_from_words(um_number_words words) {
    um_number_bits bits;
    for (int i = 0; i < UM_NUMBER_WORDS; i++)
        bits.words[i] = words.at[i];
    return bits.value;
}

#ifdef UM_KERNEL_KERNEL_H
/* As um_shuffle. */
UM_INLINE um_number um_shuffle_number(um_number a, int lane) {
    um_number_bits bits;
    bits.value = a;
    UM_UNROLL
    for (int i = 0; i < UM_NUMBER_WORDS; i++)
        bits.words[i] = um_shuffle(bits.words[i], lane);
    return bits.value;
}
#endif

#endif
