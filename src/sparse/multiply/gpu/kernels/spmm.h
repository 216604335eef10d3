/* y = alpha a x + beta y for rows of n.
 *
 * A block puts a tile's entries in shared memory, and notes at each row's last entry where its sum
 * goes. A group of threads, side by side along n, then walks an equal run of entries, so it asks
 * for four of x's rows at a time whatever the lengths of a's. The first sum that a group
 * closes may have begun in other groups, and waits for their tails. */
#ifndef UM_SPARSE_SPMM_H
#define UM_SPARSE_SPMM_H

#include "sparse/multiply/gpu/kernels/product_parts.h"

enum {
    SPMM_TILE = UM_SPMM_TILE,
    MOST_WALKED_ROWS = 8 * SPMM_TILE /* past it, each entry searches for its row */
};

/* Where a sum goes, if not to the row of that number. */
enum { GOES_NOWHERE = -1, GOES_TO_LEAD = -2 - LEAD, GOES_TO_OPEN = -2 - OPEN };

typedef struct {
    UM_LDS um_u32x4 *tails; /* of each thread */
    UM_LDS um_number *values;
    UM_LDS uint32_t *columns;
    UM_LDS int32_t *goals;
    UM_LDS int32_t *first_goals; /* of each thread */
    int run_bits;
} staged_tile;

UM_INLINE staged_tile staged_at(UM_LDS uint8_t *shared, int lane_bits) {
    const int slots = SPMM_TILE + (4 * THREADS >> lane_bits);
    staged_tile s;
    s.tails = (UM_LDS um_u32x4 *)shared;
    s.values = (UM_LDS um_number *)(s.tails + THREADS);
    s.columns = (UM_LDS uint32_t *)(s.values + slots);
    s.goals = (UM_LDS int32_t *)(s.columns + slots);
    s.first_goals = s.goals + slots;
    s.run_bits = lane_bits + 2;
    return s;
}

UM_INLINE int slot_of(const staged_tile *s, int place) {
    return place + 4 * (place >> s->run_bits);
}

UM_INLINE void note_goal(const product *p, const staged_tile *s, int64_t row, int64_t base,
                         int only_place) {
    const int start = within_tile(pointer_at(p, row) - base, SPMM_TILE),
              end = within_tile(pointer_at(p, row + 1) - base, SPMM_TILE);
    const int last = um_min(end, SPMM_TILE) - 1;
    /* A row that opens within the last run is that run's tail, so only first sums are carries. */
    const bool is_tail = end > SPMM_TILE && start > SPMM_TILE - (1 << s->run_bits);
    if (!is_tail && last >= 0 && last >= start && (only_place < 0 || only_place == last))
        s->goals[slot_of(s, last)] = start < 0         ? GOES_TO_LEAD
                                     : end > SPMM_TILE ? GOES_TO_OPEN
                                                       : (int32_t)row;
}

UM_INLINE void stage_tile(const product *p, const staged_tile *s, int64_t tile, int count) {
    const int64_t base = tile * SPMM_TILE, owned = first_row_of(p, tile, SPMM_TILE),
                  end = first_row_of(p, tile + 1, SPMM_TILE);
    uint32_t columns[SPMM_TILE / THREADS];
    um_number values[SPMM_TILE / THREADS];
    UM_UNROLL
    for (int i = 0; i < SPMM_TILE / THREADS; i++) {
        const int64_t entry = base + um_min(i * THREADS + um_thread(), count - 1);
        columns[i] = (uint32_t)p->indices[entry << p->args->wide];
        values[i] = value_at(p, entry);
    }
    if (end - owned <= MOST_WALKED_ROWS) {
        UM_NO_UNROLL
        for (int64_t row = owned - (owned > 0) + um_thread(); row < end; row += THREADS)
            note_goal(p, s, row, base, -1);
    } else {
        UM_NO_UNROLL
        for (int place = um_thread(); place < count; place += THREADS)
            note_goal(p, s,
                      um_index_search(p->pointers, p->args->wide, owned, end, base + place + 1) - 1,
                      base, place);
    }
    UM_UNROLL
    for (int i = 0; i < SPMM_TILE / THREADS; i++) {
        const int slot = slot_of(s, i * THREADS + um_thread());
        s->columns[slot] = columns[i];
        s->values[slot] = as_factor(p, values[i]);
    }
}

/* A thread's part of the rows of x and y: a piece, or if `width` is 1 a number. */
typedef struct {
    int width;
    int64_t column;
    bool is_inside;
} part;

UM_INLINE piece zero_piece(void) {
    piece zero;
    UM_UNROLL
    for (int i = 0; i < PER_PIECE; i++)
        zero.at[i] = um_zero();
    return zero;
}

UM_INLINE piece load_piece(const UM_GLOBAL um_number *from, part own) {
    piece loaded;
    if (own.width == PER_PIECE)
        loaded.bits = *(const UM_GLOBAL um_u32x4 *)from;
    else
        loaded.at[0] = *from;
    return loaded;
}

UM_INLINE void store_piece(UM_GLOBAL um_number *to, part own, piece sum) {
    if (own.is_inside && own.width == PER_PIECE)
        um_store_once((UM_GLOBAL um_u32x4 *)to, sum.bits);
    else if (own.is_inside)
        *to = sum.at[0];
}

