/* What the kernels of `linear` are given. */
#ifndef UM_LINEAR_JOB_H
#define UM_LINEAR_JOB_H

#include "quant/job.h"

/* Forward:  out[m, n] = in[m, k] * weight[n, k]^T + bias[n].
 * Backward: out[m, k] = in[m, n] * weight[n, k].
 * The size that is summed over may be 0. */
typedef struct {
    um_job job;
    int64_t m, n, k;
    int32_t dtype;
    bool backward;
    um_packed weight;
    um_buffer in, out;
    um_buffer bias; /* may be NULL */
} um_linear_job;

extern const um_kernel um_linear_cpu_kernels[], um_linear_gpu_kernels[];

#endif
