#include "core/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/status.h"

static const struct {
    const char *name;
    int64_t bytes;
} dtypes[] = {
    [0] = {"unknown", 0},     [UM_F32] = {"f32", 4},   [UM_F16] = {"f16", 2},
    [UM_BF16] = {"bf16", 2},  [UM_U8] = {"u8", 1},     [UM_I32] = {"i32", 4},
    [UM_I64] = {"i64", 8},    [UM_E2M1] = {"e2m1", 1}, [UM_E2M1_X2] = {"e2m1_x2", 1},
    [UM_I8] = {"i8", 1},      [UM_F64] = {"f64", 8},   [UM_C64] = {"c64", 8},
    [UM_C128] = {"c128", 16}, [UM_I16] = {"i16", 2},   [UM_U16] = {"u16", 2},
    [UM_U32] = {"u32", 4},    [UM_U64] = {"u64", 8},
};

static int dtype_row(int32_t dtype) { return dtype > 0 && dtype < UM_COUNT(dtypes) ? dtype : 0; }
int64_t um_dtype_bytes(int32_t dtype) { return dtypes[dtype_row(dtype)].bytes; }
const char *um_dtype_name(int32_t dtype) { return dtypes[dtype_row(dtype)].name; }

um_tensor um_tensor_dense(void *base, um_device device, int32_t dtype, int32_t ndim,
                          const int64_t *shape) {
    um_tensor tensor = {.base = base, .device = device, .dtype = dtype, .ndim = ndim};
    if (ndim > 0 && !shape)
        tensor.ndim = -1;
    if (tensor.ndim < 0 || ndim > UM_MAX_DIMS)
        return tensor;
    uint64_t stride = 1; /* unsigned: a shape that overflows is refused later */
    for (int d = ndim - 1; d >= 0; d--) {
        tensor.shape[d] = shape[d];
        tensor.strides[d] = (int64_t)stride;
        stride *= (uint64_t)shape[d];
    }
    return tensor;
}

um_shape_text um_shape_describe(int32_t ndim, const int64_t *shape) {
    um_shape_text out = {"["};
    size_t used = 1;
    for (int d = 0; d < ndim; d++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 d ? ", " : "", shape[d]);
    out.text[used] = ']';
    return out;
}

um_status um_shape_check(const char *name, int32_t ndim, const int64_t *shape) {
    if (ndim < 0 || ndim > UM_MAX_DIMS)
        return um_fail(UM_INVALID, "%s has %d dimensions; 0 to %d are allowed", name, ndim,
                       UM_MAX_DIMS);
    int64_t count = 1;
    for (int d = 0; d < ndim; d++) {
        if (shape[d] < 0)
            return um_fail(UM_INVALID, "%s has shape %s, with a negative size", name,
                           um_shape_describe(ndim, shape).text);
        if (__builtin_mul_overflow(count, um_max(shape[d], 1), &count) || count > UM_MAX_ELEMENTS)
            return um_fail(UM_INVALID, "%s has shape %s, beyond the limit of 2^48 elements", name,
                           um_shape_describe(ndim, shape).text);
    }
    return UM_OK;
}

static bool within_limit(int64_t value) {
    return value >= -UM_MAX_ELEMENTS && value <= UM_MAX_ELEMENTS;
}

um_status um_tensor_check(const char *name, const um_tensor *tensor) {
    if (!tensor)
        return um_fail(UM_INVALID, "%s is a null pointer", name);
    if (!um_tensor_present(tensor))
        return um_fail(UM_INVALID, "%s is absent", name);
    if (!um_dtype_bytes(tensor->dtype))
        return um_fail(UM_INVALID, "%s has dtype %d, which is not a um_dtype", name, tensor->dtype);
    UM_TRY(um_shape_check(name, tensor->ndim, tensor->shape));
    if (!within_limit(tensor->offset_bytes))
        return um_fail(UM_INVALID, "%s has offset_bytes=%" PRId64 ", beyond the limit of 2^48",
                       name, tensor->offset_bytes);
    for (int d = 0; d < tensor->ndim; d++) {
        int64_t reach;
        if (tensor->shape[d] > 1 &&
            (__builtin_mul_overflow(tensor->strides[d], tensor->shape[d] - 1, &reach) ||
             !within_limit(reach)))
            return um_fail(UM_INVALID, "%s has strides %s, which reach beyond 2^48 elements", name,
                           um_shape_describe(tensor->ndim, tensor->strides).text);
    }
    return UM_OK;
}

um_status um_tensor_check_float(const char *name, const um_tensor *tensor) {
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->dtype != UM_F32 && tensor->dtype != UM_F16 && tensor->dtype != UM_BF16)
        return um_fail(UM_INVALID, "%s has dtype %s; it must be f32, f16 or bf16", name,
                       um_dtype_name(tensor->dtype));
    return UM_OK;
}

um_status um_tensor_check_like(const char *name, const um_tensor *tensor, const char *other_name,
                               const um_tensor *other, int32_t ndim, const int64_t *shape) {
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->dtype != other->dtype)
        return um_fail(UM_INVALID, "%s has dtype %s but %s has dtype %s; they must be the same",
                       name, um_dtype_name(tensor->dtype), other_name, um_dtype_name(other->dtype));
    if (tensor->ndim != ndim || memcmp(tensor->shape, shape, (size_t)ndim * sizeof *shape) != 0)
        return um_fail(UM_INVALID, "%s has shape %s; it must have shape %s", name,
                       um_shape_describe(tensor->ndim, tensor->shape).text,
                       um_shape_describe(ndim, shape).text);
    return UM_OK;
}

um_status um_tensor_check_holds(const char *name, const um_tensor *tensor, int32_t dtype,
                                int64_t count, const char *why) {
    if (!um_tensor_present(tensor))
        return um_fail(UM_INVALID, "%s is absent; it must hold %" PRId64 " of %s, %s", name, count,
                       um_dtype_name(dtype), why);
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->dtype != dtype)
        return um_fail(UM_INVALID, "%s has dtype %s; it must be %s", name,
                       um_dtype_name(tensor->dtype), um_dtype_name(dtype));
    if (um_tensor_elements(tensor) != count)
        return um_fail(UM_INVALID, "%s has %" PRId64 " elements; it must have %" PRId64 ", %s",
                       name, um_tensor_elements(tensor), count, why);
    return UM_OK;
}

int64_t um_shape_elements(int32_t ndim, const int64_t *shape) {
    int64_t count = 1;
    for (int d = 0; d < ndim; d++)
        count *= shape[d];
    return count;
}

bool um_tensor_is_dense(const um_tensor *tensor) {
    int64_t stride = 1;
    for (int d = tensor->ndim - 1; d >= 0; d--) {
        if (tensor->shape[d] > 1 && tensor->strides[d] != stride)
            return false;
        stride *= tensor->shape[d];
    }
    return true;
}

bool um_tensor_is_writable(const um_tensor *tensor) {
    /* Each stride must step past all that the smaller strides reach together. */
    for (int d = 0; d < tensor->ndim; d++) {
        if (tensor->shape[d] <= 1)
            continue;
        int64_t stride = llabs(tensor->strides[d]), reach = 0;
        for (int e = 0; e < tensor->ndim; e++)
            if (e != d && tensor->shape[e] > 1 && llabs(tensor->strides[e]) <= stride)
                reach += llabs(tensor->strides[e]) * (tensor->shape[e] - 1);
        if (stride <= reach)
            return false;
    }
    return true;
}
