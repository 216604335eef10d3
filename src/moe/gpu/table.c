#include "moe/job.h"

const um_kernel um_route_gpu_kernels[] = {{0}};
const um_kernel um_grouped_gpu_kernels[] = {{0}};
const um_kernel um_moe_gpu_kernels[] = {{0}};
