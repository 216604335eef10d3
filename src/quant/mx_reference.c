/* Encoding the microscaled formats. Subnormal inputs count as zeros. A block with a NaN or an
 * infinity gets the scale NaN and codes of 0. */
#include <float.h>
#include <math.h>

#include "random/job.h"

#include "quant/reference.h"
#include "quant/stochastic.h"

static float tensor_scale(const um_packed *packed) {
    return packed->tensor_scale.base ? *(const float *)um_buffer_pointer(packed->tensor_scale) : 1;
}

float um_mx_block_scale(const um_packed *packed, int64_t block) {
    const uint8_t *scales = um_buffer_pointer(packed->scales);
    const uint8_t code = scales[um_scale_place(&packed->grid, block)];
    return packed->format == UM_NVFP4 ? um_e4m3_to_f32(code) * tensor_scale(packed)
                                      : um_e8m0_to_f32(code);
}

um_block_scale um_mx_choose_scale(const um_quantize_job *job, uint32_t greatest) {
    const um_packed *packed = &job->packed;
    if (packed->format != UM_NVFP4) {
        const uint32_t code =
            um_mx_scale(um_element_type(packed->format), greatest, job->scales_round_down);
        return (um_block_scale){code, um_mx_reciprocal(code)};
    }
    if (greatest >= UM_F32_INFINITY_BITS)
        return (um_block_scale){UM_E4M3_NAN, 0};
    /* A tensor scale of 0 makes NaNs, whose signs differ between devices. */
    const float ratio = um_bits_f32(greatest) * (1 / tensor_scale(packed));
    uint32_t code = isnan(ratio) ? 0 : um_small_float_encode(um_e4m3(), ratio / 6);
    if (job->is_stochastic)
        code = um_unclipping_scale(code, ratio);
    const float scale = um_e4m3_to_f32(code) * tensor_scale(packed);
    return (um_block_scale){code, fabsf(scale) >= FLT_MIN ? 1 / scale : 0};
}

static void round_at_random(const um_quantize_job *job, int64_t first, int size, float *values) {
    const um_stream stream = um_stream_on_host(&job->stream, &job->state);
    const um_small_float type = um_element_type(job->packed.format);
    for (int i = 0; i < size; i += 4) {
        const um_block4x32 draws = um_rounding_draws(&stream, first + i);
        for (int j = 0; j < 4; j++)
            values[i + j] = um_round_stochastically(type, values[i + j], draws.word[j]);
    }
}

bool um_mx_quantize_block(const um_quantize_job *job, int64_t block) {
    const um_packed *packed = &job->packed;
    const int size = 1 << packed->block_shift, bits = um_format_bits(packed->format);
    float values[UM_MX_BLOCK] = {0};
    uint32_t greatest = 0;
    for (int i = 0; i < size; i++) {
        const float value =
            um_load_float(um_buffer_pointer(job->source), job->dtype, block * size + i);
        values[i] = fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
        greatest = (uint32_t)um_max(greatest, um_f32_bits(values[i]) & 0x7fffffff);
    }
    const um_block_scale scale = um_mx_choose_scale(job, greatest);
    const bool finite = greatest < UM_F32_INFINITY_BITS;
    uint8_t *data = (uint8_t *)um_buffer_pointer(packed->data) + block * size * bits / 8;
    memset(data, 0, (size_t)(size * bits / 8));
    for (int i = 0; i < size; i++)
        values[i] *= scale.reciprocal;
    if (job->is_stochastic)
        round_at_random(job, block * size, size, values);
    for (int i = 0; i < size && finite; i++)
        data[i * bits / 8] |=
            (uint8_t)(um_small_float_encode(um_element_type(packed->format), values[i])
                      << i * bits % 8);
    ((uint8_t *)um_buffer_pointer(packed->scales))[block] = (uint8_t)scale.code;
    return finite;
}
