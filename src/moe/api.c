#include "unmoat/moe.h"

#include <math.h>

#include "core/tensor.h"
#include "moe/checks.h"

typedef struct {
    const um_tensor *x, *experts, *gammas;
    const um_moe_layer *layer;
    const um_tensor *out, *grad_y, *grad_gammas;
    bool backward;
} arguments;

static const um_kernel_tables tables = {um_moe_cpu_kernels, um_moe_gpu_kernels};

static um_status describe_gating(const um_moe_layer *layer, um_gating *gating) {
    if (layer->activation == UM_GATED_SILU) {
        if (layer->alpha != 0 || layer->limit != 0)
            return um_fail(UM_INVALID, "alpha and limit belong to the clamped SwiGLU alone");
        *gating = (um_gating){.alpha = 1, .limit = INFINITY};
        return UM_OK;
    }
    if (layer->activation != UM_CLAMPED_SWIGLU)
        return um_fail(UM_INVALID, "activation=%d is not a um_activation", layer->activation);
    if (!isfinite(layer->alpha))
        return um_fail(UM_INVALID, "alpha=%g is not finite", layer->alpha);
    if (!(layer->limit >= 0))
        return um_fail(UM_INVALID, "limit=%g is not positive", layer->limit);
    *gating = (um_gating){.alpha = layer->alpha != 0 ? layer->alpha : 1.702f,
                          .limit = layer->limit != 0 ? layer->limit : 7,
                          .up_offset = 1,
                          .interleaved = true};
    return UM_OK;
}

static um_status describe_layer(um_operation *operation, um_moe_job *job,
                                const um_moe_layer *layer) {
    UM_TRY(um_check_struct("layer", layer, sizeof *layer));
    UM_TRY(describe_gating(layer, &job->gating));
    UM_TRY(um_expert_weights_add(operation, "gate_up", layer->gate_up, &job->gate_up));
    UM_TRY(um_expert_weights_add(operation, "down", layer->down, &job->down));
    job->hidden = job->down.n;
    job->inner = job->down.k;
    if (layer->gate_up->shape[0] != layer->down->shape[0] || job->gate_up.n != 2 * job->inner ||
        job->gate_up.k != job->hidden)
        return um_fail(UM_INVALID,
                       "gate_up has shape %s and down has shape %s; they must be "
                       "[experts, 2 * inner, hidden] and [experts, hidden, inner]",
                       um_shape_describe(3, layer->gate_up->shape).text,
                       um_shape_describe(3, layer->down->shape).text);
    UM_TRY(um_expert_bias_add(operation, "gate_up_bias", &layer->gate_up_bias, layer->gate_up,
                              job->dtype, &job->gate_up));
    return um_expert_bias_add(operation, "down_bias", &layer->down_bias, layer->down, job->dtype,
                              &job->down);
}

static um_status add_tokens(um_operation *operation, const um_moe_job *job, const char *name,
                            const um_tensor *tensor, const um_tensor *experts, uint32_t access,
                            um_buffer *buffer) {
    UM_TRY(um_check_rows(name, tensor, experts, experts->ndim - 1, job->hidden, job->dtype));
    um_operation_add(operation, name, tensor, access, buffer);
    return UM_OK;
}

static um_status add_gammas(um_operation *operation, const char *name, const um_tensor *tensor,
                            const um_tensor *experts, uint32_t access, int32_t *dtype,
                            um_buffer *buffer) {
    if (!um_tensor_present(tensor))
        return UM_OK;
    const int32_t last = experts->ndim - 1;
    UM_TRY(um_check_rows(name, tensor, experts, last, experts->shape[last], 0));
    *dtype = tensor->dtype;
    um_operation_add(operation, name, tensor, access | UM_NARROW, buffer);
    return UM_OK;
}

static um_status describe(um_operation *operation, um_moe_job *job, const arguments *given) {
    const um_tensor *experts = given->experts;
    *job = (um_moe_job){.backward = given->backward};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    UM_TRY(um_tensor_check_float("x", given->x));
    job->dtype = given->x->dtype;
    UM_TRY(describe_layer(operation, job, given->layer));
    UM_TRY(um_routing_add(operation, experts, true, given->layer->down->shape[0], UM_READ,
                          &job->routing));
    UM_TRY(add_tokens(operation, job, "x", given->x, experts, UM_READ, &job->x));
    UM_TRY(add_gammas(operation, "gammas", given->gammas, experts, UM_READ, &job->gamma_dtype,
                      &job->gammas));
    UM_TRY(add_tokens(operation, job, given->backward ? "grad_x" : "y", given->out, experts,
                      UM_WRITE, &job->out));
    if (!given->backward)
        return UM_OK;
    UM_TRY(add_tokens(operation, job, "grad_y", given->grad_y, experts, UM_READ, &job->grad_y));
    return add_gammas(operation, "grad_gammas", given->grad_gammas, experts, UM_WRITE,
                      &job->grad_gamma_dtype, &job->grad_gammas);
}

static um_status run(arguments given, const um_call *call) {
    um_operation operation;
    um_moe_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_run(&operation, call);
}

static um_status make_plan(arguments given, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_moe_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_plan(&operation, call, plan);
}

um_status um_moe(const um_tensor *x, const um_tensor *experts, const um_tensor *gammas,
                 const um_moe_layer *layer, const um_tensor *y, const um_call *call) {
    return run((arguments){x, experts, gammas, layer, y, NULL, NULL, false}, call);
}

um_status um_moe_plan(const um_tensor *x, const um_tensor *experts, const um_tensor *gammas,
                      const um_moe_layer *layer, const um_tensor *y, const um_call *call,
                      um_plan *plan) {
    return make_plan((arguments){x, experts, gammas, layer, y, NULL, NULL, false}, call, plan);
}

um_status um_moe_backward(const um_tensor *grad_y, const um_tensor *x, const um_tensor *experts,
                          const um_tensor *gammas, const um_moe_layer *layer,
                          const um_tensor *grad_x, const um_tensor *grad_gammas,
                          const um_call *call) {
    return run((arguments){x, experts, gammas, layer, grad_x, grad_y, grad_gammas, true}, call);
}

um_status um_moe_backward_plan(const um_tensor *grad_y, const um_tensor *x,
                               const um_tensor *experts, const um_tensor *gammas,
                               const um_moe_layer *layer, const um_tensor *grad_x,
                               const um_tensor *grad_gammas, const um_call *call, um_plan *plan) {
    return make_plan((arguments){x, experts, gammas, layer, grad_x, grad_y, grad_gammas, true},
                     call, plan);
}

const char *um_moe_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
