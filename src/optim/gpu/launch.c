/* Launches the kernels of kernels/. */
#include "kernel/targets.h"
#include "optim/job.h"

/* With no encoder to build, more blocks even out the units. */
enum { PLAIN_BLOCKS_PER_UNIT = 32 };

static int64_t blocks_for(const um_step_job *job, int64_t most) {
    return um_min(um_max(um_ceil_div(job->args.count, (int64_t)UM_STEP_CHUNK), 1), most);
}

static int32_t norm_sums(const um_step_job *job) {
    return um_step_is_limited(job) ? (int32_t)blocks_for(job, UM_MOST_NORM_SUMS) : 0;
}

static int64_t sums_bytes(const um_job *base) {
    return norm_sums((const um_step_job *)base) * (int64_t)sizeof(um_squares);
}

static um_launch step_launch(const char *module, const char *function, const um_step_args *args) {
    return (um_launch){.module = module,
                       .function = function,
                       .threads = UM_MAP_THREADS,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = sizeof *args};
}

static um_status step_8bit(const um_step_job *job) {
    static const char *const functions[] = {"um_step_8bit_one", "um_step_8bit_two",
                                            "um_step_8bit_three"};
    /* OpenCL compiles on the user's machine, so it has one kernel for all. */
    const bool has_one = UM_TARGET_IS_OPENCL(job->job.context->target);
    um_launch launch = step_launch(
        "step_8bit", has_one ? "um_step_8bit_any" : functions[job->args.states - 1], &job->args);
    launch.blocks =
        blocks_for(job, (int64_t)job->job.context->info.units * UM_STEP_RESIDENT(job->args.states));
    launch.shared_bytes = sizeof(um_step_shared);
    UM_SET_BUFFERS(launch, job->parameter, job->gradient, job->values[0], job->values[1],
                   job->values[2], job->scales[0], job->scales[1], job->scales[2], job->maps[0],
                   job->maps[1]);
    return um_job_launch(&job->job, &launch);
}

static um_status step_32bit(const um_step_job *job) {
    um_step_args args = job->args;
    args.norm_sums = norm_sums(job);
    um_launch launch = step_launch("step_32bit", "um_measure_step", &args);
    launch.blocks = args.norm_sums;
    launch.shared_bytes = sizeof(um_squares[UM_MAP_THREADS]);
    UM_SET_BUFFERS(launch, job->parameter, job->gradient, job->values[0], job->values[1],
                   job->values[2], args.norm_sums ? job->job.workspace : (um_buffer){0},
                   job->update_square);
    UM_TRY(um_job_launch(&job->job, &launch));
    launch.function = "um_step_32bit";
    launch.blocks = blocks_for(job, (int64_t)job->job.context->info.units * PLAIN_BLOCKS_PER_UNIT);
    return um_job_launch(&job->job, &launch);
}

static um_status step(const um_job *base) {
    const um_step_job *job = (const um_step_job *)base;
    return job->quantized ? step_8bit(job) : step_32bit(job);
}

const um_kernel um_step_gpu_kernels[] = {
    {.name = "step_portable", .workspace = sums_bytes, .run = step},
    {0},
};
