/* Which kernels a mixture of MXFP4 experts launches on gfx950, held to 64 KB of shared memory. The
 * conformance test judges their answers. */
#include <stdlib.h>
#include <string.h>

#include "../check.h"
#include "backend.h"
#include "kernel/targets.h"
#include "unmoat/unmoat.h"

enum { EXPERTS = 4, TOP_K = 2, WIDTH = 64, TILES_BUFFER = 7, POOL_BYTES = 1 << 20 };

_Static_assert(UM_TARGET_SHARED_BYTES(UM_TARGET) == 64 << 10, "the simulator enforces the limit");

static const um_device device = {UM_CUDA, 0};
static _Alignas(16) uint8_t pool[POOL_BYTES];
static int64_t pool_used;
static const char *wanted_function;
static int products, wanted_products;

static void watch(const um_launch *launch) {
    if (!strstr(launch->function, "um_linear"))
        return;
    products++;
    wanted_products +=
        strstr(launch->function, wanted_function) && launch->buffers[TILES_BUFFER].base;
}

static um_tensor matrix(int32_t dtype, int64_t rows, int64_t columns) {
    void *base = pool + pool_used;
    pool_used += um_round_up(rows * columns * (int64_t)sizeof(int32_t), 16);
    return um_tensor_dense(base, device, dtype, 2, (int64_t[]){rows, columns});
}

static um_quantized experts_of(int64_t rows) {
    return (um_quantized){.size = sizeof(um_quantized),
                          .format = UM_MXFP4,
                          .block = UM_MX_BLOCK,
                          .ndim = 3,
                          .shape = {EXPERTS, rows, WIDTH},
                          .data = matrix(UM_U8, EXPERTS * rows, WIDTH / 2),
                          .scales = matrix(UM_U8, EXPERTS * rows, WIDTH / UM_MX_BLOCK)};
}

/* Both products must be `function`'s, over a list of tiles. */
static void expect(const char *kernel, int64_t tokens, const char *function) {
    memset(pool, 0, sizeof pool);
    pool_used = products = wanted_products = 0;
    wanted_function = function;
    const um_quantized gate_up = experts_of((int64_t)2 * WIDTH), down = experts_of(WIDTH);
    const um_moe_layer layer = {.size = sizeof layer, .gate_up = &gate_up, .down = &down};
    const um_tensor x = matrix(UM_BF16, tokens, WIDTH), y = matrix(UM_BF16, tokens, WIDTH);
    const um_tensor ids = matrix(UM_I32, tokens, TOP_K);
    for (int32_t i = 0; i < tokens * TOP_K; i++)
        ((int32_t *)ids.base)[i] = i % EXPERTS;
    const um_call call = {.size = sizeof call,
                          .kernel = kernel,
                          .workspace = pool + pool_used,
                          .workspace_bytes = POOL_BYTES - pool_used};
    CHECK_THAT(um_moe(&x, &ids, NULL, &layer, &y, &call) == UM_OK, "%s", um_last_error());
    CHECK_THAT(products == 2 && wanted_products == 2, "%d tokens: %d of %d products were by %s",
               (int)tokens, wanted_products, products, function);
}

int main(void) {
    static const int64_t token_counts[] = {1, 2, 4, 16, 17, 128, 300};
    sim_install_backend();
    if (!CHECK(um_moe_kernel_name(device, 0))) /* opens it, which launches kernels too */
        return report_checks();
    sim_watch_launch = watch;
    for (int i = 0; i < UM_COUNT(token_counts); i++)
        expect("mx_scaled_mfma", token_counts[i], "scaled_mfma");
    /* Unasked, it is never chosen, and the matrix kernel has a tile that fits. */
    expect(NULL, 1, "persistent_narrow");
    expect(NULL, 128, "persistent_wide");
    return report_checks();
}
