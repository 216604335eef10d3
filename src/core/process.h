/* What bounds this process's use of threads. */
#ifndef UM_CORE_PROCESS_H
#define UM_CORE_PROCESS_H

#include "core/base.h"

typedef struct {
    int32_t cpus_present;  /* in the machine */
    int32_t cpus_allowed;  /* by affinity */
    int32_t cpu_quota;     /* by cgroups, rounded up; INT32_MAX for none */
    int32_t threads_asked; /* by UNMOAT_THREADS; 0 for not asked */
    bool forked;           /* and has not called exec since */
} um_process;

/* Read on first use, and again in a forked child. */
um_process um_process_get(void);

/* The tightest quota, in CPUs, over the cgroups that the file `membership` lists and their
 * ancestors under the folder `root`. */
int32_t um_cgroup_quota(const char *membership, const char *root);

#endif
