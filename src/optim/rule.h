/* One element's step, by the rule of bitsandbytes' CUDA kernels. For both host code and kernels,
 * after core/scalars.h or the vocabulary. `rule` and `quantized` are constants where speed counts.
 */
#ifndef UM_OPTIM_RULE_H
#define UM_OPTIM_RULE_H

#include "optim/args.h"

typedef struct {
    float parameter, gradient, a, b, c;
} um_element;

typedef struct {
    float parameter, a, b, c;
    float update;     /* u */
    float late_decay; /* multiplies the parameter once that has been rounded */
} um_stepped;

UM_INLINE int um_rule_states(int rule) {
    return rule == UM_RULE_ADEMAMIX ? 3 : rule == UM_RULE_ADAM ? 2 : 1;
}

UM_INLINE bool um_decays_late(const um_step_args *args) {
    return args->states > 1 && args->parameter_decay != 1;
}

UM_INLINE um_stepped um_advance(const um_step_args *args, int rule, bool quantized, um_element e,
                                float g) {
    um_stepped next = {e.parameter, e.a, e.b, e.c, 0, 1};
    if (um_rule_states(rule) > 1) {
        next.a = e.a * args->keep[0] + args->take[0] * g;
        next.b = e.b * args->keep[1] + args->take[1] * g * g;
        float mean = next.a * args->unbias_mean;
        if (rule == UM_RULE_ADEMAMIX) {
            next.c = e.c * args->keep[2] + args->take[2] * g;
            mean += args->alpha * next.c;
        }
        next.update = mean * um_quick_reciprocal(um_sqrt(next.b) * args->unbias_root + args->eps);
        next.late_decay = args->parameter_decay;
    } else if (rule == UM_RULE_LION) {
        const float mean = e.a * args->sign_keep + args->sign_take * g;
        next.a = e.a * args->keep[0] + args->take[0] * g;
        next.update = (mean > 0 ? 1.0f : 0.0f) - (mean < 0 ? 1.0f : 0.0f);
        next.parameter *= args->parameter_decay;
    } else {
        const float decayed =
            args->gradient_decay != 0 ? g + e.parameter * args->gradient_decay : g;
        if (rule == UM_RULE_MOMENTUM) {
            next.update = next.a = e.a * args->keep[0] + decayed;
        } else {
            next.a = e.a * args->keep[0] + args->take[0] * (decayed * decayed);
            next.update =
                (quantized ? g : decayed) * um_quick_reciprocal(um_sqrt(next.a) + args->eps);
        }
    }
    return next;
}

/* `rate` is lr, times any limit on the update. */
UM_INLINE um_stepped um_step_element(const um_step_args *args, int rule, bool quantized, float rate,
                                     um_element e) {
    um_stepped next = um_advance(args, rule, quantized, e, e.gradient * args->gradient_scale);
    const bool skipped = (args->skips_zeros != 0) & (e.gradient == 0);
    const bool dropped =
        quantized && um_rule_states(rule) > 1 && !(um_fabs(e.gradient) <= 0x1.fffffep127f);
    const bool idle = skipped | dropped;
    next.parameter = idle ? e.parameter : next.parameter - rate * next.update;
    next.update = idle ? 0.0f : next.update;
    next.late_decay = idle ? 1.0f : next.late_decay;
    next.a = skipped ? e.a : dropped ? 0.0f : next.a;
    next.b = skipped ? e.b : dropped ? 0.0f : next.b;
    next.c = skipped ? e.c : dropped ? 0.0f : next.c;
    return next;
}

UM_INLINE float um_limited_rate(const um_step_args *args, um_squares sums) {
    const float size = um_sqrt(sums.update);
    const float limit = args->max_update_ratio *
                        (args->parameter_norm < 0 ? um_sqrt(sums.parameter) : args->parameter_norm);
    return size > limit ? args->lr * (limit * um_quick_reciprocal(size)) : args->lr;
}

#endif
