/* A block sorts the products of a batch of rows, by row, column and list. Typed. */
#include "sparse/product/gpu/kernels/spgemm.h"

enum { THREADS = UM_BATCH_THREADS };

#include "sparse/product/gpu/kernels/sort.h"

/* A tag holds a list's place in the batch, its place in its row, and that row. */
enum { FIELD_BITS = 9, FIELD = (1 << FIELD_BITS) - 1, FEW_LISTS_BITS = 5 };

typedef struct {
    sort_shared sort;
    uint32_t row_starts[UM_SPGEMM_TILE];
    int64_t place; /* of the batch in the result */
    uint32_t lowest, highest, tag_bits;
} batch_shared;

CHECK_SHARED(batch_shared, UM_BATCH_BYTES(UM_TARGET, UM_NUMBER_BYTES));

/* Returns the count of products, which is not 0. */
UM_INLINE uint32_t stage_batch(const spgemm *all, UM_LDS batch_shared *shared, um_span rows,
                               um_span entries) {
    const uint32_t thread = um_thread(), first = entries.first + UM_THREAD_LISTS * thread;
    const um_span own =
        span_at(all, all->a_pointers, um_min_u32(rows.first + thread, rows.end - 1));
    um_span lists[UM_THREAD_LISTS] = {{0, 0}};
    uint32_t count = 0, total;
    if (first < entries.end) {
        UM_UNROLL
        for (int i = 0; i < UM_THREAD_LISTS; i++) {
            lists[i] = list_of(all, first + i, entries.end);
            count += lists[i].end - lists[i].first;
        }
    }
    shared->row_starts[thread] = own.first;
    clear_lists(&shared->sort);
    if (thread == 0) {
        shared->lowest = NO_COLUMN;
        shared->highest = 0;
        shared->tag_bits = FEW_LISTS_BITS;
    }
    uint32_t slot = um_block_prefix_sum(count, THREADS, shared->sort.scratch, &total);
    if (own.end - own.first > 1 << FEW_LISTS_BITS)
        shared->tag_bits = FIELD_BITS;
    UM_UNROLL
    for (int i = 0; i < UM_THREAD_LISTS; i++) {
        const um_span slots = {slot, slot + lists[i].end - lists[i].first};
        if (slots.first < slots.end) {
            const uint32_t row = row_holding(shared->row_starts, rows.end - rows.first, first + i);
            const uint32_t in_row = first + i - shared->row_starts[row];
            stage_list(&shared->sort, slots, lists[i].first,
                       (row << FIELD_BITS | in_row) << FIELD_BITS | (first + i - entries.first));
        }
        slot = slots.end;
    }
    um_barrier();
    return total;
}

UM_INLINE void find_span(UM_LDS batch_shared *shared, const products *own) {
    uint32_t lowest = NO_COLUMN, highest = 0;
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        lowest = um_min_u32(lowest, own->keys[i]);
        highest = larger(highest, own->keys[i]);
    }
    UM_UNROLL
    for (int mask = 1; mask < UM_EXCHANGE_WIDTH; mask *= 2) {
        lowest = um_min_u32(lowest, um_exchange_bits(lowest, mask));
        highest = larger(highest, um_exchange_bits(highest, mask));
    }
    if (um_lane() == 0) {
        um_shared_atomic_min(&shared->lowest, lowest);
        um_shared_atomic_max(&shared->highest, highest);
    }
    um_barrier();
}

UM_INLINE void store_batch(const spgemm *all, const UM_LDS batch_shared *shared,
                           const products *own) {
    const UM_LDS sort_shared *sort = &shared->sort;
    const uint32_t lowest = shared->lowest;
    spgemm batch = *all;
    batch.out_indices += shared->place << all->args.out_wide;
    batch.out_values += shared->place;
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        const uint32_t slot = um_thread() + i * THREADS;
        if (starts_sum(sort, own, slot))
            store_entry(&batch, sort->ranks[slot], lowest + sort->as.sorted.keys[slot],
                        add_terms(sort, slot, um_zero()));
    }
}

UM_INLINE void sort_batch(const spgemm *all, UM_LDS batch_shared *shared, bool fills) {
    const um_span rows = batches(all)[um_block()];
    const um_span entries = {low_word(all, all->a_pointers, rows.first),
                             low_word(all, all->a_pointers, rows.end)};
    const uint32_t thread = um_thread(), row_count = rows.end - rows.first;
    if (fills && thread == THREADS - 1)
        shared->place = out_pointers(all)[rows.first];
    ranking now = {
        row_count, {um_min_u32(thread, row_count), um_min_u32(thread + 1, row_count)}, 0};
    products own;
    own.count = stage_batch(all, shared, rows, entries);
    load_products(all, &shared->sort, entries.first, FIELD, &own, fills);
    find_span(shared, &own);
    const uint32_t lowest = shared->lowest;
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        own.keys[i] -= lowest;
        own.ranks[i] = own.tags[i] >> 2 * FIELD_BITS;
        own.tags[i] >>= FIELD_BITS;
    }
    rank_by_keys(&shared->sort, &own, shared->highest - lowest, &now);
    if (!fills) {
        if (thread < row_count)
            out_pointers(all)[rows.first + thread] = now.bounds[1] - now.bounds[0];
        return;
    }
    finish_sort(&shared->sort, &own, (int)shared->tag_bits, now);
    store_batch(all, shared, &own);
}

UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 4 : 3)
UM_TYPED(um_spgemm_fill_batches)(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    sort_batch(&given, (UM_LDS batch_shared *)UM_GIVEN_SHARED, true);
}

#if HAS_COUNTS
UM_KERNEL(THREADS, 5) um_spgemm_count_batches(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    sort_batch(&given, (UM_LDS batch_shared *)UM_GIVEN_SHARED, false);
}
#endif
