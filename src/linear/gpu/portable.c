/* Launches the kernels of linear_portable.c. */
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/linear_args.h"

bool um_linear_rows_fits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    if (um_format_is_microscaled(job->weight.format) && job->k > UM_ROWS_MOST_MICROSCALED_K)
        return false;
    return !job->backward && job->k % 8 == 0;
}

static const char *rows_function(const um_linear_job *job) {
    if (um_format_bits(job->weight.format) == 8)
        return job->m == 1 ? "um_linear_mx8_rows_m1" : "um_linear_mx8_rows_m4";
    if (um_format_is_microscaled(job->weight.format))
        return job->m == 1 ? "um_linear_mx4_rows_m1" : "um_linear_mx4_rows_m4";
    return job->m == 1 ? "um_linear_q4_rows_m1" : "um_linear_q4_rows_m4";
}

um_status um_linear_rows_run(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    const um_linear_args args = {
        um_packed_describe(&job->weight), job->m, job->n, job->k, job->dtype, 0};
    um_launch launch = {
        .module = "linear_portable",
        .function = rows_function(job),
        .blocks = um_ceil_div(job->n, UM_ROWS_ROWS) * um_ceil_div(job->m, UM_ROWS_TOKENS),
        .threads = UM_ROWS_THREADS,
        .shared_bytes = sizeof(um_rows_shared),
        .overlaps = true,
        .args = &args,
        .args_bytes = sizeof args,
    };
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(&job->weight), job->in, job->bias, job->out);
    return um_job_launch(base, &launch);
}
