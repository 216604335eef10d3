/* Adding up the sums of the waves and blocks that divided k, always in the same order. */
#ifndef UM_LINEAR_MATRIX_FINISH_H
#define UM_LINEAR_MATRIX_FINISH_H

#include "linear/gpu/kernels/matrix_block.h"

UM_INLINE um_f32x4 um_add4(um_f32x4 a, um_f32x4 b) {
    um_f32x4 sum = {{a.at[0] + b.at[0], a.at[1] + b.at[1], a.at[2] + b.at[2], a.at[3] + b.at[3]}};
    return sum;
}

/* Shared memory becomes f32 [depth waves][tokens][rows]. */
UM_INLINE UM_LDS float *um_matrix_sum_at(const um_matrix_block *b, int wave, int token, int row) {
    return (UM_LDS float *)b->io.shared +
           (wave * b->g.tokens + token) * um_matrix_sum_stride(b->g) + row;
}

/* `interleaved` says that the columns of the sums took their tokens by um_matrix_interleave. */
UM_INLINE void um_matrix_spill_sums(const um_matrix_block *b, const um_matrix_sums *sums,
                                    bool interleaved) {
    UM_UNROLL
    for (int tile = 0; tile < b->g.wave_tiles; tile++) {
        UM_UNROLL
        for (int t = 0; t < b->g.tokens / UM_TILE_TOKENS; t++) {
            UM_UNROLL
            for (int i = 0; i < UM_TILE_SUMS; i++)
                *um_matrix_sum_at(b, b->depth_wave,
                                  t * UM_TILE_TOKENS +
                                      (interleaved
                                           ? um_matrix_interleave(um_tile_sum_token(b->lane, i))
                                           : um_tile_sum_token(b->lane, i)),
                                  um_matrix_tile_row(b, tile) + um_tile_sum_row(b->lane, i)) =
                    sums->at[tile][t][i];
        }
    }
}

/* Four rows of one token, counted within the block. */
typedef struct {
    int token, row;
} um_matrix_quad;

UM_INLINE um_matrix_quad um_matrix_quad_of(const um_matrix_block *b, int index) {
    const int rows = um_matrix_rows(b->g), shift = rows == 64 ? 4 : 5; /* or 128 */
    um_matrix_quad quad = {index >> shift, index * 4 & (rows - 1)};
    return quad;
}

UM_INLINE UM_LDS um_f32x4 *um_matrix_quad_at(const um_matrix_block *b, int wave,
                                             um_matrix_quad quad) {
    return (UM_LDS um_f32x4 *)um_matrix_sum_at(b, wave, quad.token, quad.row);
}

UM_INLINE um_f32x4 um_matrix_block_sum(const um_matrix_block *b, um_matrix_quad quad) {
    um_f32x4 sum = *um_matrix_quad_at(b, 0, quad);
    UM_UNROLL
    for (int wave = 1; wave < UM_MATRIX_MAX_WAVES; wave++)
        if (wave < b->g.depth_waves)
            sum = um_add4(sum, *um_matrix_quad_at(b, wave, quad));
    return sum;
}

UM_INLINE void um_matrix_store_quad(const um_matrix_block *b, um_matrix_quad quad, um_f32x4 sum,
                                    int dtype, const UM_GLOBAL uint8_t *bias,
                                    UM_GLOBAL uint8_t *out) {
    const int64_t row = b->first_row + quad.row,
                  index = (b->first_token + quad.token) * b->args->n + row;
    if (quad.row >= b->rows)
        return;
    if (bias) {
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            sum.at[i] += um_load(bias, dtype, um_min64(row + i, b->args->n - 1));
    }
    if (!(b->args->n & 3)) {
        um_store4(out, dtype, index, sum);
        return;
    }
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        if (quad.row + i < b->rows)
            um_store(out, dtype, index + i, sum.at[i]);
}

#ifdef UM_HAS_CLUSTERS
/* Each block of the cluster finishes a share of the results, from the others' shared memory. */
UM_INLINE void um_matrix_finish_cluster(const um_matrix_block *b, int quads) {
    const int splits = b->args->splits;
    UM_NO_UNROLL
    for (int i = um_thread(); i < quads && b->g.depth_waves > 1; i += b->g.threads) {
        um_matrix_quad quad = um_matrix_quad_of(b, i);
        *um_matrix_quad_at(b, 0, quad) = um_matrix_block_sum(b, quad);
    }
    um_cluster_barrier();
    const int first = (um_thread() / UM_WAVE * splits + b->split) * UM_WAVE + b->lane;
    UM_NO_UNROLL
    for (int i = first; i < quads; i += b->g.threads * splits) {
        um_matrix_quad quad = um_matrix_quad_of(b, i);
        um_f32x4 parts[UM_MATRIX_MAX_CLUSTER], zero = {{0, 0, 0, 0}};
        UM_UNROLL
        for (int rank = 0; rank < UM_MATRIX_MAX_CLUSTER; rank++)
            parts[rank] =
                rank < splits ? um_cluster_load(um_matrix_quad_at(b, 0, quad), rank) : zero;
        UM_UNROLL
        for (int rank = 1; rank < UM_MATRIX_MAX_CLUSTER; rank++)
            parts[0] = um_add4(parts[0], parts[rank]);
        um_matrix_store_quad(b, quad, parts[0], b->dtype, b->io.bias, b->io.y);
    }
    um_cluster_barrier(); /* no block may end while its memory is read */
}
#endif

UM_INLINE void um_matrix_share_sums(const um_matrix_block *b, const um_matrix_sums *sums) {
    um_barrier();
    if (um_matrix_multiplies(b))
        um_matrix_spill_sums(b, sums, false);
    um_barrier();
}

UM_INLINE void um_matrix_finish(const um_matrix_block *b) {
    const int quads = b->tokens * (um_matrix_rows(b->g) / 4);
#ifdef UM_HAS_CLUSTERS
    if (b->args->clustered) {
        um_matrix_finish_cluster(b, quads);
        return;
    }
#endif
    UM_NO_UNROLL
    for (int i = um_thread(); i < quads; i += b->g.threads) {
        um_matrix_quad quad = um_matrix_quad_of(b, i);
        um_f32x4 sum = um_matrix_block_sum(b, quad);
        if (!b->io.partial_sums)
            um_matrix_store_quad(b, quad, sum, b->dtype, b->io.bias, b->io.y);
        else
            um_matrix_store_quad(
                b, quad, sum, UM_KERNEL_F32, 0,
                (UM_GLOBAL uint8_t *)(b->io.partial_sums + b->split * b->args->m * b->args->n));
    }
}

#endif
