#ifndef UM_CORE_TENSOR_H
#define UM_CORE_TENSOR_H

#include "core/base.h"

/* Keeps every count of bytes, and every sum of a few, far from overflow. */
#define UM_MAX_ELEMENTS ((int64_t)1 << 48)

/* "[2, 3]", for messages. */
typedef struct {
    char text[UM_MAX_DIMS * 22 + 3];
} um_shape_text;

um_shape_text um_shape_describe(int32_t ndim, const int64_t *shape);
um_status um_shape_check(const char *name, int32_t ndim, const int64_t *shape);

/* Checks all that needs no device: the pointer to the view, dtype, shape and strides. */
um_status um_tensor_check(const char *name, const um_tensor *tensor);
/* The same, and that it holds f32, f16 or bf16. */
um_status um_tensor_check_float(const char *name, const um_tensor *tensor);
/* The same, and that it holds `count` elements of `dtype`. `why` ends the message. */
um_status um_tensor_check_holds(const char *name, const um_tensor *tensor, int32_t dtype,
                                int64_t count, const char *why);
/* The same, and that it has this shape and the dtype of `other`, which is checked. */
um_status um_tensor_check_like(const char *name, const um_tensor *tensor, const char *other_name,
                               const um_tensor *other, int32_t ndim, const int64_t *shape);

UM_INLINE bool um_tensor_present(const um_tensor *tensor) {
    return tensor && (tensor->dtype || tensor->base);
}

/* The rest take checked shapes and tensors. */
int64_t um_shape_elements(int32_t ndim, const int64_t *shape);
bool um_tensor_is_dense(const um_tensor *tensor);
/* Whether the strides rule out that two elements share an address. */
bool um_tensor_is_writable(const um_tensor *tensor);

UM_INLINE int64_t um_tensor_elements(const um_tensor *tensor) {
    return um_shape_elements(tensor->ndim, tensor->shape);
}

#endif
