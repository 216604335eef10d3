/* Vectors of a typed file's numbers; a complex number takes two lanes. An instruction set's file
 * sets VECTOR_BYTES, includes this, and defines what is only declared here. */
#ifndef UM_SPARSE_MULTIPLY_CPU_VECTORS_H
#define UM_SPARSE_MULTIPLY_CPU_VECTORS_H

#include <string.h>

#include "sparse/multiply/cpu/kernels.h"
#include "sparse/multiply/entries.h"

#ifndef UM_UNROLL
#define UM_UNROLL _Pragma("GCC unroll 16")
#endif

enum {
    PARTS = 1 + UM_IS_COMPLEX,
    WIDTH = VECTOR_BYTES / UM_NUMBER_BYTES, /* numbers to a vector */
    LANES = WIDTH * PARTS,
    CHUNK = 4 / UM_NUMBER_WORDS, /* numbers to 16 bytes */
    LINE_BYTES = 64
};

typedef um_real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

UM_INLINE vector fused(vector a, vector b, vector c);
/* The first `count` numbers, from 0 to WIDTH, and zeros. It touches no others. */
UM_INLINE vector load_first(const um_number *from, int64_t count);
/* columns[i] takes number i of each of WIDTH rows, which lie `stride` apart. */
UM_INLINE void load_columns(const um_number *from, int64_t stride, vector columns[CHUNK]);
/* Whether every bit is 0. */
UM_INLINE bool is_clear(vector v);
/* The sum of a vector's numbers. */
UM_INLINE um_number total(vector v);
/* A store, aligned to 16 bytes, that need not fetch the line; end_streaming must follow. */
UM_INLINE void stream(um_number *to, vector v);
UM_INLINE void end_streaming(void);

UM_INLINE vector load(const um_number *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

UM_INLINE void store(um_number *to, vector v) { memcpy(to, &v, sizeof v); }

/* All ones over the first `count` numbers, from 0 to WIDTH. */
UM_INLINE words mask_of_first(int64_t count) {
    static const _Alignas(64) int32_t masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    words mask;
    memcpy(&mask, masks + 8 - count * UM_NUMBER_WORDS, sizeof mask);
    return mask;
}

UM_INLINE vector first_of(vector v, int64_t count) {
    return (vector)((words)v & mask_of_first(count));
}

UM_INLINE vector splat(um_real value) { return value - (vector){0}; }

UM_INLINE um_number number_in(vector v, int index) {
    return um_number_of(v[index * PARTS], v[index * PARTS + UM_IS_COMPLEX]);
}

/* Lane i takes lane (i & keep) ^ flip. */
UM_INLINE vector shuffled(vector v, int keep, int flip) {
    vector result = v;
    UM_UNROLL
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = v[(lane & keep) ^ flip];
    return result;
}

UM_INLINE vector alternating(um_real even, um_real odd) {
    vector v = {0};
    UM_UNROLL
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = lane % 2 ? odd : even;
    return v;
}

/* What multiply_add needs to take its first factor as it is, or conjugated. */
UM_INLINE vector signs_for(bool conjugates) {
    return conjugates ? alternating(1, -1) : alternating(-1, 1);
}

UM_INLINE vector multiply_add_parts(vector real, vector imaginary, vector signs, vector b,
                                    vector sum) {
    sum = fused(real, b, sum);
    return UM_IS_COMPLEX ? fused(imaginary * signs, shuffled(b, ~0, 1), sum) : sum;
}

UM_INLINE vector multiply_add(vector a, vector signs, vector b, vector sum) {
    return multiply_add_parts(UM_IS_COMPLEX ? shuffled(a, ~1, 0) : a, shuffled(a, ~1, 1), signs, b,
                              sum);
}

UM_INLINE vector multiply_add_number(um_number a, vector signs, vector b, vector sum) {
    return multiply_add_parts(splat(um_real_part(a)), splat(um_imaginary_part(a)), signs, b, sum);
}

/* As um_scaled. */
UM_INLINE vector scaled(um_number factor, vector v) {
    const vector by_real = um_real_part(factor) * v;
    if (um_imaginary_part(factor) == 0)
        return by_real;
    return by_real + um_imaginary_part(factor) * signs_for(false) * shuffled(v, ~0, 1);
}

#endif
