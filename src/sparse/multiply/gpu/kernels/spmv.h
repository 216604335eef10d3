/* y = alpha a x + beta y for one vector, at the same cost whatever the rows' lengths.
 *
 * A thread multiplies four entries in a row. Each wave makes running sums of its *span* of
 * products, which restart where a row does. A row's sum is then the running sum at its last entry,
 * plus that at the end of each span that it crosses. */
#ifndef UM_SPARSE_SPMV_H
#define UM_SPARSE_SPMV_H

#include "sparse/multiply/gpu/kernels/product_parts.h"

enum {
    SPMV_TILE = UM_SPMV_TILE(UM_NUMBER_BYTES),
    QUADS = SPMV_TILE / THREADS / 4,
    HELD_ROWS = 2 /* whose pointers a thread asks for at once */
};

/* Constants, except where there may be an order. */
typedef struct {
    bool wide, has_order;
} layout;

/* Of a thread's entries. */
typedef struct {
    quad a[QUADS], x[QUADS];
} factors;

UM_INLINE int quad_place(int q) { return (q * THREADS + um_thread()) * 4; }

/* No row's sum reaches what lies past the last pointer, so there any index in range will do. */
UM_INLINE uint64_t below(uint64_t index, int64_t limit, bool wide) {
    if (wide)
        return index < (uint64_t)limit ? index : 0;
    return um_min_u32((uint32_t)index, (uint32_t)limit - 1);
}

typedef struct {
    um_u32x4 words[2];
} four_indices;

UM_INLINE four_indices load_indices(const UM_GLOBAL int32_t *array, int64_t first, bool wide) {
    const UM_GLOBAL um_u32x4 *from = (const UM_GLOBAL um_u32x4 *)(array + (first << wide));
    four_indices loaded;
    loaded.words[0] = um_load_once(from);
    loaded.words[1] = wide ? um_load_once(from + 1) : loaded.words[0];
    return loaded;
}

UM_INLINE uint64_t index_of(four_indices four, int i, int64_t limit, bool wide) {
    const um_u32x4 pair = four.words[i / 2];
    return below(wide ? pair.at[i % 2 * 2] | (uint64_t)pair.at[i % 2 * 2 + 1] << 32
                      : four.words[0].at[i],
                 limit, wide);
}

UM_INLINE void load_whole_tile(const product *p, int64_t base, layout is, factors *f) {
    four_indices columns[QUADS], order[QUADS];
    UM_UNROLL
    for (int q = 0; q < QUADS; q++) {
        columns[q] = load_indices(p->indices, base + quad_place(q), is.wide);
        if (is.has_order)
            order[q] = load_indices(p->order, base + quad_place(q), is.wide);
        else
            f->a[q] = load_quad(p->values + base + quad_place(q));
    }
    UM_UNROLL
    for (int i = 0; i < 4 * QUADS; i++) {
        f->x[i / 4].at[i % 4] = p->x[index_of(columns[i / 4], i % 4, p->args->columns, is.wide)];
        if (is.has_order)
            f->a[i / 4].at[i % 4] =
                p->values[index_of(order[i / 4], i % 4, p->args->entries, is.wide)];
    }
}

UM_INLINE void load_any_tile(const product *p, int64_t base, bool is_needed, layout is,
                             factors *f) {
    const int64_t end = is_needed ? um_index_at(p->pointers, is.wide, p->args->rows) : 0;
    UM_UNROLL
    for (int i = 0; i < 4 * QUADS; i++) {
        const int64_t entry = base + quad_place(i / 4) + i % 4;
        f->a[i / 4].at[i % 4] = f->x[i / 4].at[i % 4] = um_zero();
        if (entry < end) {
            f->a[i / 4].at[i % 4] =
                p->values[is.has_order ? um_index_at(p->order, is.wide, entry) : entry];
            f->x[i / 4].at[i % 4] = p->x[um_index_at(p->indices, is.wide, entry)];
        }
    }
}

/* `starts` has a byte for each entry, which is not 0 where a row starts. */
UM_INLINE quad running_sums(const product *p, quad a, quad x, uint32_t starts) {
    quad sums;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        sums.at[i] =
            um_multiply_add(as_factor(p, a.at[i]), x.at[i],
                            i && !(starts >> 8 * i & 1) ? sums.at[i ? i - 1 : 0] : um_zero());
    const int lane = um_lane(), reach = um_lanes_since(starts != 0);
    um_number last = sums.at[3];
    UM_UNROLL
    for (int step = 1; step < UM_EXCHANGE_WIDTH; step *= 2) {
        const um_number lower = um_shuffle_number(last, (lane - step) & (UM_EXCHANGE_WIDTH - 1));
        if (step <= reach)
            last = um_plus(lower, last);
    }
    const um_number before = um_shuffle_number(last, (lane - 1) & (UM_EXCHANGE_WIDTH - 1));
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        if (lane && !(starts << 8 * (3 - i)))
            sums.at[i] = um_plus(before, sums.at[i]);
    return sums;
}

/* Counted from the tile's first entry. */
typedef struct {
    int start, end;
} extent;

typedef struct {
    const UM_GLOBAL int32_t *pointers; /* from the block's first row, as y is */
    UM_GLOBAL um_number *y, *carries;
    int64_t base;
    int count;
    bool wide;
} tile_rows;

UM_INLINE extent extent_of(const tile_rows *rows, int row) {
    const int64_t start = um_index_at(rows->pointers, rows->wide, row) - rows->base,
                  end = um_index_at(rows->pointers, rows->wide, row + 1) - rows->base;
    extent found = {(int)start, (int)end};
    if (rows->wide) {
        found.start = within_tile(start, SPMV_TILE);
        found.end = within_tile(end, SPMV_TILE);
    }
    return found;
}

