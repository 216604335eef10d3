#include "optim/job.h"

static int64_t sums_bytes(const um_job *base) {
    const um_step_job *job = (const um_step_job *)base;
    if (!um_step_is_limited(job))
        return 0;
    return um_ceil_div(job->args.count, UM_NORM_SPAN) * (int64_t)sizeof(um_squares);
}

const um_kernel um_step_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "step_avx2", .needs = UM_AVX2, .workspace = sums_bytes, .run = um_step_avx2},
#endif
    {.name = "step_portable", .workspace = sums_bytes, .run = um_step_portable},
    {.name = "reference", .run = um_step_reference},
    {0},
};
