/* Into how many pieces a long row is cut. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_DIVISION_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_DIVISION_H

#include "sparse/product/gpu/kernels/spgemm.h"

enum {
    THREADS = UM_SPGEMM_TILE,
    SAMPLED_LISTS = 2048,
    MOST_PARTS = 256,
    MOST_SHARES = 32, /* parts that only shorten the wait for a row */
    SEARCH_COST = 4,  /* in products */
    SLOW_PASSES = 4
};

typedef struct {
    int64_t products[THREADS], first[THREADS], end[THREADS];
    uint32_t parts, place, traits;
} row_shared;

CHECK_SHARED(row_shared, UM_PLAN_BYTES);

/* Leaves a row's products and the span of its columns in the first places. Of very many lists it
 * takes a sample, which tells nothing of the span. */
UM_INLINE void measure_row(const spgemm *all, um_span entries, UM_LDS row_shared *shared) {
    const int thread = um_thread();
    const int64_t step = (entries.end - entries.first - 1) / SAMPLED_LISTS + 1;
    int64_t products = 0, first = all->args.columns, end = 0;
    for (int64_t entry = entries.first + thread * step; entry < entries.end;
         entry += THREADS * step) {
        const um_span list = list_of(all, (uint32_t)entry, entries.end);
        if (list.first == list.end)
            continue;
        products += (list.end - list.first) * step;
        first = um_min64(first, whole_column(all, list.first));
        end = larger64(end, whole_column(all, list.end - 1) + 1);
    }
    shared->products[thread] = products;
    shared->first[thread] = step > 1 ? 0 : first;
    shared->end[thread] = step > 1 ? all->args.columns : end;
    um_barrier();
    for (int others = THREADS / 2; others; others /= 2) {
        if (thread < others) {
            shared->products[thread] += shared->products[thread + others];
            shared->first[thread] = um_min64(shared->first[thread], shared->first[thread + others]);
            shared->end[thread] = larger64(shared->end[thread], shared->end[thread + others]);
        }
        um_barrier();
    }
}

/* Every piece searches all the row's lists. So pieces that each fit one sort are best only while
 * lists are few, or windows would be nearly as many. */
UM_INLINE void choose_parts(const spgemm *all, int64_t lists, int64_t width,
                            UM_LDS row_shared *shared) {
    const int64_t products = shared->products[0], room = all->args.piece_products;
    const int64_t sorts = products <= room ? 1 : products / (room - room / 8) + 1;
    const int64_t windows = (width - 1) / UM_PIECE_WINDOW(UM_TARGET) + 1;
    const bool is_sorted = sorts <= 2 * windows || (lists <= room / 8 && sorts <= MOST_PARTS);
    const int64_t shares =
        um_min64(um_min64(sorts / 4, products / larger64(lists, 1)), MOST_SHARES);
    const int64_t wanted = is_sorted ? sorts : larger64(shares, windows);
    uint32_t parts = larger((uint32_t)um_min64(um_min64(wanted, width), MOST_PARTS), 1);
    UM_GLOBAL uint32_t *spent = &totals(all)->spare_pieces;
    if (parts > 1 && um_atomic_add(spent, parts - 1) + parts - 1 > all->args.spare_pieces) {
        um_atomic_min(spent, all->args.spare_pieces); /* or it could wrap round */
        parts = 1;
    }
    shared->parts = parts;
    shared->traits = is_sorted ? 0 : UM_PIECE_IS_CROWDED;
    if (products / parts + lists * SEARCH_COST > SLOW_PASSES * room)
        shared->place = um_atomic_add(&totals(all)->slow_pieces, parts);
    else
        shared->place =
            all->args.piece_room - parts - um_atomic_add(&totals(all)->quick_pieces, parts);
}

#endif
