/* Shared by the persistent kernels and the host code that launches them. */
#ifndef UM_LINEAR_PERSISTENT_ARGS_H
#define UM_LINEAR_PERSISTENT_ARGS_H

#include "quant/gpu/kernels/packed_args.h"

#include "linear/gpu/kernels/tile_list.h"

#define UM_TILED_THREADS 256
#define UM_TILED_RESIDENT 2
#define UM_TILED_SIDE 64
#define UM_TILED_DEPTH 32

typedef struct {
    um_packed_args weight;
    int64_t m, n, k;
    int64_t outputs, depth;            /* n and k, or for the gradient k and n */
    int64_t output_blocks, most_tiles; /* without a list, the tiles are the kernel's own */
    int32_t dtype, out_dtype, backward;
    int32_t unused;
} um_persistent_args;

/* What each code stands for, and each byte of scale. */
typedef struct {
    float values[256], scales[256];
} um_weight_tables;

/* A block's f32 sums in shared memory. Waves that divided the steps have a plane each. */
typedef struct {
    int32_t planes, tokens, outputs;
} um_sums_layout;

UM_INLINE int um_sum_place(um_sums_layout layout, int plane, int token, int output) {
    return (plane * layout.tokens + token) * (layout.outputs + 4) + output;
}

/* Rows are padded against bank conflicts, and stay aligned to 16 bytes. */
typedef struct {
    um_weight_tables tables;
    union {
        struct {
            float in[UM_TILED_SIDE][UM_TILED_DEPTH + 4], weights[UM_TILED_SIDE][UM_TILED_DEPTH + 4];
        } stage;
        float sums[UM_TILED_SIDE][UM_TILED_SIDE + 4];
    };
} um_tiled_shared;

#endif
