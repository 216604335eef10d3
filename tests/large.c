/* More than 2^31 elements on the CPU, where 32-bit counts and indices overflow.
 *
 * The weight is zero but for its last row: the 16 NF4 values in order, repeated, times 2.
 * That row lies past the folds, so rows that share memory hold the same values. */
#include "check.h"
#include "core/floats.h"
#include "folded.h"
#include "unmoat/unmoat.h"

enum { K = 4096, N = (1 << 19) + 1, BLOCK = 64 };

static const int64_t count = (int64_t)N * K, last_row = count - K;

static um_tensor matrix(void *base, int32_t dtype, int64_t rows, int64_t columns) {
    return um_tensor_dense(base, (um_device){0}, dtype, 2, (int64_t[]){rows, columns});
}

static uint16_t ramp(int64_t index) {
    return um_f32_to_bf16(2 * um_format_table(UM_NF4)[index % 16]);
}

static void check_quantize(const um_tensor *dense, const um_quantized *q, const um_call *call) {
    uint16_t *values = dense->base;
    for (int64_t i = last_row; i < count; i++)
        values[i] = ramp(i);
    CHECK(um_quantize(dense, q, NULL, 0, call) == UM_OK);
    const uint8_t *data = q->data.base;
    const float *scales = q->scales.base;
    CHECK(memcmp(data + count / 2 - 8, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8) == 0);
    CHECK(scales[count / BLOCK - 1] == 2 && scales[last_row / BLOCK - 1] == 0 && scales[0] == 0);
}

static void check_dequantize(const um_tensor *dense, const um_quantized *q, const um_call *call) {
    uint16_t *values = dense->base;
    memset(values + last_row, 0xff, K * sizeof *values);
    CHECK(um_dequantize(q, dense, call) == UM_OK);
    int64_t i = last_row;
    while (i < count && values[i] == ramp(i))
        i++;
    CHECK(i == count);
    CHECK(um_bf16_to_f32(values[0]) == 0 && um_bf16_to_f32(values[last_row - 1]) == 0);
}

static void check_products(const um_quantized *q, const um_call *call) {
    static float narrow[K], wide[N];
    um_tensor x = matrix(narrow, UM_F32, 1, K), y = matrix(wide, UM_F32, 1, N);
    narrow[K - 1] = 3;
    CHECK(um_linear(&x, q, NULL, &y, call) == UM_OK);
    CHECK(wide[N - 1] == 6 && wide[N - 2] == 0 && wide[0] == 0);
    CHECK(um_linear_backward(&y, q, &x, call) == UM_OK);
    CHECK(narrow[0] == -12 && narrow[7] == 0 && narrow[K - 1] == 12);
}

int main(void) {
    static _Alignas(16) uint8_t workspace[64 << 20];
    um_call call = {sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace,
                    .threads = 2};
    um_tensor dense = matrix(map_folded(count * 2), UM_BF16, N, K);
    um_quantized q = {sizeof q,
                      UM_NF4,
                      BLOCK,
                      2,
                      {N, K},
                      .data = matrix(map_folded(count / 2), UM_U8, N, K / 2),
                      .scales = matrix(map_folded(count / BLOCK * 4), UM_F32, N, K / BLOCK)};
    check_quantize(&dense, &q, &call);
    check_dequantize(&dense, &q, &call);
    check_products(&q, &call);
    return report_checks();
}
