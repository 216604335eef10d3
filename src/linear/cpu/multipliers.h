/* The CPU's ways to multiply, best first. The one list makes the kernel tables of `linear`,
 * `grouped_linear` and `moe`, whose rows have a multiplier for their variant. */
#ifndef UM_LINEAR_CPU_MULTIPLIERS_H
#define UM_LINEAR_CPU_MULTIPLIERS_H

#include "linear/cpu/kernels.h"

typedef struct {
    bool (*fits)(const um_cpu_product *product);
    bool (*suits)(const um_cpu_product *product);
    const um_few_kernel *few; /* one of these two is NULL */
    const um_many_kernel *many;
} um_multiplier;

static inline bool always(const um_cpu_product *product) { return true; }

/* Beyond this, decoding the weights once for all tokens repays storing them. */
static inline bool up_to_12_tokens(const um_cpu_product *product) { return product->m <= 12; }

#if defined(__x86_64__)
static inline bool few_bf16(const um_cpu_product *product) {
    return product->dtype == UM_BF16 && um_few_fits(product);
}
static inline bool many_bf16(const um_cpu_product *product) {
    return product->dtype == UM_BF16 && um_many_fits(product);
}
/* 16-bit integers are too coarse for an f32 result. A row needs a block for each lane. */
static inline bool integer_avx2(const um_cpu_product *product) {
    return product->packed->format == UM_MXFP4 && product->dtype != UM_F32 &&
           product->k / UM_GROUP >= 8 && um_few_fits(product);
}
static inline bool integer_avx512(const um_cpu_product *product) {
    return integer_avx2(product) && product->k / UM_GROUP >= 16;
}
static inline bool rounded_many(const um_cpu_product *product) {
    const int32_t format = product->packed->format;
    return product->may_round && !product->backward && product->k && product->k % UM_GROUP == 0 &&
           (format == UM_NF4 || format == UM_FP4 || format == UM_MXFP4);
}
static inline bool rounded_few_avx2(const um_cpu_product *product) {
    return rounded_many(product) && product->k / UM_GROUP >= 8 && um_few_fits(product);
}
static inline bool rounded_few_avx512(const um_cpu_product *product) {
    return rounded_few_avx2(product) && product->k / UM_GROUP >= 16;
}
static inline bool beyond_12_tokens(const um_cpu_product *product) { return product->m > 12; }
static inline bool amx_suits(const um_cpu_product *product) {
    return product->m > (integer_avx512(product) || rounded_few_avx512(product) ? 8 : 4) ||
           !um_few_fits(product);
}
static inline bool dot_suits(const um_cpu_product *product) { return um_cpu_has_fast_bf16_dot(); }
static inline bool few_dot_suits(const um_cpu_product *product) {
    return dot_suits(product) && up_to_12_tokens(product);
}

#define UM_ISA_MULTIPLIERS(ROW)                                                                    \
    ROW("q4_many_amx", UM_AMX, many_bf16, amx_suits, NULL, &um_many_amx)                           \
    ROW("a8_few_avx512_vnni", UM_AVX512_VNNI, rounded_few_avx512, always,                          \
        &um_rounded_few_avx512_vnni, NULL)                                                         \
    ROW("a8_many_avx512_vnni", UM_AVX512_VNNI, rounded_many, beyond_12_tokens, NULL,               \
        &um_rounded_many_avx512_vnni)                                                              \
    ROW("a8_few_avx2", UM_AVX2, rounded_few_avx2, always, &um_rounded_few_avx2, NULL)              \
    ROW("a8_many_avx2", UM_AVX2, rounded_many, beyond_12_tokens, NULL, &um_rounded_many_avx2)      \
    ROW("mxfp4_few_avx512_vnni", UM_AVX512_VNNI, integer_avx512, always, &um_integer_avx512_vnni,  \
        NULL)                                                                                      \
    ROW("q4_few_avx512_bf16", UM_AVX512_BF16, few_bf16, few_dot_suits, &um_few_avx512_bf16, NULL)  \
    ROW("q4_many_avx512_bf16", UM_AVX512_BF16, many_bf16, dot_suits, NULL, &um_many_avx512_bf16)   \
    ROW("q4_few_avx512", UM_AVX512, um_few_fits, up_to_12_tokens, &um_few_avx512, NULL)            \
    ROW("q4_many_avx512", UM_AVX512, um_many_fits, always, NULL, &um_many_avx512)                  \
    ROW("mxfp4_few_avx2", UM_AVX2, integer_avx2, always, &um_integer_avx2, NULL)                   \
    ROW("q4_few_avx2", UM_AVX2, um_few_fits, up_to_12_tokens, &um_few_avx2, NULL)                  \
    ROW("q4_many_avx2", UM_AVX2, um_many_fits, always, NULL, &um_many_avx2)
#elif defined(__aarch64__)
#define UM_ISA_MULTIPLIERS(ROW)                                                                    \
    ROW("q4_few_neon", UM_NEON, um_few_fits, up_to_12_tokens, &um_few_neon, NULL)                  \
    ROW("q4_many_neon", UM_NEON, um_many_fits, always, NULL, &um_many_neon)
#else
#define UM_ISA_MULTIPLIERS(ROW)
#endif

/* ROW(name, needs, then the members of a um_multiplier) */
#define UM_MULTIPLIERS(ROW)                                                                        \
    UM_ISA_MULTIPLIERS(ROW)                                                                        \
    ROW("q4_few_portable", 0, um_few_fits, up_to_12_tokens, &um_few_portable, NULL)                \
    ROW("q4_many_portable", 0, um_many_fits, always, NULL, &um_many_portable)

#endif
