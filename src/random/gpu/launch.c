#include "random/job.h"

enum { BLOCKS_PER_UNIT = 32, FOURS_ELEMENTS = 4 * UM_RANDOM_THREADS * UM_RANDOM_RUN };

static um_status start(const um_random_job *job, um_launch launch) {
    launch.threads = UM_RANDOM_THREADS;
    launch.args = &job->args;
    launch.args_bytes = sizeof job->args;
    UM_SET_BUFFERS(launch, job->out, job->state.key, job->state.position);
    return um_job_launch(&job->job, &launch);
}

static bool makes_fours(const um_job *job) {
    const um_random_args *args = &((const um_random_job *)job)->args;
    const bool takes_words = !args->wide && args->kind != UM_KERNEL_BITS;
    /* HIP counts a launch's threads in 32 bits. */
    return takes_words && args->stream.algorithm == UM_KERNEL_4X32 && !args->stream.folds &&
           args->count < (int64_t)FOURS_ELEMENTS << 23;
}

static um_status fill_by_fours(const um_job *base) {
    const um_random_job *job = (const um_random_job *)base;
    static const char *const of_floats[2][3] = {
        {"um_random_uniform_f32", "um_random_uniform_f16", "um_random_uniform_bf16"},
        {"um_random_normal_f32", "um_random_normal_f16", "um_random_normal_bf16"}};
    const char *function =
        job->args.kind == UM_KERNEL_BERNOULLI
            ? "um_random_bernoulli"
            : of_floats[job->args.kind == UM_KERNEL_NORMAL][job->args.dtype - UM_F32];
    /* The position may lie within a block of Philox. */
    return start(job, (um_launch){.module = "random",
                                  .function = function,
                                  .blocks = um_ceil_div(job->args.count + 3, FOURS_ELEMENTS)});
}

static um_status fill(const um_job *base) {
    const um_random_job *job = (const um_random_job *)base;
    const um_random_args *args = &job->args;
    const bool doubles = args->dtype == UM_F64;
    const int64_t rounds =
        um_ceil_div(args->count, UM_RANDOM_THREADS << um_draws_shift(&args->stream, args->wide));
    return start(
        job,
        (um_launch){.module = doubles ? "random_f64" : "random",
                    .function = doubles ? "um_random_doubles" : "um_random_any",
                    .blocks = um_min(rounds, (int64_t)base->context->info.units * BLOCKS_PER_UNIT),
                    .shared_bytes = UM_RANDOM_THREADS * UM_BLOCK_WORDS * sizeof(uint32_t)});
}

const um_kernel um_random_gpu_kernels[] = {
    {.name = "philox_fours", .fits = makes_fours, .run = fill_by_fours},
    {.name = "philox_portable", .run = fill},
    {0},
};
