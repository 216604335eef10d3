/* Hopper's copy engine and the mbarriers that it reports to. */
#ifndef UM_SIMULATOR_COPY_ENGINE_H
#define UM_SIMULATOR_COPY_ENGINE_H

#include <stdint.h>

#include "kernel/tile_map.h"

/* What the simulated driver puts in a um_tile_map. */
typedef struct {
    const uint8_t *base;
    int64_t rows, row_bytes;
    int box_rows;
} sim_tile_map;

void sim_mbarrier_init(uint64_t *barrier, int arrivals);
void sim_mbarrier_arrive(uint64_t *barrier, int expected_bytes);
void sim_mbarrier_wait(uint64_t *barrier, int parity);

/* Spoils the destination now. The data lands when a thread waits at the barrier. */
void sim_copy_box(uint8_t *to, const um_tile_map *map, int column, int row, uint64_t *barrier);
void sim_copy_bytes(uint8_t *to, const uint8_t *from, int bytes, uint64_t *barrier);

/* Where the 128-byte swizzle puts an address of shared memory. */
uint8_t *sim_swizzled(const uint8_t *address);

#endif
