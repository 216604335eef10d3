/* Maps of 256 ascending values, for the blockwise codec and the optimizers. */
#ifndef UM_TESTS_MAPS_H
#define UM_TESTS_MAPS_H

#include "array.h"

/* Kernels look the first three up in one step, and search the rest. */
typedef enum {
    MAP_SIGNED,
    MAP_UNSIGNED,
    MAP_ROOTS,   /* another spacing, with a zero */
    MAP_LINEAR,  /* no zero, so that zero is a tie */
    MAP_REPEATS, /* few values, beyond 1 too, and many zeros */
    MAP_KINDS
} map_kind;

static inline float map_entry(map_kind kind, int code) {
    const float even = (float)(code - 127) / 129;
    if (kind == MAP_ROOTS)
        return even * (0.5f + (even < 0 ? -even : even) / 2);
    if (kind == MAP_LINEAR)
        return (float)(2 * code - 255) / 255;
    if (kind == MAP_REPEATS)
        return (float)(code < 8 ? code - 8 : code > 248 ? code - 248 : 0) / 6;
    return um_dynamic_map(kind == MAP_SIGNED)[code];
}

static inline host_array map_new(map_kind kind) {
    host_array map = array_new_flat(UM_F32, 256);
    for (int code = 0; code < 256; code++)
        array_set(&map, code, map_entry(kind, code));
    return map;
}

#endif
