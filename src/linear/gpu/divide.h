/* Dividing a product between the blocks of a matrix-unit kernel. */
#ifndef UM_LINEAR_GPU_DIVIDE_H
#define UM_LINEAR_GPU_DIVIDE_H

#include "linear/job.h"

#include "linear/gpu/kernels/matrix_geometry.h"

/* What a block can take, and what it costs. Costs are nanoseconds as fitted on an H200; only
 * their ratios matter. */
typedef struct {
    int32_t tokens, rows;
    int32_t depth;        /* a split of k is a multiple of this */
    int32_t tile_granule; /* tiles of 16 rows are paid for this many at a time */
    int32_t tile_cost;    /* of a tile, for 256 steps along k */
    int32_t step_cost;    /* of those steps whatever the rows, such as loading activations */
} um_block_model;

/* The rows of a block and the splits of k that finish soonest. */
um_matrix_args um_divide_product(const um_linear_job *job, const um_block_model *model);

/* Whether the kernels' 32-bit counts hold the product, and its dtype is theirs. */
bool um_matrix_units_take(const um_linear_job *job);

/* Whether each 64 steps of a row share one scale. */
UM_INLINE bool um_scales_cover_64(const um_linear_job *job) {
    return job->k % 64 == 0 && job->weight.block_shift >= 6;
}

UM_INLINE int64_t um_matrix_blocks(const um_matrix_args *args) {
    return um_ceil_div(args->n, args->block_rows) * args->token_blocks * args->splits;
}

#endif
