/* One rank of a timing of the CPU's collectives, for `unmoat bench comm`.
 *
 * Ranks come from the variables of mpiexec, or from RANK, WORLD_SIZE and UNMOAT_PORT. A size is the
 * bytes of one rank's input, in f32. For each operation and size it checks the answers, times ours
 * and MPI's in turn, and rank 0 prints a line:
 *
 *   {"operation": "all_reduce", "ranks": 2, "size": 8, "unmoat": [s, s, ...], "mpi": [s, s, ...]}
 *
 * Each `s` is a round's seconds for one call, on the slowest rank. */
#ifndef UNMOAT_STOPWATCH_H
#define UNMOAT_STOPWATCH_H

#include <stdbool.h>

#include "unmoat/core.h"

typedef struct {
    bool times_mpi; /* that of the mpiexec which started this process; it is finalized at the end */
    const int64_t *sizes;
    int32_t size_count;
    double round_seconds;
} um_stopwatch_plan;

/* In Python: _native.time_collectives(times_mpi, sizes as a tuple, round_seconds). */
um_status um_stopwatch_run(const um_stopwatch_plan *plan);

#endif
