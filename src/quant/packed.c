/* Checking a um_quantized against the rules of its format. */
#include "core/tensor.h"
#include "quant/job.h"

enum { SMALLEST_BLOCK = 32, LARGEST_BLOCK = 4096 };

_Static_assert((int)UM_KERNEL_MXFP8_E5M2 == UM_MXFP8_E5M2 &&
                   (int)UM_KERNEL_SCALES_CDNA4 == UM_SCALES_CDNA4,
               "kernels know the public values");

um_status um_check_scale_layout(int32_t layout) {
    if (layout != UM_SCALES_PLAIN && layout != UM_SCALES_CDNA4)
        return um_fail(UM_INVALID, "scale_layout=%d is not a um_scale_layout", layout);
    return UM_OK;
}

static um_status check_header(const um_quantized *q) {
    UM_TRY(um_check_struct("the quantised tensor", q, sizeof *q));
    if (q->format < UM_NF4 || q->format > UM_MXFP8_E5M2)
        return um_fail(UM_INVALID, "format=%d is not a um_format", q->format);
    UM_TRY(um_check_scale_layout(q->scale_layout));
    if (q->flags)
        return um_fail(UM_INVALID, "the quantised tensor's flags=%#x has unknown bits", q->flags);
    if (um_tensor_present(&q->tensor_scale) && q->format != UM_NVFP4)
        return um_fail(UM_INVALID, "tensor_scale is given, but only NVFP4 has one");
    return um_shape_check("the quantised tensor", q->ndim, q->shape);
}

static bool has_nested_parts(const um_quantized *q) {
    return um_tensor_present(&q->nested_scales) || um_tensor_present(&q->nested_offset) ||
           um_tensor_present(&q->nested_map);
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

static um_status check_absmax_scales(const um_quantized *q, um_packed *packed) {
    if (q->block < SMALLEST_BLOCK || q->block > LARGEST_BLOCK || q->block & (q->block - 1))
        return um_fail(UM_INVALID, "block=%d is not a power of two from %d to %d", q->block,
                       SMALLEST_BLOCK, LARGEST_BLOCK);
    if (q->scale_layout != UM_SCALES_PLAIN)
        return um_fail(UM_INVALID, "the scales of NF4 and FP4 have only the plain layout");
    packed->blocks = um_ceil_div(packed->count, q->block);
    packed->nested = q->scales.dtype == UM_U8 || has_nested_parts(q);
    UM_TRY(um_tensor_check_holds("scales", &q->scales, packed->nested ? UM_U8 : UM_F32,
                                 packed->blocks, "one for each block of the shape"));
    return packed->nested ? check_nested(q, packed->blocks) : UM_OK;
}

static um_status check_microscales(const um_quantized *q, um_packed *packed) {
    const int block = q->format == UM_NVFP4 ? UM_NVFP4_BLOCK : UM_MX_BLOCK;
    if (q->block != block)
        return um_fail(UM_INVALID, "block=%d, but this format's blocks are %d", q->block, block);
    if (!q->ndim || q->shape[q->ndim - 1] % block)
        return um_fail(UM_INVALID, "the shape %s does not end in a multiple of block=%d",
                       um_shape_describe(q->ndim, q->shape).text, block);
    if (has_nested_parts(q))
        return um_fail(UM_INVALID, "only the scales of NF4 and FP4 can be nested");
    if (um_tensor_present(&q->tensor_scale))
        UM_TRY(um_tensor_check_holds("tensor_scale", &q->tensor_scale, UM_F32, 1,
                                     "for the whole tensor"));
    packed->blocks = packed->count / block;
    packed->grid = (um_scale_grid){.rows = q->ndim > 1 ? q->shape[q->ndim - 2] : 1,
                                   .columns = q->shape[q->ndim - 1] / block,
                                   .layout = q->scale_layout};
    const int64_t matrices = um_shape_elements((int32_t)um_max(q->ndim - 2, 0), q->shape);
    return um_tensor_check_holds(
        "scales", &q->scales, UM_U8, matrices * um_scale_matrix_bytes(&packed->grid),
        q->scale_layout == UM_SCALES_PLAIN ? "one for each block of the shape"
                                           : "one for each block of the shape, padded for CDNA4");
}

um_status um_packed_add(um_operation *operation, const um_quantized *q, uint32_t access,
                        uint32_t offset_access, um_packed *packed) {
    UM_TRY(check_header(q));
    packed->count = um_shape_elements(q->ndim, q->shape);
    packed->format = q->format;
    if (um_format_bits(q->format) == 8)
        UM_TRY(um_tensor_check_holds("data", &q->data, UM_U8, packed->count,
                                     "one byte for each value of the shape"));
    else
        UM_TRY(um_tensor_check_holds("data", &q->data, UM_U8, um_ceil_div(packed->count, 2),
                                     "one byte for every two values of the shape"));
    UM_TRY(um_format_is_microscaled(q->format) ? check_microscales(q, packed)
                                               : check_absmax_scales(q, packed));
    packed->block_shift = __builtin_ctz((unsigned)q->block);

    um_operation_add(operation, "data", &q->data, access, &packed->data);
    um_operation_add(operation, "scales", &q->scales, access, &packed->scales);
    um_operation_add(operation, "nested_scales", &q->nested_scales, access | UM_NARROW,
                     &packed->nested_scales);
    um_operation_add(operation, "nested_offset", &q->nested_offset, offset_access | UM_NARROW,
                     &packed->nested_offset);
    um_operation_add(operation, "nested_map", &q->nested_map, UM_READ | UM_NARROW,
                     &packed->nested_map);
    um_operation_add(operation, "tensor_scale", &q->tensor_scale, UM_READ | UM_NARROW,
                     &packed->tensor_scale);
    return UM_OK;
}
