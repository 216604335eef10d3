/* Chooses each tile's way, and divides the work into batches and pieces. The lists that it makes
 * come out in any order, on which no result depends. */
#include "sparse/product/gpu/kernels/division.h"
#include "sparse/product/gpu/kernels/merge.h"

enum {
    NEAR = 32,              /* columns between the middle entries of rows that are neighbours */
    MOST_MERGED_LIST = 32,  /* entries */
    LEAST_HASHED_LIST = 12, /* in most rows */
    MOST_HASHED_LISTS = 1024,
    LOADS = 4
};

enum { STRANGERS, TOO_MANY_TO_MERGE, TOO_LONG_TO_MERGE, TOO_MANY_TO_HASH, LONG_LISTS, VOTES };

typedef struct {
    uint32_t starts[THREADS + 1], products[THREADS + 1], entries[THREADS], ends[THREADS];
    uint32_t firsts[THREADS], scratch[THREADS], votes[VOTES], count, place;
} tile_shared;

CHECK_SHARED(tile_shared, UM_PLAN_BYTES);

UM_INLINE uint32_t middle_column(const spgemm *all, um_span entries) {
    return low_word(all, all->a_indices, entries.first + (entries.end - entries.first) / 2);
}

UM_INLINE void vote_on_row(const spgemm *all, uint32_t row, um_span entries,
                           UM_LDS uint32_t *votes) {
    const uint32_t lists = entries.end - entries.first;
    if (!lists)
        return;
    const uint32_t middle = middle_column(all, entries);
    const um_span next = entries_of(all, row + 1), list = span_at(all, all->b_pointers, middle);
    if (next.first < next.end && middle_column(all, next) - middle + NEAR > 2 * NEAR)
        um_shared_atomic_add(&votes[STRANGERS], 1);
    if (list.end - list.first >= LEAST_HASHED_LIST)
        um_shared_atomic_add(&votes[LONG_LISTS], 1);
    if (lists > UM_MERGE_LISTS)
        votes[TOO_MANY_TO_MERGE] = 1;
    if (lists > MOST_HASHED_LISTS)
        votes[TOO_MANY_TO_HASH] = 1;
}

/* Counts the row as a merged one, or votes against that. */
UM_INLINE void try_merge(const spgemm *all, uint32_t row, um_span entries, UM_LDS uint32_t *votes) {
    merged_list lists[UM_MERGE_LISTS];
    start_merge(all, entries, lists, false);
    uint32_t longest = 0, length = 0;
    UM_UNROLL
    for (int i = 0; i < UM_MERGE_LISTS; i++)
        longest = larger(longest, lists[i].rest.end - lists[i].rest.first);
    if (longest > MOST_MERGED_LIST) {
        votes[TOO_LONG_TO_MERGE] = 1;
        return;
    }
    for (uint32_t column = least_column(lists); column != NO_COLUMN; column = least_column(lists)) {
        length++;
        UM_UNROLL
        for (int i = 0; i < UM_MERGE_LISTS; i++)
            if (lists[i].column == column)
                advance(all, &lists[i], false);
    }
    if (row < all->args.rows)
        out_pointers(all)[row] = length;
}

UM_INLINE uint32_t choose_way(const spgemm *all, uint32_t row, uint32_t rows, um_span entries,
                              UM_LDS uint32_t *votes) {
    if (um_thread() < VOTES)
        votes[um_thread()] = 0;
    um_barrier();
    vote_on_row(all, row, entries, votes);
    um_barrier();
    const bool is_local = all->args.batch_products && votes[STRANGERS] <= rows / 4;
    const bool may_merge = is_local && !votes[TOO_MANY_TO_MERGE];
    if (may_merge)
        try_merge(all, row, entries, votes);
    um_barrier();
    if (may_merge && !votes[TOO_LONG_TO_MERGE])
        return UM_TILE_MERGED;
    const bool may_hash = !votes[TOO_MANY_TO_HASH] && votes[LONG_LISTS] > rows / 2;
    return is_local && may_hash ? UM_TILE_HASHED : UM_TILE_BATCHED;
}

/* Leaves the rows' lists and products summed in starts and products. A row too long for a batch has
 * too many products there. */
UM_INLINE void measure_tile(const spgemm *all, um_span entries, UM_LDS tile_shared *shared) {
    const uint32_t thread = um_thread(), too_many = all->args.batch_products + 1;
    const bool is_long = entries.end - entries.first > UM_BATCH_LISTS;
    uint32_t lists, products;
    shared->starts[thread] = um_block_prefix_sum(is_long ? 0 : entries.end - entries.first, THREADS,
                                                 shared->scratch, &lists);
    shared->entries[thread] = entries.first;
    shared->products[thread] = is_long ? too_many : 0;
    um_barrier();
    for (uint32_t first = thread; first < lists; first += LOADS * THREADS) {
        uint32_t rows[LOADS];
        um_span found[LOADS];
        UM_UNROLL
        for (int i = 0; i < LOADS; i++) {
            const uint32_t list = um_min_u32(first + i * THREADS, lists - 1);
            rows[i] = row_holding(shared->starts, THREADS, list);
            const uint32_t entry = shared->entries[rows[i]] + list - shared->starts[rows[i]];
            found[i] = list_of(all, entry, entry + 1);
        }
        UM_UNROLL
        for (int i = 0; i < LOADS; i++)
            if (first + i * THREADS < lists)
                um_shared_atomic_add(&shared->products[rows[i]],
                                     um_min_u32(found[i].end - found[i].first, too_many));
    }
    um_barrier();
    shared->products[thread] =
        um_block_prefix_sum(shared->products[thread], THREADS, shared->scratch, &products);
    if (thread == 0) {
        shared->starts[THREADS] = lists;
        shared->products[THREADS] = products;
    }
    um_barrier();
}

