/* The merge of two canonical matrices, for the host and for GPU kernels.
 *
 * Its items are the entries of both and the ends of rows, so equal shares of them are equal work,
 * however uneven the rows. A step takes an entry of a, or of b, or one of each at the same
 * position, or ends a row. The analysis records the steps of each *run* of UM_ADD_RUN items as
 * three masks in one word, and where each *tile* of runs starts. Filling in a result then compares
 * nothing. */
#ifndef UM_SPARSE_ADD_STEPS_H
#define UM_SPARSE_ADD_STEPS_H

#include "sparse/add/args.h"

enum { UM_ADD_MASK = (1 << UM_ADD_RUN) - 1 };

UM_INLINE uint32_t um_add_takes_a(uint32_t run) { return run & UM_ADD_MASK; }
UM_INLINE uint32_t um_add_takes_b(uint32_t run) { return run >> UM_ADD_RUN & UM_ADD_MASK; }
UM_INLINE uint32_t um_add_ends_row(uint32_t run) { return run >> 2 * UM_ADD_RUN; }

/* The steps that give an entry of the result. */
UM_INLINE uint32_t um_add_yields(uint32_t run, bool intersects) {
    return intersects ? um_add_takes_a(run) & um_add_takes_b(run)
                      : um_add_takes_a(run) | um_add_takes_b(run);
}

typedef struct {
    const UM_GLOBAL int32_t *pointers, *indices;
} um_add_side;

/* The cut after `items` items, or one more where that keeps a pair together. It lies between `low`
 * and `high`, of which only `row` and `a` count. */
UM_INLINE um_add_cut um_add_locate(um_add_side a, um_add_side b, bool wide, int64_t rows,
                                   int64_t items, um_add_cut low, um_add_cut high) {
    while (low.row < high.row) {
        const int64_t row = high.row - ((high.row - low.row) >> 1);
        if (um_index_at(a.pointers, wide, row) + um_index_at(b.pointers, wide, row) + row <= items)
            low.row = row;
        else
            high.row = row - 1;
    }
    const um_add_cut start = {low.row, um_index_at(a.pointers, wide, low.row),
                              um_index_at(b.pointers, wide, low.row)};
    if (start.row == rows)
        return start;
    const int64_t entries = items - start.row;
    const int64_t end_a = um_index_at(a.pointers, wide, start.row + 1);
    const int64_t end_b = um_index_at(b.pointers, wide, start.row + 1);
    int64_t first = entries - end_b > start.a ? entries - end_b : start.a;
    int64_t end = entries - start.b < end_a ? entries - start.b : end_a;
    first = low.a > first ? low.a : first;
    end = high.a < end ? high.a : end;
    while (first < end) {
        const int64_t middle = first + ((end - first) >> 1);
        if (um_index_at(a.indices, wide, middle) <=
            um_index_at(b.indices, wide, entries - middle - 1))
            first = middle + 1;
        else
            end = middle;
    }
    um_add_cut cut = {start.row, first, entries - first};
    if (cut.a > start.a && cut.b < end_b &&
        um_index_at(a.indices, wide, cut.a - 1) == um_index_at(b.indices, wide, cut.b))
        cut.b++;
    return cut;
}

UM_INLINE um_add_cut um_add_locate_tile(um_add_side a, um_add_side b, bool wide, int64_t rows,
                                        int64_t tile) {
    const um_add_cut low = {0, 0, 0}, high = {rows, tile * UM_ADD_TILE, 0};
    return um_add_locate(a, b, wide, rows, tile * UM_ADD_TILE, low, high);
}

/* Moves a cut on until `items` items lie before it, and returns the run of those steps. */
UM_INLINE uint32_t um_add_walk(um_add_side a, um_add_side b, bool wide, int64_t rows, int64_t items,
                               um_add_cut *cut) {
    const int64_t no_column = (int64_t)1 << 62;
    uint32_t run = 0;
    int left =
        (int)(items - cut->row - cut->a - cut->b < UM_ADD_RUN ? items - cut->row - cut->a - cut->b
                                                              : UM_ADD_RUN);
    for (uint32_t step = 1; left > 0 && cut->row < rows; step *= 2) {
        const int64_t in_a = cut->a < um_index_at(a.pointers, wide, cut->row + 1)
                                 ? um_index_at(a.indices, wide, cut->a)
                                 : no_column;
        const int64_t in_b = cut->b < um_index_at(b.pointers, wide, cut->row + 1)
                                 ? um_index_at(b.indices, wide, cut->b)
                                 : no_column;
        const int ends_row = (in_a & in_b) == no_column;
        const int takes_a = (in_a <= in_b) - ends_row, takes_b = (in_b <= in_a) - ends_row;
        run += step * (uint32_t)(takes_a | takes_b << UM_ADD_RUN | ends_row << 2 * UM_ADD_RUN);
        cut->a += takes_a;
        cut->b += takes_b;
        cut->row += ends_row;
        left -= takes_a + takes_b + ends_row;
    }
    return run;
}

#endif
