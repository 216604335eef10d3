/* A small block adds up a row in a table, a step of one list at a time. No column is in a list
 * twice, so no two threads add to one sum. A *narrow* row has a slot for each column that it spans;
 * another is hashed, and sorted afterwards. Typed. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_HASHED_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_HASHED_H

#include "sparse/product/gpu/kernels/spgemm.h"

/* Loads run STEPS ahead, for whose new columns the table always has room. */
enum {
    LANES = UM_HASH_THREADS(UM_TARGET),
    STEPS = (UM_HASH_SLOTS - UM_HASH_COLUMNS) / LANES,
    RANKED = 2
};

typedef struct {
    um_u32x4 table[UM_HASH_SLOTS / 4];
    um_span lists[LANES];
    uint32_t length, lowest, highest, unused;
    um_u32x4 found[UM_HASH_COLUMNS / 4 + 1]; /* columns as they came, or a narrow row's bitmap */
    uint16_t slots[UM_HASH_COLUMNS];
    um_number factors[LANES], sums[UM_HASH_SLOTS];
} hash_shared;

CHECK_SHARED(hash_shared, UM_HASH_BYTES(UM_TARGET, UM_NUMBER_BYTES));

typedef struct {
    um_span entries;
    uint32_t lowest, last_slot; /* the columns that it spans */
    int64_t place;
    bool fills;
} hashed_row;

UM_INLINE UM_LDS uint32_t *words_of(UM_LDS um_u32x4 *fours) { return (UM_LDS uint32_t *)fours; }

UM_INLINE void add_hashed(UM_LDS hash_shared *shared, uint32_t column, um_number term, bool fills) {
    UM_LDS uint32_t *table = words_of(shared->table);
    uint32_t slot = column * 0x9e3779b1u / (0x80000000u / (UM_HASH_SLOTS / 2)), seen;
    for (;; slot = (slot + 1) % UM_HASH_SLOTS) {
        seen = table[slot];
        if (seen == NO_COLUMN)
            seen = um_shared_atomic_swap_if(&table[slot], NO_COLUMN, column);
        if (seen == column || seen == NO_COLUMN)
            break;
    }
    if (seen == NO_COLUMN) {
        const uint32_t place = um_shared_atomic_add(&shared->length, 1);
        if (fills) {
            words_of(shared->found)[place] = column;
            shared->slots[place] = (uint16_t)slot;
        }
    }
    if (fills)
        shared->sums[slot] = um_plus(seen == NO_COLUMN ? um_zero() : shared->sums[slot], term);
}

UM_INLINE void add_narrow(UM_LDS hash_shared *shared, uint32_t slot, um_number term, bool fills) {
    words_of(shared->table)[slot] = slot;
    if (fills)
        shared->sums[slot] = um_plus(shared->sums[slot], term);
}

/* Adds `count` of shared->lists, or stops with too many columns. Returns how many are hashed. */
UM_INLINE uint32_t add_lists(const spgemm *all, UM_LDS hash_shared *shared, const hashed_row *row,
                             uint32_t count, bool is_narrow) {
    um_span rest = {0, 0};
    uint32_t next = 0, length = 0;
    do {
        uint32_t columns[STEPS];
        um_number terms[STEPS];
        bool exists[STEPS];
        UM_UNROLL
        for (int i = 0; i < STEPS; i++) {
            if (rest.first >= rest.end && next < count)
                rest = shared->lists[next++];
            exists[i] = rest.first + um_thread() < rest.end;
            const uint32_t place = exists[i] ? rest.first + um_thread() : 0;
            columns[i] = low_word(all, all->b_indices, place);
            terms[i] =
                row->fills ? um_times(shared->factors[next - 1], all->b_values[place]) : um_zero();
            rest.first += LANES;
        }
        UM_UNROLL
        for (int i = 0; i < STEPS; i++) {
            if (exists[i] && is_narrow)
                add_narrow(shared, columns[i] - row->lowest, terms[i], row->fills);
            else if (exists[i])
                add_hashed(shared, columns[i], terms[i], row->fills);
            if (row->fills || i == STEPS - 1)
                um_barrier();
        }
        if (!is_narrow && !row->fills) {
            length = shared->length;
            um_barrier();
        }
    } while ((rest.first < rest.end || next < count) && length <= UM_HASH_COLUMNS);
    return length;
}

UM_INLINE uint32_t add_row(const spgemm *all, UM_LDS hash_shared *shared, const hashed_row *row,
                           bool is_narrow) {
    const uint32_t thread = um_thread(), end = row->entries.end;
    uint32_t length = 0;
    for (uint32_t first = row->entries.first; first < end && length <= UM_HASH_COLUMNS;
         first += LANES) {
        shared->lists[thread] = list_of(all, first + thread, end);
        if (row->fills)
            shared->factors[thread] = all->a_values[um_min_u32(first + thread, end - 1)];
        um_barrier();
        length = add_lists(all, shared, row, um_min_u32(end - first, LANES), is_narrow);
    }
    return length;
}

