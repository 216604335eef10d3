#include "int8/checks.h"

#include <string.h>

um_status um_int8_check_rows_of(const char *name, const um_tensor *tensor, int32_t dtype) {
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->dtype != dtype)
        return um_fail(UM_INVALID, "%s has dtype %s; it must be %s", name,
                       um_dtype_name(tensor->dtype), um_dtype_name(dtype));
    if (!tensor->ndim)
        return um_fail(UM_INVALID, "%s has shape []; it needs a last dimension for its rows", name);
    return UM_OK;
}

um_status um_int8_check_codes(const um_int8_names *names, const um_int8_rows *rows) {
    UM_TRY(um_check_struct(names->whole, rows, sizeof *rows));
    if (rows->flags)
        return um_fail(UM_INVALID, "%s.flags=%#x has unknown bits", names->whole, rows->flags);
    return um_int8_check_rows_of(names->codes, &rows->codes, UM_I8);
}

um_status um_int8_check_shape(const char *name, const um_tensor *tensor, const char *like_name,
                              const um_tensor *like, int64_t columns) {
    int64_t shape[UM_MAX_DIMS];
    memcpy(shape, like->shape, sizeof shape);
    shape[like->ndim - 1] = columns;
    if (tensor->ndim == like->ndim &&
        memcmp(tensor->shape, shape, (size_t)like->ndim * sizeof *shape) == 0)
        return UM_OK;
    return um_fail(UM_INVALID, "%s has shape %s; for %s of shape %s it must be %s", name,
                   um_shape_describe(tensor->ndim, tensor->shape).text, like_name,
                   um_shape_describe(like->ndim, like->shape).text,
                   um_shape_describe(like->ndim, shape).text);
}

um_status um_int8_add_scales(um_operation *operation, const char *name, const um_tensor *scales,
                             int64_t count, uint32_t access, um_buffer *buffer) {
    UM_TRY(um_tensor_check_holds(name, scales, UM_F32, count, "one for each row that it scales"));
    um_operation_add(operation, name, scales, access, buffer);
    return UM_OK;
}

um_status um_int8_add_result(um_operation *operation, const um_tensor *bias, const um_tensor *y,
                             const char *like_name, const um_tensor *like, int64_t n,
                             um_int8_ending *ending) {
    if (um_tensor_present(bias)) {
        UM_TRY(um_tensor_check_float("bias", bias));
        UM_TRY(um_tensor_check_holds("bias", bias, bias->dtype, n, "one for each column of y"));
        ending->bias_dtype = bias->dtype;
    }
    UM_TRY(um_tensor_check_float("y", y));
    UM_TRY(um_int8_check_shape("y", y, like_name, like, n));
    ending->dtype = y->dtype;
    um_operation_add(operation, "bias", bias, UM_READ, &ending->bias);
    um_operation_add(operation, "y", y, UM_WRITE, &ending->out);
    return UM_OK;
}
