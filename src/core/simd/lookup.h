/* A table of 16 floats, in each form that some ISA's shuffles can index. */
#ifndef UM_CORE_SIMD_LOOKUP_H
#define UM_CORE_SIMD_LOOKUP_H

#include "core/floats.h"

/* The nibbles that are looked up at once. Only NVFP4's block is smaller. */
enum { UM_GROUP_SHIFT = 5, UM_GROUP = 1 << UM_GROUP_SHIFT, UM_GROUP_BYTES = UM_GROUP / 2 };

typedef struct {
    float values[16];
    uint8_t planes[4][16]; /* byte i of each value */
    uint16_t bf16[16];
    uint8_t bf16_planes[2][16];
} um_lookup;

static inline void um_lookup_init(um_lookup *lookup, const float values[16]) {
    for (int code = 0; code < 16; code++) {
        lookup->values[code] = values[code];
        lookup->bf16[code] = um_f32_to_bf16(values[code]);
        for (int byte = 0; byte < 4; byte++)
            lookup->planes[byte][code] = (uint8_t)(um_f32_bits(values[code]) >> 8 * byte);
        for (int byte = 0; byte < 2; byte++)
            lookup->bf16_planes[byte][code] = (uint8_t)(lookup->bf16[code] >> 8 * byte);
    }
}

#endif
