/* Shared by the optimizers' kernels and their host code. */
#ifndef UM_OPTIM_ARGS_H
#define UM_OPTIM_ARGS_H

#include "quant/blockwise_args.h"

/* The values of um_optimizer_rule, whose header OpenCL cannot include. */
enum {
    UM_RULE_ADAM = 1,
    UM_RULE_ADEMAMIX,
    UM_RULE_LION,
    UM_RULE_MOMENTUM,
    UM_RULE_RMSPROP,
    UM_RULE_ADAGRAD
};

#define UM_STATE_BLOCK 256
#define UM_STEP_CHUNK (UM_MAP_THREADS * 8) /* values that a block takes at a time */
#define UM_MOST_NORM_SUMS 1024
/* Blocks to a unit. A third state needs more registers. */
#define UM_STEP_RESIDENT(states) ((states) == 3 ? 3 : UM_MAP_RESIDENT)

/* An um_optimizer, as the factors of rule.h. */
typedef struct {
    int64_t count;
    int32_t rule, dtype, states;
    int32_t skips_zeros;
    int32_t norm_sums; /* how many GPU blocks measure the norms; 0 if nothing is limited */
    float lr, gradient_scale, eps, alpha;
    float keep[3], take[3]; /* the weights of a state and of the gradient in its average */
    float sign_keep, sign_take;
    float unbias_mean, unbias_root;
    float gradient_decay;  /* what p adds to g */
    float parameter_decay; /* what multiplies p */
    float max_update_ratio;
    float parameter_norm; /* negative if it is to be measured */
    float unused;
} um_step_args;

typedef struct {
    um_map_encoder encoders[2];
    float scratch[UM_MAP_THREADS];
} um_step_shared;

typedef struct {
    float update, parameter;
} um_squares;

#endif
