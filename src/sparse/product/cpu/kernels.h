/* What the CPU's typed code is given. */
#ifndef UM_SPARSE_PRODUCT_CPU_KERNELS_H
#define UM_SPARSE_PRODUCT_CPU_KERNELS_H

#include "sparse/product/job.h"

/* A row with more products is added up in windows of columns. */
enum { UM_SPGEMM_MOST_PRODUCTS = 1 << 16, UM_SPGEMM_WIDEST_WINDOW = 1 << 18 };
enum { UM_SPGEMM_BITMAP_WINDOWS = 16 };

typedef struct {
    const int32_t *pointers, *indices; /* as in sparse/indices.h */
    const void *values;
} um_cpu_rows;

/* Whether a row has the columns of the one before it, plus 1, as in a band or a stencil. */
UM_INLINE bool um_row_repeats(const um_cpu_rows *rows, bool wide, int64_t row) {
    const int64_t first = um_index_at(rows->pointers, wide, row);
    const int64_t length = um_index_at(rows->pointers, wide, row + 1) - first;
    if (!row || first - um_index_at(rows->pointers, wide, row - 1) != length)
        return false;
    for (int64_t i = first; i < first + length; i++)
        if (um_index_at(rows->indices, wide, i) != um_index_at(rows->indices, wide, i - length) + 1)
            return false;
    return true;
}

/* One thread's. */
typedef struct {
    _Alignas(64) bool is_cleared; /* the next four are all zeros between rows */
    void *sums;                   /* [window] */
    uint8_t *used;                /* a byte to each column of the window */
    uint8_t *used_words;          /* and to each 64 */
    uint64_t *bitmap;             /* a bit to each of bitmap_columns, for counting */
    void *terms[2];               /* [most_products] of a column and a value */
    uint32_t *table;              /* [2 most_products] */
    uint16_t *places;             /* [most_products] */
} um_spgemm_room;

typedef struct {
    bool fills, wide, out_wide;
    bool squares; /* a and b have one structure */
    um_cpu_rows a, b;
    int64_t entries_end; /* of a, in a thread's own copy: where its rows end */
    int64_t *pointers;   /* the result's; in an analysis, its rows' lengths */
    int32_t *out_indices;
    void *out_values;
    /* Whether a row of b repeats, and whether a row of a and all its lists do. Only an analysis
     * writes them. */
    uint8_t *b_repeats, *repeats;
    int64_t *cursors, *heap;                       /* a place for each entry of a */
    int64_t window, bitmap_columns, most_products; /* powers of two */
    um_spgemm_room *rooms;
} um_spgemm_cpu;

typedef struct {
    const um_restate_args *args;
    const um_rows *top, *below, *to;
} um_restate_cpu;

/* Each is an um_range_task. A count is the same for all dtypes. */
typedef void um_spgemm_range(void *argument, int32_t worker, int64_t first, int64_t end);
um_spgemm_range UM_EACH_TYPED(um_spgemm_restate), UM_EACH_TYPED(um_spgemm_reference),
    UM_EACH_TYPED(um_spgemm_fill), um_spgemm_count;

#endif
