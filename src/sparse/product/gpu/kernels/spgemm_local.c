/* The tiles whose rows read what their neighbours do, as in stencils and bands. Typed. */
#include "sparse/product/gpu/kernels/hashed.h"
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
        UM_UNROLL
        for (int i = 0; i < TURN; i++) {
            const uint32_t other = thread / TURN + i * (UM_MERGE_THREADS / TURN);
            const um_span places = shared->places[other];
            if (places.first + done + step < places.end)
                store_entry(all, start + places.first + done + step, shared->columns[other][step],
                            shared->sums[other][step]);
        }
        um_barrier();
        done += TURN;
    } while (done < shared->longest);
}

UM_KERNEL(LANES, 16) UM_TYPED(um_spgemm_fill_hashed)(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    hash_block(&given, (UM_LDS hash_shared *)UM_GIVEN_SHARED, true);
}

#if HAS_COUNTS
UM_KERNEL(LANES, 16) um_spgemm_count_hashed(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    hash_block(&given, (UM_LDS hash_shared *)UM_GIVEN_SHARED, false);
}
#endif
