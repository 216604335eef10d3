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

UM_INLINE um_add_side um_add_side_of(const um_rows *rows) {
    return (um_add_side){um_buffer_pointer(rows->pointers), um_buffer_pointer(rows->indices)};
}

#endif
