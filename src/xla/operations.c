/* The targets. The order in which each takes its tensors and settings is a stored format: exported
 * programs hold it. A setting that is a real number is the bits of an f64. */
#include <string.h>

#include "unmoat/unmoat.h"
#include "xla/request.h"

/* How many tensors and settings each of these takes. */
enum { WEIGHT = 6, WEIGHT_SETTINGS = 4 + UM_MAX_DIMS };
enum { LAYER = 2 * WEIGHT + 2, LAYER_SETTINGS = 2 * WEIGHT_SETTINGS + 3 };
enum { GENERATOR = 2, GENERATOR_SETTINGS = 7 };
enum { MATRIX = 3, MATRIX_SETTINGS = 4 };

#define PERFORM(operation, ...)                                                                    \
    (plan ? operation##_plan(__VA_ARGS__, &r->call, plan) : operation(__VA_ARGS__, &r->call))

static um_tensor *take_tensors(um_xla_request *r, int count) {
    r->tensors_taken += count;
    return &r->tensors[r->tensors_taken - count];
}

static int64_t take_setting(um_xla_request *r) { return r->settings[r->settings_taken++]; }

static double take_real(um_xla_request *r) {
    double value;
    memcpy(&value, &r->settings[r->settings_taken++], sizeof value);
    return value;
}

static um_quantized take_weight(um_xla_request *r) {
    const um_tensor *parts = take_tensors(r, WEIGHT);
    um_quantized q = {.size = sizeof q,
                      .data = parts[0],
                      .scales = parts[1],
                      .nested_scales = parts[2],
                      .nested_offset = parts[3],
                      .nested_map = parts[4],
                      .tensor_scale = parts[5]};
    q.format = (int32_t)take_setting(r);
    q.block = (int32_t)take_setting(r);
    q.scale_layout = (int32_t)take_setting(r);
    q.ndim = (int32_t)take_setting(r);
    for (int d = 0; d < UM_MAX_DIMS; d++)
        q.shape[d] = take_setting(r);
    return q;
}

/* `weights` must outlive the layer. */
static um_moe_layer take_layer(um_xla_request *r, um_quantized weights[2]) {
    um_moe_layer layer = {.size = sizeof layer, .gate_up = &weights[0], .down = &weights[1]};
    layer.gate_up_bias = *take_tensors(r, 1);
    layer.down_bias = *take_tensors(r, 1);
    weights[0] = take_weight(r);
    weights[1] = take_weight(r);
    layer.activation = (int32_t)take_setting(r);
    layer.alpha = (float)take_real(r);
    layer.limit = (float)take_real(r);
    return layer;
}

static um_generator take_generator(um_xla_request *r) {
    um_generator generator = {.size = sizeof generator};
    generator.device_key = *take_tensors(r, 1);
    generator.device_position = *take_tensors(r, 1);
    generator.algorithm = (int32_t)take_setting(r);
    generator.convention = (int32_t)take_setting(r);
    generator.position = (uint64_t)take_setting(r);
    for (int i = 0; i < 4; i++)
        generator.counter[i] = (uint64_t)take_setting(r);
    return generator;
}

static um_sparse take_matrix(um_xla_request *r) {
    const um_tensor *parts = take_tensors(r, MATRIX);
    um_sparse a = {.size = sizeof a, .outer = parts[0], .inner = parts[1], .values = parts[2]};
    a.format = take_setting(r);
    a.flags = (uint32_t)take_setting(r);
    a.rows = take_setting(r);
    a.columns = take_setting(r);
    return a;
}

/* With a flag for non-finite values it waits for the stream, so it cannot then be captured. */
static um_status quantize(um_xla_request *r, um_plan *plan) {
    const um_tensor *source = take_tensors(r, 1), *flag = take_tensors(r, 1);
    const um_quantized q = take_weight(r);
    const um_generator generator = take_generator(r);
    const uint32_t flags = (uint32_t)take_setting(r);
    int32_t non_finite = 0;
    const bool checks = flag->dtype && !plan;
    if (checks)
        UM_TRY(um_memory_write(flag->device, flag->base, 0, &non_finite, 4, r->call.stream));
    UM_TRY(generator.device_key.dtype
               ? PERFORM(um_quantize_stochastic, source, &q, flag, &generator)
               : PERFORM(um_quantize, source, &q, flag, flags));
    if (checks)
        UM_TRY(um_memory_read(flag->device, flag->base, 0, &non_finite, 4, r->call.stream));
    if (non_finite)
        return um_fail(UM_INVALID,
                       "the weight holds a NaN or an infinity, which would spoil its whole block");
    return UM_OK;
}

static um_status dequantize(um_xla_request *r, um_plan *plan) {
    const um_quantized q = take_weight(r);
    const um_tensor *out = take_tensors(r, 1);
    return PERFORM(um_dequantize, &q, out);
}

/* The tensor of bytes holds a float4 in each, since XLA packs its own as the device likes. */
static um_status cast(um_xla_request *r, um_plan *plan) {
    um_tensor *both = take_tensors(r, 2);
    for (int i = 0; i < 2; i++)
        both[i].dtype = both[i].dtype == UM_U8 ? UM_E2M1 : both[i].dtype;
    return PERFORM(um_cast, &both[0], &both[1]);
}

static um_status linear(um_xla_request *r, um_plan *plan) {
    const um_tensor *x = take_tensors(r, 1), *bias = take_tensors(r, 1);
    const um_quantized q = take_weight(r);
    const um_tensor *y = take_tensors(r, 1);
    return PERFORM(um_linear, x, &q, bias, y);
}

static um_status linear_backward(um_xla_request *r, um_plan *plan) {
    const um_tensor *grad_y = take_tensors(r, 1);
    const um_quantized q = take_weight(r);
    const um_tensor *grad_x = take_tensors(r, 1);
    return PERFORM(um_linear_backward, grad_y, &q, grad_x);
}

/* logits, experts, gammas. */
static um_status route(um_xla_request *r, um_plan *plan) {
    const um_tensor *t = take_tensors(r, 3);
    return PERFORM(um_route, &t[0], &t[1], &t[2]);
}

/* grad_gammas, experts, gammas, grad_logits. */
static um_status route_backward(um_xla_request *r, um_plan *plan) {
    const um_tensor *t = take_tensors(r, 4);
    return PERFORM(um_route_backward, &t[0], &t[1], &t[2], &t[3]);
}

/* x, experts, bias. */
static um_status grouped_linear(um_xla_request *r, um_plan *plan) {
    const um_tensor *t = take_tensors(r, 3);
    const um_quantized q = take_weight(r);
    const um_tensor *y = take_tensors(r, 1);
    return PERFORM(um_grouped_linear, &t[0], &t[1], &q, &t[2], y);
}

/* grad_y, experts. */
static um_status grouped_linear_backward(um_xla_request *r, um_plan *plan) {
    const um_tensor *t = take_tensors(r, 2);
    const um_quantized q = take_weight(r);
    const um_tensor *grad_x = take_tensors(r, 1);
    return PERFORM(um_grouped_linear_backward, &t[0], &t[1], &q, grad_x);
}

/* x, experts, gammas. */
static um_status moe(um_xla_request *r, um_plan *plan) {
    um_quantized weights[2];
    const um_tensor *t = take_tensors(r, 3);
    const um_moe_layer layer = take_layer(r, weights);
    const um_tensor *y = take_tensors(r, 1);
    return PERFORM(um_moe, &t[0], &t[1], &t[2], &layer, y);
}

/* grad_y, x, experts, gammas; and last the gradients of x and of the gammas. */
static um_status moe_backward(um_xla_request *r, um_plan *plan) {
    um_quantized weights[2];
    const um_tensor *t = take_tensors(r, 4);
    const um_moe_layer layer = take_layer(r, weights);
    const um_tensor *grads = take_tensors(r, 2);
    return PERFORM(um_moe_backward, &t[0], &t[1], &t[2], &t[3], &layer, &grads[0], &grads[1]);
}

static const um_scalar one = {1, 0}, zero = {0, 0};

static um_status sparse_multiply(um_xla_request *r, um_plan *plan) {
    const um_tensor *x = take_tensors(r, 1);
    const um_sparse a = take_matrix(r);
    const um_tensor *y = take_tensors(r, 1);
    return PERFORM(um_sparse_multiply, one, &a, x, zero, y, 0, NULL);
}

/* x [rows, k] times the transpose of y [columns, k]. The matrix's values are the result. */
static um_status sparse_sample(um_xla_request *r, um_plan *plan) {
    const um_tensor *x = take_tensors(r, 1), *y = take_tensors(r, 1);
    const um_sparse c = take_matrix(r);
    um_tensor transposed = *y;
    for (int d = 0; d < 2; d++) {
        transposed.shape[d] = y->shape[1 - d];
        transposed.strides[d] = y->strides[1 - d];
    }
    return PERFORM(um_sparse_sample, one, x, &transposed, zero, &c, 0);
}

static um_status draw(um_xla_request *r, um_plan *plan) {
    const um_generator generator = take_generator(r);
    const um_tensor *out = take_tensors(r, 1);
    um_distribution distribution = {.size = sizeof distribution};
    distribution.kind = take_setting(r);
    distribution.flags = (uint32_t)take_setting(r);
    distribution.offset = take_real(r);
    distribution.scale = take_real(r);
    distribution.probability = take_real(r);
    distribution.lowest = take_setting(r);
    distribution.highest = take_setting(r);
    return PERFORM(um_random, &generator, &distribution, out);
}

/* A new target goes at the end. */
static const um_xla_target targets[] = {
    {"unmoat_quantize_v1", 2 + WEIGHT + GENERATOR, WEIGHT_SETTINGS + GENERATOR_SETTINGS + 1,
     quantize},
    {"unmoat_dequantize_v1", 1 + WEIGHT, WEIGHT_SETTINGS, dequantize},
    {"unmoat_cast_v1", 2, 0, cast},
    {"unmoat_linear_v1", 3 + WEIGHT, WEIGHT_SETTINGS, linear},
    {"unmoat_linear_backward_v1", 2 + WEIGHT, WEIGHT_SETTINGS, linear_backward},
    {"unmoat_route_v1", 3, 0, route},
    {"unmoat_route_backward_v1", 4, 0, route_backward},
    {"unmoat_grouped_linear_v1", 4 + WEIGHT, WEIGHT_SETTINGS, grouped_linear},
    {"unmoat_grouped_linear_backward_v1", 3 + WEIGHT, WEIGHT_SETTINGS, grouped_linear_backward},
    {"unmoat_moe_v1", 4 + LAYER, LAYER_SETTINGS, moe},
    {"unmoat_moe_backward_v1", 6 + LAYER, LAYER_SETTINGS, moe_backward},
    {"unmoat_sparse_multiply_v1", 2 + MATRIX, MATRIX_SETTINGS, sparse_multiply},
    {"unmoat_sparse_sample_v1", 2 + MATRIX, MATRIX_SETTINGS, sparse_sample},
    {"unmoat_random_v1", 1 + GENERATOR, GENERATOR_SETTINGS + 7, draw},
};

const um_xla_target *um_xla_target_at(int64_t index) {
    return index >= 0 && index < UM_COUNT(targets) ? &targets[index] : NULL;
}
