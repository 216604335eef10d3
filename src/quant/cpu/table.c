#include "quant/reference.h"

const um_kernel um_quantize_cpu_kernels[] = {
    {.name = "reference", .workspace = um_quantize_scales_bytes, .run = um_quantize_reference},
    {0},
};

const um_kernel um_dequantize_cpu_kernels[] = {
    {.name = "reference", .run = um_dequantize_reference},
    {0},
};
