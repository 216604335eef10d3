#include <inttypes.h>

#include "int8/checks.h"

enum { OVERFLOWING_K = 1 << 17 }; /* times 128 * 128 is 2^31 */

static const um_kernel_tables tables = {um_int8_linear_cpu_kernels, um_int8_linear_gpu_kernels};

static um_status describe_product(um_operation *operation, um_int8_linear_job *job,
                                  const um_int8_names *a_names, const um_int8_rows *a,
                                  const um_int8_names *b_names, const um_int8_rows *b) {
    UM_TRY(um_int8_check_codes(a_names, a));
    UM_TRY(um_int8_check_codes(b_names, b));
    *job = (um_int8_linear_job){.m = um_int8_row_count(&a->codes),
                                .n = b->codes.shape[0],
                                .k = um_int8_column_count(&a->codes)};
    if (b->codes.ndim != 2 || b->codes.shape[1] != job->k)
        return um_fail(
            UM_INVALID, "%s has shape %s; for %s of shape %s it must be [n, %" PRId64 "]",
            b_names->codes, um_shape_describe(b->codes.ndim, b->codes.shape).text, a_names->codes,
            um_shape_describe(a->codes.ndim, a->codes.shape).text, job->k);
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, a_names->codes, &a->codes, UM_READ, &job->a);
    um_operation_add(operation, b_names->codes, &b->codes, UM_READ, &job->b);
    return UM_OK;
}

static um_status describe_matmul(um_operation *operation, um_int8_linear_job *job,
                                 const um_int8_rows *a, const um_int8_rows *b,
                                 const um_tensor *sums) {
    static const um_int8_names a_names = {"a", "a.codes", NULL}, b_names = {"b", "b.codes", NULL};
    UM_TRY(describe_product(operation, job, &a_names, a, &b_names, b));
    UM_TRY(um_int8_check_rows_of("sums", sums, UM_I32));
    UM_TRY(um_int8_check_shape("sums", sums, a_names.codes, &a->codes, job->n));
    job->ending.dtype = UM_I32;
    um_operation_add(operation, "sums", sums, UM_WRITE, &job->ending.out);
    return UM_OK;
}

static um_status add_outliers(um_operation *operation, um_int8_linear_job *job,
                              const um_int8_outliers *outliers, const um_tensor *codes) {
    UM_TRY(um_check_struct("outliers", outliers, sizeof *outliers));
    if (outliers->flags)
        return um_fail(UM_INVALID, "outliers.flags=%#x has unknown bits", outliers->flags);
    UM_TRY(um_tensor_check_float("outliers.x", &outliers->x));
    UM_TRY(um_int8_check_shape("outliers.x", &outliers->x, "x.codes", codes, job->k));
    UM_TRY(um_int8_check_rows_of("outliers.columns", &outliers->columns, UM_I64));
    job->most_outliers = um_tensor_elements(&outliers->columns);
    job->x_dtype = outliers->x.dtype;
    um_operation_add(operation, "outliers.x", &outliers->x, UM_READ, &job->x);
    um_operation_add(operation, "outliers.columns", &outliers->columns, UM_READ,
                     &job->outlier_columns);
    return UM_OK;
}

static um_status describe_linear(um_operation *operation, um_int8_linear_job *job,
                                 const um_int8_rows *x, const um_int8_outliers *outliers,
                                 const um_int8_rows *weight, const um_tensor *bias,
                                 const um_tensor *y) {
    static const um_int8_names x_names = {"x", "x.codes", "x.scales"},
                               weight_names = {"weight", "weight.codes", "weight.scales"};
    UM_TRY(describe_product(operation, job, &x_names, x, &weight_names, weight));
    if (job->k >= OVERFLOWING_K)
        return um_fail(UM_INVALID, "k=%" PRId64 " could overflow a sum; it must be below %d",
                       job->k, OVERFLOWING_K);
    UM_TRY(um_int8_add_scales(operation, x_names.scales, &x->scales, job->m, UM_READ,
                              &job->ending.row_scales));
    UM_TRY(um_int8_add_scales(operation, weight_names.scales, &weight->scales, job->n, UM_READ,
                              &job->ending.column_scales));
    if (outliers)
        UM_TRY(add_outliers(operation, job, outliers, &x->codes));
    return um_int8_add_result(operation, bias, y, x_names.codes, &x->codes, job->n, &job->ending);
}

um_status um_int8_matmul(const um_int8_rows *a, const um_int8_rows *b, const um_tensor *sums,
                         const um_call *call) {
    um_operation operation;
    um_int8_linear_job job;
    UM_TRY(describe_matmul(&operation, &job, a, b, sums));
    return um_operation_run(&operation, call);
}

um_status um_int8_matmul_plan(const um_int8_rows *a, const um_int8_rows *b, const um_tensor *sums,
                              const um_call *call, um_plan *plan) {
    um_operation operation;
    um_int8_linear_job job;
    UM_TRY(describe_matmul(&operation, &job, a, b, sums));
    return um_operation_plan(&operation, call, plan);
}

um_status um_int8_linear(const um_int8_rows *x, const um_int8_outliers *outliers,
                         const um_int8_rows *weight, const um_tensor *bias, const um_tensor *y,
                         const um_call *call) {
    um_operation operation;
    um_int8_linear_job job;
    UM_TRY(describe_linear(&operation, &job, x, outliers, weight, bias, y));
    return um_operation_run(&operation, call);
}

um_status um_int8_linear_plan(const um_int8_rows *x, const um_int8_outliers *outliers,
                              const um_int8_rows *weight, const um_tensor *bias, const um_tensor *y,
                              const um_call *call, um_plan *plan) {
    um_operation operation;
    um_int8_linear_job job;
    UM_TRY(describe_linear(&operation, &job, x, outliers, weight, bias, y));
    return um_operation_plan(&operation, call, plan);
}

const char *um_int8_linear_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
