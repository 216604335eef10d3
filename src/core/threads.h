/* The one way in which host code runs in parallel. */
#ifndef UM_CORE_THREADS_H
#define UM_CORE_THREADS_H

#include "core/base.h"

/* How many tasks `call` may run at once: at least 1. */
int32_t um_thread_count(const um_call *call);

/* Runs task(argument, i) for each i in [0, count) and returns when all have ended. It cannot
 * fail: where threads cannot be had, the caller's runs them all. */
void um_parallel(const um_call *call, int32_t count, um_task task, void *argument);

#endif
