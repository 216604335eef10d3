#include "int8/checks.h"

static const um_kernel_tables tables = {um_int8_codec_cpu_kernels, um_int8_codec_gpu_kernels};

static um_status describe_codec(um_operation *operation, um_int8_codec_job *job, um_int8_step step,
                                const um_tensor *values, const um_int8_rows *q) {
    static const um_int8_names names = {"q", "q.codes", "q.scales"};
    const bool encodes = step == UM_INT8_QUANTIZE;
    const char *name = encodes ? "x" : "out";
    const uint32_t access = encodes ? UM_WRITE : UM_READ;
    UM_TRY(um_tensor_check_float(name, values));
    UM_TRY(um_int8_check_codes(&names, q));
    *job = (um_int8_codec_job){.step = step,
                               .rows = um_int8_row_count(&q->codes),
                               .columns = um_int8_column_count(&q->codes),
                               .dtype = values->dtype};
    UM_TRY(um_int8_check_shape(name, values, names.codes, &q->codes, job->columns));
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, name, values, encodes ? UM_READ : UM_WRITE, &job->values);
    um_operation_add(operation, names.codes, &q->codes, access, &job->codes);
    return um_int8_add_scales(operation, names.scales, &q->scales, job->rows, access, &job->scales);
}

static um_status describe_quantize(um_operation *operation, um_int8_codec_job *job,
                                   const um_tensor *x, float threshold, const um_int8_rows *q,
                                   const um_tensor *outlier_columns) {
    UM_TRY(describe_codec(operation, job, UM_INT8_QUANTIZE, x, q));
    if (!(threshold >= 0))
        return um_fail(UM_INVALID, "threshold=%g must be 0 or more", threshold);
    job->threshold = threshold;
    job->lists_outliers = um_tensor_present(outlier_columns);
    if (job->lists_outliers)
        UM_TRY(um_tensor_check_holds("outlier_columns", outlier_columns, UM_I64, job->columns,
                                     "one for each column of x"));
    um_operation_add(operation, "outlier_columns", outlier_columns, UM_WRITE,
                     &job->outlier_columns);
    return UM_OK;
}

static um_status describe_rescale(um_operation *operation, um_int8_codec_job *job,
                                  const um_tensor *sums, const um_tensor *row_scales,
                                  const um_tensor *column_scales, const um_tensor *bias,
                                  const um_tensor *y) {
    UM_TRY(um_int8_check_rows_of("sums", sums, UM_I32));
    *job = (um_int8_codec_job){.step = UM_INT8_RESCALE,
                               .rows = um_int8_row_count(sums),
                               .columns = um_int8_column_count(sums)};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, "sums", sums, UM_READ, &job->sums);
    UM_TRY(um_int8_add_scales(operation, "row_scales", row_scales, job->rows, UM_READ,
                              &job->ending.row_scales));
    UM_TRY(um_int8_add_scales(operation, "column_scales", column_scales, job->columns, UM_READ,
                              &job->ending.column_scales));
    return um_int8_add_result(operation, bias, y, "sums", sums, job->columns, &job->ending);
}

um_status um_int8_quantize(const um_tensor *x, float threshold, const um_int8_rows *q,
                           const um_tensor *outlier_columns, const um_call *call) {
    um_operation operation;
    um_int8_codec_job job;
    UM_TRY(describe_quantize(&operation, &job, x, threshold, q, outlier_columns));
    return um_operation_run(&operation, call);
}

um_status um_int8_quantize_plan(const um_tensor *x, float threshold, const um_int8_rows *q,
                                const um_tensor *outlier_columns, const um_call *call,
                                um_plan *plan) {
    um_operation operation;
    um_int8_codec_job job;
    UM_TRY(describe_quantize(&operation, &job, x, threshold, q, outlier_columns));
    return um_operation_plan(&operation, call, plan);
}

um_status um_int8_dequantize(const um_int8_rows *q, const um_tensor *out, const um_call *call) {
    um_operation operation;
    um_int8_codec_job job;
    UM_TRY(describe_codec(&operation, &job, UM_INT8_DEQUANTIZE, out, q));
    return um_operation_run(&operation, call);
}

um_status um_int8_dequantize_plan(const um_int8_rows *q, const um_tensor *out, const um_call *call,
                                  um_plan *plan) {
    um_operation operation;
    um_int8_codec_job job;
    UM_TRY(describe_codec(&operation, &job, UM_INT8_DEQUANTIZE, out, q));
    return um_operation_plan(&operation, call, plan);
}

um_status um_int8_rescale(const um_tensor *sums, const um_tensor *row_scales,
                          const um_tensor *column_scales, const um_tensor *bias, const um_tensor *y,
                          const um_call *call) {
    um_operation operation;
    um_int8_codec_job job;
    UM_TRY(describe_rescale(&operation, &job, sums, row_scales, column_scales, bias, y));
    return um_operation_run(&operation, call);
}

um_status um_int8_rescale_plan(const um_tensor *sums, const um_tensor *row_scales,
                               const um_tensor *column_scales, const um_tensor *bias,
                               const um_tensor *y, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_int8_codec_job job;
    UM_TRY(describe_rescale(&operation, &job, sums, row_scales, column_scales, bias, y));
    return um_operation_plan(&operation, call, plan);
}

const char *um_int8_codec_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
