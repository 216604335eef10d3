#include "unmoat/optim.h"

#include <inttypes.h>

#include "core/scalars.h"
#include "core/tensor.h"
#include "optim/job.h"
#include "optim/rule.h"

_Static_assert((int)UM_RULE_ADAM == UM_ADAM && (int)UM_RULE_ADAGRAD == UM_ADAGRAD &&
                   UM_STATE_BLOCK == UM_OPTIMIZER_BLOCK,
               "kernels have their own names for these");

static const um_kernel_tables tables = {um_step_cpu_kernels, um_step_gpu_kernels};
static const char *const value_names[] = {"state.values[0]", "state.values[1]", "state.values[2]"};
static const char *const scale_names[] = {"state.scales[0]", "state.scales[1]", "state.scales[2]"};
static const char *const map_names[] = {"state.maps[0]", "state.maps[1]"};

static um_status check_range(const char *name, float value, float least, float most) {
    if (!isfinite(value))
        return um_fail(UM_INVALID, "%s=%g is not finite", name, value);
    if (value < least || value > most)
        return um_fail(UM_INVALID, "%s=%g is %s %g", name, value, value < least ? "below" : "above",
                       value < least ? least : most);
    return UM_OK;
}

static um_status check_optimizer(const um_optimizer *o) {
    UM_TRY(um_check_struct("optimizer", o, sizeof *o));
    if (o->flags & ~(uint32_t)(UM_OPTIMIZER_SKIP_ZEROS | UM_OPTIMIZER_GIVEN_NORM) || o->reserved)
        return um_fail(UM_INVALID, "optimizer.flags=%#x or reserved=%#x has unknown bits", o->flags,
                       o->reserved);
    if (o->rule < UM_ADAM || o->rule > UM_ADAGRAD)
        return um_fail(UM_INVALID, "rule=%d is not an um_optimizer_rule", o->rule);
    if (o->step < 1)
        return um_fail(UM_INVALID, "step=%" PRId64 " is below 1", o->step);
    UM_TRY(check_range("lr", o->lr, -INFINITY, INFINITY));
    UM_TRY(check_range("beta1", o->beta1, 0, 1));
    UM_TRY(check_range("beta2", o->beta2, 0, 1));
    UM_TRY(check_range("beta3", o->beta3, 0, 1));
    if (um_rule_states(o->rule) > 1 && (o->beta1 == 1 || o->beta2 == 1))
        return um_fail(UM_INVALID, "beta1=%g and beta2=%g must be below 1 in f32, for this rule",
                       o->beta1, o->beta2);
    UM_TRY(check_range("alpha", o->alpha, -INFINITY, INFINITY));
    UM_TRY(check_range("eps", o->eps, 0, INFINITY));
    UM_TRY(check_range("weight_decay", o->weight_decay, 0, INFINITY));
    UM_TRY(check_range("gradient_scale", o->gradient_scale, -INFINITY, INFINITY));
    UM_TRY(check_range("max_update_ratio", o->max_update_ratio, 0, INFINITY));
    /* A run that has diverged has a norm that is not finite, which limits nothing. */
    if (o->parameter_norm < 0)
        return um_fail(UM_INVALID, "parameter_norm=%g is below 0", o->parameter_norm);
    return UM_OK;
}

static um_status check_part(const char *name, const um_tensor *tensor, bool wanted, int32_t dtype,
                            int64_t count, const char *why) {
    if (wanted)
        return um_tensor_check_holds(name, tensor, dtype, count, why);
    if (um_tensor_present(tensor))
        return um_fail(UM_INVALID, "%s is given, but this rule and width of state have none", name);
    return UM_OK;
}

static um_status check_state(const um_optimizer_state *state, int states, int64_t count) {
    UM_TRY(um_check_struct("state", state, sizeof *state));
    if (state->flags)
        return um_fail(UM_INVALID, "state.flags=%#x has unknown bits", state->flags);
    UM_TRY(um_tensor_check(value_names[0], &state->values[0]));
    const int32_t dtype = state->values[0].dtype;
    if (dtype != UM_F32 && dtype != UM_U8)
        return um_fail(UM_INVALID, "%s has dtype %s; it must be f32 or u8", value_names[0],
                       um_dtype_name(dtype));
    const int quantized = dtype == UM_U8 ? states : 0;
    for (int s = 0; s < 3; s++) {
        UM_TRY(check_part(value_names[s], &state->values[s], s < states, dtype, count,
                          "one for each of the parameter's"));
        UM_TRY(check_part(scale_names[s], &state->scales[s], s < quantized, UM_F32,
                          um_ceil_div(count, UM_OPTIMIZER_BLOCK), "one for each block of 256"));
    }
    for (int s = 0; s < 2; s++)
        UM_TRY(check_part(map_names[s], &state->maps[s], s < quantized, UM_F32, 256,
                          "one for each code"));
    return UM_OK;
}

