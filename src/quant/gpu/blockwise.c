/* Launches the kernels of kernels/blockwise.c. */
#include "quant/blockwise_job.h"

static um_status code_blocks(const um_job *base) {
    const um_blockwise_job *job = (const um_blockwise_job *)base;
    const int64_t chunks = um_ceil_div(job->args.count, UM_BLOCKWISE_CHUNK);
    um_launch launch = {.module = "blockwise",
                        .threads = UM_MAP_THREADS,
                        .overlaps = true,
                        .args = &job->args,
                        .args_bytes = sizeof job->args};
    if (job->decodes) {
        launch.function = "um_decode_blockwise";
        launch.blocks = chunks;
        launch.shared_bytes = sizeof(float[256]);
        UM_SET_BUFFERS(launch, job->codes, job->scales, job->map, job->values);
    } else {
        launch.function = "um_encode_blockwise";
        launch.blocks = um_min(chunks, (int64_t)base->context->info.units * UM_MAP_RESIDENT);
        launch.shared_bytes = sizeof(um_blockwise_shared);
        UM_SET_BUFFERS(launch, job->values, job->map, job->codes, job->scales, job->non_finite);
    }
    return um_job_launch(base, &launch);
}

const um_kernel um_blockwise_gpu_kernels[] = {
    {.name = "blockwise_portable", .run = code_blocks},
    {0},
};
