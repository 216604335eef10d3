#include <string.h>

#include "core/tensor.h"
#include "quant/convert_job.h"
#include "unmoat/quant.h"

static const um_kernel_tables tables = {um_cast_cpu_kernels, um_cast_gpu_kernels};

static int64_t element_values(const um_tensor *tensor) {
    return tensor->dtype == UM_E2M1_X2 ? 2 : 1;
}

static um_status check_side(const char *name, const um_tensor *tensor) {
    UM_TRY(um_tensor_check(name, tensor));
    const int32_t dtype = tensor->dtype;
    if (!um_dtype_is_float4(dtype) && dtype != UM_F32 && dtype != UM_F16 && dtype != UM_BF16)
        return um_fail(UM_INVALID, "%s has dtype %s; it must be f32, f16, bf16, e2m1 or e2m1_x2",
                       name, um_dtype_name(dtype));
    if (dtype == UM_E2M1_X2 && !tensor->ndim)
        return um_fail(UM_INVALID, "%s has shape []; e2m1_x2 needs a last dimension for its pairs",
                       name);
    return UM_OK;
}

static um_status check_shapes(const um_tensor *source, const um_tensor *out) {
    int64_t shape[UM_MAX_DIMS];
    memcpy(shape, source->shape, sizeof shape);
    if (source->ndim) {
        const int64_t values = shape[source->ndim - 1] * element_values(source);
        if (values % element_values(out))
            return um_fail(UM_INVALID,
                           "source has shape %s; for e2m1_x2 it must end in an even number",
                           um_shape_describe(source->ndim, source->shape).text);
        shape[source->ndim - 1] = values / element_values(out);
    }
    if (out->ndim != source->ndim ||
        memcmp(out->shape, shape, (size_t)out->ndim * sizeof *shape) != 0)
        return um_fail(
            UM_INVALID, "out has shape %s; as %s, a source of %s and shape %s has shape %s",
            um_shape_describe(out->ndim, out->shape).text, um_dtype_name(out->dtype),
            um_dtype_name(source->dtype), um_shape_describe(source->ndim, source->shape).text,
            um_shape_describe(source->ndim, shape).text);
    return UM_OK;
}

static um_status describe(um_operation *operation, um_cast_job *job, const um_tensor *source,
                          const um_tensor *out) {
    UM_TRY(check_side("source", source));
    UM_TRY(check_side("out", out));
    if (!um_dtype_is_float4(source->dtype) && !um_dtype_is_float4(out->dtype))
        return um_fail(UM_INVALID,
                       "source has dtype %s and out has dtype %s; one must be e2m1 or e2m1_x2",
                       um_dtype_name(source->dtype), um_dtype_name(out->dtype));
    UM_TRY(check_shapes(source, out));
    *job = (um_cast_job){.count = um_tensor_elements(source) * element_values(source),
                         .source_dtype = source->dtype,
                         .out_dtype = out->dtype};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, "source", source, UM_READ, &job->source);
    um_operation_add(operation, "out", out, UM_WRITE, &job->out);
    return UM_OK;
}

um_status um_cast(const um_tensor *source, const um_tensor *out, const um_call *call) {
    um_operation operation;
    um_cast_job job;
    UM_TRY(describe(&operation, &job, source, out));
    return um_operation_run(&operation, call);
}

um_status um_cast_plan(const um_tensor *source, const um_tensor *out, const um_call *call,
                       um_plan *plan) {
    um_operation operation;
    um_cast_job job;
    UM_TRY(describe(&operation, &job, source, out));
    return um_operation_plan(&operation, call, plan);
}
