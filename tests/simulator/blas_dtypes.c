/* A BLAS that lacks bf16, as on sm_70, is given only the other dtypes. */
#include <string.h>

#include "../check.h"
#include "backend.h"
#include "core/features.h"
#include "unmoat/unmoat.h"

enum { SIDE = 1024, BLOCK = 64 };

/* Plans read no memory, so the operands need only be apart. */
static um_tensor matrix(int place, int32_t dtype, int64_t columns) {
    static float memory[4][SIDE * SIDE];
    return um_tensor_dense(memory[place], (um_device){UM_CUDA, 0}, dtype, 2,
                           (int64_t[]){SIDE, columns});
}

static bool takes_blas(int32_t dtype) {
    const um_quantized weight = {.size = sizeof weight,
                                 .format = UM_NF4,
                                 .block = BLOCK,
                                 .ndim = 2,
                                 .shape = {SIDE, SIDE},
                                 .data = matrix(0, UM_U8, SIDE / 2),
                                 .scales = matrix(1, UM_F32, SIDE / BLOCK)};
    const um_tensor x = matrix(2, dtype, SIDE), y = matrix(3, dtype, SIDE);
    um_plan plan = {.size = sizeof plan};
    const um_status status = um_linear_plan(&x, &weight, NULL, &y, NULL, &plan);
    return CHECK_THAT(status == UM_OK, "%s", um_last_error()) && strstr(plan.kernel, "blas");
}

int main(void) {
    sim_added_features = UM_BLAS;
    sim_install_backend();
    CHECK(takes_blas(UM_F32));
    CHECK(takes_blas(UM_F16));
    CHECK(!takes_blas(UM_BF16));
    return report_checks();
}
