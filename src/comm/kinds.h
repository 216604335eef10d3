/* The collectives, and who sends what to whom in each. For the host and for GPU kernels. */
#ifndef UM_COMM_KINDS_H
#define UM_COMM_KINDS_H

#ifndef UM_KERNEL_KERNEL_H
#include "core/base.h"
#endif

enum {
    UM_KIND_BROADCAST = 1,
    UM_KIND_SCATTER,
    UM_KIND_GATHER,
    UM_KIND_ALL_GATHER,
    UM_KIND_ALL_TO_ALL,
    UM_KIND_REDUCE,
    UM_KIND_ALL_REDUCE,
    UM_KIND_REDUCE_SCATTER,
    UM_KIND_BARRIER,  /* of the CPU's engine */
    UM_KIND_SEND_RECV /* or either alone */
};

UM_INLINE bool um_kind_reduces(int kind) {
    return kind >= UM_KIND_REDUCE && kind <= UM_KIND_REDUCE_SCATTER;
}

UM_INLINE bool um_kind_has_root(int kind) {
    return kind <= UM_KIND_GATHER || kind == UM_KIND_REDUCE;
}

/* Whether the result of rank `to` needs the input of rank `from`. */
UM_INLINE bool um_kind_sends(int kind, int root, int from, int to) {
    if (kind == UM_KIND_BROADCAST || kind == UM_KIND_SCATTER)
        return from == root;
    return kind == UM_KIND_GATHER || kind == UM_KIND_REDUCE ? to == root : true;
}

/* Whether the input has a block for each receiver, and the output one for each sender. */
UM_INLINE bool um_kind_stacks_in(int kind) {
    return kind == UM_KIND_SCATTER || kind == UM_KIND_ALL_TO_ALL || kind == UM_KIND_REDUCE_SCATTER;
}

UM_INLINE bool um_kind_stacks_out(int kind) {
    return kind == UM_KIND_GATHER || kind == UM_KIND_ALL_GATHER || kind == UM_KIND_ALL_TO_ALL;
}

#endif
