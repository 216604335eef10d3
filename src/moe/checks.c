#include "moe/checks.h"

#include <inttypes.h>
#include <string.h>

#include "core/tensor.h"

/* Kernels count pairs and experts in 32 bits. */
enum { MOST_PAIRS = 1 << 30, MOST_EXPERTS = 1 << 20 };

um_status um_routing_add(um_operation *operation, const um_tensor *experts, bool has_top_k,
                         int64_t count, uint32_t access, um_routing *routing) {
    UM_TRY(um_tensor_check("experts", experts));
    if (experts->dtype != UM_I32 && experts->dtype != UM_I64)
        return um_fail(UM_INVALID, "experts has dtype %s; it must be i32 or i64",
                       um_dtype_name(experts->dtype));
    if (has_top_k && !experts->ndim)
        return um_fail(UM_INVALID, "experts has shape []; it must end in top_k");
    if (um_max(um_tensor_elements(experts),
               um_shape_elements(experts->ndim - has_top_k, experts->shape)) > MOST_PAIRS)
        return um_fail(UM_UNSUPPORTED, "experts has shape %s, beyond the limit of 2^30 ids",
                       um_shape_describe(experts->ndim, experts->shape).text);
    if (count > MOST_EXPERTS)
        return um_fail(UM_UNSUPPORTED, "%" PRId64 " experts are beyond the limit of 2^20", count);
    routing->tokens = um_shape_elements(experts->ndim - has_top_k, experts->shape);
    routing->top_k = has_top_k ? experts->shape[experts->ndim - 1] : 1;
    routing->experts = count;
    routing->id_dtype = experts->dtype;
    um_operation_add(operation, "experts", experts, access | UM_NARROW, &routing->ids);
    return UM_OK;
}

um_status um_expert_weights_add(um_operation *operation, const char *name, const um_quantized *q,
                                um_expert_weights *weights) {
    const um_status status = um_packed_add(operation, q, UM_READ, UM_READ, &weights->weight);
    if (status != UM_OK) {
        char cause[UM_MESSAGE_BYTES];
        memcpy(cause, um_last_error(), sizeof cause);
        return um_fail(status, "%s: %s", name, cause);
    }
    if (q->ndim != 3)
        return um_fail(UM_INVALID,
                       "%s has shape %s; it must have three dimensions, [experts, n, k]", name,
                       um_shape_describe(q->ndim, q->shape).text);
    weights->n = q->shape[1];
    weights->k = q->shape[2];
    return UM_OK;
}

static um_status check_dtype(const char *name, const um_tensor *tensor, int32_t dtype) {
    UM_TRY(um_tensor_check_float(name, tensor));
    if (dtype && tensor->dtype != dtype)
        return um_fail(UM_INVALID, "%s has dtype %s; like the other operands it must be %s", name,
                       um_dtype_name(tensor->dtype), um_dtype_name(dtype));
    return UM_OK;
}

static bool has_shape(const um_tensor *tensor, int32_t ndim, const int64_t *shape) {
    return tensor->ndim == ndim && memcmp(tensor->shape, shape, (size_t)ndim * sizeof *shape) == 0;
}

um_status um_check_rows(const char *name, const um_tensor *tensor, const um_tensor *experts,
                        int32_t leading, int64_t last, int32_t dtype) {
    UM_TRY(check_dtype(name, tensor, dtype));
    if (leading == UM_MAX_DIMS)
        return um_fail(UM_INVALID,
                       "experts has %d dimensions, which leaves none for the rows of %s", leading,
                       name);
    int64_t shape[UM_MAX_DIMS];
    memcpy(shape, experts->shape, sizeof shape);
    shape[leading] = last;
    if (!has_shape(tensor, leading + 1, shape))
        return um_fail(UM_INVALID,
                       "%s has shape %s; with experts of shape %s it must have shape %s", name,
                       um_shape_describe(tensor->ndim, tensor->shape).text,
                       um_shape_describe(experts->ndim, experts->shape).text,
                       um_shape_describe(leading + 1, shape).text);
    return UM_OK;
}

um_status um_expert_bias_add(um_operation *operation, const char *name, const um_tensor *bias,
                             const um_quantized *q, int32_t dtype, um_expert_weights *weights) {
    if (!um_tensor_present(bias))
        return UM_OK;
    UM_TRY(check_dtype(name, bias, dtype));
    if (!has_shape(bias, 2, q->shape))
        return um_fail(UM_INVALID,
                       "%s has shape %s; for a weight of shape %s it must have shape %s", name,
                       um_shape_describe(bias->ndim, bias->shape).text,
                       um_shape_describe(3, q->shape).text, um_shape_describe(2, q->shape).text);
    um_operation_add(operation, name, bias, UM_READ, &weights->bias);
    return UM_OK;
}
