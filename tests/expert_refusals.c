/* The refusals of `route`, `grouped_linear` and `moe`. */
#include <math.h>

#include "refusal.h"

enum { TOKENS = 3, TOP_K = 2, EXPERTS = 4, HIDDEN = 64, INNER = 32, PAIRS = TOKENS * TOP_K };
enum { WEIGHTS = EXPERTS * HIDDEN * INNER };

enum {
    ROUTE = 1,
    ROUTE_BACKWARD = 2,
    GROUPED = 4,
    GROUPED_BACKWARD = 8,
    MOE = 16,
    MOE_BACKWARD = 32,
    ROUTES = ROUTE | ROUTE_BACKWARD,
    PRODUCTS = GROUPED | GROUPED_BACKWARD,
    LAYERS = MOE | MOE_BACKWARD,
    EVERY = ROUTES | PRODUCTS | LAYERS
};

static struct {
    _Alignas(64) uint8_t workspace[2 << 20];
    float logits[TOKENS * EXPERTS], gammas[PAIRS], grad_gammas[PAIRS];
    float x[TOKENS * HIDDEN], y[TOKENS * HIDDEN], grad_x[TOKENS * HIDDEN], h[PAIRS * 2 * INNER];
    float gate_up_bias[EXPERTS * 2 * INNER], down_bias[EXPERTS * HIDDEN];
    int32_t experts[PAIRS];
    uint8_t data[WEIGHTS], scales[WEIGHTS / 16]; /* both weights read these */
} memory;

static um_tensor logits, experts, gammas, grad_gammas, x, y, grad_x, h;
static um_quantized gate_up, down;
static um_moe_layer layer;
static um_call call;

static um_quantized stack(int64_t count, int64_t n, int64_t k) {
    return (um_quantized){sizeof(um_quantized),
                          UM_MXFP4,
                          UM_MX_BLOCK,
                          3,
                          {count, n, k},
                          .data = TENSOR(memory.data, UM_U8, count * n * k / 2),
                          .scales = TENSOR(memory.scales, UM_U8, count * n * k / UM_MX_BLOCK)};
}

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    logits = TENSOR(memory.logits, UM_F32, TOKENS, EXPERTS);
    experts = TENSOR(memory.experts, UM_I32, TOKENS, TOP_K);
    gammas = TENSOR(memory.gammas, UM_F32, TOKENS, TOP_K);
    grad_gammas = TENSOR(memory.grad_gammas, UM_F32, TOKENS, TOP_K);
    x = TENSOR(memory.x, UM_F32, TOKENS, HIDDEN);
    y = TENSOR(memory.y, UM_F32, TOKENS, HIDDEN);
    grad_x = TENSOR(memory.grad_x, UM_F32, TOKENS, HIDDEN);
    h = TENSOR(memory.h, UM_F32, TOKENS, TOP_K, 2 * INNER);
    gate_up = stack(EXPERTS, 2 * INNER, HIDDEN);
    down = stack(EXPERTS, HIDDEN, INNER);
    layer = (um_moe_layer){sizeof layer, .gate_up = &gate_up, .down = &down,
                           .gate_up_bias = TENSOR(memory.gate_up_bias, UM_F32, EXPERTS, 2 * INNER),
                           .down_bias = TENSOR(memory.down_bias, UM_F32, EXPERTS, HIDDEN)};
    call = (um_call){sizeof call, .workspace = memory.workspace,
                     .workspace_bytes = sizeof memory.workspace, .threads = 1};
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    const um_tensor *bias = &layer.gate_up_bias;
    switch (operation) {
    case ROUTE:
        return plan ? um_route_plan(&logits, &experts, &gammas, &call, plan)
                    : um_route(&logits, &experts, &gammas, &call);
    case ROUTE_BACKWARD:
        return plan ? um_route_backward_plan(&grad_gammas, &experts, &gammas, &logits, &call, plan)
                    : um_route_backward(&grad_gammas, &experts, &gammas, &logits, &call);
    case GROUPED:
        return plan ? um_grouped_linear_plan(&x, &experts, layer.gate_up, bias, &h, &call, plan)
                    : um_grouped_linear(&x, &experts, layer.gate_up, bias, &h, &call);
    case GROUPED_BACKWARD:
        return plan ? um_grouped_linear_backward_plan(&h, &experts, layer.gate_up, &x, &call, plan)
                    : um_grouped_linear_backward(&h, &experts, layer.gate_up, &x, &call);
    case MOE:
        return plan ? um_moe_plan(&x, &experts, &gammas, &layer, &y, &call, plan)
                    : um_moe(&x, &experts, &gammas, &layer, &y, &call);
    default:
        return plan ? um_moe_backward_plan(&y, &x, &experts, &gammas, &layer, &grad_x, &grad_gammas,
                                           &call, plan)
                    : um_moe_backward(&y, &x, &experts, &gammas, &layer, &grad_x, &grad_gammas,
                                      &call);
    }
}

