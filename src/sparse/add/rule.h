/* The value of an entry of the result, for typed files on the host and on GPUs. */
#ifndef UM_SPARSE_ADD_RULE_H
#define UM_SPARSE_ADD_RULE_H

#include "sparse/add/args.h"
#include "sparse/number.h"

/* Where this is false, 0 stands for the value of b. */
UM_INLINE bool um_add_reads_b(const um_add_args *args) {
    return !um_is_zero(um_number_from_words(args->beta));
}

UM_INLINE um_number um_add_value(const um_add_args *args, bool has_a, um_number a, bool has_b,
                                 um_number b) {
    a = um_scaled(um_number_from_words(args->alpha), um_conjugated_if(a, args->conjugates_a));
    b = um_scaled(um_number_from_words(args->beta), um_conjugated_if(b, args->conjugates_b));
    if (args->intersects)
        return um_times(a, b);
    return has_a && has_b ? um_plus(a, b) : has_a ? a : b;
}

#endif
