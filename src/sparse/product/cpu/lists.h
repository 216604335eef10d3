/* A row's lists. Typed; `wide` is a constant in every caller. */
#ifndef UM_SPARSE_PRODUCT_CPU_LISTS_H
#define UM_SPARSE_PRODUCT_CPU_LISTS_H

#include "sparse/number.h"
#include "sparse/product/cpu/kernels.h"

enum { LOOKAHEAD = 12, LONG_RUN = 8 };

typedef struct {
    int64_t first, end;
} span;

typedef struct {
    span entries; /* of a */
    span columns; /* that its lists reach */
    int64_t products;
    int64_t place; /* in the result */
} row_facts;

UM_INLINE span row_span(const um_cpu_rows *rows, bool wide, int64_t row) {
    return (span){um_index_at(rows->pointers, wide, row),
                  um_index_at(rows->pointers, wide, row + 1)};
}

UM_INLINE span list_of(const um_spgemm_cpu *all, bool wide, int64_t entry) {
    return row_span(&all->b, wide, um_index_at(all->a.indices, wide, entry));
}

UM_INLINE int64_t column_at(const um_spgemm_cpu *all, bool wide, int64_t place) {
    return um_index_at(all->b.indices, wide, place);
}

UM_INLINE um_number value_at(const um_cpu_rows *rows, int64_t place) {
    return ((const um_number *)rows->values)[place];
}

UM_INLINE void store_entry(const um_spgemm_cpu *all, int64_t place, int64_t column, um_number sum) {
    um_index_set(all->out_indices, all->out_wide, place, column);
    ((um_number *)all->out_values)[place] = sum;
}

/* For a list whose sums lie side by side, so that it is added in vectors. */
UM_INLINE void add_run(um_number *restrict sums, um_number factor, const um_number *restrict values,
                       int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sums[i] = um_plus(sums[i], um_times(factor, values[i]));
}

/* Lists may lie anywhere, and finding one takes two loads in turn. */
UM_INLINE void prefetch_lists(const um_spgemm_cpu *all, bool fills, bool wide, int64_t entry) {
    if (entry + 2 * LOOKAHEAD >= all->entries_end)
        return;
    const int64_t farther = um_index_at(all->a.indices, wide, entry + 2 * LOOKAHEAD);
    __builtin_prefetch(all->b.pointers + (farther << wide));
    const span list = list_of(all, wide, entry + LOOKAHEAD);
    if (list.first == list.end)
        return;
    const int64_t places[] = {list.first, (list.first + list.end) / 2, list.end - 1};
    for (int i = 0; i < UM_COUNT(places); i++) {
        __builtin_prefetch(all->b.indices + (places[i] << wide));
        if (fills)
            __builtin_prefetch((const um_number *)all->b.values + places[i]);
    }
}

UM_INLINE row_facts measure_row(const um_spgemm_cpu *all, bool fills, bool wide, int64_t row) {
    row_facts facts = {.entries = row_span(&all->a, wide, row),
                       .columns = {INT64_MAX, 0},
                       .place = fills ? all->pointers[row] : 0};
    for (int64_t entry = facts.entries.first; entry < facts.entries.end; entry++) {
        prefetch_lists(all, fills, wide, entry);
        const span list = list_of(all, wide, entry);
        if (list.first == list.end)
            continue;
        facts.products += list.end - list.first;
        facts.columns.first = um_min(facts.columns.first, column_at(all, wide, list.first));
        facts.columns.end = um_max(facts.columns.end, column_at(all, wide, list.end - 1) + 1);
    }
    return facts;
}

#endif
