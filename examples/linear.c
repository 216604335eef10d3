/* Quantises a weight to NF4 and multiplies by it, on a GPU if there is one and else on the CPU.
 *
 *   cc linear.c -lunmoat -lm && ./a.out */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <unmoat/unmoat.h>

enum { M = 4, N = 256, K = 512, BLOCK = 64 };

static void check(um_status status) {
    if (status != UM_OK) {
        fprintf(stderr, "unmoat: %s\n", um_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Allocates a matrix on the device, and fills it from `host` if that is given. */
static um_tensor new_matrix(um_device device, um_dtype dtype, int64_t rows, int64_t columns,
                            const void *host) {
    int64_t bytes = rows * columns * um_dtype_bytes(dtype);
    void *base;
    check(um_memory_allocate(device, bytes, &base));
    if (host)
        check(um_memory_write(device, base, 0, host, bytes, NULL));
    return um_tensor_dense(base, device, dtype, 2, (int64_t[]){rows, columns});
}

/* Operations never allocate: a plan says how much workspace to bring. */
static um_call new_call(um_device device, const um_plan *plan) {
    um_call call = {.size = sizeof call, .workspace_bytes = plan->workspace_bytes};
    check(um_memory_allocate(device, plan->workspace_bytes, &call.workspace));
    return call;
}

static void finish_call(um_device device, const um_call *call) {
    check(um_stream_wait(device, call->stream));
    check(um_memory_free(device, call->workspace));
}

static um_quantized quantize(um_device device, const float *values) {
    um_tensor source = new_matrix(device, UM_F32, N, K, values);
    um_quantized weight = {
        .size = sizeof weight,
        .format = UM_NF4,
        .block = BLOCK,
        .ndim = 2,
        .shape = {N, K},
        .data = new_matrix(device, UM_U8, N, K / 2, NULL),
        .scales = new_matrix(device, UM_F32, N, K / BLOCK, NULL),
    };
    um_plan plan = {.size = sizeof plan};
    check(um_quantize_plan(&source, &weight, NULL, 0, NULL, &plan));
    um_call call = new_call(device, &plan);
    check(um_quantize(&source, &weight, NULL, 0, &call));
    finish_call(device, &call);
    check(um_memory_free(device, source.base));
    return weight;
}

/* y = x * weight^T, from and to host memory. */
static void multiply(um_device device, const float *x, const um_quantized *weight, float *y) {
    um_tensor in = new_matrix(device, UM_F32, M, K, x),
              out = new_matrix(device, UM_F32, M, N, NULL);
    um_plan plan = {.size = sizeof plan};
    check(um_linear_plan(&in, weight, NULL, &out, NULL, &plan));
    printf("%s, kernel %s\n", um_backend_name(device.backend), plan.kernel);
    um_call call = new_call(device, &plan);
    check(um_linear(&in, weight, NULL, &out, &call));
    finish_call(device, &call);
    check(um_memory_read(device, out.base, 0, y, sizeof(float[M][N]), NULL));
    check(um_memory_free(device, in.base));
    check(um_memory_free(device, out.base));
}

static double relative_error(const float *x, const float *w, const float *y) {
    double error = 0, norm = 0;
    for (int m = 0; m < M; m++)
        for (int n = 0; n < N; n++) {
            double exact = 0;
            for (int k = 0; k < K; k++)
                exact += (double)x[m * K + k] * w[n * K + k];
            error += pow(y[m * N + n] - exact, 2);
            norm += pow(exact, 2);
        }
    return sqrt(error / norm);
}

int main(void) {
    static float w[N * K], x[M * K], y[M * N];
    for (int i = 0; i < N * K; i++)
        w[i] = (float)(0.02 * sin((double)i * i));
    for (int i = 0; i < M * K; i++)
        x[i] = (float)cos(0.3 * i * i);

    int32_t gpus;
    um_device device = {um_device_count(UM_CUDA, &gpus) == UM_OK ? UM_CUDA : UM_CPU, 0};
    um_quantized weight = quantize(device, w);
    multiply(device, x, &weight, y);
    check(um_memory_free(device, weight.data.base));
    check(um_memory_free(device, weight.scales.base));

    /* Rounding weights to four bits costs about a tenth. */
    double error = relative_error(x, w, y);
    printf("error against the unquantised product: %.1f%%\n", 100 * error);
    return error < 0.12 ? EXIT_SUCCESS : EXIT_FAILURE;
}
