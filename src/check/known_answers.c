/* On an architecture that we have never run on, the tuned kernels must give a known answer before
 * they are trusted. It goes through the public API, and so through all that a user's call would. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/floats.h"
#include "device/device.h"
#include "unmoat/linear.h"

/* Several tiles and a tail each way, and enough of k to be split and to go round the ring. */
enum { MOST_TOKENS = 61, N = 72, K = 1088, SMALL_BLOCK = 32, WORKSPACE_BYTES = N * K * 2 };

static const int token_counts[] = {5, 13, 29, MOST_TOKENS}; /* one for each size of the kernel */
static const char tuned_kernel[] = "q4_matrix";

/* The same on the host and on the device. Every member's size is a multiple of 16. */
typedef struct {
    uint8_t data[N * K / 2];
    float scales[N * K / SMALL_BLOCK];
    uint16_t x[MOST_TOKENS * K], y[MOST_TOKENS * N];
} operands;

typedef struct {
    um_device device;
    void *memory; /* the operands, then the workspace */
    operands host;
    float x[MOST_TOKENS * K];
    float expected[MOST_TOKENS * N];
} trial;

static uint32_t next_random(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 24;
}

/* The activations are exact in both dtypes. */
static void make_inputs(trial *t) {
    uint32_t state = 1;
    for (int i = 0; i < UM_COUNT(t->host.data); i++)
        t->host.data[i] = (uint8_t)next_random(&state);
    for (int i = 0; i < UM_COUNT(t->host.scales); i++)
        t->host.scales[i] = (float)(next_random(&state) + 64) / 256;
    for (int i = 0; i < UM_COUNT(t->x); i++)
        t->x[i] = ((float)next_random(&state) - 128) / 128;
}

static void work_out_answer(trial *t, int block) {
    const float *table = um_format_table(UM_NF4);
    for (int row = 0; row < N; row++) {
        float weights[K];
        for (int k = 0, i = row * K; k < K; k++, i++)
            weights[k] =
                table[t->host.data[i / 2] >> (i % 2 ? 0 : 4) & 15] * t->host.scales[i / block];
        for (int token = 0; token < MOST_TOKENS; token++) {
            float sum = 0;
            for (int k = 0; k < K; k++)
                sum += weights[k] * t->x[token * K + k];
            t->expected[token * N + row] = sum;
        }
    }
}

static um_tensor matrix_at(const trial *t, size_t offset, int32_t dtype, int64_t rows,
                           int64_t columns) {
    um_tensor tensor = um_tensor_dense(t->memory, t->device, dtype, 2, (int64_t[]){rows, columns});
    tensor.offset_bytes = (int64_t)offset;
    return tensor;
}

static um_status multiply(trial *t, int block, int32_t dtype, int tokens) {
    for (int i = 0; i < tokens * K; i++)
        um_store_float(t->host.x, dtype, i, t->x[i]);
    memset(t->host.y, 0xff, sizeof t->host.y);
    UM_TRY(um_memory_write(t->device, t->memory, 0, &t->host, sizeof t->host, NULL));
    const um_quantized weight = {
        .size = sizeof weight,
        .format = UM_NF4,
        .block = block,
        .ndim = 2,
        .shape = {N, K},
        .data = matrix_at(t, offsetof(operands, data), UM_U8, N, K / 2),
        .scales = matrix_at(t, offsetof(operands, scales), UM_F32, N, K / block),
    };
    const um_tensor x = matrix_at(t, offsetof(operands, x), dtype, tokens, K);
    const um_tensor y = matrix_at(t, offsetof(operands, y), dtype, tokens, N);
    const um_call call = {.size = sizeof call,
                          .kernel = tuned_kernel,
                          .workspace = t->memory,
                          .workspace_offset_bytes = sizeof(operands),
                          .workspace_bytes = WORKSPACE_BYTES};
    UM_TRY(um_linear(&x, &weight, NULL, &y, &call));
    return um_memory_read(t->device, t->memory, offsetof(operands, y), t->host.y, sizeof t->host.y,
                          NULL);
}

static um_status check_case(trial *t, int block, int32_t dtype, int tokens) {
    UM_TRY(multiply(t, block, dtype, tokens));
    double error = 0, size = 0;
    for (int i = 0; i < tokens * N; i++) {
        double difference = um_load_float(t->host.y, dtype, i) - t->expected[i];
        error += difference * difference;
        size += (double)t->expected[i] * t->expected[i];
    }
    if (sqrt(error / size) <= (dtype == UM_F16 ? 1e-3 : 5e-3))
        return UM_OK;
    return um_fail(UM_DEVICE_FAULT, "a relative error of %.2g for %d tokens of %s in blocks of %d",
                   sqrt(error / size), tokens, um_dtype_name(dtype), block);
}

static um_status check_all(trial *t) {
    make_inputs(t);
    for (int block = SMALL_BLOCK; block <= 2 * SMALL_BLOCK; block *= 2) {
        work_out_answer(t, block);
        for (int i = 0; i < UM_COUNT(token_counts); i++) {
            UM_TRY(check_case(t, block, UM_F16, token_counts[i]));
            UM_TRY(check_case(t, block, UM_BF16, token_counts[i]));
        }
    }
    return UM_OK;
}

static void distrust(um_context *context) {
    char *warning = context->info.warning;
    size_t used = strlen(warning);
    snprintf(
        warning + used, sizeof context->info.warning - used,
        "%skernel %s failed its known-answer check on %s (%.200s), so the slower portable kernels "
        "take its place; please report this, with the output of `unmoat doctor --json`",
        used ? "; " : "", tuned_kernel, context->info.architecture, um_last_error());
    context->features &= ~(uint32_t)UM_MATRIX;
}

um_status um_check_known_answers(um_context *context) {
    if (context->info.evidence == UM_EVIDENCE_HARDWARE || !(context->features & UM_MATRIX))
        return UM_OK;
    trial *t = calloc(1, sizeof *t);
    if (!t)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while checking a device");
    t->device = context->device;
    um_status status =
        um_memory_allocate(t->device, sizeof(operands) + WORKSPACE_BYTES, &t->memory);
    if (status == UM_OK)
        status = check_all(t);
    /* A lack of memory or an old driver says nothing about the kernel; the next call tries again.
     */
    if (status != UM_OK && status != UM_OUT_OF_MEMORY && status != UM_UNAVAILABLE) {
        distrust(context);
        status = UM_OK;
    }
    if (t->memory)
        um_memory_free(t->device, t->memory);
    free(t);
    return status;
}
