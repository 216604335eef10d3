/* What the kernel tables are made of. A job's variant is a um_multiplier. */
#ifndef UM_MOE_CPU_KERNELS_H
#define UM_MOE_CPU_KERNELS_H

#include "moe/job.h"

um_status um_route_threaded(const um_job *job);

bool um_grouped_cpu_fits(const um_job *job);
bool um_grouped_cpu_suits(const um_job *job);
int64_t um_grouped_cpu_bytes(const um_job *job);
um_status um_grouped_cpu_run(const um_job *base);

bool um_moe_cpu_fits(const um_job *base);
bool um_moe_cpu_suits(const um_job *job);
int64_t um_moe_cpu_bytes(const um_job *job);
um_status um_moe_cpu_run(const um_job *base);

#endif
