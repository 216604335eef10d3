/* A thread's run of eight elements, for either width of state. */
#ifndef UM_OPTIM_KERNELS_RUN_H
#define UM_OPTIM_KERNELS_RUN_H

#include "quant/gpu/kernels/blockwise.h"

#include "optim/rule.h"

typedef struct {
    float parameter[8], gradient[8], states[3][8], update[8], late_decay[8];
} um_run;

UM_INLINE void um_load_both(const UM_GLOBAL uint8_t *parameter, const UM_GLOBAL uint8_t *gradient,
                            int dtype, int64_t first, int left, um_run *run) {
    um_load_run(parameter, dtype, first, left, run->parameter);
    um_load_run(gradient, dtype, first, left, run->gradient);
}

/* With a constant dtype no branch parts the loads. OpenCL would be slow to compile the copies. */
UM_INLINE void um_load_inputs(const UM_GLOBAL uint8_t *parameter, const UM_GLOBAL uint8_t *gradient,
                              int dtype, int64_t first, int left, um_run *run) {
    if (left < 8 || !UM_COPIES_BARRIERS)
        um_load_both(parameter, gradient, dtype, first, left, run);
    else if (dtype == UM_KERNEL_BF16)
        um_load_both(parameter, gradient, UM_KERNEL_BF16, first, 8, run);
    else if (dtype == UM_KERNEL_F32)
        um_load_both(parameter, gradient, UM_KERNEL_F32, first, 8, run);
    else
        um_load_both(parameter, gradient, UM_KERNEL_F16, first, 8, run);
}

UM_INLINE void um_step_run_by(const um_step_args *args, int rule, bool quantized, float rate,
                              um_run *run) {
    const int states = um_rule_states(rule);
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        const um_element e = {run->parameter[i], run->gradient[i], run->states[0][i],
                              states > 1 ? run->states[1][i] : 0.0f,
                              states > 2 ? run->states[2][i] : 0.0f};
        const um_stepped next = um_step_element(args, rule, quantized, rate, e);
        run->parameter[i] = next.parameter;
        run->states[0][i] = next.a;
        run->states[1][i] = next.b;
        run->states[2][i] = next.c;
        run->update[i] = next.update;
        run->late_decay[i] = next.late_decay;
    }
}

UM_INLINE void um_step_run(const um_step_args *args, int states, bool quantized, float rate,
                           um_run *run) {
    if (states == 3)
        um_step_run_by(args, UM_RULE_ADEMAMIX, quantized, rate, run);
    else if (states == 2)
        um_step_run_by(args, UM_RULE_ADAM, quantized, rate, run);
    else if (args->rule == UM_RULE_LION)
        um_step_run_by(args, UM_RULE_LION, quantized, rate, run);
    else if (args->rule == UM_RULE_MOMENTUM)
        um_step_run_by(args, UM_RULE_MOMENTUM, quantized, rate, run);
    else /* Adagrad differs by its factors */
        um_step_run_by(args, UM_RULE_RMSPROP, quantized, rate, run);
}

UM_INLINE void um_store_as(UM_GLOBAL uint8_t *parameter, int dtype, bool decays, int64_t first,
                           int left, um_run *run) {
    if (decays) {
        UM_UNROLL
        for (int i = 0; i < 8; i += 2) {
            const uint32_t pair = um_pack(dtype, run->parameter[i], run->parameter[i + 1]);
            UM_UNROLL
            for (int j = 0; j < 2; j++)
                run->parameter[i + j] =
                    (dtype == UM_KERNEL_F32 ? run->parameter[i + j] : um_unpack(dtype, pair, j)) *
                    run->late_decay[i + j];
        }
    }
    um_store_run(parameter, dtype, first, left, run->parameter);
}

UM_INLINE void um_store_parameter(UM_GLOBAL uint8_t *parameter, const um_step_args *args,
                                  int states, int64_t first, int left, um_run *run) {
    const bool decays = states > 1 && um_decays_late(args);
    if (!UM_COPIES_BARRIERS)
        um_store_as(parameter, args->dtype, decays, first, left, run);
    else if (args->dtype == UM_KERNEL_BF16)
        um_store_as(parameter, UM_KERNEL_BF16, decays, first, left, run);
    else if (args->dtype == UM_KERNEL_F32)
        um_store_as(parameter, UM_KERNEL_F32, decays, first, left, run);
    else
        um_store_as(parameter, UM_KERNEL_F16, decays, first, left, run);
}

#endif
