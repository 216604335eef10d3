/* AMX's tile registers, one set for each thread. What would fault on hardware aborts. */
#ifndef UM_TESTS_EMULATED_TILES_H
#define UM_TESTS_EMULATED_TILES_H

#include <stdint.h>

void emulated_tile_configure(const void *configuration);
void emulated_tile_release(void);
void emulated_tile_zero(int tile);
void emulated_tile_load(int tile, const void *from, int64_t stride_bytes);
void emulated_tile_store(int tile, void *to, int64_t stride_bytes);
void emulated_tile_multiply(int sums, int left, int right);

#endif
