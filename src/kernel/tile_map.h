/* A driver's description of an array for the copy engine. Host code and kernels both include it. */
#ifndef UM_KERNEL_TILE_MAP_H
#define UM_KERNEL_TILE_MAP_H

#include <stdint.h>

typedef struct __attribute__((aligned(128))) {
    uint64_t opaque[16];
} um_tile_map;

#endif
