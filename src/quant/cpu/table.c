#include "quant/blockwise_job.h"
#include "quant/cpu/codec.h"
#include "quant/reference.h"

const um_kernel um_quantize_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "q4_avx512",
     .needs = UM_AVX512,
     .workspace = um_quantize_scales_bytes,
     .run = um_quantize_avx512},
    {.name = "q4_avx2",
     .needs = UM_AVX2,
     .workspace = um_quantize_scales_bytes,
     .run = um_quantize_avx2},
#elif defined(__aarch64__)
    {.name = "q4_neon",
     .needs = UM_NEON,
     .workspace = um_quantize_scales_bytes,
     .run = um_quantize_neon},
#endif
    {.name = "q4_portable", .workspace = um_quantize_scales_bytes, .run = um_quantize_portable},
    {.name = "reference", .workspace = um_quantize_scales_bytes, .run = um_quantize_reference},
    {0},
};

const um_kernel um_dequantize_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "q4_avx512", .needs = UM_AVX512, .run = um_dequantize_avx512},
    {.name = "q4_avx2", .needs = UM_AVX2, .run = um_dequantize_avx2},
#elif defined(__aarch64__)
    {.name = "q4_neon", .needs = UM_NEON, .run = um_dequantize_neon},
#endif
    {.name = "q4_portable", .run = um_dequantize_portable},
    {.name = "reference", .run = um_dequantize_reference},
    {0},
};

const um_kernel um_blockwise_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "blockwise_avx2", .needs = UM_AVX2, .run = um_blockwise_avx2},
#endif
    {.name = "blockwise_portable", .run = um_blockwise_portable},
    {.name = "reference", .run = um_blockwise_reference},
    {0},
};
