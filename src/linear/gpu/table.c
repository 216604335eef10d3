#include "linear/job.h"
const um_kernel um_linear_gpu_kernels[] = {{0}};
