#include "moe/gpu/launch.h"
#include "moe/gpu/sorted.h"

um_status um_route_run(const um_job *base) {
    const um_route_job *job = (const um_route_job *)base;
    const um_route_args args = {um_routing_describe(&job->routing), job->logit_dtype,
                                job->gamma_dtype};
    um_launch launch = {
        .module = "route",
        .function = job->backward ? "um_route_gradient" : "um_route_tokens",
        .blocks = um_ceil_div(job->routing.tokens, UM_MOE_THREADS / UM_ROUTE_TOKEN_THREADS),
        .threads = UM_MOE_THREADS,
        .shared_bytes = sizeof(um_route_shared),
        .overlaps = true,
        .args = &args,
        .args_bytes = sizeof args,
    };
    if (job->backward)
        UM_SET_BUFFERS(launch, job->logits, job->routing.ids, job->gammas, job->grad_gammas);
    else
        UM_SET_BUFFERS(launch, job->logits, job->routing.ids, job->gammas);
    return um_job_launch(base, &launch);
}
