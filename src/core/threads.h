/* The one way in which host code runs in parallel. */
#ifndef UM_CORE_THREADS_H
#define UM_CORE_THREADS_H

#include "core/base.h"

#define UM_MAX_THREADS 256

/* How many tasks `call` may run at once: at least 1. It may change from one call to the next. */
int32_t um_thread_count(const um_call *call);

/* The same, but no more than gives each thread `least` of `work`. */
int32_t um_threads_for(const um_call *call, int64_t work, int64_t least);

/* Runs task(argument, i) for each i in [0, count) and returns when all have ended. It cannot
 * fail: where threads cannot be had, the caller's runs them all. */
void um_parallel(const um_call *call, int32_t count, um_task task, void *argument);

/* Does items [first, end). No two running at once have the same `worker`. */
typedef void (*um_range_task)(void *argument, int32_t worker, int64_t first, int64_t end);

/* Covers [0, count) with ranges of whole `step`s, each taken by whichever of `workers` threads is
 * free. Long ranges come first and short ones last, so a slow or late thread holds nothing up. */
void um_parallel_ranges(const um_call *call, int32_t workers, int64_t count, int64_t step,
                        um_range_task task, void *argument);

#endif
