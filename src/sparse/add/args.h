/* What the host and the GPU kernels of sparse addition agree on. */
#ifndef UM_SPARSE_ADD_ARGS_H
#define UM_SPARSE_ADD_ARGS_H

#include "sparse/indices.h"

enum { UM_ADD_RUN = 10, UM_ADD_RUNS = 256, UM_ADD_TILE = UM_ADD_RUN * UM_ADD_RUNS };

typedef struct {
    int64_t rows, tiles;
    um_number_words alpha, beta;
    int32_t wide, wide_out, intersects, conjugates_a, conjugates_b, unused;
} um_add_args;

/* A place in the merge: how many rows, entries of a and entries of b lie before it. */
typedef struct {
    int64_t row, a, b;
} um_add_cut;

#endif
