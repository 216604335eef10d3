/* Launches the kernels of kernels/convert.c. */
#include "quant/convert_job.h"

#include "quant/gpu/kernels/convert_args.h"

static um_launch convert_launch(const char *function, int64_t blocks, const void *args,
                                int32_t args_bytes) {
    return (um_launch){.module = "convert",
                       .function = function,
                       .blocks = blocks,
                       .threads = UM_CONVERT_THREADS,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = args_bytes};
}

static um_status cast(const um_job *base) {
    const um_cast_job *job = (const um_cast_job *)base;
    const um_cast_args args = {job->count, job->source_dtype, job->out_dtype};
    um_launch launch = convert_launch(
        "um_cast_float4", um_ceil_div(job->count, (int64_t)UM_CAST_CHUNK), &args, sizeof args);
    UM_SET_BUFFERS(launch, job->source, job->out);
    return um_job_launch(base, &launch);
}

static um_status swizzle(const um_job *base) {
    const um_swizzle_job *job = (const um_swizzle_job *)base;
    const um_swizzle_args args = {.grid = job->grid,
                                  .words = job->matrices * um_scale_matrix_bytes(&job->grid) / 4,
                                  .undoes = job->undoes};
    um_launch launch = convert_launch(
        "um_swizzle_cdna4", um_ceil_div(args.words, UM_CONVERT_THREADS), &args, sizeof args);
    UM_SET_BUFFERS(launch, job->plain, job->swizzled);
    return um_job_launch(base, &launch);
}

const um_kernel um_cast_gpu_kernels[] = {
    {.name = "portable", .run = cast},
    {0},
};

const um_kernel um_swizzle_gpu_kernels[] = {
    {.name = "copy", .fits = um_swizzle_is_copy, .run = um_swizzle_copy},
    {.name = "cdna4_portable", .fits = um_swizzle_is_cdna4, .run = swizzle},
    {0},
};
