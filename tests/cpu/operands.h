/* Host tensors for the tests in this folder. */
#ifndef UM_TESTS_CPU_OPERANDS_H
#define UM_TESTS_CPU_OPERANDS_H

#include <stdlib.h>

#include "core/floats.h"
#include "unmoat/unmoat.h"

enum { GUARD_BYTES = 4096, GUARD = 0xa5 };

/* With no memory yet. */
static inline um_tensor matrix(int32_t dtype, int64_t rows, int64_t columns) {
    return um_tensor_dense(NULL, (um_device){0}, dtype, 2, (int64_t[]){rows, columns});
}

static inline int64_t bytes_of(const um_tensor *tensor) {
    return tensor->shape[0] * tensor->shape[1] * um_dtype_bytes(tensor->dtype);
}

static inline void *allocate(int64_t bytes) {
    void *memory = malloc((size_t)bytes);
    if (!memory)
        abort();
    return memset(memory, GUARD, (size_t)bytes);
}

static inline bool guard_is_whole(const uint8_t *guard) {
    return guard[0] == GUARD && !memcmp(guard, guard + 1, GUARD_BYTES - 1);
}

static inline uint32_t next_random(void) {
    static uint32_t state = 1;
    return state = state * 1664525 + 1013904223;
}

static inline int32_t random_below(int64_t end) { return (int32_t)(next_random() * end >> 32); }
static inline float random_unit(void) { return (float)next_random() * 0x1p-31f - 1; }

/* Gives a matrix memory, with any bytes or with floats between -1 and 1. */
static inline void fill(um_tensor *tensor) {
    tensor->base = allocate(bytes_of(tensor));
    for (int64_t i = 0; i < tensor->shape[0] * tensor->shape[1]; i++)
        if (tensor->dtype == UM_U8)
            ((uint8_t *)tensor->base)[i] = (uint8_t)random_below(256);
        else
            um_store_float(tensor->base, tensor->dtype, i, random_unit());
}

/* Random weights, [rows, k] or with `experts` [experts, rows, k], of NF4 or MXFP4. */
static inline um_quantized random_weights(int32_t format, int64_t experts, int64_t rows,
                                          int64_t k) {
    const int64_t count = um_max(experts, 1) * rows * k;
    const int32_t block = format == UM_NF4 ? 64 : UM_MX_BLOCK;
    um_quantized q = {.size = sizeof q,
                      .format = format,
                      .block = block,
                      .ndim = experts ? 3 : 2,
                      .shape = {experts ? experts : rows, experts ? rows : k, experts ? k : 0},
                      .data = matrix(UM_U8, 1, count / 2),
                      .scales = matrix(format == UM_NF4 ? UM_F32 : UM_U8, 1, count / block)};
    fill(&q.data);
    fill(&q.scales);
    for (int64_t i = 0; format == UM_MXFP4 && i < count / block; i++)
        ((uint8_t *)q.scales.base)[i] = (uint8_t)(121 + random_below(3));
    return q;
}

static inline void free_weights(const um_quantized *q) {
    free(q->data.base);
    free(q->scales.base);
}

#endif
