/* The checks that the operations of LLM.int8 share. Each lists the operands that it passes. */
#ifndef UM_INT8_CHECKS_H
#define UM_INT8_CHECKS_H

#include "core/tensor.h"
#include "int8/job.h"
#include "unmoat/int8.h"

/* What messages call a um_int8_rows and its members. */
typedef struct {
    const char *whole, *codes, *scales;
} um_int8_names;

/* That `tensor` has `dtype`, and a last dimension. */
um_status um_int8_check_rows_of(const char *name, const um_tensor *tensor, int32_t dtype);

/* Checks all of `rows` but its scales. */
um_status um_int8_check_codes(const um_int8_names *names, const um_int8_rows *rows);

/* That a checked `tensor` has the rows of `like`, each of `columns` elements. */
um_status um_int8_check_shape(const char *name, const um_tensor *tensor, const char *like_name,
                              const um_tensor *like, int64_t columns);

um_status um_int8_add_scales(um_operation *operation, const char *name, const um_tensor *scales,
                             int64_t count, uint32_t access, um_buffer *buffer);

/* Lists the bias, which may be absent, and y, which has the rows of `like` and `n` columns. */
um_status um_int8_add_result(um_operation *operation, const um_tensor *bias, const um_tensor *y,
                             const char *like_name, const um_tensor *like, int64_t n,
                             um_int8_ending *ending);

UM_INLINE int64_t um_int8_row_count(const um_tensor *tensor) {
    return um_shape_elements(tensor->ndim - 1, tensor->shape);
}

UM_INLINE int64_t um_int8_column_count(const um_tensor *tensor) {
    return tensor->shape[tensor->ndim - 1];
}

#endif
