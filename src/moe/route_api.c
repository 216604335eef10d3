#include <inttypes.h>

#include "core/tensor.h"
#include "moe/checks.h"
#include "unmoat/moe.h"

typedef struct {
    const um_tensor *logits, *experts, *gammas, *grad_gammas;
    bool backward;
} arguments;

static const um_kernel_tables tables = {um_route_cpu_kernels, um_route_gpu_kernels};

static um_status describe(um_operation *operation, um_route_job *job, const arguments *given) {
    const um_tensor *logits = given->logits, *experts = given->experts;
    const char *name = given->backward ? "grad_logits" : "logits";
    const uint32_t choice_access = given->backward ? UM_READ : UM_WRITE;
    *job = (um_route_job){.backward = given->backward};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    UM_TRY(um_tensor_check_float(name, logits));
    if (!logits->ndim)
        return um_fail(UM_INVALID, "%s has shape []; it must end in the number of experts", name);
    const int64_t count = logits->shape[logits->ndim - 1];
    UM_TRY(um_routing_add(operation, experts, true, count, choice_access, &job->routing));
    const int64_t top_k = job->routing.top_k;
    if (top_k > count)
        return um_fail(UM_INVALID, "top_k=%" PRId64 " is more than the %" PRId64 " experts of %s",
                       top_k, count, name);
    UM_TRY(um_check_rows(name, logits, experts, experts->ndim - 1, count, 0));
    UM_TRY(um_check_rows("gammas", given->gammas, experts, experts->ndim - 1, top_k, 0));
    job->logit_dtype = logits->dtype;
    job->gamma_dtype = given->gammas->dtype;
    if (given->backward)
        UM_TRY(um_check_rows("grad_gammas", given->grad_gammas, experts, experts->ndim - 1, top_k,
                             job->gamma_dtype));
    um_operation_add(operation, name, logits, (given->backward ? UM_WRITE : UM_READ) | UM_NARROW,
                     &job->logits);
    um_operation_add(operation, "gammas", given->gammas, choice_access | UM_NARROW, &job->gammas);
    um_operation_add(operation, "grad_gammas", given->grad_gammas, UM_READ | UM_NARROW,
                     &job->grad_gammas);
    return UM_OK;
}

static um_status run(arguments given, const um_call *call) {
    um_operation operation;
    um_route_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_run(&operation, call);
}

static um_status make_plan(arguments given, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_route_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_plan(&operation, call, plan);
}

um_status um_route(const um_tensor *logits, const um_tensor *experts, const um_tensor *gammas,
                   const um_call *call) {
    return run((arguments){logits, experts, gammas, NULL, false}, call);
}

um_status um_route_plan(const um_tensor *logits, const um_tensor *experts, const um_tensor *gammas,
                        const um_call *call, um_plan *plan) {
    return make_plan((arguments){logits, experts, gammas, NULL, false}, call, plan);
}

um_status um_route_backward(const um_tensor *grad_gammas, const um_tensor *experts,
                            const um_tensor *gammas, const um_tensor *grad_logits,
                            const um_call *call) {
    return run((arguments){grad_logits, experts, gammas, grad_gammas, true}, call);
}

um_status um_route_backward_plan(const um_tensor *grad_gammas, const um_tensor *experts,
                                 const um_tensor *gammas, const um_tensor *grad_logits,
                                 const um_call *call, um_plan *plan) {
    return make_plan((arguments){grad_logits, experts, gammas, grad_gammas, true}, call, plan);
}

const char *um_route_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
