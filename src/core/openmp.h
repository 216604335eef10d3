/* The OpenMP that the process has loaded for its own use, if any. We never link or load one. */
#ifndef UM_CORE_OPENMP_H
#define UM_CORE_OPENMP_H

#include "core/base.h"

/* This thread's team size, which torch.set_num_threads sets; 0 without OpenMP. */
int32_t um_openmp_threads(void);

/* Runs the tasks on the team. False, with none run, if there is no team of `count` threads.
 * Not for a forked child, where libgomp waits for threads that no longer exist. */
bool um_openmp_run(int32_t count, um_task task, void *argument);

#endif
