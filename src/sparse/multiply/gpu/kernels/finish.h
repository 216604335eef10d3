/* Ends the rows that cross tiles, and for SpMM the empty ones. */
#ifndef UM_SPARSE_FINISH_H
#define UM_SPARSE_FINISH_H

#include "kernel/atomic.h"
#include "sparse/multiply/gpu/kernels/product_parts.h"

enum { LEADS_AT_ONCE = 8, MOST_LEADS_OF_A_THREAD = 32 };

/* Of tiles first, first + step, and so on to `last`. */
UM_INLINE um_number sum_of_leads(const product *p, int64_t first, int64_t last, int step,
                                 int64_t column) {
    um_number sum = um_zero();
    UM_NO_UNROLL
    for (; first <= last; first += LEADS_AT_ONCE * step) {
        um_number leads[LEADS_AT_ONCE];
        UM_UNROLL
        for (int i = 0; i < LEADS_AT_ONCE; i++)
            leads[i] =
                first + i * step <= last ? carry_at(p, first + i * step, LEAD)[column] : um_zero();
        UM_UNROLL
        for (int i = 0; i < LEADS_AT_ONCE; i++)
            sum = um_plus(sum, leads[i]);
    }
    return sum;
}

/* The last row that a tile owns, and the tile where it ends; the same tile if it has none. */
typedef struct {
    int64_t row, last_tile;
} open_row;

UM_INLINE open_row open_row_of(const product *p, int64_t tile) {
    const int entries = p->args->tile_entries;
    open_row open = {first_row_of(p, tile + 1, entries) - 1, tile};
    if (open.row >= first_row_of(p, tile, entries)) {
        const int64_t last = pointer_at(p, open.row + 1) - 1;
        if (last >= (tile + 1) * entries)
            open.last_tile = last >> (31 - um_leading_zeros((uint32_t)entries));
    }
    return open;
}

UM_INLINE void close_row(const product *p, int64_t tile, int64_t row, int64_t column,
                         um_number leads) {
    UM_GLOBAL um_number *to = p->y + row * p->args->n + column;
    *to = ended(p, um_plus(carry_at(p, tile, OPEN)[column], leads), to);
}

/* A thread takes a tile and a column. With one column, the block shares each long row. */
UM_INLINE void close_open_rows(const product *p, UM_LDS uint8_t *shared) {
    UM_LDS um_number *sums = (UM_LDS um_number *)shared;
    UM_LDS uint32_t *long_count = (UM_LDS uint32_t *)(shared + THREADS * 16);
    UM_LDS uint32_t *long_threads = long_count + 1;
    const int64_t first = (int64_t)um_block() * THREADS, tile = (first + um_thread()) / p->args->n,
                  column = first + um_thread() - tile * p->args->n;
    if (um_thread() == 0)
        *long_count = 0;
    um_barrier();
    if (tile < p->args->tiles) {
        const open_row open = open_row_of(p, tile);
        if (p->args->n == 1 && open.last_tile - tile > MOST_LEADS_OF_A_THREAD)
            long_threads[um_shared_atomic_add(long_count, 1)] = (uint32_t)um_thread();
        else if (open.last_tile > tile)
            close_row(p, tile, open.row, column,
                      sum_of_leads(p, tile + 1, open.last_tile, 1, column));
    }
    um_barrier();
    for (uint32_t i = 0; i < *long_count; i++) {
        const int64_t owner = first + long_threads[i];
        const open_row open = open_row_of(p, owner);
        sums[um_thread()] = sum_of_leads(p, owner + 1 + um_thread(), open.last_tile, THREADS, 0);
        UM_NO_UNROLL
        for (int apart = THREADS / 2; apart; apart /= 2) {
            um_barrier();
            if (um_thread() < apart)
                sums[um_thread()] = um_plus(sums[um_thread()], sums[um_thread() + apart]);
        }
        if (um_thread() == 0)
            close_row(p, owner, open.row, 0, sums[0]);
        um_barrier();
    }
}

UM_INLINE void end_empty_rows(const product *p, int64_t first, UM_LDS uint8_t *shared) {
    UM_LDS uint32_t *count = (UM_LDS uint32_t *)shared, *empty = count + 1;
    const int64_t row = first + um_thread();
    const int lanes = 1 << p->args->lane_bits;
    if (um_thread() == 0)
        *count = 0;
    um_barrier();
    if (row < p->args->rows && pointer_at(p, row) == pointer_at(p, row + 1))
        empty[um_shared_atomic_add(count, 1)] = (uint32_t)um_thread();
    um_barrier();
    for (uint32_t i = (uint32_t)(um_thread() / lanes); i < *count;
         i += (uint32_t)(THREADS / lanes)) {
        UM_GLOBAL um_number *to = p->y + (first + empty[i]) * p->args->n;
        for (int64_t column = um_thread() % lanes; column < p->args->n; column += lanes)
            to[column] = ended(p, um_zero(), to + column);
    }
}

UM_KERNEL(THREADS, 4) UM_TYPED(um_spmm_finish)(PRODUCT_PARAMETERS) {
    const product p = GIVEN_PRODUCT;
    um_wait_for_inputs();
    close_open_rows(&p, UM_GIVEN_SHARED);
}

UM_KERNEL(THREADS, 4) UM_TYPED(um_spmm_empty)(PRODUCT_PARAMETERS) {
    const product p = GIVEN_PRODUCT;
    um_wait_for_inputs();
    end_empty_rows(&p, (int64_t)um_block() * THREADS, UM_GIVEN_SHARED);
}

#endif
