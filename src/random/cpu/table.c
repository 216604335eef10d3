#include "random/cpu/kernels.h"

const um_kernel um_random_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "philox_avx512", .needs = UM_AVX512, .run = um_random_avx512},
    {.name = "philox_avx2", .needs = UM_AVX2, .run = um_random_avx2},
#elif defined(__aarch64__)
    {.name = "philox_neon", .needs = UM_NEON, .run = um_random_neon},
#endif
    {.name = "philox_portable", .run = um_random_portable},
    {.name = "reference", .run = um_random_reference},
    {0},
};
