/* Runs a task over the tiles of a merge, on the call's threads. */
#ifndef UM_SPARSE_ADD_CPU_TILES_H
#define UM_SPARSE_ADD_CPU_TILES_H

#include "core/threads.h"
#include "sparse/add/job.h"
#include "sparse/add/steps.h"

UM_INLINE um_status um_add_each_tile(const um_add_merge *merge, um_range_task task) {
    enum { LEAST_TILES = 4 };
    const um_call *call = merge->job->job.call;
    um_parallel_ranges(call, um_threads_for(call, merge->args.tiles, LEAST_TILES),
                       merge->args.tiles, 1, task, (void *)merge);
    return UM_OK;
}

/* Unlike um_buffer_pointer it has no branch for absence, which analysers would follow. */
UM_INLINE const int32_t *um_add_indices(um_buffer array) {
    return (const int32_t *)((uintptr_t)array.base + (uintptr_t)array.offset_bytes);
}

UM_INLINE um_add_side um_add_side_of(const um_rows *rows) {
    return (um_add_side){um_add_indices(rows->pointers), um_add_indices(rows->indices)};
}

#endif
