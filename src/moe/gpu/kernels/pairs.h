/* A pair's expert, and a thread's part of a row. */
#ifndef UM_MOE_KERNELS_PAIRS_H
#define UM_MOE_KERNELS_PAIRS_H

#include "kernel/floats.h"

#include "moe/gpu/kernels/moe_args.h"

/* The number of experts stands for none, so those pairs sort last. */
UM_INLINE int um_expert_of(const UM_GLOBAL uint8_t *ids, const um_routing_args *routing,
                           int64_t pair) {
    const int64_t id = routing->id_dtype == UM_KERNEL_I32 ? ((const UM_GLOBAL int32_t *)ids)[pair]
                                                          : ((const UM_GLOBAL int64_t *)ids)[pair];
    return (uint64_t)id < (uint64_t)routing->experts ? (int)id : routing->experts;
}

typedef struct {
    int row;
    int64_t first; /* of eight steps; it may lie past the row's end */
} um_row_part;

UM_INLINE um_row_part um_row_part_of(const um_rows_args *args) {
    um_row_part part;
    part.row = (int)((uint32_t)um_block() / (uint32_t)args->row_blocks);
    part.first =
        (int64_t)(um_block() - part.row * args->row_blocks) * UM_MOE_BLOCK_STEPS + um_thread() * 8;
    return part;
}

#endif
