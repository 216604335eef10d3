/* Our own threads, for a process that offers none. They start on first use. */
#ifndef UM_CORE_POOL_H
#define UM_CORE_POOL_H

#include "core/base.h"

/* Runs the tasks on up to `count` threads, the caller's among them. While the pool serves one
 * caller, any other runs its tasks alone. */
void um_pool_run(int32_t count, um_task task, void *argument);

#endif
