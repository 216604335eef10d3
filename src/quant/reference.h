/* Plain C that defines the right bits. CPU kernels use the pieces for their edges. */
#ifndef UM_QUANT_REFERENCE_H
#define UM_QUANT_REFERENCE_H

#include "quant/job.h"

/* The scale of one block, in any format. */
float um_packed_scale(const um_packed *packed, int64_t block);
/* The decoded f32 at a flat index. */
float um_packed_value(const um_packed *packed, int64_t index);

/* Encodes one block of the source into the job's data, and returns its scale without storing it.
 * Sets *non_finite if it met a NaN or an infinity. */
float um_quantize_block(const um_quantize_job *job, int64_t block, bool *non_finite);

/* Encodes one block of the 8-bit blockwise format, of which `count` values exist, and returns its
 * scale. With `keeps_sign`, a value whose nearest entry has the other sign takes the next one. */
float um_encode_with_map(const float *map, bool keeps_sign, const float *values, int count,
                         int block, uint8_t *codes);

/* Encodes group `group` of 256 f32 scales into the job's scales and nested_scales. `scales` has
 * those of all blocks, and nested_offset is already set. */
void um_quantize_scale_group(const um_quantize_job *job, const float *scales, int64_t group);

/* The scale of a microscaled block, with any tensor scale. */
float um_mx_block_scale(const um_packed *packed, int64_t block);

typedef struct {
    uint32_t code;
    float reciprocal;
} um_block_scale;

/* For a microscaled block, from the greatest of its values' bits without their signs. */
um_block_scale um_mx_choose_scale(const um_quantize_job *job, uint32_t greatest);
/* Encodes and stores one microscaled block and its scale. Returns whether it was finite. */
bool um_mx_quantize_block(const um_quantize_job *job, int64_t block);

/* Room for the f32 scales of a job that nests them. */
int64_t um_quantize_scales_bytes(const um_job *job);

um_status um_quantize_reference(const um_job *job);
um_status um_dequantize_reference(const um_job *job);

#endif
