/* Shared by the kernels here and the host code that launches them.
 *
 * Work is cut into tiles of equal numbers of entries, so a block can ask for its entries before it
 * knows anything else. A tile owns the rows that start in it, and `first_rows` has the first of
 * them for every UM_MARK_ENTRIES entries. Of a row that crosses tiles, the owner leaves an *open*
 * sum and each later tile a *lead*, which um_spmm_finish adds in order. */
#ifndef UM_SPARSE_MULTIPLY_ARGS_H
#define UM_SPARSE_MULTIPLY_ARGS_H

#include "sparse/indices.h"

#define UM_MULTIPLY_THREADS 256
#define UM_MARK_ENTRIES 1024
#define UM_SPMV_TILE(number_bytes) ((number_bytes) == 16 ? 1024 : 2048)
#define UM_SPMV_MOST_ROWS 8192 /* of a block; a tile has more only if most are empty */
#define UM_SPMV_SHARED_BYTES(number_bytes) (UM_SPMV_TILE(number_bytes) * ((number_bytes) + 1))
#define UM_SPMM_TILE 1024
/* So that a block fits 32 KB. */
#define UM_SPMM_LEAST_LANE_BITS(number_bytes) ((number_bytes) == 16 ? 3 : 1)
/* Each group's run of entries is followed by a gap of 4, against bank conflicts. */
#define UM_SPMM_SLOTS(lanes) (UM_SPMM_TILE + 4 * UM_MULTIPLY_THREADS / (lanes))
#define UM_SPMM_SHARED_BYTES(number_bytes, lanes)                                                  \
    (UM_SPMM_SLOTS(lanes) * ((number_bytes) + 8) + UM_MULTIPLY_THREADS * (16 + 4))
#define UM_FINISH_SHARED_BYTES (UM_MULTIPLY_THREADS * (16 + 8) + 16)
#define UM_SAMPLE_SHARED_BYTES (UM_MULTIPLY_THREADS * (16 + 16))

typedef struct {
    int64_t rows, marks;
    int32_t wide, unused;
} um_mark_args;

typedef struct {
    int64_t rows, words, far_words;
    int32_t wide, word_bits; /* a value is 2^word_bits words */
} um_value_copy_args;

typedef struct {
    int64_t rows, columns, entries, n, tiles;
    um_number_words alpha, beta;
    int32_t tile_entries, whole_tiles;
    int32_t lane_bits; /* SpMM gives a run of entries to 2^lane_bits threads */
    int32_t wide, has_order, has_copy, conjugates_a, conjugates_x, unused;
} um_multiply_args;

typedef struct {
    int64_t rows, columns, entries, k;
    um_number_words alpha, beta;
    int32_t is_coo, is_csc, wide, conjugates_x, conjugates_y;
    int32_t lane_bits; /* of the threads that share an entry, as far as they can exchange */
} um_sample_args;

#endif
