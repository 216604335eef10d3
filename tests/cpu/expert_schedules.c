/* However experts are cut into waves and among real threads, and wherever the other tokens go, a
 * token's bits are the same and the call stays inside its workspace. */
#include <inttypes.h>

#include "../check.h"
#include "operands.h"

enum { TOP_K = 2 };

typedef struct {
    int32_t dtype, format;
    int64_t tokens, experts, hidden, inner;
} shape;

typedef struct {
    um_moe_layer layer;
    um_tensor x, ids, gammas, grad_y;
    bool backward;
} problem;

static const shape cut_differently[] = {
    {UM_F16, UM_MXFP4, 12, 3, 544, 512},  /* integers, and an expert with two shares */
    {UM_F32, UM_NF4, 9, 7, 192, 128},     /* f32 shows any change in the order of a sum */
    {UM_F32, UM_MXFP4, 200, 400, 32, 32}, /* more shares than a wave has */
    {UM_F32, UM_NF4, 560, 5, 96, 64},     /* more pairs than a wave has, or a share */
    {UM_BF16, UM_MXFP4, 70, 3, 160, 96},
};
static const int64_t thread_counts[] = {2, 3, 16, 1000};

/* Half go to expert 0, and a few to none. */
static void draw_ids(const problem *it, int64_t token) {
    const int64_t experts = it->layer.down->shape[0];
    for (int64_t pair = token * TOP_K; pair < (token + 1) * TOP_K; pair++)
        ((int32_t *)it->ids.base)[pair] = random_below(2) ? 0 : random_below(experts + 1);
}

/* NULL if the kernel does not take the problem. */
static void *result_of(const problem *it, const char *kernel, int64_t threads) {
    um_call call = {
        .size = sizeof call, .flags = UM_CALL_8BIT_ACTIVATIONS, .kernel = kernel, .threads = 1};
    um_plan plan = {.size = sizeof plan};
    um_tensor out = it->x;
    um_status status =
        it->backward ? um_moe_backward_plan(&it->grad_y, &it->x, &it->ids, &it->gammas, &it->layer,
                                            &out, NULL, &call, &plan)
                     : um_moe_plan(&it->x, &it->ids, &it->gammas, &it->layer, &out, &call, &plan);
    if (status == UM_UNSUPPORTED)
        return NULL;
    uint8_t *workspace = allocate(plan.workspace_bytes + GUARD_BYTES);
    call.workspace = workspace;
    call.workspace_bytes = plan.workspace_bytes;
    call.threads = threads;
    out.base = allocate(bytes_of(&out));
    CHECK(UM_OK == (it->backward ? um_moe_backward(&it->grad_y, &it->x, &it->ids, &it->gammas,
                                                   &it->layer, &out, NULL, &call)
                                 : um_moe(&it->x, &it->ids, &it->gammas, &it->layer, &out, &call)));
    CHECK(guard_is_whole(workspace + plan.workspace_bytes));
    free(workspace);
    return out.base;
}

static void check_bits(const problem *it, const char *kernel) {
    const int64_t tokens = it->x.shape[0], row_bytes = bytes_of(&it->x) / tokens;
    char *alone = result_of(it, kernel, 1);
    if (!alone)
        return;
    for (int i = 0; i < UM_COUNT(thread_counts); i++) {
        void *shared = result_of(it, kernel, thread_counts[i]);
        CHECK_THAT(shared && !memcmp(shared, alone, (size_t)bytes_of(&it->x)),
                   "%s, %" PRId64 " tokens, backward=%d: other bits on %" PRId64 " threads", kernel,
                   tokens, it->backward, thread_counts[i]);
        free(shared);
    }
    for (int64_t token = 1; token < tokens; token += 2)
        draw_ids(it, token);
    char *moved = result_of(it, kernel, 2);
    int64_t changed = 0;
    for (int64_t token = 0; moved && token < tokens; token += 2)
        changed +=
            memcmp(moved + token * row_bytes, alone + token * row_bytes, (size_t)row_bytes) != 0;
    CHECK_THAT(moved && !changed,
               "%s, %" PRId64 " tokens, backward=%d: %" PRId64 " follow others' ids", kernel,
               tokens, it->backward, changed);
    free(moved);
    free(alone);
}

static void check_shape(shape size) {
    const um_quantized gate_up =
        random_weights(size.format, size.experts, 2 * size.inner, size.hidden);
    const um_quantized down = random_weights(size.format, size.experts, size.hidden, size.inner);
    problem it = {.layer = {.size = sizeof it.layer, .gate_up = &gate_up, .down = &down},
                  .x = matrix(size.dtype, size.tokens, size.hidden),
                  .ids = matrix(UM_I32, size.tokens, TOP_K),
                  .gammas = matrix(UM_F32, size.tokens, TOP_K),
                  .grad_y = matrix(size.dtype, size.tokens, size.hidden)};
    um_tensor *floats[] = {&it.x, &it.gammas, &it.grad_y};
    for (int i = 0; i < UM_COUNT(floats); i++)
        fill(floats[i]);
    it.ids.base = allocate(bytes_of(&it.ids));
    for (int64_t token = 0; token < size.tokens; token++)
        draw_ids(&it, token);
    const char *kernel;
    for (int index = 0; (kernel = um_moe_kernel_name((um_device){0}, index)); index++)
        for (int backward = 0; backward < 2 && strcmp(kernel, "reference") != 0; backward++) {
            it.backward = backward;
            check_bits(&it, kernel);
        }
    for (int i = 0; i < UM_COUNT(floats); i++)
        free(floats[i]->base);
    free(it.ids.base);
    free_weights(&gate_up);
    free_weights(&down);
}

int main(void) {
    for (int i = 0; i < UM_COUNT(cut_differently); i++)
        check_shape(cut_differently[i]);
    return report_checks();
}