static um_step_args factors(const um_optimizer *o, const um_tensor *parameter) {
    um_step_args args = {
        .count = um_tensor_elements(parameter),
        .rule = o->rule,
        .dtype = parameter->dtype,
        .states = um_rule_states(o->rule),
        .skips_zeros = (o->flags & UM_OPTIMIZER_SKIP_ZEROS) != 0,
        .lr = o->lr,
        .gradient_scale = o->gradient_scale,
        .eps = o->eps,
        .alpha = o->alpha,
        .keep = {o->rule == UM_LION ? o->beta2 : o->beta1, o->beta2, o->beta3},
        .sign_keep = o->beta1,
        .sign_take = 1 - o->beta1,
        .gradient_decay = o->weight_decay,
        .parameter_decay = 1 - o->lr * o->weight_decay,
        .max_update_ratio = o->max_update_ratio,
        .parameter_norm = o->flags & UM_OPTIMIZER_GIVEN_NORM ? o->parameter_norm : -1,
    };
    for (int s = 0; s < 3; s++)
        args.take[s] = 1 - args.keep[s];
    if (o->rule == UM_ADAGRAD)
        args.keep[0] = args.take[0] = 1;
    if (o->rule == UM_MOMENTUM && o->step == 1)
        args.keep[0] = 0;
    if (args.states > 1) {
        args.unbias_mean = (float)(1 / (1 - pow(o->beta1, (double)o->step)));
        args.unbias_root = (float)(1 / sqrt(1 - pow(o->beta2, (double)o->step)));
    }
    return args;
}

static um_status describe(um_operation *operation, um_step_job *job, const um_optimizer *optimizer,
                          const um_tensor *parameter, const um_tensor *gradient,
                          const um_optimizer_state *state, const um_tensor *update_square) {
    UM_TRY(check_optimizer(optimizer));
    UM_TRY(um_tensor_check_float("parameter", parameter));
    const int64_t count = um_tensor_elements(parameter);
    UM_TRY(um_tensor_check_holds("gradient", gradient, parameter->dtype, count,
                                 "one for each of the parameter's"));
    UM_TRY(check_state(state, um_rule_states(optimizer->rule), count));
    if (um_tensor_present(update_square))
        UM_TRY(um_tensor_check_holds("update_square", update_square, UM_F32, 1, "as it is a sum"));
    *job = (um_step_job){.args = factors(optimizer, parameter),
                         .quantized = state->values[0].dtype == UM_U8};
    if (job->quantized && um_step_is_limited(job))
        return um_fail(UM_INVALID, "max_update_ratio=%g needs f32 state, and this is u8",
                       optimizer->max_update_ratio);

    const uint32_t in_out = UM_READ | UM_WRITE;
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, "parameter", parameter, in_out, &job->parameter);
    um_operation_add(operation, "gradient", gradient, UM_READ, &job->gradient);
    for (int s = 0; s < 3; s++) {
        um_operation_add(operation, value_names[s], &state->values[s], in_out, &job->values[s]);
        um_operation_add(operation, scale_names[s], &state->scales[s], in_out | UM_NARROW,
                         &job->scales[s]);
    }
    for (int s = 0; s < 2; s++)
        um_operation_add(operation, map_names[s], &state->maps[s], UM_READ | UM_NARROW,
                         &job->maps[s]);
    if (um_step_is_limited(job))
        um_operation_add(operation, "update_square", update_square, UM_WRITE | UM_NARROW,
                         &job->update_square);
    return UM_OK;
}

um_status um_optimizer_step(const um_optimizer *optimizer, const um_tensor *parameter,
                            const um_tensor *gradient, const um_optimizer_state *state,
                            const um_tensor *update_square, const um_call *call) {
    um_operation operation;
    um_step_job job;
    UM_TRY(describe(&operation, &job, optimizer, parameter, gradient, state, update_square));
    return um_operation_run(&operation, call);
}

um_status um_optimizer_step_plan(const um_optimizer *optimizer, const um_tensor *parameter,
                                 const um_tensor *gradient, const um_optimizer_state *state,
                                 const um_tensor *update_square, const um_call *call,
                                 um_plan *plan) {
    um_operation operation;
    um_step_job job;
    UM_TRY(describe(&operation, &job, optimizer, parameter, gradient, state, update_square));
    return um_operation_plan(&operation, call, plan);
}

const char *um_optimizer_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
