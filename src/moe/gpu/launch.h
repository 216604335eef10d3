/* The GPU kernels of this family, for the rows of table.c. */
#ifndef UM_MOE_GPU_LAUNCH_H
#define UM_MOE_GPU_LAUNCH_H

#include "linear/gpu/persistent.h"
#include "moe/job.h"

um_status um_route_run(const um_job *base);

/* The workspace is the same whichever persistent kernel does the products. */
bool um_grouped_fits(const um_job *base, const um_persistent_kernel *kernel);
int64_t um_grouped_workspace(const um_job *base);
um_status um_grouped_run(const um_job *base, const um_persistent_kernel *kernel);

bool um_moe_fits(const um_job *base, const um_persistent_kernel *kernel);
int64_t um_moe_workspace(const um_job *base);
um_status um_moe_run(const um_job *base, const um_persistent_kernel *kernel);

UM_INLINE bool um_persistent_fits(const um_persistent_kernel *kernel,
                                  const um_listed_product *product) {
    return !kernel->fits || kernel->fits(product);
}

#endif
