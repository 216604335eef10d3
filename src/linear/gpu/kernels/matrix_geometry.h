/* The sizes of the matrix kernel, shared with the host code that launches it. In a kernel every
 * function here folds to a constant. */
#ifndef UM_LINEAR_MATRIX_GEOMETRY_H
#define UM_LINEAR_MATRIX_GEOMETRY_H

#include "kernel/targets.h"
#include "quant/gpu/kernels/packed_args.h"

#define UM_MATRIX_MAX_TOKENS 64
#define UM_MATRIX_MAX_WAVE_TILES 4
#define UM_MATRIX_MAX_THREAD_SCALES 16
#define UM_MATRIX_MAX_CLUSTER 8
#define UM_MATRIX_MAX_WAVES 8
#define UM_MATRIX_LOADERS(target) (UM_TARGET_IS_NVIDIA(target) ? 128 : 0)
#define UM_MATRIX_THREADS(target) (256 + UM_MATRIX_LOADERS(target))
#define UM_SUM_THREADS 256

typedef struct {
    int32_t tokens, threads;
    int32_t row_waves, wave_tiles; /* a block has up to their product in tiles of 16 rows */
    int32_t depth_waves;           /* the waves that share rows divide each stage between them */
    int32_t depth, stages;         /* the ring: steps along k in a stage, and stages */
    int32_t span;                  /* scales of a row that are staged at a time */
    int32_t table_copies;
    int32_t loaders; /* threads that only load; 0 if all threads both load and multiply */
} um_matrix_geometry;

typedef struct {
    um_packed_args weight;
    int64_t m, n;
    int32_t k, dtype;
    int32_t block_rows, token_blocks;
    int32_t splits, split_depth; /* blocks that divide k, and the part of each */
    uint32_t split_reciprocal;   /* 2^31 / splits, rounded up */
    int32_t clustered; /* the splits form a cluster; otherwise they leave their sums in memory */
} um_matrix_args;

/* Those that multiply. Where waves are narrow, the rest only help to load. */
UM_INLINE int um_matrix_waves(int target) {
    return UM_TARGET_WAVE(target) == 64 ? 4 : UM_MATRIX_MAX_WAVES;
}

/* A block has 128 rows. The rest is as deep as the target's shared memory allows. */
UM_INLINE um_matrix_geometry um_matrix_geometry_of(int target, int tokens) {
    const int waves = um_matrix_waves(target);
    um_matrix_geometry g = {0};
    g.tokens = tokens > UM_TARGET_TILE_TOKENS(target) ? tokens : UM_TARGET_TILE_TOKENS(target);
    g.threads = UM_MATRIX_THREADS(target);
    g.loaders = UM_MATRIX_LOADERS(target);
    g.table_copies = UM_TARGET_IS_NVIDIA(target) ? 32 : 16;
    if (target == UM_TARGET_SM90) {
        g.depth_waves = tokens <= 16 ? 4 : 2;
        g.depth = tokens <= 16 ? 512 : 128;
        g.stages = tokens <= 16 ? 3 : 5;
        g.span = tokens <= 16 ? 16 : 8;
    } else if (target == UM_TARGET_SM80) {
        g.depth_waves = 2;
        g.depth = 128;
        g.stages = tokens <= 16 ? 4 : tokens <= 32 ? 3 : 2;
        g.span = 4;
    } else {
        g.depth_waves = 1;
        if (target == UM_TARGET_XMX8 && tokens > 32)
            g.tokens = 32; /* eight lanes have too few registers for more sums */
        g.depth = g.tokens <= 32 ? 128 : 64;
        g.stages = 2;
        g.span = g.tokens == 32 ? 4 : 8;
    }
    g.row_waves = waves / g.depth_waves;
    g.wave_tiles = 8 / g.row_waves;
    return g;
}

UM_INLINE int um_matrix_loaders(um_matrix_geometry g) { return g.loaders ? g.loaders : g.threads; }
UM_INLINE int um_matrix_rows(um_matrix_geometry g) { return g.row_waves * g.wave_tiles * 16; }

/* Shared memory holds the table of pairs, the nested map, two spans of scales, and the ring, each
 * stage of which has codes and then activations. The sums later take the place of it all. Rows
 * are padded so that the lanes of one load fall in different banks. */
UM_INLINE int um_matrix_code_row_bytes(um_matrix_geometry g) { return g.depth / 2 + 16; }
UM_INLINE int um_matrix_token_bytes(um_matrix_geometry g) { return g.depth * 2 + 64; }
UM_INLINE int um_matrix_scale_stride(um_matrix_geometry g) { return g.span + 1; }
UM_INLINE int um_matrix_sum_stride(um_matrix_geometry g) { return um_matrix_rows(g) + 4; }

UM_INLINE int um_matrix_map_at(um_matrix_geometry g) { return 256 * 4 * g.table_copies; }
UM_INLINE int um_matrix_scales_at(um_matrix_geometry g) { return um_matrix_map_at(g) + 256 * 4; }
UM_INLINE int um_matrix_span_bytes(um_matrix_geometry g) {
    return um_matrix_rows(g) * um_matrix_scale_stride(g) * 4;
}
UM_INLINE int um_matrix_ring_at(um_matrix_geometry g) {
    return um_matrix_scales_at(g) + 2 * um_matrix_span_bytes(g);
}
UM_INLINE int um_matrix_codes_bytes(um_matrix_geometry g) {
    return um_matrix_rows(g) * um_matrix_code_row_bytes(g);
}
UM_INLINE int um_matrix_stage_bytes(um_matrix_geometry g) {
    return um_matrix_codes_bytes(g) + g.tokens * um_matrix_token_bytes(g);
}

UM_INLINE int um_matrix_sums_bytes(um_matrix_geometry g) {
    return g.depth_waves * g.tokens * um_matrix_sum_stride(g) * 4;
}

UM_INLINE int um_matrix_shared_bytes(um_matrix_geometry g) {
    int pipeline = um_matrix_ring_at(g) + g.stages * um_matrix_stage_bytes(g);
    int sums = um_matrix_sums_bytes(g);
    return pipeline > sums ? pipeline : sums;
}

#endif
