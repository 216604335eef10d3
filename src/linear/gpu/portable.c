/* Launches the kernels of linear_portable.c. */
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/linear_args.h"

static um_status launch_portable(const um_linear_job *job, um_launch launch) {
    um_linear_args args = {
        um_packed_describe(&job->weight), job->m, job->n, job->k, job->dtype, job->backward};
    launch.module = "linear_portable";
    launch.overlaps = true;
    launch.args = &args;
    launch.args_bytes = sizeof args;
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&job->weight), job->in, job->bias, job->out);
    return um_job_launch(&job->job, &launch);
}

bool um_linear_rows_fits(const um_job *job) {
    return !um_as_linear(job)->backward && um_as_linear(job)->k % 8 == 0 &&
           !um_format_is_microscaled(um_as_linear(job)->weight.format);
}

um_status um_linear_rows_run(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    return launch_portable(
        job, (um_launch){
                 .function = job->m == 1 ? "um_linear_q4_rows_m1" : "um_linear_q4_rows_m4",
                 .blocks = um_ceil_div(job->n, UM_ROWS_ROWS) * um_ceil_div(job->m, UM_ROWS_TOKENS),
                 .threads = UM_ROWS_THREADS,
                 .shared_bytes = sizeof(um_rows_shared),
             });
}
