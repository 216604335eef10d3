/* What every sparse call checks besides its matrices, and its last step. */
#include <string.h>

#include "core/tensor.h"
#include "sparse/matrix.h"

um_status um_sparse_check_dense(const char *name, const um_tensor *tensor, int32_t dtype) {
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->dtype != dtype)
        return um_fail(UM_INVALID, "%s is %s but the matrix is %s; they must be the same", name,
                       um_dtype_name(tensor->dtype), um_dtype_name(dtype));
    return UM_OK;
}

um_status um_sparse_check_scalar(const char *name, um_scalar scalar, int32_t dtype) {
    if (scalar.imaginary != 0 && !um_dtype_is_complex(dtype))
        return um_fail(UM_INVALID, "%s has an imaginary part of %g, but the values are %s", name,
                       scalar.imaginary, um_dtype_name(dtype));
    return UM_OK;
}

um_status um_sparse_check_flags(uint32_t flags, uint32_t known) {
    if (flags & ~known)
        return um_fail(UM_INVALID, "flags=%#x has unknown bits", flags);
    return UM_OK;
}

um_number_words um_scalar_words(um_scalar scalar, int32_t dtype) {
    um_number_words words = {{0}};
    if (dtype == UM_F64 || dtype == UM_C128)
        memcpy(&words, &scalar, sizeof scalar);
    else
        memcpy(&words, (float[]){(float)scalar.real, (float)scalar.imaginary}, 2 * sizeof(float));
    return words;
}

um_status um_sparse_dispatch(um_operation *operation, const um_call *call, bool planning,
                             um_plan *plan) {
    UM_TRY(um_operation_check_doubles(operation));
    return planning ? um_operation_plan(operation, call, plan) : um_operation_run(operation, call);
}

const char *um_sparse_kernel_name(um_device device, int32_t operation, int32_t index) {
    static const um_kernel_tables *const tables[] = {
        [UM_SPARSE_STRUCTURE] = &um_sparse_structure_tables,
        [UM_SPARSE_MULTIPLY] = &um_sparse_multiply_tables,
        [UM_SPARSE_SAMPLE] = &um_sparse_sample_tables,
        [UM_SPARSE_ADD] = &um_sparse_add_tables,
        [UM_SPARSE_PRODUCT] = &um_sparse_product_tables,
        [UM_SPARSE_SOLVE] = &um_sparse_solve_tables,
        [UM_SPARSE_FACTOR] = &um_sparse_factor_tables,
    };
    if (operation < 0 || operation >= UM_COUNT(tables) || !tables[operation])
        return NULL;
    return um_kernel_name(tables[operation], device, index);
}
