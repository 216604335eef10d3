#include <string.h>

#include "core/tensor.h"
#include "quant/job.h"

enum { SMALLEST_BLOCK = 32, LARGEST_BLOCK = 4096 };

static const um_kernel_tables quantize_tables = {um_quantize_cpu_kernels, um_quantize_gpu_kernels};
static const um_kernel_tables dequantize_tables = {um_dequantize_cpu_kernels,
                                                   um_dequantize_gpu_kernels};

static um_status check_header(const um_quantized *q) {
    UM_TRY(um_check_struct("the quantised tensor", q, sizeof *q));
    if (!um_format_table(q->format))
        return um_fail(UM_INVALID, "format=%d is not a um_format", q->format);
    if (q->block < SMALLEST_BLOCK || q->block > LARGEST_BLOCK || q->block & (q->block - 1))
        return um_fail(UM_INVALID, "block=%d is not a power of two from %d to %d", q->block,
                       SMALLEST_BLOCK, LARGEST_BLOCK);
    return um_shape_check("the quantised tensor", q->ndim, q->shape);
}

static um_status check_nested(const um_quantized *q, int64_t blocks) {
    UM_TRY(um_tensor_check_holds("nested_scales", &q->nested_scales, UM_F32,
                                 um_ceil_div(blocks, UM_NESTED_BLOCK),
                                 "one for every 256 nested (u8) scales"));
    UM_TRY(um_tensor_check_holds("nested_offset", &q->nested_offset, UM_F32, 1,
                                 "since the scales are nested"));
    if (um_tensor_present(&q->nested_map))
        UM_TRY(um_tensor_check_holds("nested_map", &q->nested_map, UM_F32, 256,
                                     "one for each 8-bit code"));
    return UM_OK;
}

um_status um_packed_add(um_operation *operation, const um_quantized *q, uint32_t access,
                        uint32_t offset_access, um_packed *packed) {
    UM_TRY(check_header(q));
    packed->count = um_shape_elements(q->ndim, q->shape);
    packed->format = q->format;
    packed->block_shift = __builtin_ctz((unsigned)q->block);
    packed->blocks = um_ceil_div(packed->count, q->block);
    packed->nested = q->scales.dtype == UM_U8 || um_tensor_present(&q->nested_scales) ||
                     um_tensor_present(&q->nested_offset) || um_tensor_present(&q->nested_map);
    UM_TRY(um_tensor_check_holds("data", &q->data, UM_U8, um_ceil_div(packed->count, 2),
                                 "one byte for every two values of the shape"));
    UM_TRY(um_tensor_check_holds("scales", &q->scales, packed->nested ? UM_U8 : UM_F32,
                                 packed->blocks, "one for each block of the shape"));
    if (packed->nested)
        UM_TRY(check_nested(q, packed->blocks));

    um_operation_add(operation, "data", &q->data, access, &packed->data);
    um_operation_add(operation, "scales", &q->scales, access, &packed->scales);
    um_operation_add(operation, "nested_scales", &q->nested_scales, access | UM_NARROW,
                     &packed->nested_scales);
    um_operation_add(operation, "nested_offset", &q->nested_offset, offset_access | UM_NARROW,
                     &packed->nested_offset);
    um_operation_add(operation, "nested_map", &q->nested_map, UM_READ | UM_NARROW,
                     &packed->nested_map);
    return UM_OK;
}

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
    *job = (um_quantize_job){.offset_is_given = flags & UM_QUANTIZE_GIVEN_OFFSET};
    *operation = (um_operation){.tables = &quantize_tables, .job = &job->job};
    if (flags & ~(uint32_t)UM_QUANTIZE_GIVEN_OFFSET)
        return um_fail(UM_INVALID, "flags=%#x has unknown bits", flags);
    UM_TRY(um_packed_add(operation, q, UM_WRITE, job->offset_is_given ? UM_READ : UM_WRITE,
                         &job->packed));
    if (job->offset_is_given && !job->packed.nested)
        return um_fail(UM_INVALID, "an offset is given, but the scales are not nested");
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