UM_INLINE void store_row(const product *p, part own, int row, piece sum) {
    UM_GLOBAL um_number *to = p->y + own.column + (uint64_t)(uint32_t)row * (uint32_t)p->args->n;
    const um_number beta = um_number_from_words(p->args->beta);
    UM_UNROLL
    for (int i = 0; i < own.width; i++)
        sum.at[i] = times_alpha(p, sum.at[i]);
    if (!um_is_zero(beta) && own.is_inside) {
        const piece old = load_piece(to, own);
        UM_UNROLL
        for (int i = 0; i < own.width; i++)
            sum.at[i] = um_plus(sum.at[i], um_scaled(beta, old.at[i]));
    }
    store_piece(to, own, sum);
}

/* Stores each sum that it closes but the first, and gives that one's goal. */
UM_INLINE int walk_run(const product *p, const staged_tile *s, part own, int count,
                       piece *first_sum) {
    const int first = um_thread() >> p->args->lane_bits << s->run_bits;
    const int end = slot_of(s, first) + um_min(1 << s->run_bits, count - first);
    const uint32_t row_bytes = (uint32_t)p->args->n * UM_NUMBER_BYTES;
    const UM_GLOBAL uint8_t *x = (const UM_GLOBAL uint8_t *)(p->x + own.column);
    int first_goal = GOES_NOWHERE;
    piece sum = zero_piece();
    UM_NO_UNROLL
    for (int slot = slot_of(s, first); slot < end; slot += 4) {
        const um_u32x4 columns = *(const UM_LDS um_u32x4 *)(s->columns + slot);
        piece rows[4];
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            rows[i] = load_piece(
                (const UM_GLOBAL um_number *)(x + (uint64_t)columns.at[i] * row_bytes), own);
        const um_u32x4 goals = *(const UM_LDS um_u32x4 *)(s->goals + slot);
        quad values;
        UM_UNROLL
        for (int i = 0; i < UM_NUMBER_WORDS; i++)
            values.bits[i] = ((const UM_LDS um_u32x4 *)(s->values + slot))[i];
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            const int goal = (int)goals.at[i];
            UM_UNROLL
            for (int c = 0; c < own.width; c++)
                sum.at[c] = um_multiply_add(values.at[i], rows[i].at[c], sum.at[c]);
            if (goal == GOES_NOWHERE)
                continue;
            if (first_goal == GOES_NOWHERE) {
                first_goal = goal;
                *first_sum = sum;
            } else {
                store_row(p, own, goal, sum);
            }
            sum = zero_piece();
        }
    }
    s->tails[um_thread()] = sum.bits;
    return s->first_goals[um_thread()] = first_goal;
}

/* Blocks go through the tiles for one band of columns, and then for the next. */
UM_INLINE void multiply_rows(product *p, int width, UM_LDS uint8_t *shared) {
    const int lanes = 1 << p->args->lane_bits;
    const staged_tile s = staged_at(shared, p->args->lane_bits);
    const uint32_t band = (uint32_t)um_block() / (uint32_t)p->args->tiles;
    const int64_t tile = um_block() - band * p->args->tiles;
    UM_UNROLL
    for (int i = 0; i < SPMM_TILE; i += THREADS)
        s.goals[slot_of(&s, i + um_thread())] = GOES_NOWHERE;
    um_wait_for_inputs();
    choose_values(p);
    const int64_t left = pointer_at(p, p->args->rows) - tile * SPMM_TILE;
    const int count = left < 0 ? 0 : (int)um_min64(left, SPMM_TILE);
    um_barrier();
    if (count)
        stage_tile(p, &s, tile, count);
    um_barrier();

    part own = {width, ((int64_t)band * lanes + (um_thread() & (lanes - 1))) * width, true};
    if (own.column >= p->args->n) {
        own.is_inside = false;
        own.column = p->args->n - width;
    }
    piece sum = zero_piece();
    const int goal = walk_run(p, &s, own, count, &sum);
    um_barrier();
    if (um_thread() >= THREADS - lanes && goal != GOES_TO_OPEN) {
        piece tail;
        tail.bits = s.tails[um_thread()];
        store_piece(carry_at(p, tile, OPEN) + own.column, own, tail);
    }
    if (goal == GOES_NOWHERE)
        return;
    for (int other = um_thread() - lanes; other >= 0; other -= lanes) {
        piece tail;
        tail.bits = s.tails[other];
        UM_UNROLL
        for (int c = 0; c < width; c++)
            sum.at[c] = um_plus(tail.at[c], sum.at[c]);
        if (s.first_goals[other] != GOES_NOWHERE)
            break;
    }
    if (goal >= 0)
        store_row(p, own, goal, sum);
    else
        store_piece(carry_at(p, tile, -2 - goal) + own.column, own, sum);
}

/* For rows of whole pieces. */
UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 5 : 3) UM_TYPED(um_spmm)(PRODUCT_PARAMETERS) {
    product p = GIVEN_PRODUCT;
    multiply_rows(&p, PER_PIECE, UM_GIVEN_SHARED);
}

#if UM_NUMBER_BYTES < 16
UM_KERNEL(THREADS, 4) UM_TYPED(um_spmm_narrow)(PRODUCT_PARAMETERS) {
    product p = GIVEN_PRODUCT;
    multiply_rows(&p, 1, UM_GIVEN_SHARED);
}
#endif

#endif
