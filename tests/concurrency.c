/* Threads that all call at once, from the library's very first call, get the bits that one thread
 * gets alone, and each sees only its own error message. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/base.h"
#include "unmoat/unmoat.h"

/* Large enough that each call also asks for threads of its own. */
enum { CALLERS = 8, ROUNDS = 4, M = 3, N = 512, K = 1024, BLOCKS = N * K / 64 };
enum { WORKSPACE_BYTES = 16 << 20 };

typedef struct {
    uint8_t data[N * K / 2], scales[BLOCKS];
    float nested_scales[BLOCKS / UM_NESTED_BLOCK], nested_offset;
    float decoded[N * K], y[M * N], grad_x[M * K];
} results;

typedef struct {
    int32_t index;
    pthread_t thread;
    bool succeeded, kept_message;
    results found[ROUNDS];
} caller;

static float weights[N * K + CALLERS];
static caller callers[CALLERS];
static pthread_barrier_t barrier;

static um_tensor matrix(void *base, int32_t dtype, int64_t rows, int64_t columns) {
    return um_tensor_dense(base, (um_device){0}, dtype, 2, (int64_t[]){rows, columns});
}

/* Each caller's inputs are the shared weights, from a different start. */
static bool compute(int32_t index, int64_t threads, results *out) {
    um_tensor source = matrix(weights + index, UM_F32, N, K),
              x = matrix(weights + index, UM_F32, M, K);
    um_tensor decoded = matrix(out->decoded, UM_F32, N, K), y = matrix(out->y, UM_F32, M, N);
    um_tensor grad_x = matrix(out->grad_x, UM_F32, M, K);
    um_quantized q = {sizeof q,
                      UM_NF4,
                      64,
                      2,
                      {N, K},
                      .data = matrix(out->data, UM_U8, N, K / 2),
                      .scales = matrix(out->scales, UM_U8, 1, BLOCKS),
                      .nested_scales =
                          matrix(out->nested_scales, UM_F32, 1, BLOCKS / UM_NESTED_BLOCK),
                      .nested_offset = matrix(&out->nested_offset, UM_F32, 1, 1)};
    um_call call = {sizeof call, .workspace = malloc(WORKSPACE_BYTES),
                    .workspace_bytes = WORKSPACE_BYTES, .threads = threads};
    bool succeeded = um_quantize(&source, &q, NULL, 0, &call) == UM_OK &&
                     um_dequantize(&q, &decoded, &call) == UM_OK &&
                     um_linear(&x, &q, NULL, &y, &call) == UM_OK &&
                     um_linear_backward(&y, &q, &grad_x, &call) == UM_OK;
    free(call.workspace);
    return succeeded;
}

static void *call_repeatedly(void *argument) {
    caller *self = argument;
    pthread_barrier_wait(&barrier);
    self->succeeded = true;
    for (int round = 0; round < ROUNDS; round++)
        self->succeeded &= compute(self->index, (self->index + round) % 5, &self->found[round]);

    void *base;
    char cause[32];
    snprintf(cause, sizeof cause, "bytes=%d ", -1 - self->index);
    um_memory_allocate((um_device){0}, -1 - self->index, &base);
    pthread_barrier_wait(&barrier);
    self->kept_message = strstr(um_last_error(), cause);
    return NULL;
}

static bool same_bytes(const void *a, const void *b, size_t bytes) {
    return memcmp(a, b, bytes) == 0;
}

int main(void) {
    for (int64_t i = 0; i < UM_COUNT(weights); i++)
        weights[i] = (float)(i * i % 10007 - 5003) / 5003;
    pthread_barrier_init(&barrier, NULL, CALLERS);
    for (int32_t i = 0; i < CALLERS; i++) {
        callers[i].index = i;
        if (!CHECK(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]) == 0))
            return report_checks();
    }
    for (int32_t i = 0; i < CALLERS; i++)
        pthread_join(callers[i].thread, NULL);

    static results alone;
    for (int32_t i = 0; i < CALLERS; i++) {
        CHECK(callers[i].succeeded);
        CHECK(callers[i].kept_message);
        CHECK(compute(i, 1, &alone));
        for (int round = 0; round < ROUNDS; round++)
            CHECK(same_bytes(&callers[i].found[round], &alone, sizeof alone));
    }
    return report_checks();
}
