/* Which GPU kernel serves which call. */
#include "int8/gpu/launch.h"

/* Each of its blocks reads all the tokens, so past these counts it is the slower way. */
enum { FEW_MOST_TOKENS = 8, FEW_MOST_TOKENS_OF_FEW_ROWS = 32, FEW_MOST_TOKENS_WITHOUT_BLAS = 128 };
enum { BLAS_BLOCK_ROWS = 64 };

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

static bool few_suits(const um_job *base) {
    const um_int8_linear_job *job = (const um_int8_linear_job *)base;
    if (!(base->context->features & UM_BLAS) || !blas_fits(base))
        return job->m <= FEW_MOST_TOKENS_WITHOUT_BLAS;
    const bool blas_fills_device = job->n >= (int64_t)BLAS_BLOCK_ROWS * base->context->info.units;
    return job->m <= (blas_fills_device ? FEW_MOST_TOKENS : FEW_MOST_TOKENS_OF_FEW_ROWS);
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
