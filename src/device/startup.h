/* Starts a vendor's runtime once in a process. No such runtime survives a fork. */
#ifndef UM_DEVICE_STARTUP_H
#define UM_DEVICE_STARTUP_H

#include <pthread.h>

#include "core/status.h"

#define UM_FORK_CURE                                                                               \
    "fork before the first use of the GPU, or use multiprocessing's \"spawn\" start method"
#define UM_FORK_REFUSAL                                                                            \
    "%s was initialised before a fork, and does not work in the child; " UM_FORK_CURE

typedef struct {
    const char *name; /* "the CUDA driver" */
    um_status (*open)(void);
    pthread_once_t once;
    unsigned forks_at_start;
    char why_unavailable[UM_MESSAGE_BYTES];
} um_startup;

#define UM_STARTUP(runtime_name, open_function)                                                    \
    {.name = (runtime_name), .open = (open_function), .once = PTHREAD_ONCE_INIT}

/* Calls `open` the first time, and gives the same answer ever after, except that a child forked
 * after a success is refused. Cheap enough to call before each use of the runtime. */
um_status um_startup_ensure(um_startup *startup);

#endif
