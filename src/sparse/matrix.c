#include "sparse/matrix.h"

#include <inttypes.h>
#include <string.h>

#include "core/tensor.h"

enum {
    PROMISES = UM_SPARSE_GROUPED | UM_SPARSE_SORTED | UM_SPARSE_CANONICAL,
    KNOWN_FLAGS = PROMISES | UM_SPARSE_CONJUGATED | UM_SPARSE_PADDED
};

typedef struct {
    const char *matrix, *outer, *inner, *values;
} array_names;

/* An operand's name must outlive the function that lists it. */
static const array_names *names_of(const char *name) {
#define NAMES(matrix) {matrix, matrix ".outer", matrix ".inner", matrix ".values"}
    static const array_names known[] = {NAMES("a"), NAMES("b"), NAMES("c"), NAMES("d"),
                                        NAMES("out")};
    const array_names *names = known;
    while (names < known + UM_COUNT(known) - 1 && strcmp(names->matrix, name) != 0)
        names++;
    return names;
}

um_sparse um_sparse_transposed(const um_sparse *a) {
    um_sparse view = {0}; /* which every operation refuses */
    if (um_check_struct("a", a, sizeof *a) != UM_OK)
        return view;
    view = *a;
    view.size = sizeof view;
    view.rows = a->columns;
    view.columns = a->rows;
    if (a->format == UM_COO) {
        view.outer = a->inner;
        view.inner = a->outer;
        view.flags &= ~(uint32_t)PROMISES;
    } else if (a->format == UM_CSR || a->format == UM_CSC) {
        view.format = a->format == UM_CSR ? UM_CSC : UM_CSR;
    }
    return view;
}

um_sparse um_sparse_adjoint(const um_sparse *a) {
    um_sparse view = um_sparse_transposed(a);
    view.flags ^= UM_SPARSE_CONJUGATED;
    return view;
}

static um_status check_array(const char *name, const um_tensor *array, int64_t length,
                             const char *why) {
    if (array->ndim == 1 && array->shape[0] == length)
        return UM_OK;
    return um_fail(UM_INVALID, "%s has shape %s; it must be [%" PRId64 "], %s", name,
                   um_shape_describe(array->ndim, array->shape).text, length, why);
}

static um_status check_dtypes(const array_names *names, const um_sparse *given) {
    const int32_t index_dtype = given->outer.dtype, dtype = given->values.dtype;
    if ((index_dtype != UM_I32 && index_dtype != UM_I64) || given->inner.dtype != index_dtype)
        return um_fail(UM_INVALID, "%s is %s and %s is %s; they must be both i32 or both i64",
                       names->outer, um_dtype_name(index_dtype), names->inner,
                       um_dtype_name(given->inner.dtype));
    if (dtype != UM_F32 && dtype != UM_F64 && !um_dtype_is_complex(dtype))
        return um_fail(UM_INVALID, "%s is %s; it must be f32, f64, c64 or c128", names->values,
                       um_dtype_name(dtype));
    return UM_OK;
}

static um_status check_sizes(const char *name, const um_matrix *matrix) {
    const int64_t largest = um_max(matrix->rows, matrix->columns);
    if (um_min(matrix->rows, matrix->columns) < 0 || largest > UM_MAX_ELEMENTS)
        return um_fail(UM_INVALID, "%s is %" PRId64 " x %" PRId64 "; each must be from 0 to 2^48",
                       name, matrix->rows, matrix->columns);
    if (matrix->index_dtype == UM_I32 && um_max(largest, matrix->entries) > INT32_MAX)
        return um_fail(UM_INVALID,
                       "%s is %" PRId64 " x %" PRId64 " with %" PRId64
                       " entries, too large for i32 indices; use i64",
                       name, matrix->rows, matrix->columns, matrix->entries);
    return UM_OK;
}

static uint32_t with_implied_flags(const um_sparse *given) {
    uint32_t flags = given->flags;
    if (flags & UM_SPARSE_CANONICAL)
        flags |= UM_SPARSE_SORTED;
    if (flags & UM_SPARSE_SORTED || given->format != UM_COO)
        flags |= UM_SPARSE_GROUPED;
    if (!um_dtype_is_complex(given->values.dtype))
        flags &= ~(uint32_t)UM_SPARSE_CONJUGATED;
    return flags;
}

