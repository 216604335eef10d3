/* The forward product for few tokens, where reading the weights is the cost.
 *
 * Weights are looked up in registers and multiplied at once, along k. A row is cut into steps of
 * one or two groups that share a scale, which multiplies each step's sum rather than each weight.
 * A lookup may yield its group in any order, since the activations are arranged to match.
 * Needs k % 32 == 0. */
#ifndef UM_LINEAR_CPU_FEW_H
#define UM_LINEAR_CPU_FEW_H

#include "linear/job.h"
#include "quant/cpu/decoder.h"

enum {
    UM_FEW_ROWS = 4,       /* share each read of the activations */
    UM_FEW_TOKENS = 4,     /* share each lookup */
    UM_FEW_BATCH_ROWS = 32 /* the most that a microkernel is given */
};

typedef struct {
    const um_linear_job *job;
    um_decoder weight;
    int32_t step_shift; /* log2 of the groups in a step */
    int64_t steps;      /* in a row */
    void *arranged;     /* [tile of tokens][group][token][32] */
} um_few;

typedef struct {
    void (*arrange)(const um_few *few);
    /* The scales of steps [first, first + count), counted over the whole tensor. */
    void (*expand_scales)(const um_few *few, int64_t first, int64_t count, float *scales);
    /* Finishes these outputs, given their rows' scales. */
    void (*multiply)(const um_few *few, int64_t first_row, int64_t rows, const float *scales);
} um_few_kernel;

bool um_few_fits(const um_job *job);
int64_t um_few_workspace(const um_job *job);
um_status um_few_run(const um_job *job, const um_few_kernel *kernel);

#endif
