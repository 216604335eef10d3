#include "moe/reference.h"

const um_kernel um_route_cpu_kernels[] = {
    {.name = "reference", .run = um_route_reference},
    {0},
};

const um_kernel um_grouped_cpu_kernels[] = {
    {.name = "reference", .run = um_grouped_reference},
    {0},
};

const um_kernel um_moe_cpu_kernels[] = {
    {.name = "reference", .workspace = um_moe_reference_bytes, .run = um_moe_reference},
    {0},
};
