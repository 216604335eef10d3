/* What other families' GPU code uses of this one's. */
#ifndef UM_QUANT_GPU_LAUNCH_H
#define UM_QUANT_GPU_LAUNCH_H

#include "quant/job.h"

#include "quant/gpu/kernels/packed_args.h"

/* The host's side of UM_PACKED_BUFFERS. */
#define UM_PACKED_BUFFER_LIST(packed)                                                              \
    (packed)->data, (packed)->scales, (packed)->nested_scales, (packed)->nested_offset,            \
        (packed)->nested_map

UM_INLINE um_packed_args um_packed_describe(const um_packed *packed) {
    return (um_packed_args){packed->count, packed->blocks, packed->format, packed->block_shift,
                            packed->grid};
}

um_status um_launch_dequantize(const um_job *job, const um_packed *packed, int32_t dtype,
                               um_buffer out);

#endif
