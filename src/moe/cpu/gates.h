/* The activation of one pair, and its derivative. h has 2 * inner values, and z has inner. */
#ifndef UM_MOE_CPU_GATES_H
#define UM_MOE_CPU_GATES_H

#include "moe/job.h"

void um_activate_row(um_gating gating, int64_t inner, const float *h, float *z);

/* Turns h into its gradient, and grad_z into its products with z. */
void um_differentiate_row(um_gating gating, int64_t inner, float *h, float *grad_z);

#endif
