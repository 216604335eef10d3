/* The vector vocabulary of CPU kernels. A kernel file includes one ISA's header from this folder,
 * which sets UM_LANES, includes this file and defines what is declared here. Arithmetic and
 * comparisons are C's own operators. No pointer needs more than its element's alignment. */
#ifndef UM_CORE_SIMD_TYPES_H
#define UM_CORE_SIMD_TYPES_H

#include "core/floats.h"
#include "core/simd/lookup.h"

#ifndef UM_UNROLL
#define UM_UNROLL _Pragma("GCC unroll 32")
#endif

enum { UM_GROUP_VECTORS = UM_GROUP / UM_LANES };

typedef float um_vec __attribute__((vector_size(4 * UM_LANES)));
typedef int32_t um_ivec __attribute__((vector_size(4 * UM_LANES)));
typedef uint32_t um_uvec __attribute__((vector_size(4 * UM_LANES)));

/* a * b + c, fused where the ISA can. */
UM_INLINE um_vec um_vec_fma(um_vec a, um_vec b, um_vec c);
UM_INLINE float um_vec_sum(um_vec v);
UM_INLINE um_ivec um_vec_max(um_ivec a, um_ivec b);
UM_INLINE um_ivec um_vec_min(um_ivec a, um_ivec b);
UM_INLINE int32_t um_vec_largest(um_ivec v);
/* With UM_HAS_VEC_PICK, um_vec_pick(table, lanes) gives table[lanes[i]], from 8 lanes or more. */
UM_INLINE void um_vec_transpose(um_vec rows[UM_LANES]);
UM_INLINE um_vec um_vec_gather(const float *table, const uint8_t *indices);

/* From and to 16-bit integers, which the lanes must fit. */
UM_INLINE um_uvec um_vec_load_u16(const uint16_t *from);
UM_INLINE void um_vec_store_u16(uint16_t *to, um_uvec v);
UM_INLINE um_vec um_vec_load_f16(const uint16_t *from);
UM_INLINE void um_vec_store_f16(uint16_t *to, um_vec v);

/* A um_lookup in registers. */
typedef struct um_table um_table;
UM_INLINE um_table um_table_load(const um_lookup *lookup);
/* Looks up a group's nibbles, and multiplies by `scale`. */
UM_INLINE void um_table_decode(const um_table *table, const uint8_t *bytes, bool low_first,
                               float scale, um_vec out[UM_GROUP_VECTORS]);
UM_INLINE void um_vec_store_nibbles(uint8_t *bytes, bool low_first,
                                    const um_ivec codes[UM_GROUP_VECTORS]);
UM_INLINE void um_vec_store_bytes(uint8_t *bytes, const um_ivec codes[UM_GROUP_VECTORS]);

UM_INLINE um_vec um_vec_splat(float value) { return value - (um_vec){0}; }

UM_INLINE um_vec um_vec_load(const void *from) {
    um_vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

UM_INLINE void um_vec_store(void *to, um_vec v) { memcpy(to, &v, sizeof v); }

UM_INLINE um_uvec um_vec_select(um_ivec mask, um_uvec yes, um_uvec no) {
    return ((um_uvec)mask & yes) | (~(um_uvec)mask & no);
}

/* um_load_float and um_store_float for a vector, with the same bits. */
UM_INLINE um_vec um_vec_load_floats(const void *array, int32_t dtype, int64_t index) {
    if (dtype == UM_F32)
        return um_vec_load((const float *)array + index);
    const uint16_t *from = (const uint16_t *)array + index;
    return dtype == UM_F16 ? um_vec_load_f16(from) : (um_vec)(um_vec_load_u16(from) << 16);
}

UM_INLINE void um_vec_store_floats(void *array, int32_t dtype, int64_t index, um_vec v) {
    const uint32_t sign = 0x80000000, quiet = 0x400000, infinity = 0x7f800000;
    um_uvec bits = (um_uvec)v;
    um_ivec nan = v != v; /* NOLINT(misc-redundant-expression) */
    if (dtype == UM_F32) {
        um_vec_store((float *)array + index, v);
    } else if (dtype == UM_F16) {
        bits = um_vec_select(nan, (bits & sign) | infinity | quiet, bits);
        um_vec_store_f16((uint16_t *)array + index, (um_vec)bits);
    } else {
        bits = um_vec_select(nan, bits | quiet, bits + 0x7fff + (bits >> 16 & 1));
        um_vec_store_u16((uint16_t *)array + index, bits >> 16);
    }
}

/* The same where only `count` elements are left, which may be more than a vector or none. */
UM_INLINE um_vec um_vec_load_some(const void *array, int32_t dtype, int64_t index, int64_t count) {
    if (count >= UM_LANES)
        return um_vec_load_floats(array, dtype, index);
    float values[UM_LANES] = {0};
    for (int64_t i = 0; i < count; i++)
        values[i] = um_load_float(array, dtype, index + i);
    return um_vec_load(values);
}

UM_INLINE void um_vec_store_some(void *array, int32_t dtype, int64_t index, int64_t count,
                                 um_vec v) {
    if (count >= UM_LANES)
        um_vec_store_floats(array, dtype, index, v);
    else
        for (int64_t i = 0; i < count; i++)
            um_store_float(array, dtype, index + i, v[i]);
}

#endif
