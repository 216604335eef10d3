#include "core/tensor.h"
#include "moe/checks.h"
#include "unmoat/moe.h"

/* Backward, x and y are their gradients. */
typedef struct {
    const um_tensor *x, *experts;
    const um_quantized *weight;
    const um_tensor *bias, *y;
    bool backward;
} arguments;

static const um_kernel_tables tables = {um_grouped_cpu_kernels, um_grouped_gpu_kernels};

static um_status describe(um_operation *operation, um_grouped_job *job, const arguments *given) {
    const um_tensor *x = given->x, *experts = given->experts;
    const char *x_name = given->backward ? "grad_x" : "x";
    const char *y_name = given->backward ? "grad_y" : "y";
    *job = (um_grouped_job){.backward = given->backward};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    UM_TRY(um_expert_weights_add(operation, "weight", given->weight, &job->weights));
    UM_TRY(um_tensor_check_float(x_name, x));
    UM_TRY(um_tensor_check("experts", experts));
    const bool shares_rows = experts->ndim && x->ndim <= experts->ndim;
    UM_TRY(um_routing_add(operation, experts, shares_rows, given->weight->shape[0], UM_READ,
                          &job->routing));
    job->dtype = x->dtype;
    UM_TRY(um_check_rows(x_name, x, experts, experts->ndim - shares_rows, job->weights.k, 0));
    UM_TRY(um_check_rows(y_name, given->y, experts, experts->ndim, job->weights.n, job->dtype));
    UM_TRY(um_expert_bias_add(operation, "bias", given->bias, given->weight, job->dtype,
                              &job->weights));
    um_operation_add(operation, x_name, x, given->backward ? UM_WRITE : UM_READ,
                     given->backward ? &job->out : &job->in);
    um_operation_add(operation, y_name, given->y, given->backward ? UM_READ : UM_WRITE,
                     given->backward ? &job->in : &job->out);
    return UM_OK;
}

static um_status run(arguments given, const um_call *call) {
    um_operation operation;
    um_grouped_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_run(&operation, call);
}

static um_status make_plan(arguments given, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_grouped_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_plan(&operation, call, plan);
}

um_status um_grouped_linear(const um_tensor *x, const um_tensor *experts,
                            const um_quantized *weight, const um_tensor *bias, const um_tensor *y,
                            const um_call *call) {
    return run((arguments){x, experts, weight, bias, y, false}, call);
}

um_status um_grouped_linear_plan(const um_tensor *x, const um_tensor *experts,
                                 const um_quantized *weight, const um_tensor *bias,
                                 const um_tensor *y, const um_call *call, um_plan *plan) {
    return make_plan((arguments){x, experts, weight, bias, y, false}, call, plan);
}

um_status um_grouped_linear_backward(const um_tensor *grad_y, const um_tensor *experts,
                                     const um_quantized *weight, const um_tensor *grad_x,
                                     const um_call *call) {
    return run((arguments){grad_x, experts, weight, NULL, grad_y, true}, call);
}

um_status um_grouped_linear_backward_plan(const um_tensor *grad_y, const um_tensor *experts,
                                          const um_quantized *weight, const um_tensor *grad_x,
                                          const um_call *call, um_plan *plan) {
    return make_plan((arguments){grad_x, experts, weight, NULL, grad_y, true}, call, plan);
}

const char *um_grouped_linear_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