static void check_ids(void) {
    INVALID(EVERY, experts.dtype = UM_F32, "experts has dtype f32; it must be i32 or i64");
    INVALID(EVERY, experts = (um_tensor){0}, "experts is absent");
    INVALID(ROUTES | LAYERS, experts.ndim = 0, "experts has shape []; it must end in top_k");
    INVALID(EVERY, experts.shape[0] = 2, "with experts of shape [2, 2] it must have shape [2, ");
    INVALID(EVERY | PLAN_ACCEPTS, experts.base = NULL, "experts is a null pointer");
    INVALID(EVERY, experts.device.backend = UM_CUDA, "cuda:0");
    INVALID(EVERY, call.kernel = "imagined", "no kernel \"imagined\" on cpu");
    INVALID(PRODUCTS,
            (experts = TENSOR(memory.experts, UM_I32, 1, 1, 1, 1, 1, 1, 1, 1),
             x = TENSOR(memory.x, UM_F32, 1, 1, 1, 1, 1, 1, 1, HIDDEN)),
            "experts has 8 dimensions");
    experts.shape[0] = 1 << 30;
    REFUSE(EVERY, UM_UNSUPPORTED, "[1073741824, 2], beyond the limit of 2^30 ids");
    logits.shape[1] = (1 << 20) + 1;
    gate_up = stack((1 << 20) + 1, 2 * INNER, HIDDEN);
    REFUSE(ROUTES | PRODUCTS, UM_UNSUPPORTED, "1048577 experts are beyond the limit");
}

static void check_route(void) {
    INVALID(ROUTES, logits.dtype = UM_I32, "logits has dtype i32");
    INVALID(ROUTES, logits.ndim = 0, "logits has shape []; it must end in the number of experts");
    INVALID(ROUTES, logits.shape[1] = 1, "top_k=2 is more than the 1 experts");
    INVALID(ROUTES | LAYERS, gammas.dtype = UM_I32, "gammas has dtype i32");
    INVALID(ROUTES | LAYERS, gammas.shape[1] = 1,
            "gammas has shape [3, 1]; with experts of shape [3, 2] it must have shape [3, 2]");
    INVALID(ROUTES, gammas = (um_tensor){0}, "gammas is absent");
    INVALID(ROUTE_BACKWARD, grad_gammas.dtype = UM_F16, "grad_gammas has dtype f16");
    INVALID(ROUTE_BACKWARD | MOE_BACKWARD, grad_gammas.ndim = 1, "grad_gammas has shape [3];");
    INVALID(ROUTES | PLAN_ACCEPTS, gammas.base = memory.logits, "overlaps");
    INVALID(ROUTE, experts.strides[0] = 0, "experts has strides [0, 1], so its elements overlap");
}

static void check_grouped_linear(void) {
    INVALID(PRODUCTS, gate_up.scales.shape[0]--,
            "weight: scales has 511 elements; it must have 512");
    INVALID(PRODUCTS, (gate_up.ndim = 2, gate_up.shape[1] *= HIDDEN),
            "weight has shape [4, 4096]; it must have three dimensions");
    INVALID(PRODUCTS | LAYERS, layer.gate_up = NULL, "null pointer");
    INVALID(PRODUCTS | LAYERS, x.dtype = UM_U8, "x has dtype u8");
    INVALID(PRODUCTS | LAYERS, x.shape[1] = 32,
            "x has shape [3, 32]; with experts of shape [3, 2] it must have shape [3, 64]");
    INVALID(PRODUCTS, x = TENSOR(memory.x, UM_F32, TOKENS, 1, HIDDEN),
            "it must have shape [3, 2, 64]");
    INVALID(PRODUCTS, h.dtype = UM_BF16,
            "y has dtype bf16; like the other operands it must be f32");
    INVALID(PRODUCTS, h.shape[2]--, "y has shape [3, 2, 63]");
    INVALID(GROUPED | LAYERS, layer.gate_up_bias.dtype = UM_F16, "bias has dtype f16");
    INVALID(GROUPED | LAYERS, layer.gate_up_bias.shape[0] = 1,
            "bias has shape [1, 64]; for a weight of shape [4, 64, 64] it must have shape [4, 64]");
    INVALID(PRODUCTS | PLAN_ACCEPTS, x.base = memory.h, "overlaps");
}

