/* The known answers of the matrix units' int8 instructions, which are exact. */
#include "check/int8_answers.h"

#include <stdlib.h>
#include <string.h>

#include "unmoat/int8.h"

enum { M = 21, N = 40, K = 592 };

typedef struct {
    int8_t a[M * K], b[N * K];
    int32_t sums[M * N];
} operands;

static um_tensor matrix_at(um_device device, void *memory, size_t offset, int32_t dtype,
                           int64_t rows, int64_t columns) {
    um_tensor tensor = um_tensor_dense(memory, device, dtype, 2, (int64_t[]){rows, columns});
    tensor.offset_bytes = (int64_t)offset;
    return tensor;
}

static um_status check_kernel(um_device device, void *memory, operands *host, const char *kernel) {
    const um_int8_rows a = {.size = sizeof a,
                            .codes = matrix_at(device, memory, offsetof(operands, a), UM_I8, M, K)};
    const um_int8_rows b = {.size = sizeof b,
                            .codes = matrix_at(device, memory, offsetof(operands, b), UM_I8, N, K)};
    const um_tensor sums = matrix_at(device, memory, offsetof(operands, sums), UM_I32, M, N);
    memset(host->sums, 0x55, sizeof host->sums);
    UM_TRY(um_memory_write(device, memory, 0, host, sizeof *host, NULL));
    UM_TRY(um_int8_matmul(&a, &b, &sums, &(um_call){.size = sizeof(um_call), .kernel = kernel}));
    UM_TRY(um_memory_read(device, memory, sums.offset_bytes, host->sums, sizeof host->sums, NULL));
    for (int i = 0; i < M * N; i++) {
        int32_t expected = 0;
        for (int step = 0; step < K; step++)
            expected += host->a[i / N * K + step] * host->b[i % N * K + step];
        if (host->sums[i] != expected)
            return um_fail(UM_DEVICE_FAULT, "a sum of %d, not %d", host->sums[i], expected);
    }
    return UM_OK;
}

um_status um_check_int8_answers(um_device device, const char **kernel) {
    static const char *const kernels[] = {"i8_matrix_few", "i8_matrix_many"};
    operands *host = malloc(sizeof *host);
    if (!host)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while checking a device");
    for (uint32_t i = 0; i < sizeof *host; i++)
        ((uint8_t *)host)[i] = (uint8_t)(i * i * 2654435761u >> 24);
    void *memory = NULL;
    um_status status = um_memory_allocate(device, sizeof *host, &memory);
    *kernel = kernels[0];
    for (int i = 0; i < UM_COUNT(kernels) && status == UM_OK; i++)
        status = check_kernel(device, memory, host, *kernel = kernels[i]);
    if (memory)
        um_memory_free(device, memory);
    free(host);
    return status;
}
