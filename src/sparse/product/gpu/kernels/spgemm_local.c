/* The tiles whose rows read what their neighbours do, as in stencils and bands. Typed. */
#include "sparse/product/gpu/kernels/merge.h"

/* Merged rows are written a turn of entries at a time, through shared memory, so that neighbouring
 * threads write neighbouring places. */
enum { TURN = UM_MERGE_TURN(UM_NUMBER_BYTES) };

typedef struct {
    um_number sums[UM_MERGE_THREADS][TURN + 1];
    uint32_t columns[UM_MERGE_THREADS][TURN + 1];
    um_span places[UM_MERGE_THREADS]; /* from the block's first */
    uint32_t longest;
} merge_shared;

CHECK_SHARED(merge_shared, UM_MERGE_BYTES(UM_NUMBER_BYTES));

UM_INLINE void merge_turn(const spgemm *all, merged_list *lists, UM_LDS merge_shared *shared) {
    UM_NO_UNROLL
    for (int step = 0; step < TURN; step++) {
        const uint32_t column = least_column(lists);
        if (column == NO_COLUMN)
            return;
        um_number sum = um_zero();
        UM_UNROLL
        for (int i = 0; i < UM_MERGE_LISTS; i++)
            if (lists[i].column == column) {
                sum = um_plus(sum, um_times(lists[i].factor, lists[i].value));
                advance(all, &lists[i], true);
            }
        shared->columns[um_thread()][step] = column;
        shared->sums[um_thread()][step] = sum;
    }
}

UM_KERNEL(UM_MERGE_THREADS, UM_NUMBER_BYTES == 4 ? 7 : 3)
UM_TYPED(um_spgemm_fill_merged)(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM, *all = &given;
    UM_LDS merge_shared *shared = (UM_LDS merge_shared *)UM_GIVEN_SHARED;
    const uint32_t thread = um_thread(), first_row = (uint32_t)um_block() * UM_MERGE_THREADS;
    if (tile_ways(all)[first_row / UM_SPGEMM_TILE] != UM_TILE_MERGED)
        return;
    const UM_GLOBAL int64_t *pointers = out_pointers(all);
    const int64_t row = first_row + thread, start = pointers[first_row];
    const um_span own = {(uint32_t)(pointers[um_min64(row, all->args.rows)] - start),
                         (uint32_t)(pointers[um_min64(row + 1, all->args.rows)] - start)};
    merged_list lists[UM_MERGE_LISTS];
    start_merge(all, entries_of(all, (uint32_t)row), lists, true);
    shared->places[thread] = own;
    if (thread == 0)
        shared->longest = TURN;
    um_barrier();
    if (own.end - own.first > TURN)
        um_shared_atomic_max(&shared->longest, own.end - own.first);
    uint32_t done = 0;
    do {
        merge_turn(all, lists, shared);
        um_barrier();
        const uint32_t step = thread % TURN;
        for (uint32_t other = thread / TURN; other < UM_MERGE_THREADS;
             other += UM_MERGE_THREADS / TURN) {
            const um_span places = shared->places[other];
            if (places.first + done + step < places.end)
                store_entry(all, start + places.first + done + step, shared->columns[other][step],
                            shared->sums[other][step]);
        }
        um_barrier();
        done += TURN;
    } while (done < shared->longest);
}

/* A hashed row adds a step of one list at a time. No column is in a list twice, so no two threads
 * add to one sum. Loads run STEPS ahead, for whose new columns the table always has room. */
enum { LANES = UM_HASH_THREADS, STEPS = (UM_HASH_SLOTS - UM_HASH_COLUMNS) / LANES, RANKED = 2 };

typedef struct {
    um_u32x4 table[UM_HASH_SLOTS / 4];
    um_span lists[LANES];
    uint32_t length, unused[3];
    um_u32x4 columns[UM_HASH_COLUMNS / 4 + 1]; /* in the order that they were found */
    uint16_t slots[UM_HASH_COLUMNS];
    um_number factors[LANES], sums[UM_HASH_SLOTS];
} hash_shared;

CHECK_SHARED(hash_shared, UM_HASH_BYTES(UM_NUMBER_BYTES));

UM_INLINE void add_to_table(UM_LDS hash_shared *shared, uint32_t column, um_number term,
                            bool fills) {
    UM_LDS uint32_t *table = (UM_LDS uint32_t *)shared->table;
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
            ((UM_LDS uint32_t *)shared->columns)[place] = column;
            shared->slots[place] = (uint16_t)slot;
        }
    }
    if (fills)
        shared->sums[slot] = um_plus(seen == NO_COLUMN ? um_zero() : shared->sums[slot], term);
}

