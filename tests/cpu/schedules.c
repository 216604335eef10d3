/* However a product is cut among real threads, its bits are the same and it stays inside a
 * workspace no larger than the decoded layer. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../check.h"
#include "operands.h"

enum { BLOCK = 64 };

typedef struct {
    int64_t m, n, k;
} shape;

typedef struct {
    um_quantized weight;
    um_tensor in, out;
    bool backward;
} product;

static const shape cut_differently[] = {
    {3, 1001, 320},  /* few tokens, with rows left over */
    {20, 1100, 700}, /* one shared chunk */
    {90, 1500, 96},  /* several */
    {130, 200, 608}, /* a chunk for each thread */
    {1100, 230, 330} /* which must reuse its place */
};
static const shape layers[] = {{0, 192, 576},   {0, 576, 576},    {0, 576, 1536},  {0, 1024, 4096},
                               {0, 2880, 2880}, {0, 4096, 14336}, {0, 28672, 8192}};
static const int64_t thread_counts[] = {2, 3, 5, 16, 1000};

static product describe(shape size, bool backward) {
    int64_t count = size.n * size.k;
    return (product){
        .weight = {.size = sizeof(um_quantized),
                   .format = UM_NF4,
                   .block = BLOCK,
                   .ndim = 2,
                   .shape = {size.n, size.k},
                   .data = matrix(UM_U8, 1, um_ceil_div(count, 2)),
                   .scales = matrix(UM_F32, 1, um_ceil_div(count, BLOCK))},
        .in = matrix(UM_BF16, size.m, backward ? size.n : size.k),
        .out = matrix(UM_BF16, size.m, backward ? size.k : size.n),
        .backward = backward,
    };
}

/* -1 if the kernel does not take the product. */
static int64_t workspace_bytes(const product *it, const char *kernel, int64_t threads) {
    um_call call = {.size = sizeof call,
                    .flags = UM_CALL_8BIT_ACTIVATIONS,
                    .kernel = kernel,
                    .threads = threads};
    um_plan plan = {.size = sizeof plan};
    um_status status = it->backward
                           ? um_linear_backward_plan(&it->in, &it->weight, &it->out, &call, &plan)
                           : um_linear_plan(&it->in, &it->weight, NULL, &it->out, &call, &plan);
    CHECK(status == UM_OK || status == UM_UNSUPPORTED);
    return status == UM_OK ? plan.workspace_bytes : -1;
}

static void *result_of(product it, const char *kernel, int64_t threads, int64_t bytes) {
    uint8_t *workspace = allocate(bytes + GUARD_BYTES);
    um_call call = {.size = sizeof call,
                    .flags = UM_CALL_8BIT_ACTIVATIONS,
                    .workspace = workspace,
                    .workspace_bytes = bytes,
                    .kernel = kernel,
                    .threads = threads};
    it.out.base = allocate(bytes_of(&it.out));
    CHECK(UM_OK == (it.backward ? um_linear_backward(&it.in, &it.weight, &it.out, &call)
                                : um_linear(&it.in, &it.weight, NULL, &it.out, &call)));
    CHECK(guard_is_whole(workspace + bytes));
    free(workspace);
    return it.out.base;
}

static void check_bits(product it, const char *kernel) {
    int64_t bytes = workspace_bytes(&it, kernel, 1);
    if (bytes < 0)
        return;
    um_tensor *inputs[] = {&it.weight.data, &it.weight.scales, &it.in};
    for (int i = 0; i < UM_COUNT(inputs); i++)
        fill(inputs[i]);
    void *alone = result_of(it, kernel, 1, bytes);
    for (int i = 0; i < UM_COUNT(thread_counts); i++) {
        void *shared = result_of(it, kernel, thread_counts[i], bytes);
        CHECK_THAT(!memcmp(shared, alone, (size_t)bytes_of(&it.out)),
                   "%s, m=%" PRId64 ", backward=%d: other bits on %" PRId64 " threads", kernel,
                   it.in.shape[0], it.backward, thread_counts[i]);
        free(shared);
    }
    free(alone);
    for (int i = 0; i < UM_COUNT(inputs); i++)
        free(inputs[i]->base);
}

static void check_workspace(shape layer, bool backward, const char *kernel) {
    for (layer.m = 1; layer.m < 1 << 20; layer.m += layer.m / 3 + 1) {
        product it = describe(layer, backward);
        int64_t bytes = workspace_bytes(&it, kernel, 1);
        CHECK_THAT(bytes <= layer.n * layer.k * 2 && bytes == workspace_bytes(&it, kernel, 256),
                   "%s, %" PRId64 " x %" PRId64 ", m=%" PRId64 ": %" PRId64 " bytes", kernel,
                   layer.n, layer.k, layer.m, bytes);
    }
}

int main(void) {
    const char *kernel;
    for (int index = 0; (kernel = um_linear_kernel_name((um_device){0}, index)); index++)
        for (int backward = 0; backward < 2 && strcmp(kernel, "reference") != 0; backward++) {
            for (int i = 0; i < UM_COUNT(cut_differently); i++)
                check_bits(describe(cut_differently[i], backward), kernel);
            for (int i = 0; i < UM_COUNT(layers); i++)
                check_workspace(layers[i], backward, kernel);
        }
    return report_checks();
}
