#include <string.h>

#include "core/tensor.h"
#include "device/copy.h"
#include "quant/convert_job.h"
#include "quant/job.h"

typedef struct {
    const um_tensor *scales, *swizzled;
    int32_t layout;
    bool undoes;
} arguments;

static const um_kernel_tables tables = {um_swizzle_cpu_kernels, um_swizzle_gpu_kernels};

bool um_swizzle_is_copy(const um_job *job) {
    return ((const um_swizzle_job *)job)->grid.layout == UM_SCALES_PLAIN;
}

bool um_swizzle_is_cdna4(const um_job *job) {
    return ((const um_swizzle_job *)job)->grid.layout == UM_SCALES_CDNA4;
}

um_status um_swizzle_copy(const um_job *base) {
    const um_swizzle_job *job = (const um_swizzle_job *)base;
    const int64_t bytes = job->matrices * um_scale_matrix_bytes(&job->grid);
    um_tensor plain = um_tensor_dense(job->plain.base, base->context->device, UM_U8, 1, &bytes);
    plain.offset_bytes = job->plain.offset_bytes;
    return um_copy_view(base, &plain, job->swizzled, job->undoes ? UM_SCATTER : UM_GATHER);
}

static um_status check_bytes(const char *name, const um_tensor *tensor) {
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->dtype != UM_U8)
        return um_fail(UM_INVALID, "%s has dtype %s; it must be u8", name,
                       um_dtype_name(tensor->dtype));
    return UM_OK;
}

static um_status check_swizzled_shape(const arguments *given, const um_scale_grid *grid) {
    const um_tensor *scales = given->scales, *swizzled = given->swizzled;
    const int32_t ndim = scales->ndim;
    int64_t shape[UM_MAX_DIMS];
    memcpy(shape, scales->shape, sizeof shape);
    if (grid->layout == UM_SCALES_CDNA4) {
        shape[ndim - 2] = um_ceil_div(grid->rows, UM_CDNA4_ROWS);
        shape[ndim - 1] = UM_CDNA4_ROWS * um_scale_row_bytes(grid);
    }
    if (swizzled->ndim != ndim || memcmp(swizzled->shape, shape, (size_t)ndim * sizeof *shape) != 0)
        return um_fail(
            UM_INVALID, "swizzled has shape %s; for scales of shape %s it must have shape %s",
            um_shape_describe(swizzled->ndim, swizzled->shape).text,
            um_shape_describe(ndim, scales->shape).text, um_shape_describe(ndim, shape).text);
    return UM_OK;
}

static um_status describe(um_operation *operation, um_swizzle_job *job, const arguments *given) {
    const um_tensor *scales = given->scales;
    UM_TRY(um_check_scale_layout(given->layout));
    UM_TRY(check_bytes("scales", scales));
    UM_TRY(check_bytes("swizzled", given->swizzled));
    if (scales->ndim < 2)
        return um_fail(UM_INVALID, "scales has shape %s; it must end in rows and columns",
                       um_shape_describe(scales->ndim, scales->shape).text);
    *job = (um_swizzle_job){.matrices = um_shape_elements(scales->ndim - 2, scales->shape),
                            .grid = {.rows = scales->shape[scales->ndim - 2],
                                     .columns = scales->shape[scales->ndim - 1],
                                     .layout = given->layout},
                            .undoes = given->undoes};
    UM_TRY(check_swizzled_shape(given, &job->grid));
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, "scales", scales, (job->undoes ? UM_WRITE : UM_READ) | UM_NARROW,
                     &job->plain);
    um_operation_add(operation, "swizzled", given->swizzled, job->undoes ? UM_READ : UM_WRITE,
                     &job->swizzled);
    return UM_OK;
}

static um_status run(arguments given, const um_call *call) {
    um_operation operation;
    um_swizzle_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_run(&operation, call);
}

static um_status make_plan(arguments given, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_swizzle_job job;
    UM_TRY(describe(&operation, &job, &given));
    return um_operation_plan(&operation, call, plan);
}

um_status um_swizzle_scales(const um_tensor *scales, int32_t layout, const um_tensor *swizzled,
                            const um_call *call) {
    return run((arguments){scales, swizzled, layout, false}, call);
}

um_status um_swizzle_scales_plan(const um_tensor *scales, int32_t layout, const um_tensor *swizzled,
                                 const um_call *call, um_plan *plan) {
    return make_plan((arguments){scales, swizzled, layout, false}, call, plan);
}

um_status um_unswizzle_scales(const um_tensor *swizzled, int32_t layout, const um_tensor *scales,
                              const um_call *call) {
    return run((arguments){scales, swizzled, layout, true}, call);
}

um_status um_unswizzle_scales_plan(const um_tensor *swizzled, int32_t layout,
                                   const um_tensor *scales, const um_call *call, um_plan *plan) {
    return make_plan((arguments){scales, swizzled, layout, true}, call, plan);
}