/* Empties the table, and finds the row's span. */
UM_INLINE void start_row(const spgemm *all, UM_LDS hash_shared *shared, hashed_row *row) {
    const uint32_t thread = um_thread();
    const um_u32x4 empty = {{NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN}};
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < UM_HASH_SLOTS / 4; i += LANES)
        shared->table[i + thread] = empty;
    words_of(shared->found)[thread] = 0;
    if (thread == 0) {
        shared->length = shared->highest = 0;
        shared->lowest = NO_COLUMN;
    }
    um_barrier();
    UM_NO_UNROLL
    for (uint32_t entry = row->entries.first + thread; entry < row->entries.end; entry += LANES) {
        const um_span list = list_of(all, entry, entry + 1);
        if (list.first == list.end)
            continue;
        const uint32_t lowest = low_word(all, all->b_indices, list.first);
        const uint32_t highest = low_word(all, all->b_indices, list.end - 1);
        um_shared_atomic_min(&shared->lowest, lowest);
        um_shared_atomic_max(&shared->highest, highest);
    }
    um_barrier();
    row->lowest = shared->lowest;
    row->last_slot = shared->highest - row->lowest;
}

/* A column's place is the count of those below it. */
UM_INLINE void store_hashed(const spgemm *all, UM_LDS hash_shared *shared, int64_t start) {
    UM_LDS uint32_t *found = words_of(shared->found);
    const uint32_t length = shared->length;
    if (um_thread() < 4)
        found[length + um_thread()] = NO_COLUMN;
    um_barrier();
    for (uint32_t first = um_thread(); first < length; first += RANKED * LANES) {
        uint32_t columns[RANKED], places[RANKED] = {0};
        UM_UNROLL
        for (int i = 0; i < RANKED; i++)
            columns[i] = found[um_min_u32(first + i * LANES, length)];
        for (uint32_t four = 0; 4 * four < length; four++) {
            const um_u32x4 others = shared->found[four];
            UM_UNROLL
            for (int i = 0; i < 4 * RANKED; i++)
                places[i / 4] += others.at[i % 4] < columns[i / 4];
        }
        UM_UNROLL
        for (int i = 0; i < RANKED; i++)
            if (columns[i] != NO_COLUMN)
                store_entry(all, start + places[i], columns[i],
                            shared->sums[shared->slots[first + i * LANES]]);
    }
}

/* Returns its length. */
UM_INLINE uint32_t finish_narrow(const spgemm *all, UM_LDS hash_shared *shared,
                                 const hashed_row *row) {
    UM_LDS uint32_t *bitmap = words_of(shared->found);
    const uint32_t thread = um_thread(), bit = 1u << thread % 32;
    uint32_t length = 0;
    UM_NO_UNROLL
    for (uint32_t first = 0; first <= row->last_slot; first += LANES)
        if (words_of(shared->table)[first + thread] != NO_COLUMN)
            um_shared_atomic_or(&bitmap[first / 32 + (LANES > 32 ? thread / 32 : 0)], bit);
    um_barrier();
    UM_NO_UNROLL
    for (uint32_t word = 0; word <= row->last_slot / 32; word++) {
        const uint32_t bits = bitmap[word], slot = word * 32 + thread;
        if (row->fills && thread < 32 && bits & bit)
            store_entry(all, row->place + length + um_count_bits(bits & (bit - 1)),
                        row->lowest + slot, shared->sums[slot]);
        length += um_count_bits(bits);
    }
    return length;
}

/* A row with too many columns sends its whole tile to be batched. */
UM_INLINE void hash_block(const spgemm *all, UM_LDS hash_shared *shared, bool fills) {
    const int blocks = UM_SPGEMM_TILE / UM_HASH_BLOCK_ROWS;
    const uint32_t tile = hashed_tiles(all)[um_block() / blocks];
    const uint32_t first = tile * UM_SPGEMM_TILE + um_block() % blocks * UM_HASH_BLOCK_ROWS;
    const uint32_t end = (uint32_t)um_min64(first + UM_HASH_BLOCK_ROWS, all->args.rows);
    bool goes_on = !fills || tile_ways(all)[tile] == UM_TILE_HASHED;
    for (uint32_t index = first; index < end && goes_on; index++) {
        hashed_row row = {span_at(all, all->a_pointers, index), 0, 0,
                          fills ? out_pointers(all)[index] : 0, fills};
        uint32_t length;
        start_row(all, shared, &row);
        if (UM_COPIES_BARRIERS && row.last_slot < UM_HASH_SLOTS) {
            UM_NO_UNROLL
            for (uint32_t slot = um_thread(); fills && slot <= row.last_slot; slot += LANES)
                shared->sums[slot] = um_zero();
            add_row(all, shared, &row, true);
            length = finish_narrow(all, shared, &row);
        } else {
            length = add_row(all, shared, &row, false);
            goes_on = length <= UM_HASH_COLUMNS;
            if (fills)
                store_hashed(all, shared, row.place);
        }
        if (!fills && um_thread() == 0)
            out_pointers(all)[index] = length;
    }
    if (!fills && !goes_on && um_thread() == 0) {
        tile_ways(all)[tile] = UM_TILE_BATCHED;
        totals(all)->overflows = 1;
    }
}

#endif
