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

/* Of a thread's entries. Past the last pointer they are 0. */
typedef struct {
    quad a[QUADS], x[QUADS];
} factors;

UM_INLINE int quad_place(int q) { return (q * THREADS + um_thread()) * 4; }

/* It does not wait for `count` before it asks for the entries. */
UM_INLINE void load_whole_tile(const product *p, int64_t base, int count, bool wide, factors *f) {
    um_u32x4 indices[QUADS][2];
    UM_UNROLL
    for (int q = 0; q < QUADS; q++) {
        const UM_GLOBAL um_u32x4 *from =
            (const UM_GLOBAL um_u32x4 *)(p->indices + ((base + quad_place(q)) << wide));
        indices[q][0] = um_load_once(from);
        indices[q][1] = wide ? um_load_once(from + 1) : indices[q][0];
    }
    UM_UNROLL
    for (int q = 0; q < QUADS; q++)
        f->a[q] = load_quad(p->values + base + quad_place(q));
    UM_UNROLL
    for (int i = 0; i < 4 * QUADS; i++) {
        const um_u32x4 pair = indices[i / 4][i / 2 % 2];
        const uint64_t column = wide ? pair.at[i % 2 * 2] | (uint64_t)pair.at[i % 2 * 2 + 1] << 32
                                     : indices[i / 4][0].at[i % 4];
        f->x[i / 4].at[i % 4] = quad_place(i / 4) + i % 4 < count ? p->x[column] : um_zero();
    }
}

UM_INLINE void load_any_tile(const product *p, int64_t base, int count, bool wide, factors *f) {
    int64_t columns[4 * QUADS], places[4 * QUADS];
    UM_UNROLL
    for (int i = 0; i < 4 * QUADS; i++) {
        const int64_t entry = base + um_min(quad_place(i / 4) + i % 4, count - 1);
        columns[i] = um_index_at(p->indices, wide, entry);
        places[i] = p->args->has_order ? um_index_at(p->order, wide, entry) : entry;
    }
    UM_UNROLL
    for (int i = 0; i < 4 * QUADS; i++) {
        f->a[i / 4].at[i % 4] = p->values[places[i]];
        f->x[i / 4].at[i % 4] = p->x[columns[i]];
    }
}

/* What lies past the last pointer may be anything, since no row's sum reaches it. */
UM_INLINE void load_tile(const product *p, int64_t base, factors *f) {
    const int64_t left = pointer_at(p, p->args->rows) - base;
    const int count = left < 0 ? 0 : (int)um_min64(left, SPMV_TILE);
    const bool whole = base + SPMV_TILE <= p->args->entries && !p->args->has_order;
    if (whole && !p->args->wide) {
        load_whole_tile(p, base, count, false, f);
    } else if (whole) {
        load_whole_tile(p, base, count, true, f);
    } else if (count && !p->args->wide) {
        load_any_tile(p, base, count, false, f);
    } else if (count) {
        load_any_tile(p, base, count, true, f);
    } else {
        UM_UNROLL
        for (int i = 0; i < 4 * QUADS; i++)
            f->a[i / 4].at[i % 4] = f->x[i / 4].at[i % 4] = um_zero();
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
        const um_number below = um_shuffle_number(last, (lane - step) & (UM_EXCHANGE_WIDTH - 1));
        if (step <= reach)
            last = um_plus(below, last);
    }
    const um_number before = um_shuffle_number(last, (lane - 1) & (UM_EXCHANGE_WIDTH - 1));
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        if (lane && !(starts << 8 * (3 - i)))
            sums.at[i] = um_plus(before, sums.at[i]);
    return sums;
}

typedef struct {
    int start, end; /* by place_of */
} extent;

UM_INLINE extent extent_of(const product *p, int64_t row, int64_t base) {
    const extent found = {place_of(p, row, base, SPMV_TILE), place_of(p, row + 1, base, SPMV_TILE)};
    return found;
}

UM_INLINE void mark_start(extent row, UM_LDS uint8_t *starts) {
    if (row.start >= 0 && row.end > row.start)
        starts[row.start] = 1;
}