um_status um_matrix_describe(const char *name, const um_sparse *given, um_matrix *matrix) {
    const array_names *names = names_of(name);
    UM_TRY(um_check_struct(name, given, sizeof *given));
    if (given->flags & ~(uint32_t)KNOWN_FLAGS)
        return um_fail(UM_INVALID, "%s.flags=%#x has unknown bits", name, given->flags);
    if (given->format < UM_CSR || given->format > UM_COO)
        return um_fail(UM_INVALID, "%s.format=%" PRId64 " is none of CSR, CSC and COO", name,
                       given->format);
    UM_TRY(um_tensor_check(names->outer, &given->outer));
    UM_TRY(um_tensor_check(names->inner, &given->inner));
    UM_TRY(um_tensor_check(names->values, &given->values));
    UM_TRY(check_dtypes(names, given));
    *matrix = (um_matrix){.format = (int32_t)given->format,
                          .flags = with_implied_flags(given),
                          .index_dtype = given->outer.dtype,
                          .dtype = given->values.dtype,
                          .rows = given->rows,
                          .columns = given->columns,
                          .entries = um_tensor_elements(&given->inner)};
    UM_TRY(check_sizes(name, matrix));
    UM_TRY(check_array(names->inner, &given->inner, matrix->entries, "of one dimension"));
    UM_TRY(check_array(names->values, &given->values, matrix->entries, "a value for each index"));
    if (matrix->format == UM_COO)
        return check_array(names->outer, &given->outer, matrix->entries, "a row for each column");
    return check_array(names->outer, &given->outer, um_matrix_lines(matrix) + 1,
                       matrix->format == UM_CSR ? "one more than the rows"
                                                : "one more than the columns");
}

um_status um_matrix_describe_result(const um_sparse *given, int64_t rows, int64_t columns,
                                    int32_t dtype, int64_t entries, um_matrix *matrix) {
    UM_TRY(um_matrix_describe("out", given, matrix));
    if (matrix->rows != rows || matrix->columns != columns)
        return um_fail(UM_INVALID,
                       "out is %" PRId64 " x %" PRId64 "; the result is %" PRId64 " x %" PRId64,
                       matrix->rows, matrix->columns, rows, columns);
    if (matrix->index_dtype == UM_I32 && entries > INT32_MAX)
        return um_fail(UM_INVALID,
                       "the result has %" PRId64 " entries, too many for i32 indices; use i64",
                       entries);
    if (matrix->entries != entries)
        return um_fail(UM_INVALID, "out has room for %" PRId64 " entries; the result has %" PRId64,
                       matrix->entries, entries);
    if (matrix->flags & UM_SPARSE_CONJUGATED)
        return um_fail(UM_INVALID, "out is a conjugated view, which only an input may be");
    return um_sparse_check_dense("out.values", &given->values, dtype);
}

um_status um_matrix_check_alike(const char *name, const um_matrix *matrix, const char *other_name,
                                const um_matrix *other) {
    if (matrix->dtype == other->dtype && matrix->index_dtype == other->index_dtype)
        return UM_OK;
    return um_fail(UM_INVALID,
                   "%s is %s with %s indices but %s is %s with %s; they must be the same", name,
                   um_dtype_name(matrix->dtype), um_dtype_name(matrix->index_dtype), other_name,
                   um_dtype_name(other->dtype), um_dtype_name(other->index_dtype));
}

void um_operation_add_matrix(um_operation *operation, const char *name, const um_sparse *given,
                             uint32_t structure_access, uint32_t values_access, um_matrix *matrix) {
    const array_names *names = names_of(name);
    um_operation_add(operation, names->outer, &given->outer, structure_access, &matrix->outer);
    um_operation_add(operation, names->inner, &given->inner, structure_access, &matrix->inner);
    if (values_access)
        um_operation_add(operation, names->values, &given->values, values_access, &matrix->values);
}
