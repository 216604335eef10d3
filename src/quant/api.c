#include <string.h>

#include "core/tensor.h"
#include "quant/job.h"

static const um_kernel_tables quantize_tables = {um_quantize_cpu_kernels, um_quantize_gpu_kernels};
static const um_kernel_tables dequantize_tables = {um_dequantize_cpu_kernels,
                                                   um_dequantize_gpu_kernels};

static um_status check_dense_twin(const char *name, const um_tensor *tensor,
                                  const um_quantized *q) {
    UM_TRY(um_tensor_check_float(name, tensor));
    if (tensor->ndim != q->ndim ||
        memcmp(tensor->shape, q->shape, (size_t)q->ndim * sizeof q->shape[0]) != 0)
        return um_fail(UM_INVALID, "%s has shape %s but the quantised tensor has shape %s", name,
                       um_shape_describe(tensor->ndim, tensor->shape).text,
                       um_shape_describe(q->ndim, q->shape).text);
    return UM_OK;
}

static um_status describe_quantize(um_operation *operation, um_quantize_job *job,
                                   const um_tensor *source, const um_quantized *q,
                                   const um_tensor *non_finite, uint32_t flags) {
    *job = (um_quantize_job){.offset_is_given = flags & UM_QUANTIZE_GIVEN_OFFSET,
                             .scales_round_down = flags & UM_QUANTIZE_SCALES_ROUND_DOWN};
    *operation = (um_operation){.tables = &quantize_tables, .job = &job->job};
    if (flags & ~(uint32_t)(UM_QUANTIZE_GIVEN_OFFSET | UM_QUANTIZE_SCALES_ROUND_DOWN))
        return um_fail(UM_INVALID, "flags=%#x has unknown bits", flags);
    UM_TRY(um_packed_add(operation, q, UM_WRITE, job->offset_is_given ? UM_READ : UM_WRITE,
                         &job->packed));
    if (job->offset_is_given && !job->packed.nested)
        return um_fail(UM_INVALID, "an offset is given, but the scales are not nested");
    if (job->scales_round_down && (!um_format_is_microscaled(q->format) || q->format == UM_NVFP4))
        return um_fail(UM_INVALID, "scales are to round down, but only those of MX formats can");
    if (q->scale_layout != UM_SCALES_PLAIN)
        return um_fail(UM_UNSUPPORTED, "quantising gives plain scales; swizzle them afterwards");
    UM_TRY(check_dense_twin("source", source, q));
    if (um_tensor_present(non_finite))
        UM_TRY(um_tensor_check_holds("non_finite", non_finite, UM_I32, 1, "as it is a flag"));
    job->dtype = source->dtype;
    um_operation_add(operation, "source", source, UM_READ, &job->source);
    um_operation_add(operation, "non_finite", non_finite, UM_READ | UM_WRITE | UM_NARROW,
                     &job->non_finite);
    return UM_OK;
}

um_status um_quantize(const um_tensor *source, const um_quantized *q, const um_tensor *non_finite,
                      uint32_t flags, const um_call *call) {
    um_operation operation;
    um_quantize_job job;
    UM_TRY(describe_quantize(&operation, &job, source, q, non_finite, flags));
    return um_operation_run(&operation, call);
}

um_status um_quantize_plan(const um_tensor *source, const um_quantized *q,
                           const um_tensor *non_finite, uint32_t flags, const um_call *call,
                           um_plan *plan) {
    um_operation operation;
    um_quantize_job job;
    UM_TRY(describe_quantize(&operation, &job, source, q, non_finite, flags));
    return um_operation_plan(&operation, call, plan);
}

static um_status describe_stochastic(um_operation *operation, um_quantize_job *job,
                                     const um_tensor *source, const um_quantized *q,
                                     const um_tensor *non_finite, const um_generator *generator) {
    UM_TRY(describe_quantize(operation, job, source, q, non_finite, 0));
    if (!um_format_is_microscaled(q->format))
        return um_fail(UM_INVALID, "only the MX formats and NVFP4 can round stochastically");
    UM_TRY(um_generator_add(operation, generator, &job->stream, &job->state));
    if (generator->algorithm != UM_PHILOX_4X32 || generator->convention != UM_RANDOM_ALL_WORDS)
        return um_fail(UM_UNSUPPORTED,
                       "stochastic rounding takes Philox 4x32 in the default convention");
    job->is_stochastic = true;
    return UM_OK;
}

um_status um_quantize_stochastic(const um_tensor *source, const um_quantized *q,
                                 const um_tensor *non_finite, const um_generator *generator,
                                 const um_call *call) {
    um_operation operation;
    um_quantize_job job;
    UM_TRY(describe_stochastic(&operation, &job, source, q, non_finite, generator));
    return um_operation_run(&operation, call);
}

um_status um_quantize_stochastic_plan(const um_tensor *source, const um_quantized *q,
                                      const um_tensor *non_finite, const um_generator *generator,
                                      const um_call *call, um_plan *plan) {
    um_operation operation;
    um_quantize_job job;
    UM_TRY(describe_stochastic(&operation, &job, source, q, non_finite, generator));
    return um_operation_plan(&operation, call, plan);
}

static um_status describe_dequantize(um_operation *operation, um_dequantize_job *job,
                                     const um_quantized *q, const um_tensor *out) {
    *job = (um_dequantize_job){0};
    *operation = (um_operation){.tables = &dequantize_tables, .job = &job->job};
    UM_TRY(um_packed_add(operation, q, UM_READ, UM_READ, &job->packed));
    UM_TRY(check_dense_twin("out", out, q));
    job->dtype = out->dtype;
    um_operation_add(operation, "out", out, UM_WRITE, &job->out);
    return UM_OK;
}

um_status um_dequantize(const um_quantized *q, const um_tensor *out, const um_call *call) {
    um_operation operation;
    um_dequantize_job job;
    UM_TRY(describe_dequantize(&operation, &job, q, out));
    return um_operation_run(&operation, call);
}

um_status um_dequantize_plan(const um_quantized *q, const um_tensor *out, const um_call *call,
                             um_plan *plan) {
    um_operation operation;
    um_dequantize_job job;
    UM_TRY(describe_dequantize(&operation, &job, q, out));
    return um_operation_plan(&operation, call, plan);
}

const char *um_quantize_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&quantize_tables, device, index);
}

const char *um_dequantize_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&dequantize_tables, device, index);
}
