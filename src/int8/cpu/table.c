#include "int8/reference.h"

const um_kernel um_int8_codec_cpu_kernels[] = {
    {.name = "reference", .run = um_int8_codec_reference},
    {0},
};

const um_kernel um_int8_linear_cpu_kernels[] = {
    {.name = "reference", .run = um_int8_linear_reference},
    {0},
};