UM_INLINE void cut_tile(const spgemm *all, uint32_t first_row, uint32_t rows,
                        UM_LDS tile_shared *shared) {
    const uint32_t thread = um_thread();
    const uint32_t end =
        um_min_u32(row_holding(shared->starts, rows + 1, shared->starts[thread] + UM_BATCH_LISTS),
                   row_holding(shared->products, rows + 1,
                               shared->products[thread] + all->args.batch_products));
    shared->ends[thread] = end;
    if (thread < rows) /* which stands if its batch has no products, and so is left out */
        out_pointers(all)[first_row + thread] = 0;
    if (thread < rows && end == thread)
        all->out_indices[um_atomic_add(&totals(all)->long_rows, 1)] = (int32_t)(first_row + thread);
    um_barrier();
    if (thread == 0) {
        uint32_t count = 0;
        for (uint32_t row = 0; row < rows; row = larger(shared->ends[row], row + 1))
            if (shared->products[shared->ends[row]] > shared->products[row])
                shared->firsts[count++] = row;
        shared->count = count;
        shared->place = um_atomic_add(&totals(all)->batches, count);
    }
    um_barrier();
    if (thread < shared->count) {
        const uint32_t row = shared->firsts[thread];
        const um_span batch = {first_row + row, first_row + shared->ends[row]};
        batches(all)[shared->place + thread] = batch;
    }
}

/* A block to a tile, of which it counts a merged one. After overflows, to a hashed tile. */
UM_KERNEL(THREADS, 4) um_spgemm_plan_tiles(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM, *all = &given;
    UM_LDS tile_shared *shared = (UM_LDS tile_shared *)UM_GIVEN_SHARED;
    const bool is_first = !all->args.after_overflows;
    const uint32_t tile = is_first ? (uint32_t)um_block() : hashed_tiles(all)[um_block()];
    const uint32_t first_row = tile * THREADS, row = first_row + um_thread();
    const uint32_t rows = (uint32_t)um_min64(all->args.rows - first_row, THREADS);
    const um_span entries = entries_of(all, row);
    const uint32_t chosen = choose_way(all, row, rows, entries, shared->votes);
    if (is_first && um_thread() == 0) {
        tile_ways(all)[tile] = chosen;
        if (chosen == UM_TILE_MERGED)
            um_atomic_add(&totals(all)->merged_tiles, 1);
        if (chosen == UM_TILE_HASHED)
            hashed_tiles(all)[um_atomic_add(&totals(all)->hashed_tiles, 1)] = tile;
    }
    if ((is_first ? chosen : tile_ways(all)[tile]) != UM_TILE_BATCHED)
        return;
    measure_tile(all, entries, shared);
    cut_tile(all, first_row, rows, shared);
}

/* A block to a long row. */
UM_KERNEL(THREADS, 4) um_spgemm_plan_pieces(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM, *all = &given;
    UM_LDS row_shared *shared = (UM_LDS row_shared *)UM_GIVEN_SHARED;
    const uint32_t row = (uint32_t)all->out_indices[um_block()], part = um_thread();
    const um_span entries = entries_of(all, row);
    measure_row(all, entries, shared);
    const int64_t first = um_min64(shared->first[0], shared->end[0]),
                  width = shared->end[0] - first;
    if (part == 0)
        choose_parts(all, entries.end - entries.first, width, shared);
    um_barrier();
    const uint32_t parts = shared->parts;
    const um_piece piece = {
        first + width * part / parts,
        first + width * (part + 1) / parts,
        0,
        row,
        (uint16_t)part,
        (uint16_t)(shared->traits | (part + 1 == parts ? UM_PIECE_IS_LAST : 0))};
    if (part < parts)
        pieces(all)[shared->place + part] = piece;
}

/* A thread to a piece. The first of each row turns their lengths into places. */
UM_KERNEL(THREADS, 4) um_spgemm_place_pieces(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM, *all = &given;
    const uint32_t number = (uint32_t)um_block() * THREADS + um_thread();
    if (number >= all->args.pieces || piece_numbered(all, number)->part)
        return;
    UM_GLOBAL um_piece *piece = piece_numbered(all, number);
    const uint32_t row = piece->row;
    int64_t place = 0;
    for (bool is_last = false; !is_last; piece++) {
        const int64_t length = piece->place;
        is_last = piece->traits & UM_PIECE_IS_LAST;
        piece->place = place;
        place += length;
    }
    out_pointers(all)[row] = place;
}
