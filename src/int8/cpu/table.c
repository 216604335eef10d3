#include "int8/cpu/kernels.h"

const um_kernel um_int8_codec_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "int8_avx512_vnni",
     .needs = UM_AVX512 | UM_AVX512_VNNI,
     .run = um_int8_codec_cpu,
     .variant = &um_int8_avx512_vnni},
    {.name = "int8_avx2", .needs = UM_AVX2, .run = um_int8_codec_cpu, .variant = &um_int8_avx2},
#elif defined(__aarch64__)
    {.name = "int8_neon", .needs = UM_NEON, .run = um_int8_codec_cpu, .variant = &um_int8_neon},
#endif
    {.name = "int8_portable", .run = um_int8_codec_cpu, .variant = &um_int8_portable},
    {.name = "reference", .run = um_int8_codec_reference},
    {0},
};

const um_kernel um_int8_linear_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "int8_avx512_vnni",
     .needs = UM_AVX512 | UM_AVX512_VNNI,
     .workspace = um_int8_product_workspace,
     .run = um_int8_product_cpu,
     .variant = &um_int8_avx512_vnni},
    {.name = "int8_avx2",
     .needs = UM_AVX2,
     .workspace = um_int8_product_workspace,
     .run = um_int8_product_cpu,
     .variant = &um_int8_avx2},
#elif defined(__aarch64__)
    {.name = "int8_neon",
     .needs = UM_NEON,
     .workspace = um_int8_product_workspace,
     .run = um_int8_product_cpu,
     .variant = &um_int8_neon},
#endif
    {.name = "int8_portable",
     .workspace = um_int8_product_workspace,
     .run = um_int8_product_cpu,
     .variant = &um_int8_portable},
    {.name = "reference", .run = um_int8_linear_reference},
    {0},
};