static void check_layer(void) {
    INVALID(LAYERS, layer.size = 0, "layer.size=0");
    INVALID(LAYERS, layer.activation = 2, "activation=2 is not a um_activation");
    INVALID(LAYERS, layer.alpha = INFINITY, "alpha=inf is not finite");
    INVALID(LAYERS, layer.limit = -1, "limit=-1 is not positive");
    INVALID(LAYERS, layer.limit = NAN, "limit=nan");
    INVALID(LAYERS, (layer.activation = UM_GATED_SILU, layer.alpha = 1), "clamped SwiGLU alone");
    INVALID(LAYERS, (layer.activation = UM_GATED_SILU, layer.limit = 7), "clamped SwiGLU alone");
    INVALID(LAYERS, layer.down = NULL, "down: ");
    INVALID(LAYERS, gate_up.format = 0, "gate_up: format=0");
    INVALID(LAYERS, down.data.shape[0]--, "down: data has 4095 elements; it must have 4096");
    INVALID(LAYERS, down = stack(3, HIDDEN, INNER),
            "gate_up has shape [4, 64, 64] and down has shape [3, 64, 32]");
    INVALID(LAYERS, gate_up = stack(EXPERTS, INNER, HIDDEN), "gate_up has shape [4, 32, 64] and");
    INVALID(LAYERS, gate_up = stack(EXPERTS, 2 * INNER, 32), "gate_up has shape [4, 64, 32] and");
    INVALID(LAYERS, layer.down_bias.ndim = 1,
            "down_bias has shape [4]; for a weight of shape [4, 64, 32]");
    INVALID(LAYERS, layer.down_bias.dtype = UM_BF16, "down_bias has dtype bf16");
}

static void check_moe(void) {
    INVALID(LAYERS, y.dtype = UM_F16, "y has dtype f16");
    INVALID(LAYERS, y.shape[0]--, "y has shape [2, 64]");
    INVALID(MOE_BACKWARD, grad_x.dtype = UM_F16, "grad_x has dtype f16");
    INVALID(MOE_BACKWARD, grad_x.shape[1]--, "grad_x has shape [3, 63]");
    INVALID(MOE_BACKWARD, grad_gammas.dtype = UM_I32, "grad_gammas has dtype i32");
    INVALID(MOE | PLAN_ACCEPTS, y.base = memory.x, "y overlaps x");
    INVALID(MOE_BACKWARD | PLAN_ACCEPTS, grad_gammas.base = memory.gammas,
            "grad_gammas overlaps gammas");
    for (int operation = MOE; operation <= MOE_BACKWARD; operation *= 2) {
        um_plan plan = {.size = sizeof plan};
        CHECK(invoke(operation, &plan) == UM_OK);
        INVALID(operation | PLAN_ACCEPTS, call.workspace_bytes = plan.workspace_bytes - 1,
                "this call needs");
    }
}

static void check_null_pointers(void) {
    REFUSED(um_route(NULL, &experts, &gammas, &call), UM_INVALID, "logits is a null pointer");
    REFUSED(um_route(&logits, NULL, &gammas, &call), UM_INVALID, "experts is a null pointer");
    REFUSED(um_route(&logits, &experts, NULL, &call), UM_INVALID, "gammas is a null pointer");
    REFUSED(um_route_backward(NULL, &experts, &gammas, &logits, &call), UM_INVALID,
            "grad_gammas is a null pointer");
    REFUSED(um_grouped_linear(NULL, &experts, &gate_up, NULL, &h, &call), UM_INVALID,
            "x is a null pointer");
    REFUSED(um_grouped_linear(&x, NULL, &gate_up, NULL, &h, &call), UM_INVALID,
            "experts is a null pointer");
    REFUSED(um_grouped_linear(&x, &experts, &gate_up, NULL, NULL, &call), UM_INVALID,
            "y is a null pointer");
    REFUSED(um_moe(NULL, &experts, NULL, &layer, &y, &call), UM_INVALID, "x is a null pointer");
    REFUSED(um_moe(&x, NULL, NULL, &layer, &y, &call), UM_INVALID, "experts is a null pointer");
    REFUSED(um_moe(&x, &experts, NULL, NULL, &y, &call), UM_INVALID, "layer is a null pointer");
    REFUSED(um_moe(&x, &experts, NULL, &layer, NULL, &call), UM_INVALID, "y is a null pointer");
    REFUSED(um_moe_backward(NULL, &x, &experts, NULL, &layer, &grad_x, NULL, &call), UM_INVALID,
            "grad_y is a null pointer");
}

int main(void) {
    for (int operation = ROUTE; operation <= MOE_BACKWARD; operation *= 2) {
        reset();
        CHECK_THAT(invoke(operation, NULL) == UM_OK && !untouched(), "%s", um_last_error());
    }
    reset();
    check_ids();
    check_route();
    check_grouped_linear();
    check_layer();
    check_moe();
    check_null_pointers();
    return report_checks();
}
