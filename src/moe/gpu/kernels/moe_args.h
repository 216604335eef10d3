/* Shared by the kernels around the grouped products and the host code that launches them. */
#ifndef UM_MOE_MOE_ARGS_H
#define UM_MOE_MOE_ARGS_H

#include "linear/gating.h"

#define UM_MOE_THREADS 128
#define UM_MOE_BLOCK_STEPS (UM_MOE_THREADS * 8)
#define UM_SORT_THREADS 256
#define UM_ROUTE_TOKEN_THREADS 16

typedef struct {
    int32_t tokens, top_k, experts;
    int32_t id_dtype;
} um_routing_args;

typedef struct {
    um_routing_args routing;
    int32_t logit_dtype, gamma_dtype;
} um_route_args;

typedef struct {
    uint64_t candidates[2][UM_MOE_THREADS];
} um_route_shared;

/* Where the gathering kernel gets the pairs' places. With the first two it also lists the tiles. */
enum { UM_PLACES_TO_FIND = 0, UM_PLACES_COUNTED = 1, UM_PLACES_LISTED = 2 };

/* A pass over rows of `width` steps, each cut into `row_blocks` blocks. */
typedef struct {
    um_routing_args routing;
    um_gating gating;
    int64_t width, hidden;
    int32_t row_blocks;
    int32_t row_pairs; /* neighbouring pairs that share a row of the caller's tensor */
    int32_t dtype, sum_dtype, gamma_dtype, grad_gamma_dtype;
    int32_t step_order;
    int32_t places, tile_shift;
    int32_t unused;
} um_rows_args;

typedef struct {
    int32_t values[UM_SORT_THREADS], sums[UM_SORT_THREADS / 16];
} um_sort_shared;

#endif