UM_INLINE void mark_start(extent row, UM_LDS uint8_t *starts) {
    if (row.start >= 0 && row.end > row.start)
        starts[row.start] = 1;
}

UM_INLINE void end_row(const product *p, const tile_rows *rows, int row, extent e,
                       const UM_LDS um_number *sums) {
    const int span = 4 * UM_EXCHANGE_WIDTH, first = e.start < 0 ? 0 : e.start,
              last = um_min(e.end, SPMV_TILE) - 1;
    um_number sum = last >= first ? sums[last] : um_zero();
    UM_NO_UNROLL
    for (int place = first | (span - 1); place < last; place += span)
        sum = um_plus(sum, sums[place]);
    if (e.start < 0 || e.end > SPMV_TILE)
        rows->carries[e.start < 0 ? LEAD : OPEN] = sum;
    else
        rows->y[row] = ended(p, sum, rows->y + row);
}

UM_INLINE void multiply_tile(const product *p, const tile_rows *rows, const factors *f,
                             UM_LDS um_number *sums, UM_LDS uint8_t *starts) {
    extent held[HELD_ROWS];
    UM_UNROLL
    for (int i = 0; i < HELD_ROWS; i++) {
        held[i].start = held[i].end = -1;
        if (i * THREADS + um_thread() < rows->count)
            held[i] = extent_of(rows, i * THREADS + um_thread());
    }
    UM_UNROLL
    for (int i = 0; i < HELD_ROWS; i++)
        mark_start(held[i], starts);
    UM_NO_UNROLL
    for (int row = HELD_ROWS * THREADS + um_thread(); row < rows->count; row += THREADS)
        mark_start(extent_of(rows, row), starts);
    um_barrier();

    UM_UNROLL
    for (int q = 0; q < QUADS; q++) {
        const quad own =
            running_sums(p, f->a[q], f->x[q], *(UM_LDS uint32_t *)(starts + quad_place(q)));
        UM_UNROLL
        for (int i = 0; i < UM_NUMBER_WORDS; i++)
            ((UM_LDS um_u32x4 *)(sums + quad_place(q)))[i] = own.bits[i];
    }
    um_barrier();

    UM_UNROLL
    for (int i = 0; i < HELD_ROWS; i++)
        if (i * THREADS + um_thread() < rows->count)
            end_row(p, rows, i * THREADS + um_thread(), held[i], sums);
    UM_NO_UNROLL
    for (int row = HELD_ROWS * THREADS + um_thread(); row < rows->count; row += THREADS)
        end_row(p, rows, row, extent_of(rows, row), sums);
}

/* A block for each tile takes the row that leads into it, and its first UM_SPMV_MOST_ROWS. Then a
 * block for each further such number of rows takes any of them that were left. */
UM_INLINE void multiply_vector(product *p, layout is, UM_LDS uint8_t *shared) {
    UM_LDS uint8_t *starts = shared + SPMV_TILE * UM_NUMBER_BYTES;
    UM_UNROLL
    for (int q = 0; q < QUADS; q++)
        *(UM_LDS uint32_t *)(starts + quad_place(q)) = 0;
    um_barrier();
    um_wait_for_inputs();
    if (is.has_order) {
        choose_values(p);
        is.has_order = p->has_order;
    }

    int tile = um_block();
    int64_t first, end;
    factors f;
    if (tile < p->args->whole_tiles) {
        first = first_row_of(p, tile, SPMV_TILE);
        end = first_row_of(p, tile + 1, SPMV_TILE);
        load_whole_tile(p, (int64_t)tile * SPMV_TILE, is, &f);
        end = um_min64(end, first + UM_SPMV_MOST_ROWS);
        first -= first > 0;
    } else {
        const int64_t rest = (tile - p->args->whole_tiles) * (int64_t)UM_SPMV_MOST_ROWS;
        if (rest)
            tile = (int)((uint64_t)um_index_at(p->pointers, is.wide, rest) / SPMV_TILE);
        const int64_t owned = first_row_of(p, tile, SPMV_TILE), limit = owned + UM_SPMV_MOST_ROWS;
        first = !rest ? owned - (owned > 0) : limit > rest ? limit : rest;
        end =
            um_min64(first_row_of(p, tile + 1, SPMV_TILE), rest ? rest + UM_SPMV_MOST_ROWS : limit);
        /* Most have no rows. They do not return, since PoCL miscompiles that before a barrier. */
        end = end > first ? end : first;
        load_any_tile(p, (int64_t)tile * SPMV_TILE, end > first, is, &f);
    }
    const tile_rows rows = {
        p->pointers + (first << is.wide), p->y + first,       p->carries + 2 * (int64_t)tile,
        (int64_t)tile * SPMV_TILE,        (int)(end - first), is.wide};
    multiply_tile(p, &rows, &f, (UM_LDS um_number *)shared, starts);
}

UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 8 : 4) UM_TYPED(um_spmv)(PRODUCT_PARAMETERS) {
    product p = GIVEN_PRODUCT;
    const layout is = {false, false};
    multiply_vector(&p, is, UM_GIVEN_SHARED);
}

UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 6 : 4) UM_TYPED(um_spmv_wide)(PRODUCT_PARAMETERS) {
    product p = GIVEN_PRODUCT;
    const layout is = {true, false};
    multiply_vector(&p, is, UM_GIVEN_SHARED);
}

UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 4 : 3) UM_TYPED(um_spmv_ordered)(PRODUCT_PARAMETERS) {
    product p = GIVEN_PRODUCT;
    const layout is = {p.args->wide != 0, true};
    multiply_vector(&p, is, UM_GIVEN_SHARED);
}

#endif
