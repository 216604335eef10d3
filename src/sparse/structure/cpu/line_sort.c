/* Sorts each line where it lies, by merging. Most lines fit the cache, as a pass over all entries
 * would not. */
#include "sparse/structure/cpu/kernels.h"

enum { MOST_INSERTED = 16 };

typedef struct {
    um_array indices, values;
} pairs;

typedef struct {
    int64_t count;
    um_array lines;
    pairs own, spare;
} grouped;

UM_INLINE void move(pairs from, int64_t i, pairs to, int64_t place) {
    um_put(to.indices, place, um_get(from.indices, i));
    um_move_value(from.values, i, to.values, place, true);
}

static void insert(pairs own, pairs spare, int64_t first, int64_t end) {
    for (int64_t i = first + 1; i < end; i++) {
        const int64_t index = um_get(own.indices, i);
        if (index >= um_get(own.indices, i - 1))
            continue;
        int64_t place = i;
        move(own, i, spare, first);
        for (; place > first && index < um_get(own.indices, place - 1); place--)
            move(own, place - 1, own, place);
        move(spare, first, own, place);
    }
}

static void merge_sort(const grouped *all, int64_t first, int64_t end) {
    const pairs own = all->own, spare = all->spare;
    if (end - first <= MOST_INSERTED) {
        insert(own, spare, first, end);
        return;
    }
    const int64_t middle = first + (end - first) / 2;
    merge_sort(all, first, middle);
    merge_sort(all, middle, end);
    if (um_get(own.indices, middle - 1) <= um_get(own.indices, middle))
        return;
    for (int64_t i = first; i < middle; i++)
        move(own, i, spare, i);
    for (int64_t left = first, right = middle, place = first; left < middle; place++)
        if (right < end && um_get(own.indices, right) < um_get(spare.indices, left))
            move(own, right++, own, place);
        else
            move(spare, left++, own, place);
}

/* A range has the lines that start in it. */
static void sort_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const grouped *all = argument;
    const um_array lines = all->lines;
    while (first && first < end && um_get(lines, first) == um_get(lines, first - 1))
        first++;
    for (int64_t next = first; first < end; first = next) {
        while (next < all->count && um_get(lines, next) == um_get(lines, first))
            next++;
        merge_sort(all, first, next);
    }
}

void um_cpu_sort_lines(const um_job *job, const um_entries *entries, const um_entries *spare) {
    um_run_ranges(job, entries->count, sort_range,
                  &(grouped){entries->count,
                             um_array_of(entries->lines),
                             {um_array_of(entries->indices), um_array_of(entries->values)},
                             {um_array_of(spare->indices), um_array_of(spare->values)}});
}
