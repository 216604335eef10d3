/* A decoder's steps on a GPU. Their launches overlap those of the products around them. */
#include "decoder/job.h"

static um_status run(const um_job *base) {
    const um_decoder_job *job = (const um_decoder_job *)base;
    um_decoder_args args = job->args;
    const int64_t row_items = job->step == UM_STEP_ROTATE ? args.width / 2 : args.width;
    args.run = row_items % 8 ? 1 : 8;
    um_launch launch = {.module = "decoder_steps",
                        .blocks = um_ceil_div(args.rows * row_items / args.run, UM_DECODER_THREADS),
                        .threads = UM_DECODER_THREADS,
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    if (job->step == UM_STEP_NORM) {
        launch.function = "um_normalise_rows";
        launch.blocks = args.rows;
        launch.shared_bytes = UM_DECODER_THREADS * sizeof(float);
        UM_SET_BUFFERS(launch, job->in, job->residual, job->weight, job->out);
    } else if (job->step == UM_STEP_GATE) {
        launch.function = "um_gate_rows";
        UM_SET_BUFFERS(launch, job->in, job->out);
    } else {
        launch.function = "um_rotate_rows";
        UM_SET_BUFFERS(launch, job->in, job->positions, job->cos, job->sin, job->out, job->keys,
                       job->values);
    }
    return um_job_launch(base, &launch);
}

const um_kernel um_decoder_gpu_kernels[] = {
    {.name = "steps_portable", .run = run},
    {0},
};
