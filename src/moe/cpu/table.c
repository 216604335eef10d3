#include "linear/cpu/multipliers.h"
#include "moe/cpu/kernels.h"
#include "moe/reference.h"

const um_kernel um_route_cpu_kernels[] = {
    {.name = "threaded", .run = um_route_threaded},
    {.name = "reference", .run = um_route_reference},
    {0},
};

#define GROUPED_ROW(name, needs, ...)                                                              \
    {name,                                                                                         \
     needs,                                                                                        \
     um_grouped_cpu_fits,                                                                          \
     um_grouped_cpu_suits,                                                                         \
     um_grouped_cpu_bytes,                                                                         \
     um_grouped_cpu_run,                                                                           \
     &(const um_multiplier){__VA_ARGS__}},

const um_kernel um_grouped_cpu_kernels[] = {
    UM_MULTIPLIERS(GROUPED_ROW) /* and then */
    {.name = "reference", .run = um_grouped_reference},
    {0},
};

#define MOE_ROW(name, needs, ...)                                                                  \
    {name,                                                                                         \
     needs,                                                                                        \
     um_moe_cpu_fits,                                                                              \
     um_moe_cpu_suits,                                                                             \
     um_moe_cpu_bytes,                                                                             \
     um_moe_cpu_run,                                                                               \
     &(const um_multiplier){__VA_ARGS__}},

const um_kernel um_moe_cpu_kernels[] = {
    UM_MULTIPLIERS(MOE_ROW) /* and then */
    {.name = "reference", .workspace = um_moe_reference_bytes, .run = um_moe_reference},
    {0},
};
