/* Which GPU kernel serves which call. Most rows name the persistent kernel of their products. */
#include "moe/gpu/launch.h"

enum { NARROW_MOST_PAIRS = 6 }; /* to an expert, on average */

const um_kernel um_route_gpu_kernels[] = {
    {.name = "portable", .run = um_route_run},
    {0},
};

/* The narrow kernel decodes the weights again for every eight tokens of an expert. */
static bool has_few_pairs(const um_routing *routing) {
    return um_pair_count(routing) <= NARROW_MOST_PAIRS * routing->experts;
}

static bool grouped_narrow_fits(const um_job *job) {
    return um_grouped_fits(job, &um_persistent_narrow);
}

static bool grouped_narrow_suits(const um_job *job) {
    return has_few_pairs(&((const um_grouped_job *)job)->routing);
}

static um_status grouped_narrow(const um_job *job) {
    return um_grouped_run(job, &um_persistent_narrow);
}

static bool grouped_hopper_fits(const um_job *job) {
    return um_grouped_fits(job, &um_persistent_hopper);
}

static um_status grouped_hopper(const um_job *job) {
    return um_grouped_run(job, &um_persistent_hopper);
}

static bool grouped_matrix_fits(const um_job *job) {
    return um_grouped_fits(job, &um_persistent_matrix);
}

static um_status grouped_matrix(const um_job *job) {
    return um_grouped_run(job, &um_persistent_matrix);
}

static um_status grouped_portable(const um_job *job) {
    return um_grouped_run(job, &um_persistent_portable);
}

static bool grouped_scaled_mfma_fits(const um_job *job) {
    return um_grouped_fits(job, &um_persistent_scaled_mfma);
}

static um_status grouped_scaled_mfma(const um_job *job) {
    return um_grouped_run(job, &um_persistent_scaled_mfma);
}

const um_kernel um_grouped_gpu_kernels[] = {
    {.name = "mx_hopper_narrow",
     .needs = UM_HOPPER,
     .fits = grouped_narrow_fits,
     .suits = grouped_narrow_suits,
     .workspace = um_grouped_workspace,
     .run = grouped_narrow},
    {.name = "q4_hopper_persistent",
     .needs = UM_HOPPER,
     .fits = grouped_hopper_fits,
     .workspace = um_grouped_workspace,
     .run = grouped_hopper},
    {.name = "q4_persistent",
     .needs = UM_MATRIX,
     .fits = grouped_matrix_fits,
     .workspace = um_grouped_workspace,
     .run = grouped_matrix},
    {.name = "q4_tiled", .workspace = um_grouped_workspace, .run = grouped_portable},
    {.name = "mx_scaled_mfma",
     .needs = UM_SCALED_MFMA,
     .fits = grouped_scaled_mfma_fits,
     .suits = um_only_when_named,
     .workspace = um_grouped_workspace,
     .run = grouped_scaled_mfma},
    {0},
};

static bool moe_narrow_fits(const um_job *job) { return um_moe_fits(job, &um_persistent_narrow); }

static bool moe_narrow_suits(const um_job *job) {
    return has_few_pairs(&((const um_moe_job *)job)->routing);
}

static um_status moe_narrow(const um_job *job) { return um_moe_run(job, &um_persistent_narrow); }

static bool moe_hopper_fits(const um_job *job) { return um_moe_fits(job, &um_persistent_hopper); }

static um_status moe_hopper(const um_job *job) { return um_moe_run(job, &um_persistent_hopper); }

static bool moe_matrix_fits(const um_job *job) { return um_moe_fits(job, &um_persistent_matrix); }

static um_status moe_matrix(const um_job *job) { return um_moe_run(job, &um_persistent_matrix); }

static um_status moe_portable(const um_job *job) {
    return um_moe_run(job, &um_persistent_portable);
}

static bool moe_scaled_mfma_fits(const um_job *job) {
    return um_moe_fits(job, &um_persistent_scaled_mfma);
}

static um_status moe_scaled_mfma(const um_job *job) {
    return um_moe_run(job, &um_persistent_scaled_mfma);
}

const um_kernel um_moe_gpu_kernels[] = {
    {.name = "mx_hopper_narrow",
     .needs = UM_HOPPER,
     .fits = moe_narrow_fits,
     .suits = moe_narrow_suits,
     .workspace = um_moe_workspace,
     .run = moe_narrow},
    {.name = "q4_hopper_persistent",
     .needs = UM_HOPPER,
     .fits = moe_hopper_fits,
     .workspace = um_moe_workspace,
     .run = moe_hopper},
    {.name = "q4_persistent",
     .needs = UM_MATRIX,
     .fits = moe_matrix_fits,
     .workspace = um_moe_workspace,
     .run = moe_matrix},
    {.name = "q4_tiled", .workspace = um_moe_workspace, .run = moe_portable},
    {.name = "mx_scaled_mfma",
     .needs = UM_SCALED_MFMA,
     .fits = moe_scaled_mfma_fits,
     .suits = um_only_when_named,
     .workspace = um_moe_workspace,
     .run = moe_scaled_mfma},
    {0},
};
