#ifndef UM_TESTS_MOE_H
#define UM_TESTS_MOE_H

#include "packed.h"
#include "routing.h"

typedef struct {
    int32_t dtype;
    int64_t tokens, hidden, inner;
    encoding gate_up;
    routing routing;
    int32_t gamma_dtype; /* 0 for no gammas */
    encoding down;       /* as gate_up, unless given */
    bool gate_up_bias, down_bias;
    bool silu;
    float alpha, limit;
    bool backward, no_grad_gammas;
    bool may_round; /* activations, to 8 bits */
    view_kind view;
} moe_case;

enum {
    GATE_UP = 0,
    DOWN = PACKED_OPERANDS,
    GATE_UP_BIAS = 2 * PACKED_OPERANDS,
    DOWN_BIAS,
    X,
    IDS,
    GAMMAS,
    GRAD_Y,
    OUT,
    GRAD_GAMMAS
};

typedef struct {
    moe_case spec;
    packed_layout gate_up, down;
    double *out;                       /* y or grad_x: [tokens, hidden] */
    double *grad_gammas, *gamma_sizes; /* [tokens, top_k]; a size is the norm of the terms */
} moe_details;

/* The root mean square that h should have. */
float moe_spread(const moe_case *spec);
/* Draws x and grad_y, to suit the other operands, and works out the answers in f64. */
void moe_draw_and_solve(const test_operand *operands, moe_details *details, random_source *random);

void run_moe_case(test_suite *suite, moe_case spec);

#endif