/* Adds `count` of shared->lists, or stops with too many columns. Returns how many there are. */
UM_INLINE uint32_t hash_lists(const spgemm *all, UM_LDS hash_shared *shared, uint32_t count,
                              bool fills) {
    um_span rest = {0, 0};
    uint32_t next = 0, length;
    do {
        uint32_t columns[STEPS];
        um_number factors[STEPS], values[STEPS];
        UM_UNROLL
        for (int i = 0; i < STEPS; i++) {
            if (rest.first >= rest.end && next < count)
                rest = shared->lists[next++];
            const uint32_t place = rest.first + um_thread();
            columns[i] = place < rest.end ? low_word(all, all->b_indices, place) : NO_COLUMN;
            values[i] = fills && place < rest.end ? all->b_values[place] : um_zero();
            factors[i] = fills ? shared->factors[next - 1] : um_zero();
            rest.first += LANES;
        }
        UM_UNROLL
        for (int i = 0; i < STEPS; i++) {
            if (columns[i] != NO_COLUMN)
                add_to_table(shared, columns[i], um_times(factors[i], values[i]), fills);
            if (fills || i == STEPS - 1)
                um_barrier();
        }
        length = shared->length;
        um_barrier();
    } while ((rest.first < rest.end || next < count) && length <= UM_HASH_COLUMNS);
    return length;
}

UM_INLINE uint32_t hash_row(const spgemm *all, UM_LDS hash_shared *shared, uint32_t row,
                            bool fills) {
    const uint32_t thread = um_thread();
    const um_span entries = entries_of(all, row);
    const um_u32x4 empty = {{NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN}};
    UM_UNROLL
    for (int i = 0; i < UM_HASH_SLOTS / 4; i += LANES)
        shared->table[i + thread] = empty;
    if (thread == 0)
        shared->length = 0;
    uint32_t length = 0;
    for (uint32_t first = entries.first; first < entries.end && length <= UM_HASH_COLUMNS;
         first += LANES) {
        shared->lists[thread] = list_of(all, first + thread, entries.end);
        if (fills)
            shared->factors[thread] = all->a_values[um_min_u32(first + thread, entries.end - 1)];
        um_barrier();
        length = hash_lists(all, shared, um_min_u32(entries.end - first, LANES), fills);
    }
    return length;
}

/* A column's place is the count of those below it. */
UM_INLINE void store_hashed(const spgemm *all, UM_LDS hash_shared *shared, uint32_t length,
                            int64_t start) {
    UM_LDS uint32_t *found = (UM_LDS uint32_t *)shared->columns;
    if (um_thread() < 4)
        found[length + um_thread()] = NO_COLUMN;
    um_barrier();
    for (uint32_t first = um_thread(); first < length; first += RANKED * LANES) {
        uint32_t columns[RANKED], places[RANKED] = {0};
        UM_UNROLL
        for (int i = 0; i < RANKED; i++)
            columns[i] = found[um_min_u32(first + i * LANES, length)];
        for (uint32_t four = 0; 4 * four < length; four++) {
            const um_u32x4 others = shared->columns[four];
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
    um_barrier();
}

/* A row with too many columns sends its whole tile to be batched. */
UM_INLINE void hash_block(const spgemm *all, UM_LDS hash_shared *shared, bool fills) {
    const int blocks = UM_SPGEMM_TILE / UM_HASH_BLOCK_ROWS;
    const uint32_t tile = hashed_tiles(all)[um_block() / blocks];
    const uint32_t first = tile * UM_SPGEMM_TILE + um_block() % blocks * UM_HASH_BLOCK_ROWS;
    const uint32_t end = (uint32_t)um_min64(first + UM_HASH_BLOCK_ROWS, all->args.rows);
    bool goes_on = !fills || tile_ways(all)[tile] == UM_TILE_HASHED;
    for (uint32_t row = first; row < end && goes_on; row++) {
        const int64_t start = fills ? out_pointers(all)[row] : 0;
        const uint32_t length = hash_row(all, shared, row, fills);
        goes_on = length <= UM_HASH_COLUMNS;
        if (fills)
            store_hashed(all, shared, length, start);
        else if (um_thread() == 0)
            out_pointers(all)[row] = length;
    }
    if (!fills && !goes_on && um_thread() == 0) {
        tile_ways(all)[tile] = UM_TILE_BATCHED;
        totals(all)->overflows = 1;
    }
}

UM_KERNEL(UM_HASH_THREADS, 16) UM_TYPED(um_spgemm_fill_hashed)(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    hash_block(&given, (UM_LDS hash_shared *)UM_GIVEN_SHARED, true);
}

#if HAS_COUNTS
UM_KERNEL(UM_HASH_THREADS, 16) um_spgemm_count_hashed(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    hash_block(&given, (UM_LDS hash_shared *)UM_GIVEN_SHARED, false);
}
#endif
