/* The GPU kernels of this family, for the rows of table.c. */
#ifndef UM_MOE_GPU_LAUNCH_H
#define UM_MOE_GPU_LAUNCH_H

#include "linear/gpu/persistent.h"
#include "moe/job.h"

um_status um_route_run(const um_job *base);

/* The job's variant is the um_persistent_kernel that does the products. */
bool um_grouped_fits(const um_job *base);
int64_t um_grouped_workspace(const um_job *base);
um_status um_grouped_run(const um_job *base);

bool um_moe_fits(const um_job *base);
int64_t um_moe_workspace(const um_job *base);
um_status um_moe_run(const um_job *base);

#endif
