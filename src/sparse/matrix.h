/* A caller's sparse matrix, as a job holds it. */
#ifndef UM_SPARSE_MATRIX_H
#define UM_SPARSE_MATRIX_H

#include "device/operation.h"
#include "sparse/indices.h"
#include "unmoat/sparse.h"

typedef struct {
    int32_t format;
    uint32_t flags; /* with those that others imply; CONJUGATED only if complex */
    int32_t index_dtype, dtype;
    int64_t rows, columns;
    int64_t entries; /* the arrays' length; the last pointer may be less */
    um_buffer outer, inner, values;
} um_matrix;

/* Checks all that needs no device, and describes the matrix, but for its buffers. */
um_status um_matrix_describe(const char *name, const um_sparse *given, um_matrix *matrix);
/* The same for a result of this shape and dtype. */
um_status um_matrix_describe_result(const um_sparse *given, int64_t rows, int64_t columns,
                                    int32_t dtype, int64_t entries, um_matrix *matrix);
/* That two inputs have one dtype and one index dtype. */
um_status um_matrix_check_alike(const char *name, const um_matrix *matrix, const char *other_name,
                                const um_matrix *other);

/* Lists its three arrays. An access of 0 leaves the values out. With UM_NARROW, slices that start
 * anywhere are not copied. */
void um_operation_add_matrix(um_operation *operation, const char *name, const um_sparse *given,
                             uint32_t structure_access, uint32_t values_access, um_matrix *matrix);

/* That a dense operand has this dtype. */
um_status um_sparse_check_dense(const char *name, const um_tensor *tensor, int32_t dtype);
um_status um_sparse_check_scalar(const char *name, um_scalar scalar, int32_t dtype);
um_status um_sparse_check_flags(uint32_t flags, uint32_t known);
/* For um_number_from_words. */
um_number_words um_scalar_words(um_scalar scalar, int32_t dtype);

/* Plans if `planning`, and otherwise runs. It refuses f64 and c128 on a device without them. */
um_status um_sparse_dispatch(um_operation *operation, const um_call *call, bool planning,
                             um_plan *plan);

UM_INLINE int64_t um_matrix_lines(const um_matrix *matrix) {
    return matrix->format == UM_CSC ? matrix->columns : matrix->rows;
}

UM_INLINE um_tensor um_dense_transposed(const um_tensor *tensor) {
    um_tensor view = *tensor;
    for (int d = 0; d < 2; d++) {
        view.shape[d] = tensor->shape[1 - d];
        view.strides[d] = tensor->strides[1 - d];
    }
    return view;
}

UM_INLINE bool um_dtype_is_complex(int32_t dtype) { return dtype == UM_C64 || dtype == UM_C128; }

/* 0 to 3 for f32, f64, c64 and c128: the order of UM_EACH_TYPED and UM_TYPED_NAMES. */
UM_INLINE int um_typed_index(int32_t dtype) { return dtype == UM_F32 ? 0 : dtype - UM_F64 + 1; }

/* What a typed file defines as UM_TYPED(name), for a table or a declaration. */
#define UM_EACH_TYPED(name) name##_f32, name##_f64, name##_c64, name##_c128
#define UM_TYPED_NAMES(name) {name "_f32", name "_f64", name "_c64", name "_c128"}
/* The name of a typed kernel file or entry point, for a launch. */
#define UM_TYPED_NAME(name, dtype) ((const char *[])UM_TYPED_NAMES(name))[um_typed_index(dtype)]

/* Cuts a workspace or an analysis into parts. With a NULL start it only counts. */
typedef struct {
    um_buffer start;
    int64_t bytes;
} um_carver;

UM_INLINE um_buffer um_carve(um_carver *carver, int64_t bytes) {
    um_buffer part = um_buffer_at(carver->start, carver->bytes);
    carver->bytes += um_round_up(bytes, 64);
    return part;
}

UM_INLINE void *um_carve_on_host(um_carver *carver, int64_t count, int64_t bytes) {
    return um_buffer_pointer(um_carve(carver, count * bytes));
}

/* Each operation's tables, for um_sparse_kernel_name. */
extern const um_kernel_tables um_sparse_structure_tables, um_sparse_multiply_tables,
    um_sparse_sample_tables, um_sparse_add_tables, um_sparse_product_tables, um_sparse_solve_tables,
    um_sparse_factor_tables;

#endif
