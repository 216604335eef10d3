#include "linear/reference.h"

const um_kernel um_linear_cpu_kernels[] = {
    {.name = "reference", .run = um_linear_reference},
    {0},
};
