/* Index arrays of either width, and scalars of any dtype, for the host and for GPU kernels. A
 * kernel includes kernel/kernel.h first. */
#ifndef UM_SPARSE_INDICES_H
#define UM_SPARSE_INDICES_H

#ifndef UM_KERNEL_KERNEL_H
#include "core/base.h"
#define UM_GLOBAL
#endif

/* An alpha or a beta in the call's dtype, as the words of an args struct. */
typedef struct {
    uint32_t at[4];
} um_number_words;

/* An index array is declared as of int32_t. If `wide`, it is of int64_t. */
UM_INLINE int64_t um_index_at(const UM_GLOBAL int32_t *array, bool wide, int64_t i) {
    return wide ? ((const UM_GLOBAL int64_t *)array)[i] : array[i];
}

UM_INLINE void um_index_set(UM_GLOBAL int32_t *array, bool wide, int64_t i, int64_t index) {
    if (wide)
        ((UM_GLOBAL int64_t *)array)[i] = index;
    else
        array[i] = (int32_t)index;
}

/* The first place in [first, end) of an ascending array that holds `least` or more, or end. */
UM_INLINE int64_t um_index_search(const UM_GLOBAL int32_t *array, bool wide, int64_t first,
                                  int64_t end, int64_t least) {
    while (first < end) {
        const int64_t middle = first + ((end - first) >> 1);
        if (um_index_at(array, wide, middle) < least)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

#endif
