/* The vocabulary of types.h in plain C, which the compiler maps to the baseline's vectors. */
#ifndef UM_CORE_SIMD_PORTABLE_H
#define UM_CORE_SIMD_PORTABLE_H

#define UM_LANES 4
#include "core/simd/types.h"

UM_INLINE um_vec um_vec_fma(um_vec a, um_vec b, um_vec c) { return a * b + c; }
UM_INLINE float um_vec_sum(um_vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }

UM_INLINE um_ivec um_vec_max(um_ivec a, um_ivec b) {
    return (um_ivec)um_vec_select(a > b, (um_uvec)a, (um_uvec)b);
}

UM_INLINE um_ivec um_vec_min(um_ivec a, um_ivec b) {
    return (um_ivec)um_vec_select(a < b, (um_uvec)a, (um_uvec)b);
}

UM_INLINE int32_t um_vec_largest(um_ivec v) {
    return (int32_t)um_max(um_max(v[0], v[1]), um_max(v[2], v[3]));
}

UM_INLINE void um_vec_transpose(um_vec rows[UM_LANES]) {
    um_vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    UM_UNROLL
    for (int i = 0; i < UM_LANES; i++)
        rows[i] = (um_vec){a[i], b[i], c[i], d[i]};
}

UM_INLINE um_vec um_vec_gather(const float *table, const uint8_t *indices) {
    return (um_vec){table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}

UM_INLINE um_uvec um_vec_load_u16(const uint16_t *from) {
    return (um_uvec){from[0], from[1], from[2], from[3]};
}

UM_INLINE void um_vec_store_u16(uint16_t *to, um_uvec v) {
    for (int i = 0; i < UM_LANES; i++)
        to[i] = (uint16_t)v[i];
}

UM_INLINE um_vec um_vec_load_f16(const uint16_t *from) {
    return (um_vec){um_f16_to_f32(from[0]), um_f16_to_f32(from[1]), um_f16_to_f32(from[2]),
                    um_f16_to_f32(from[3])};
}

UM_INLINE void um_vec_store_f16(uint16_t *to, um_vec v) {
    for (int i = 0; i < UM_LANES; i++)
        to[i] = um_f32_to_f16(v[i]);
}

struct um_table {
    const float *values;
};

UM_INLINE um_table um_table_load(const um_lookup *lookup) { return (um_table){lookup->values}; }

UM_INLINE void um_table_decode(const um_table *table, const uint8_t *bytes, bool low_first,
                               float scale, um_vec out[UM_GROUP_VECTORS]) {
    const float *values = table->values;
    const int first = low_first ? 0 : 4, second = 4 - first;
    UM_UNROLL
    for (int v = 0; v < UM_GROUP_VECTORS; v++, bytes += 2)
        out[v] = scale * (um_vec){values[bytes[0] >> first & 15], values[bytes[0] >> second & 15],
                                  values[bytes[1] >> first & 15], values[bytes[1] >> second & 15]};
}

UM_INLINE void um_vec_store_bytes(uint8_t *bytes, const um_ivec codes[UM_GROUP_VECTORS]) {
    for (int i = 0; i < UM_GROUP; i++)
        bytes[i] = (uint8_t)codes[i / UM_LANES][i % UM_LANES];
}

UM_INLINE void um_vec_store_nibbles(uint8_t *bytes, bool low_first,
                                    const um_ivec codes[UM_GROUP_VECTORS]) {
    UM_UNROLL
    for (int v = 0; v < UM_GROUP_VECTORS; v++, bytes += 2) {
        bytes[0] = (uint8_t)(codes[v][low_first] << 4 | codes[v][!low_first]);
        bytes[1] = (uint8_t)(codes[v][2 + low_first] << 4 | codes[v][3 - low_first]);
    }
}

#endif
