/* What the host and SpGEMM's kernels share. Rows come in *tiles*, and each tile goes one way:
 *
 *   merged    neighbours read neighbouring lists, a few short ones: a thread to a row
 *   hashed    the same with longer lists, and few columns in the result: a wave to a row
 *   batched   the rest. A block sorts the products of a *batch* of rows. A row too long for that is
 *             cut by columns into *pieces*, a block to each */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_SPGEMM_ARGS_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_SPGEMM_ARGS_H

#include "kernel/targets.h"
#include "sparse/indices.h"

enum { UM_TILE_MERGED, UM_TILE_HASHED, UM_TILE_BATCHED };

enum {
    UM_SPGEMM_TILE = 256,
    UM_MERGE_THREADS = 128,
    UM_MERGE_LISTS = 9,
    UM_HASH_BLOCK_ROWS = 8,
    UM_HASH_SLOTS = 512,
    UM_HASH_COLUMNS = 384,
    UM_BATCH_THREADS = UM_SPGEMM_TILE,
    UM_THREAD_LISTS = 2, /* that a thread of a batch or a piece finds at a time */
    UM_BATCH_LISTS = UM_THREAD_LISTS * UM_BATCH_THREADS,
    UM_WINDOW_GROUP = 512 /* columns to a stored rank */
};

#define UM_HASH_THREADS(target) (UM_TARGET_IS_CDNA(target) ? 64 : 32)
#define UM_MERGE_TURN(value_bytes) ((value_bytes) == 4 ? 16 : 8)
/* OpenCL's CPU compilers take minutes over 8. */
#define UM_THREAD_PRODUCTS(target, value_bytes)                                                    \
    ((value_bytes) == 16 || (target) == UM_TARGET_OPENCL ? 4 : 8)
#define UM_PIECE_THREADS(target) ((target) == UM_TARGET_SM90 ? 512 : 256)
#define UM_PIECE_WINDOW(target)                                                                    \
    (1 << ((target) == UM_TARGET_SM90 ? 19 : (target) == UM_TARGET_OPENCL ? 16 : 17))

/* Shared memory. Each kernel's file checks its own. */
#define UM_PLAN_BYTES (24 * UM_SPGEMM_TILE + 64)
#define UM_MERGE_BYTES(value_bytes)                                                                \
    (UM_MERGE_THREADS * ((UM_MERGE_TURN(value_bytes) + 1) * ((value_bytes) + 4) + 8) + 32)
#define UM_HASH_BYTES(target, value_bytes)                                                         \
    (UM_HASH_SLOTS * ((value_bytes) + 4) + UM_HASH_THREADS(target) * ((value_bytes) + 8) +         \
     6 * UM_HASH_COLUMNS + 32)
#define UM_SORT_BYTES(target, threads, value_bytes)                                                \
    ((threads) * (UM_THREAD_PRODUCTS(target, value_bytes) * ((value_bytes) + 6) + 5) + 16)
#define UM_BATCH_BYTES(target, value_bytes)                                                        \
    (UM_SORT_BYTES(target, UM_BATCH_THREADS, value_bytes) + 4 * UM_SPGEMM_TILE + 32)
#define UM_PIECE_BYTES(target, value_bytes)                                                        \
    (UM_SORT_BYTES(target, UM_PIECE_THREADS(target), value_bytes) + UM_PIECE_WINDOW(target) / 8 +  \
     UM_PIECE_WINDOW(target) / UM_WINDOW_GROUP * 4 + 16)

typedef struct {
    uint32_t merged_tiles, hashed_tiles, overflows, batches, long_rows;
    uint32_t slow_pieces, quick_pieces, spare_pieces;
} um_spgemm_totals;

typedef struct __attribute__((aligned(8))) {
    uint32_t first, end;
} um_span;

enum { UM_PIECE_IS_LAST = 1, UM_PIECE_IS_CROWDED = 2 /* likely more products than a sort takes */ };

/* A row's pieces lie in order. */
typedef struct {
    int64_t first, end; /* columns */
    int64_t place;      /* in its row; until that is known, its length */
    uint32_t row;
    uint16_t part, traits;
} um_piece;

typedef struct {
    int64_t rows, columns; /* of the result */
    /* In the analysis, in bytes. */
    int64_t totals_at, ways_at, hashed_at, batches_at, pieces_at;
    uint32_t index_words, out_wide;
    uint32_t batch_products; /* 0 if columns do not fit 32 bits, which only pieces can take */
    uint32_t piece_products, piece_room, spare_pieces, pieces, slow_pieces;
    uint32_t after_overflows, unused;
} um_spgemm_args;

#endif
