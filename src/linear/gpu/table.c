/* Which GPU kernel serves which product. */
#include "linear/gpu/launch.h"
#include "quant/gpu/launch.h"

#include "linear/gpu/kernels/linear_args.h"

/* The fused kernels decode the weights again for each block of tokens. Past these counts it is
 * quicker to decode once, into memory. */
enum {
    HOPPER_MOST_TOKENS = 64,
    HOPPER_SMALL_MOST_TOKENS = 256,
    HOPPER_MATRIX_MOST_TOKENS = 24, /* for what q4_hopper does not take */
    MATRIX_MOST_TOKENS = 128,
    ROWS_MOST_TOKENS = 8,
    ROWS_MOST_F32_TOKENS = 32, /* BLAS has no matrix units for it */
    ROWS_MOST_TOKENS_WITHOUT_BLAS = 256
};

static const int64_t HOPPER_MOST_PRODUCTS = 5000000000, HOPPER_MOST_MXFP4_WEIGHTS = 100000000;

static bool has_blas(const um_job *job) { return job->context->features & UM_BLAS; }

/* A small layer is done before the persistent kernel's three launches have paid off. That one
 * decodes MXFP4 with no table, so there it pays off sooner. */
static bool hopper_suits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    if (job->weight.format == UM_MXFP4 && job->m > HOPPER_MATRIX_MOST_TOKENS &&
        job->weight.count > HOPPER_MOST_MXFP4_WEIGHTS)
        return false;
    return job->m <= HOPPER_MOST_TOKENS ||
           (job->m <= HOPPER_SMALL_MOST_TOKENS &&
            um_round_up(job->m, 32) * job->weight.count <= HOPPER_MOST_PRODUCTS);
}

static bool matrix_suits(const um_job *job) {
    return um_as_linear(job)->m <= MATRIX_MOST_TOKENS ||
           (!has_blas(job) && !um_linear_persistent_fills_device(job));
}

static bool blas_fits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    bool has_dtype = job->dtype != UM_BF16 || base->context->features & UM_BLAS_BF16;
    return has_dtype && job->weight.count && um_max(job->m, um_max(job->n, job->k)) <= INT32_MAX;
}

static bool blas_serves(const um_job *job) { return has_blas(job) && blas_fits(job); }

static bool hopper_list_suits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    if (job->m <= HOPPER_MATRIX_MOST_TOKENS && um_linear_matrix_fits(base))
        return false;
    return !blas_serves(base) || um_linear_hopper_list_beats_blas(base);
}

static bool persistent_suits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    if (job->m <= UM_ROWS_TOKENS && um_linear_rows_fits(base))
        return false; /* one pass of that kernel's many small blocks serves them */
    return !blas_serves(base) || (!job->backward && job->m <= MATRIX_MOST_TOKENS);
}

static bool rows_suits(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    if (!blas_serves(base))
        return job->m <= ROWS_MOST_TOKENS_WITHOUT_BLAS;
    return job->m <= (job->dtype == UM_F32 ? ROWS_MOST_F32_TOKENS : ROWS_MOST_TOKENS);
}

static int64_t blas_workspace(const um_job *job) {
    return um_as_linear(job)->weight.count * um_dtype_bytes(um_as_linear(job)->dtype);
}

static um_status blas_run(const um_job *base) {
    const um_linear_job *job = um_as_linear(base);
    UM_TRY(um_launch_dequantize(base, &job->weight, job->dtype, base->workspace));
    um_product product = {
        .m = job->m,
        .n = job->backward ? job->k : job->n,
        .k = job->backward ? job->n : job->k,
        .dtype = job->dtype,
        .b_is_transposed = !job->backward,
        .a = job->in,
        .b = base->workspace,
        .bias = job->bias,
        .out = job->out,
    };
    return base->context->ops->multiply(base->context, &product, base->call->stream);
}

const um_kernel um_linear_gpu_kernels[] = {
    {.name = "q4_hopper",
     .needs = UM_HOPPER,
     .fits = um_linear_hopper_fits,
     .suits = hopper_suits,
     .run = um_linear_hopper_run},
    {.name = "q4_hopper_persistent",
     .needs = UM_HOPPER,
     .fits = um_linear_hopper_list_fits,
     .suits = hopper_list_suits,
     .workspace = um_linear_hopper_list_workspace,
     .run = um_linear_hopper_list_run},
    {.name = "q4_matrix",
     .needs = UM_MATRIX,
     .fits = um_linear_matrix_fits,
     .suits = matrix_suits,
     .workspace = um_linear_matrix_workspace,
     .run = um_linear_matrix_run},
    {.name = "q4_persistent",
     .needs = UM_MATRIX,
     .fits = um_linear_persistent_fits,
     .suits = persistent_suits,
     .run = um_linear_persistent_run},
    {.name = "q4_rows",
     .fits = um_linear_rows_fits,
     .suits = rows_suits,
     .run = um_linear_rows_run},
    {.name = "q4_decode_blas",
     .needs = UM_BLAS,
     .fits = blas_fits,
     .workspace = blas_workspace,
     .run = blas_run},
    {.name = "q4_tiled", .run = um_linear_tiled_run},
    {.name = "mx_scaled_mfma",
     .needs = UM_SCALED_MFMA,
     .fits = um_linear_scaled_mfma_fits,
     .suits = um_only_when_named,
     .run = um_linear_scaled_mfma_run},
    {0},
};
