/* What the optimizers' kernels are given. */
#ifndef UM_OPTIM_JOB_H
#define UM_OPTIM_JOB_H

#include "device/operation.h"

#include "optim/args.h"

typedef struct {
    um_job job;
    um_step_args args;
    bool quantized;
    um_buffer parameter, gradient, values[3], scales[3], maps[2], update_square;
} um_step_job;

UM_INLINE bool um_step_is_limited(const um_step_job *job) { return job->args.max_update_ratio > 0; }

/* The CPU sums the squares of each span, and then the spans in order. */
enum { UM_NORM_SPAN = 1 << 14 };

um_status um_step_reference(const um_job *base);
um_status um_step_avx2(const um_job *base);
um_status um_step_portable(const um_job *base);

extern const um_kernel um_step_cpu_kernels[], um_step_gpu_kernels[];

#endif
