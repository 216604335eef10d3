/* The refusals of LLM.int8. */
#include <math.h>

#include "refusal.h"

enum { QUANTIZE = 1, DEQUANTIZE = 2, MATMUL = 4, RESCALE = 8, LINEAR = 16 };
enum { CODECS = QUANTIZE | DEQUANTIZE, PRODUCTS = MATMUL | LINEAR, ENDINGS = RESCALE | LINEAR };
enum { M = 3, N = 5, K = 8 };

static struct {
    int64_t columns[K];
    float x[M * K], scales[M], weight_scales[N], bias[N], y[M * N];
    int32_t sums[M * N];
    int8_t codes[M * K], weight[N * K];
} memory;

static um_tensor sums, bias, y;
static um_int8_rows q, weight;
static um_int8_outliers outliers; /* its members serve the codecs too */
static float threshold;

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    q = (um_int8_rows){sizeof q, 0, TENSOR(memory.codes, UM_I8, M, K),
                       TENSOR(memory.scales, UM_F32, M)};
    weight = (um_int8_rows){sizeof weight, 0, TENSOR(memory.weight, UM_I8, N, K),
                            TENSOR(memory.weight_scales, UM_F32, N)};
    outliers = (um_int8_outliers){sizeof outliers, 0, TENSOR(memory.x, UM_F32, M, K),
                                  TENSOR(memory.columns, UM_I64, K)};
    sums = TENSOR(memory.sums, UM_I32, M, N);
    bias = TENSOR(memory.bias, UM_F32, N);
    y = TENSOR(memory.y, UM_F32, M, N);
    threshold = 6;
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    static _Alignas(16) char workspace[4096];
    const um_call call = {
        .size = sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace};
    const um_tensor *x = &outliers.x, *columns = &outliers.columns;
    if (operation == QUANTIZE)
        return plan ? um_int8_quantize_plan(x, threshold, &q, columns, &call, plan)
                    : um_int8_quantize(x, threshold, &q, columns, &call);
    if (operation == DEQUANTIZE)
        return plan ? um_int8_dequantize_plan(&q, x, &call, plan)
                    : um_int8_dequantize(&q, x, &call);
    if (operation == MATMUL)
        return plan ? um_int8_matmul_plan(&q, &weight, &sums, &call, plan)
                    : um_int8_matmul(&q, &weight, &sums, &call);
    if (operation == RESCALE)
        return plan ? um_int8_rescale_plan(&sums, &q.scales, &weight.scales, &bias, &y, &call, plan)
                    : um_int8_rescale(&sums, &q.scales, &weight.scales, &bias, &y, &call);
    return plan ? um_int8_linear_plan(&q, &outliers, &weight, &bias, &y, &call, plan)
                : um_int8_linear(&q, &outliers, &weight, &bias, &y, &call);
}

static void check_rows(void) {
    INVALID(CODECS | PRODUCTS, q.flags = 2, "flags=0x2 has unknown bits");
    INVALID(CODECS | PRODUCTS, q.codes.dtype = UM_U8, "codes has dtype u8; it must be i8");
    INVALID(CODECS | PRODUCTS, q.codes.ndim = 0, "codes has shape []");
    INVALID(CODECS | ENDINGS, q.scales.dtype = UM_F16, "scales has dtype f16; it must be f32");
    INVALID(CODECS | ENDINGS, q.scales.shape[0] = 2, "scales has 2 elements; it must have 3");
    INVALID(CODECS | ENDINGS, q.scales = (um_tensor){0}, "scales is absent");
    REFUSED(um_int8_dequantize(NULL, &y, NULL), UM_INVALID, "q is a null pointer");
    REFUSED(um_int8_matmul(&q, NULL, &sums, NULL), UM_INVALID, "b is a null pointer");
}

static void check_values(void) {
    INVALID(CODECS | LINEAR, outliers.x.dtype = UM_I32, "has dtype i32");
    INVALID(CODECS | LINEAR, outliers.x.shape[1] = 7, "of shape [3, 8] it must be [3, 8]");
    INVALID(QUANTIZE | LINEAR, outliers.columns.dtype = UM_I32, "columns has dtype i32");
    INVALID(QUANTIZE, outliers.columns.shape[0] = 7, "outlier_columns has 7 elements");
    INVALID(LINEAR, outliers.flags = 1, "outliers.flags=0x1");
    INVALID(QUANTIZE, threshold = -1, "threshold=-1 must be 0 or more");
    INVALID(QUANTIZE, threshold = NAN, "threshold=nan");
    INVALID(CODECS | PLAN_ACCEPTS, q.codes.base = memory.x, "q.codes overlaps");
}

static void check_products(void) {
    INVALID(PRODUCTS, weight.codes.shape[1] = 7, "codes of shape [3, 8] it must be [n, 8]");
    INVALID(PRODUCTS, weight.codes = TENSOR(memory.weight, UM_I8, K), "codes has shape [8]");
    INVALID(MATMUL | RESCALE, sums.dtype = UM_F32, "sums has dtype f32; it must be i32");
    INVALID(MATMUL, sums.shape[1] = 4, "sums has shape [3, 4]");
    INVALID(ENDINGS, weight.scales.shape[0] = 4, "scales has 4 elements; it must have 5");
    INVALID(ENDINGS, bias.dtype = UM_I32, "bias has dtype i32");
    INVALID(ENDINGS, bias.shape[0] = 4, "bias has 4 elements; it must have 5");
    INVALID(ENDINGS, y.dtype = UM_I32, "y has dtype i32");
    INVALID(ENDINGS, y.shape[0] = 2, "y has shape [2, 5]");
    INVALID(LINEAR, q.codes.shape[1] = weight.codes.shape[1] = 1 << 17, "k=131072 could overflow");
    INVALID(RESCALE | PLAN_ACCEPTS, y.base = memory.sums, "y overlaps sums");
}

int main(void) {
    for (int operation = QUANTIZE; operation <= LINEAR; operation *= 2) {
        reset();
        CHECK(invoke(operation, NULL) == UM_OK && !untouched());
    }
    reset();
    check_rows();
    check_values();
    check_products();
    return report_checks();
}