UM_INLINE void end_row(const product *p, int64_t tile, int64_t row, extent e,
                       const UM_LDS um_number *sums) {
    const int span = 4 * UM_EXCHANGE_WIDTH, first = e.start < 0 ? 0 : e.start,
              last = um_min(e.end, SPMV_TILE) - 1;
    um_number sum = last >= first ? sums[last] : um_zero();
    UM_NO_UNROLL
    for (int place = first | (span - 1); place < last; place += span)
        sum = um_plus(sum, sums[place]);
    if (e.start < 0 || e.end > SPMV_TILE)
        p->carries[2 * tile + (e.start < 0 ? LEAD : OPEN)] = sum;
    else
        p->y[row] = ended(p, sum, p->y + row);
}

UM_INLINE void multiply_tile(const product *p, int64_t tile, int64_t first_row, int64_t end,
                             const factors *f, UM_LDS uint8_t *shared) {
    UM_LDS um_number *sums = (UM_LDS um_number *)shared;
    UM_LDS uint8_t *starts = shared + SPMV_TILE * UM_NUMBER_BYTES;
    const int64_t base = tile * SPMV_TILE, own = first_row + um_thread();
    const int left = (int)(end - own);
    extent held[HELD_ROWS];
    UM_UNROLL
    for (int i = 0; i < HELD_ROWS; i++) {
        held[i].start = held[i].end = -1;
        if (i * THREADS < left)
            held[i] = extent_of(p, own + i * THREADS, base);
    }
    UM_UNROLL
    for (int i = 0; i < HELD_ROWS; i++)
        mark_start(held[i], starts);
    UM_NO_UNROLL
    for (int i = HELD_ROWS * THREADS; i < left; i += THREADS)
        mark_start(extent_of(p, own + i, base), starts);
    um_barrier();

    UM_UNROLL
    for (int q = 0; q < QUADS; q++) {
        const quad own_sums =
            running_sums(p, f->a[q], f->x[q], *(UM_LDS uint32_t *)(starts + quad_place(q)));
        UM_UNROLL
        for (int i = 0; i < UM_NUMBER_WORDS; i++)
            ((UM_LDS um_u32x4 *)(sums + quad_place(q)))[i] = own_sums.bits[i];
    }
    um_barrier();

    UM_UNROLL
    for (int i = 0; i < HELD_ROWS; i++)
        if (i * THREADS < left)
            end_row(p, tile, own + i * THREADS, held[i], sums);
    UM_NO_UNROLL
    for (int i = HELD_ROWS * THREADS; i < left; i += THREADS)
        end_row(p, tile, own + i, extent_of(p, own + i, base), sums);
}

/* A block for each tile takes the row that leads into it, and its first UM_SPMV_MOST_ROWS. Then a
 * block for each further such number of rows takes any of them that were left. */
UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 5 : 3) UM_TYPED(um_spmv)(PRODUCT_PARAMETERS) {
    const product p = GIVEN_PRODUCT;
    UM_UNROLL
    for (int q = 0; q < QUADS; q++)
        *(UM_LDS uint32_t *)(UM_GIVEN_SHARED + SPMV_TILE * UM_NUMBER_BYTES + quad_place(q)) = 0;
    um_barrier();
    um_wait_for_inputs();

    const bool takes_the_rest = um_block() >= p.args->tiles;
    const int64_t rest = (um_block() - p.args->tiles + 1) * UM_SPMV_MOST_ROWS;
    const int64_t tile =
        takes_the_rest ? (int64_t)((uint64_t)pointer_at(&p, rest) / SPMV_TILE) : um_block();
    const int64_t owned = first_row_of(&p, tile, SPMV_TILE),
                  end = first_row_of(&p, tile + 1, SPMV_TILE);
    if (takes_the_rest && (end <= owned + UM_SPMV_MOST_ROWS || end <= rest))
        return;
    factors f;
    load_tile(&p, tile * SPMV_TILE, &f);
    const int64_t limit = owned + UM_SPMV_MOST_ROWS;
    const int64_t first = !takes_the_rest ? owned - (owned > 0) : limit > rest ? limit : rest;
    multiply_tile(&p, tile, first, um_min64(end, takes_the_rest ? rest + UM_SPMV_MOST_ROWS : limit),
                  &f, UM_GIVEN_SHARED);
}

#endif
