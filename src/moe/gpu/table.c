/* Which GPU kernel serves which call. Most rows name the persistent kernel of their products. */
#include "moe/gpu/launch.h"

const um_kernel um_route_gpu_kernels[] = {
    {.name = "portable", .run = um_route_run},
    {0},
};

static um_status grouped_portable(const um_job *job) {
    return um_grouped_run(job, &um_persistent_portable);
}

const um_kernel um_grouped_gpu_kernels[] = {
    {.name = "q4_tiled", .workspace = um_grouped_workspace, .run = grouped_portable},
    {0},
};

static um_status moe_portable(const um_job *job) {
    return um_moe_run(job, &um_persistent_portable);
}

const um_kernel um_moe_gpu_kernels[] = {
    {.name = "q4_tiled", .workspace = um_moe_workspace, .run = moe_portable},
    {0},
};
