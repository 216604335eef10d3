/* Products over a list of tiles, by blocks that stay until it is done. They are the grouped
 * products of `moe`, and with one expert and no list they serve `linear`. */
#ifndef UM_LINEAR_GPU_PERSISTENT_H
#define UM_LINEAR_GPU_PERSISTENT_H

#include "linear/job.h"

#include "linear/gpu/kernels/tile_list.h"

/* For each row i of a tile of expert e,
 * forward:  out[i, n] = in[i, k] * weight[e, n, k]^T + bias[e, n];
 * backward: out[i, k] = in[i, n] * weight[e, n, k].
 * Rows in no tile may hold garbage in `in`, and are not written. m, n and k may be 0. */
typedef struct {
    const um_job *job;
    int64_t m, n, k, experts;
    int32_t dtype;     /* of in and bias */
    int32_t out_dtype; /* the same, or f32 */
    bool backward;
    /* The list is on the device, so the host knows only these bounds. Without a list, both are 0,
     * there is one expert, and the kernel cuts the m rows as it likes. */
    int64_t most_tiles;
    int32_t tile_tokens;  /* 16, 32, 64, or the kernel's most */
    bool list_is_settled; /* an overlapping launch has come since it was written */
    /* Only for a kernel that `activates`: an interleaved gating, which makes out[m, n / 2]. */
    const um_gating *gating;
    int32_t out_order;
    um_packed weight;
    um_buffer in, out;
    um_buffer bias, tiles; /* may be NULL */
} um_listed_product;

UM_INLINE int64_t um_outputs_of(const um_listed_product *p) { return p->backward ? p->k : p->n; }
UM_INLINE int64_t um_depth_of(const um_listed_product *p) { return p->backward ? p->n : p->k; }

/* fits and step_order see no buffers. A backward product takes its steps in order. */
typedef struct {
    bool (*fits)(const um_listed_product *product);          /* NULL for always */
    int32_t (*step_order)(const um_listed_product *product); /* NULL for UM_STEPS_IN_ORDER */
    um_status (*run)(const um_listed_product *product);
    bool activates;
    int32_t most_tile_tokens; /* 0 for UM_LIST_MOST_TOKENS */
} um_persistent_kernel;

extern const um_persistent_kernel um_persistent_narrow, um_persistent_hopper,
    um_persistent_scaled_mfma, um_persistent_matrix, um_persistent_portable;

UM_INLINE um_list_ending um_ending_of(const um_listed_product *p) {
    if (p->gating)
        return (um_list_ending){*p->gating, UM_ENDS_ACTIVATED, p->out_order};
    return (um_list_ending){.kind = p->out_dtype == UM_F32 ? UM_ENDS_IN_F32 : UM_ENDS_ROUNDED};
}

UM_INLINE um_listed_product um_unlisted_product(const um_linear_job *job) {
    return (um_listed_product){.job = &job->job,
                               .m = job->m,
                               .n = job->n,
                               .k = job->k,
                               .experts = 1,
                               .dtype = job->dtype,
                               .out_dtype = job->dtype,
                               .backward = job->backward,
                               .weight = job->weight,
                               .in = job->in,
                               .out = job->out,
                               .bias = job->bias};
}

#endif
