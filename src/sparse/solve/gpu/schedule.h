/* Makes the schedule that kernels/solve_args.h describes. */
#ifndef UM_SPARSE_SOLVE_GPU_SCHEDULE_H
#define UM_SPARSE_SOLVE_GPU_SCHEDULE_H

#include "sparse/solve/levels.h"

#include "sparse/solve/gpu/kernels/solve_args.h"

/* What the host keeps of it, as an analysis's facts. */
typedef struct {
    int64_t nodes, entries, batches, levels, stages;
    int64_t widest_level;
} um_schedule_sizes;

/* What no matrix of the job's shape and entries exceeds. */
um_schedule_sizes um_schedule_most(const um_solve_job *job);
bool um_schedule_is_wide(const um_solve_job *job);
/* Returns its bytes. */
int64_t um_schedule_lay_out(const um_solve_job *job, const um_schedule_sizes *sizes,
                            um_schedule_parts *at);

/* It allocates on the host, and waits for the stream. */
um_status um_schedule_make(const um_solve_job *job, um_rows_room room, um_buffer memory,
                           um_schedule_sizes *sizes);

#endif
