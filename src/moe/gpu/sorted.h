/* Pairs sorted by expert, and the launches that fill, multiply and empty their rows. */
#ifndef UM_MOE_GPU_SORTED_H
#define UM_MOE_GPU_SORTED_H

#include "linear/gpu/persistent.h"
#include "moe/job.h"

#include "moe/gpu/kernels/moe_args.h"

typedef struct {
    const um_job *job;
    const um_routing *routing;
    int32_t dtype, tile_tokens;
    int64_t pairs, most_tiles;
    um_buffer places, starts, tiles;
    int64_t workspace_bytes; /* taken so far */
    bool is_listed;
} um_sorted;

um_sorted um_sorted_of(const um_job *job, const um_routing *routing, int32_t dtype,
                       const um_persistent_kernel *kernel);

/* Takes room in the workspace for a row of each pair. */
um_buffer um_sorted_rows(um_sorted *sorted, int64_t width, int32_t dtype);

/* Into f32, and without `in` and `out`. */
um_listed_product um_sorted_product(const um_sorted *sorted, const um_expert_weights *weights,
                                    bool backward);

/* A product, and the kernel that runs it. */
typedef struct {
    const um_persistent_kernel *kernel;
    um_listed_product product;
} um_sorted_step;

UM_INLINE bool um_step_fits(const um_sorted_step *step) {
    return !step->kernel->fits || step->kernel->fits(&step->product);
}

UM_INLINE int32_t um_step_order_of(const um_sorted_step *step) {
    return step->kernel->step_order ? step->kernel->step_order(&step->product) : UM_STEPS_IN_ORDER;
}

um_status um_sorted_multiply(const um_sorted_step *step);

um_rows_args um_sorted_args(const um_sorted *sorted, int64_t width);
/* Over `rows` rows of args->width, with no buffers yet. */
um_launch um_rows_launch(const char *module, const char *function, const um_rows_args *args,
                         int64_t rows);

/* Fills the step's input from `in`, which has a row to every `row_pairs` pairs. The first call
 * sorts. */
um_status um_sorted_gather(um_sorted *sorted, um_buffer in, int64_t row_pairs,
                           const um_sorted_step *step);

typedef struct {
    um_buffer out;
    int64_t rows, row_pairs;
    um_buffer gammas; /* may be NULL */
    int32_t gamma_dtype;
} um_combination;

/* Sums the step's results. */
um_status um_sorted_combine(const um_sorted *sorted, const um_sorted_step *step,
                            const um_combination *into);

UM_INLINE um_routing_args um_routing_describe(const um_routing *routing) {
    return (um_routing_args){(int32_t)routing->tokens, (int32_t)routing->top_k,
                             (int32_t)routing->experts, routing->id_dtype};
}

#endif
