#include "unmoat/linear.h"

#include <inttypes.h>
#include <string.h>

#include "core/tensor.h"
#include "linear/job.h"

typedef struct {
    const um_tensor *in, *bias, *out;
    const um_quantized *weight;
    bool backward;
} arguments;

static const um_kernel_tables tables = {um_linear_cpu_kernels, um_linear_gpu_kernels};

static const char *in_name(const arguments *given) { return given->backward ? "grad_y" : "x"; }
static const char *out_name(const arguments *given) { return given->backward ? "grad_x" : "y"; }

static um_status check_shapes(const arguments *given) {
    const um_quantized *weight = given->weight;
    const um_tensor *in = given->in;
    if (weight->ndim != 2)
        return um_fail(UM_INVALID, "weight has shape %s; it must have two dimensions, [n, k]",
                       um_shape_describe(weight->ndim, weight->shape).text);
    UM_TRY(um_tensor_check_float(in_name(given), in));
    int64_t summed = weight->shape[given->backward ? 0 : 1];
    if (in->ndim == 0 || in->shape[in->ndim - 1] != summed)
        return um_fail(UM_INVALID,
                       "%s has shape %s; for a weight of shape %s it must end in %" PRId64,
                       in_name(given), um_shape_describe(in->ndim, in->shape).text,
                       um_shape_describe(2, weight->shape).text, summed);

    int64_t out_shape[UM_MAX_DIMS];
    memcpy(out_shape, in->shape, sizeof out_shape);
    out_shape[in->ndim - 1] = weight->shape[given->backward ? 1 : 0];
    UM_TRY(
        um_tensor_check_like(out_name(given), given->out, in_name(given), in, in->ndim, out_shape));
    if (um_tensor_present(given->bias))
        UM_TRY(um_tensor_check_like("bias", given->bias, in_name(given), in, 1, weight->shape));
    return UM_OK;
}

static um_status describe(um_operation *operation, um_linear_job *job, const arguments *given) {
    *job = (um_linear_job){.backward = given->backward};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    UM_TRY(um_packed_add(operation, given->weight, UM_READ, UM_READ, &job->weight));
    UM_TRY(check_shapes(given));
    job->m = um_shape_elements(given->in->ndim - 1, given->in->shape);
    job->n = given->weight->shape[0];
    job->k = given->weight->shape[1];
    job->dtype = given->in->dtype;
    um_operation_add(operation, in_name(given), given->in, UM_READ, &job->in);
    um_operation_add(operation, "bias", given->bias, UM_READ, &job->bias);
    um_operation_add(operation, out_name(given), given->out, UM_WRITE, &job->out);
    return UM_OK;
}

static um_status run(arguments given, const um_call *call) {
    um_operation operation;
    um_linear_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_run(&operation, call);
}

static um_status make_plan(arguments given, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_linear_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_plan(&operation, call, plan);
}

um_status um_linear(const um_tensor *x, const um_quantized *weight, const um_tensor *bias,
                    const um_tensor *y, const um_call *call) {
    return run((arguments){.in = x, .bias = bias, .out = y, .weight = weight}, call);
}

um_status um_linear_plan(const um_tensor *x, const um_quantized *weight, const um_tensor *bias,
                         const um_tensor *y, const um_call *call, um_plan *plan) {
    return make_plan((arguments){.in = x, .bias = bias, .out = y, .weight = weight}, call, plan);
}

um_status um_linear_backward(const um_tensor *grad_y, const um_quantized *weight,
                             const um_tensor *grad_x, const um_call *call) {
    return run((arguments){.in = grad_y, .out = grad_x, .weight = weight, .backward = true}, call);
}

um_status um_linear_backward_plan(const um_tensor *grad_y, const um_quantized *weight,
                                  const um_tensor *grad_x, const um_call *call, um_plan *plan) {
    return make_plan((arguments){.in = grad_y, .out = grad_x, .weight = weight, .backward = true},
                     call, plan);
}

const char *um_linear_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
