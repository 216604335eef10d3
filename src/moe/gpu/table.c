/* Which GPU kernel serves which call. A row's variant is the persistent kernel of its products. */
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

static bool grouped_is_narrow(const um_job *job) {
    return has_few_pairs(&((const um_grouped_job *)job)->routing);
}

static bool moe_is_narrow(const um_job *job) {
    return has_few_pairs(&((const um_moe_job *)job)->routing);
}

#define ROW(operation, name, needs, suits, kernel)                                                 \
    {name,                                                                                         \
     needs,                                                                                        \
     um_##operation##_fits,                                                                        \
     suits,                                                                                        \
     um_##operation##_workspace,                                                                   \
     um_##operation##_run,                                                                         \
     &um_persistent_##kernel}

#define ROWS(operation)                                                                            \
    {ROW(operation, "mx_hopper_narrow", UM_HOPPER, operation##_is_narrow, narrow),                 \
     ROW(operation, "q4_hopper_persistent", UM_HOPPER, NULL, hopper),                              \
     ROW(operation, "q4_persistent", UM_MATRIX, NULL, matrix),                                     \
     ROW(operation, "q4_tiled", 0, NULL, portable),                                                \
     ROW(operation, "mx_scaled_mfma", UM_SCALED_MFMA, um_only_when_named, scaled_mfma),            \
     {0}}

const um_kernel um_grouped_gpu_kernels[] = ROWS(grouped);
const um_kernel um_moe_gpu_kernels[] = ROWS(moe);
