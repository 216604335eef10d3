/* A thread merges a row's few lists, with the head of each in registers. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_MERGE_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_MERGE_H

#include "sparse/product/gpu/kernels/spgemm.h"

typedef struct {
    um_span rest; /* from its head on */
    uint32_t column;
    um_number factor, value;
} merged_list;

UM_INLINE void load_head(const spgemm *all, merged_list *list, bool fills) {
    list->column = NO_COLUMN;
    if (list->rest.first < list->rest.end) {
        list->column = low_word(all, all->b_indices, list->rest.first);
        if (fills)
            list->value = all->b_values[list->rest.first];
    }
}

UM_INLINE void start_merge(const spgemm *all, um_span entries, merged_list *lists, bool fills) {
    uint32_t names[UM_MERGE_LISTS];
    UM_UNROLL
    for (int i = 0; i < UM_MERGE_LISTS; i++) {
        const bool exists = entries.first + i < entries.end;
        names[i] = exists ? low_word(all, all->a_indices, entries.first + i) : 0;
        if (fills && exists)
            lists[i].factor = all->a_values[entries.first + i];
    }
    UM_UNROLL
    for (int i = 0; i < UM_MERGE_LISTS; i++) {
        const um_span none = {0, 0};
        lists[i].rest =
            entries.first + i < entries.end ? span_at(all, all->b_pointers, names[i]) : none;
    }
    UM_UNROLL
    for (int i = 0; i < UM_MERGE_LISTS; i++)
        load_head(all, &lists[i], fills);
}

UM_INLINE uint32_t least_column(const merged_list *lists) {
    uint32_t column = NO_COLUMN;
    UM_UNROLL
    for (int i = 0; i < UM_MERGE_LISTS; i++)
        column = um_min_u32(column, lists[i].column);
    return column;
}

UM_INLINE void advance(const spgemm *all, merged_list *list, bool fills) {
    list->rest.first++;
    load_head(all, list, fills);
}

#endif
