#include "linear/cpu/few.h"
#include "linear/cpu/kernels.h"
#include "linear/cpu/many.h"
#include "linear/reference.h"

static const um_linear_job *linear(const um_job *job) { return (const um_linear_job *)job; }

/* Beyond this, decoding the weights once for all tokens repays storing them. */
static bool up_to_12_tokens(const um_job *job) { return linear(job)->m <= 12; }

#if defined(__x86_64__)
static bool few_bf16(const um_job *job) {
    return linear(job)->dtype == UM_BF16 && um_few_fits(job);
}
static bool many_bf16(const um_job *job) {
    return linear(job)->dtype == UM_BF16 && um_many_fits(job);
}
static bool amx_suits(const um_job *job) { return linear(job)->m > 4 || !um_few_fits(job); }
static bool dot_suits(const um_job *job) { return um_cpu_has_fast_bf16_dot(); }
static bool few_dot_suits(const um_job *job) { return dot_suits(job) && up_to_12_tokens(job); }
#endif

/* Name, needs, fits, suits, workspace, run. */
const um_kernel um_linear_cpu_kernels[] = {
#if defined(__x86_64__)
    {"q4_many_amx", UM_AMX, many_bf16, amx_suits, um_linear_many_amx_bytes, um_linear_many_amx},
    {"q4_few_avx512_bf16", UM_AVX512_BF16, few_bf16, few_dot_suits, um_few_workspace,
     um_linear_few_avx512_bf16},
    {"q4_many_avx512_bf16", UM_AVX512_BF16, many_bf16, dot_suits, um_linear_many_avx512_bf16_bytes,
     um_linear_many_avx512_bf16},
    {"q4_few_avx512", UM_AVX512, um_few_fits, up_to_12_tokens, um_few_workspace,
     um_linear_few_avx512},
    {"q4_many_avx512", UM_AVX512, um_many_fits, NULL, um_linear_many_avx512_bytes,
     um_linear_many_avx512},
    {"q4_few_avx2", UM_AVX2, um_few_fits, up_to_12_tokens, um_few_workspace, um_linear_few_avx2},
    {"q4_many_avx2", UM_AVX2, um_many_fits, NULL, um_linear_many_avx2_bytes, um_linear_many_avx2},
#elif defined(__aarch64__)
    {"q4_few_neon", UM_NEON, um_few_fits, up_to_12_tokens, um_few_workspace, um_linear_few_neon},
    {"q4_many_neon", UM_NEON, um_many_fits, NULL, um_linear_many_neon_bytes, um_linear_many_neon},
#endif
    {"q4_few_portable", 0, um_few_fits, up_to_12_tokens, um_few_workspace, um_linear_few_portable},
    {"q4_many_portable", 0, um_many_fits, NULL, um_linear_many_portable_bytes,
     um_linear_many_portable},
    {.name = "reference", .run = um_linear_reference},
    {0},
};
