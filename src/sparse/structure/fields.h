/* Arrays whose widths are known only at run time, for the CPU and the GPUs. */
#ifndef UM_SPARSE_STRUCTURE_FIELDS_H
#define UM_SPARSE_STRUCTURE_FIELDS_H

#include "sparse/structure/step_args.h"

#ifndef UM_KERNEL_KERNEL_H
#undef UM_UNROLL
#define UM_UNROLL
#define UM_NO_UNROLL
#endif

typedef struct {
    UM_GLOBAL uint8_t *at;
    int32_t bytes;
} um_array;

typedef struct {
    um_array pointers, lines, indices, values;
} um_list;

typedef struct {
    um_list from, to;
    um_array order; /* if present, entry i has from.values[order[i]] */
    UM_GLOBAL int64_t *places;
} um_step_arrays;

UM_INLINE um_list um_list_of(UM_GLOBAL uint8_t *pointers, UM_GLOBAL uint8_t *lines,
                             UM_GLOBAL uint8_t *indices, UM_GLOBAL uint8_t *values,
                             um_widths widths) {
    const um_list list = {{pointers, widths.pointers},
                          {lines, widths.lines},
                          {indices, widths.indices},
                          {values, widths.values}};
    return list;
}

UM_INLINE int64_t um_lesser(int64_t a, int64_t b) { return a < b ? a : b; }
UM_INLINE bool um_is_below(int64_t index, int64_t limit) {
    return (uint64_t)index < (uint64_t)limit;
}

UM_INLINE bool um_is_inside(const um_step_args *args, int64_t line, int64_t index) {
    return um_is_below(line, args->line_count) && um_is_below(index, args->index_count);
}

UM_INLINE int64_t um_get(um_array array, int64_t i) {
    return um_index_at((UM_GLOBAL int32_t *)array.at, array.bytes != 4, i);
}

UM_INLINE void um_put(um_array array, int64_t i, int64_t value) {
    um_index_set((UM_GLOBAL int32_t *)array.at, array.bytes != 4, i, value);
}

/* to[place] becomes from[i], or without `from` i itself, or for padding 0. */
UM_INLINE void um_move_value(um_array from, int64_t i, um_array to, int64_t place, bool is_live) {
    if (to.bytes == 16) {
        const UM_GLOBAL int64_t *halves = (UM_GLOBAL int64_t *)from.at;
        ((UM_GLOBAL int64_t *)to.at)[2 * place] = is_live ? halves[2 * i] : 0;
        ((UM_GLOBAL int64_t *)to.at)[2 * place + 1] = is_live ? halves[2 * i + 1] : 0;
    } else if (to.bytes) {
        um_put(to, place, !is_live ? 0 : from.bytes ? um_get(from, i) : i);
    }
}

/* The entries that come before the last pointer. */
UM_INLINE int64_t um_live_count(const um_step_args *args, um_array pointers) {
    return pointers.bytes ? um_get(pointers, args->line_count) : args->count;
}

/* The first position in [first, end) that holds more than `value`, as unsigned, or else `end`. */
UM_INLINE int64_t um_first_above(um_array sorted, int64_t first, int64_t end, int64_t value) {
    while (first < end) {
        const int64_t middle = (int64_t)((uint64_t)(first + end) / 2);
        if (um_is_below(value, um_get(sorted, middle)))
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

#endif
