/* Shared by the blockwise codec's kernels and its host code. */
#ifndef UM_QUANT_BLOCKWISE_ARGS_H
#define UM_QUANT_BLOCKWISE_ARGS_H

#define UM_MAP_CELLS 3072
#define UM_MAP_THREADS 256      /* one to an entry of the map */
#define UM_MAP_RESIDENT 4       /* blocks to a unit; each builds its encoder once */
#define UM_BLOCKWISE_CHUNK 4096 /* values that a block takes at a time: the largest block */

/* See map_encoder.h. */
typedef struct {
    float map[256];
    int32_t thresholds[256];
    uint32_t cells[UM_MAP_CELLS];
} um_map_encoder;

typedef struct {
    um_map_encoder encoder;
    float scratch[UM_MAP_THREADS];
} um_blockwise_shared;

typedef struct {
    int64_t count;
    int32_t dtype, block_shift;
} um_blockwise_args;

#endif
