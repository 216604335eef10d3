/* What quantising and dequantising kernels are given, and the checks that other families share. */
#ifndef UM_QUANT_JOB_H
#define UM_QUANT_JOB_H

#include "device/operation.h"
#include "quant/formats.h"
#include "random/generator.h"
#include "unmoat/quant.h"

/* A checked um_quantized, flattened. */
typedef struct {
    int64_t count, blocks;
    int32_t format;
    int32_t block_shift; /* log2 of the block */
    bool nested;
    um_scale_grid grid; /* of a microscaled format */
    um_buffer data, scales, nested_scales;
    union { /* no format has both, so kernels take them as one buffer */
        um_buffer nested_offset, tensor_scale;
    };
    um_buffer nested_map; /* NULL for um_nested_map() */
} um_packed;

typedef struct {
    um_job job;
    um_packed packed;
    int32_t dtype;
    bool offset_is_given, scales_round_down, is_stochastic;
    um_buffer source;
    um_buffer non_finite; /* may be NULL */
    um_stream stream;     /* if it is stochastic */
    um_stream_buffers state;
} um_quantize_job;

typedef struct {
    um_job job;
    um_packed packed;
    int32_t dtype;
    um_buffer out;
} um_dequantize_job;

um_status um_check_scale_layout(int32_t layout);

/* Checks q, describes it in `packed`, and lists its tensors as operands. `access` is UM_READ or
 * UM_WRITE, and `offset_access` the same for nested_offset. */
um_status um_packed_add(um_operation *operation, const um_quantized *q, uint32_t access,
                        uint32_t offset_access, um_packed *packed);

extern const um_kernel um_quantize_cpu_kernels[], um_quantize_gpu_kernels[];
extern const um_kernel um_dequantize_cpu_kernels[], um_dequantize_gpu_kernels[];

#endif
