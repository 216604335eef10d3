/* Which GPU kernel serves which call. */
#include "int8/gpu/launch.h"

/* Past these counts, reading the weights again for each block of tokens is the slower way. */
enum { FEW_MOST_TOKENS = 32, FEW_MOST_TOKENS_WITHOUT_BLAS = 128 };

const um_kernel um_int8_codec_gpu_kernels[] = {
    {.name = "portable",
     .fits = um_int8_gpu_codec_fits,
     .workspace = um_int8_gpu_codec_workspace,
     .run = um_int8_gpu_codec_run},
    {0},
};

static bool blas_fits(const um_job *base) {
    const um_int8_linear_job *job = (const um_int8_linear_job *)base;
    /* BLAS does not say what becomes of a sum that overflows. */
    return job->k && job->k < 1 << 17 && job->n % 4 == 0 && um_max(job->m, job->n) <= INT32_MAX;
}

static bool few_suits(const um_job *job) {
    const bool has_blas = job->context->features & UM_BLAS && blas_fits(job);
    return ((const um_int8_linear_job *)job)->m <=
           (has_blas ? FEW_MOST_TOKENS : FEW_MOST_TOKENS_WITHOUT_BLAS);
}

#define PRODUCT(multiplier)                                                                        \
    .workspace = um_int8_gpu_product_workspace, .run = um_int8_gpu_product_run,                    \
    .variant = &(multiplier)

const um_kernel um_int8_linear_gpu_kernels[] = {
    {.name = "i8_matrix_few", .needs = UM_MATRIX, .suits = few_suits, PRODUCT(um_int8_by_few)},
    {.name = "i8_blas", .needs = UM_MATRIX | UM_BLAS, .fits = blas_fits, PRODUCT(um_int8_by_blas)},
    {.name = "i8_matrix_many", .needs = UM_MATRIX, PRODUCT(um_int8_by_many)},
    {.name = "i8_portable", PRODUCT(um_int8_by_dots)},
    {0},
};
