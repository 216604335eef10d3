/* Activations that are hard for a kernel that gives a block of them one exponent. Each output must
 * still be within its bound, even where the large ones meet only weights of zero. */
#include <inttypes.h>
#include <math.h>

#include "../check.h"
#include "operands.h"

/* An odd number of rows, with more than a batch in each half. */
enum { M = 5, N = 67, K = 17 * UM_MX_BLOCK, OUTLIER_COLUMN = 5 };

typedef struct {
    int32_t dtype;
    float outlier, others; /* a block has one of the first; the second is the size of the rest */
} pattern;

static const pattern patterns[] = {
    {UM_BF16, 0x1p4f, 1},          {UM_BF16, 0x1p9f, 1},
    {UM_BF16, 0x1p13f, 1},         {UM_BF16, -0x1p20f, 1},
    {UM_BF16, 0x1p110f, 0x1p-90f}, {UM_BF16, 0x1.fep0f, 1},
    {UM_BF16, -0x1.fep0f, 1},      {UM_BF16, 0x1p-100f, 0x1p-108f},
    {UM_BF16, 0, 0x1p-112f},       {UM_BF16, 0, 0},
    {UM_BF16, INFINITY, 1},        {UM_BF16, NAN, 1},
    {UM_F16, 0x1p3f, 1},           {UM_F16, 0x1p7f, 1},
    {UM_F16, 0x1p10f, 0x1p-4f},    {UM_F16, 0x1.ffcp0f, 1},
    {UM_F16, -0x1.ffcp0f, 1},      {UM_F16, -INFINITY, 1},
};

/* The outliers meet zeros in even rows. Row 1 is all 6 and row 3 all -6, for the largest sums. */
static um_quantized make_weight(void) {
    um_quantized weight = random_weights(UM_MXFP4, 0, N, K);
    uint8_t *data = weight.data.base, *scales = weight.scales.base;
    for (int64_t row = 0; row < N; row += 2)
        for (int64_t at = OUTLIER_COLUMN; at < K; at += UM_MX_BLOCK)
            data[(row * K + at) / 2] &= 0x0f;
    memset(data + K / 2, 0x77, K / 2);
    memset(data + 3 * K / 2, 0xff, K / 2);
    scales[(N - 1) * K / UM_MX_BLOCK - 1] = 255;
    scales[(N - 1) * K / UM_MX_BLOCK] = 0;
    return weight;
}

/* Token 0 is nothing but outliers, and token 1 has only one. */
static um_tensor make_input(pattern given) {
    um_tensor x = matrix(given.dtype, M, K);
    x.base = allocate(bytes_of(&x));
    for (int64_t i = 0; i < M * K; i++) {
        bool large = i < K || (i / K == 1 ? i == 2 * K - UM_MX_BLOCK + OUTLIER_COLUMN
                                          : i % UM_MX_BLOCK == OUTLIER_COLUMN);
        um_store_float(x.base, x.dtype, i, large ? given.outlier : given.others * random_unit());
    }
    return x;
}

static bool is_right(const um_tensor *x, const float *decoded, int64_t token, int64_t row,
                     float found) {
    double sum = 0, magnitude = 0;
    for (int64_t i = 0; i < K; i++) {
        double term =
            (double)um_load_float(x->base, x->dtype, token * K + i) * decoded[row * K + i];
        sum += term;
        magnitude += fabs(term);
    }
    float rounded;
    um_store_float(&rounded, x->dtype, 0, (float)sum);
    if (isnan(sum) || found == um_load_float(&rounded, x->dtype, 0))
        return isnan(sum) == isnan(found);
    return isfinite(sum) && fabs(found - sum) <= (x->dtype == UM_F16 ? 2e-3 : 1e-2) * magnitude;
}

static void check_kernel(const char *kernel, pattern given, const um_tensor *x,
                         const um_quantized *weight, const float *decoded) {
    const int64_t tokens = x->shape[0];
    uint16_t out[M * N];
    memset(out, GUARD, sizeof out);
    um_tensor y = matrix(x->dtype, tokens, N);
    y.base = out;
    um_call call = {.size = sizeof call, .kernel = kernel};
    um_plan plan = {.size = sizeof plan};
    if (um_linear_plan(x, weight, NULL, &y, &call, &plan) == UM_UNSUPPORTED)
        return;
    call.workspace_bytes = plan.workspace_bytes;
    call.workspace = allocate(plan.workspace_bytes + 1);
    CHECK(um_linear(x, weight, NULL, &y, &call) == UM_OK);
    int64_t wrong = 0;
    for (int64_t i = 0; i < tokens * N; i++)
        wrong += !is_right(x, decoded, i / N, i % N, um_load_float(out, y.dtype, i));
    CHECK_THAT(!wrong, "%s, %d tokens of %s, %g among %g: %" PRId64 " outputs are wrong", kernel,
               (int)tokens, um_dtype_name(given.dtype), given.outlier, given.others, wrong);
    free(call.workspace);
}

int main(void) {
    static float decoded[N * K];
    const um_quantized weight = make_weight();
    um_tensor all = matrix(UM_F32, N, K);
    all.base = decoded;
    CHECK(UM_OK ==
          um_dequantize(&weight, &all, &(um_call){.size = sizeof(um_call), .kernel = "reference"}));
    for (int i = 0; i < UM_COUNT(patterns); i++) {
        um_tensor x = make_input(patterns[i]);
        const char *kernel;
        for (int index = 0; (kernel = um_linear_kernel_name((um_device){0}, index)); index++)
            for (x.shape[0] = 1; x.shape[0] <= M; x.shape[0]++)
                check_kernel(kernel, patterns[i], &x, &weight, decoded);
        free(x.base);
    }
    free_weights(&weight);
    return report_checks();
}
