/* NF4 and FP4's encoding rule is that of bitsandbytes' CUDA kernels, with IEEE division. They flush
 * subnormals to zero, and let a NaN fail every comparison. */
#include "quant/reference.h"

#include <float.h>
#include <math.h>

#include "core/scalars.h"
#include "quant/blockwise_job.h"
#include "quant/codebook.h"
#include "quant/exact_mean.h"
#include "quant/small_floats.h"

static const float nf4_cuts[] = {UM_NF4_CUTS}, fp4_cuts[] = {UM_FP4_CUTS};
static const uint8_t fp4_codes[] = {UM_FP4_CODES};

static float widen_scale(float scale, float value) {
    float magnitude = fabsf(um_flush(value));
    return magnitude > scale ? magnitude : scale;
}

static float normalise(float value, float scale) { return um_multiply_flushed(value, 1 / scale); }

static int cuts_below(const float *cuts, int count, float value) {
    int below = 0;
    for (int i = 0; i < count; i++)
        below += cuts[i] < value;
    return below;
}

static int encode(int32_t format, float value) {
    if (format == UM_NF4)
        return cuts_below(nf4_cuts, UM_COUNT(nf4_cuts), value);
    return fp4_codes[cuts_below(fp4_cuts, UM_COUNT(fp4_cuts), fabsf(value))] + (value < 0 ? 8 : 0);
}

/* The nearest of 256 ascending values; a tie goes to the even code. The searches take each step
 * together, since one alone would wait on every load. */
static void encode_nearest(const float *map, const float *values, int64_t count, uint8_t *codes) {
    float cuts[256] = {[255] = NAN};
    for (int i = 0; i < 255; i++)
        cuts[i] = (map[i] + map[i + 1]) * 0.5f;
    memset(codes, 0, (size_t)count);
    for (int step = 128; step; step /= 2)
        for (int64_t i = 0; i < count; i++)
            codes[i] = (uint8_t)(codes[i] + (cuts[codes[i] + step - 1] < values[i]) * step);
    for (int64_t i = 0; i < count; i++)
        codes[i] = (uint8_t)(codes[i] + (cuts[codes[i]] == values[i]) * (codes[i] % 2));
}

static uint8_t with_sign_of(const float *map, uint8_t code, float value) {
    const int beside = signbit(value) ? code - 1 : code + 1;
    if (isnan(value) || beside < 0 || beside > 255 || !signbit(map[code]) == !signbit(value))
        return code;
    return !signbit(map[beside]) == !signbit(value) ? (uint8_t)beside : code;
}

float um_encode_with_map(const float *map, bool keeps_sign, const float *values, int count,
                         int block, uint8_t *codes) {
    float scale = count < block ? 0 : -FLT_MAX, normalised[UM_BLOCKWISE_CHUNK];
    for (int i = 0; i < count; i++)
        scale = widen_scale(scale, values[i]);
    for (int i = 0; i < count; i++)
        normalised[i] = normalise(values[i], scale);
    encode_nearest(map, normalised, count, codes);
    for (int i = 0; i < count && keeps_sign; i++)
        codes[i] = with_sign_of(map, codes[i], normalised[i]);
    return scale;
}

static const float *nested_map(const um_packed *packed) {
    return packed->nested_map.base ? um_buffer_pointer(packed->nested_map) : um_nested_map();
}

float um_packed_scale(const um_packed *packed, int64_t block) {
    if (um_format_is_microscaled(packed->format))
        return um_mx_block_scale(packed, block);
    if (!packed->nested)
        return ((const float *)um_buffer_pointer(packed->scales))[block];
    const uint8_t *codes = um_buffer_pointer(packed->scales);
    const float *nested_scales = um_buffer_pointer(packed->nested_scales);
    const float *offset = um_buffer_pointer(packed->nested_offset);
    return nested_map(packed)[codes[block]] * nested_scales[block / UM_NESTED_BLOCK] + *offset;
}

float um_packed_value(const um_packed *packed, int64_t index) {
    const uint8_t *data = um_buffer_pointer(packed->data);
    const float scale = um_packed_scale(packed, index >> packed->block_shift);
    if (um_format_bits(packed->format) == 8)
        return um_element_to_f32(packed->format, data[index]) * scale;
    const bool high = index % 2 == um_format_is_microscaled(packed->format);
    return um_format_table(packed->format)[high ? data[index / 2] >> 4 : data[index / 2] & 15] *
           scale;
}

float um_quantize_block(const um_quantize_job *job, int64_t block, bool *non_finite) {
    const um_packed *packed = &job->packed;
    const void *source = um_buffer_pointer(job->source);
    uint8_t *data = um_buffer_pointer(packed->data);
    int64_t first = block << packed->block_shift;
    int64_t whole_end = (block + 1) << packed->block_shift, end = um_min(packed->count, whole_end);

    float scale = end < whole_end ? 0 : -FLT_MAX; /* a short block is padded with zeros */
    for (int64_t i = first; i < end; i++) {
        float value = um_load_float(source, job->dtype, i);
        *non_finite |= !isfinite(value);
        scale = widen_scale(scale, value);
    }
    for (int64_t i = first; i < end; i += 2) {
        float high = um_load_float(source, job->dtype, i);
        float low = i + 1 < end ? um_load_float(source, job->dtype, i + 1) : 0;
        data[i / 2] = (uint8_t)(encode(packed->format, normalise(high, scale)) << 4 |
                                encode(packed->format, normalise(low, scale)));
    }
    return scale;
}

void um_quantize_scale_group(const um_quantize_job *job, const float *scales, int64_t group) {
    const um_packed *packed = &job->packed;
    const float offset = *(const float *)um_buffer_pointer(packed->nested_offset);
    uint8_t *codes = um_buffer_pointer(packed->scales);
    int64_t first = group * UM_NESTED_BLOCK, end = um_min(packed->blocks, first + UM_NESTED_BLOCK);

    float values[UM_NESTED_BLOCK];
    for (int64_t i = first; i < end; i++)
        values[i - first] = scales[i] - offset;
    ((float *)um_buffer_pointer(packed->nested_scales))[group] = um_encode_with_map(
        nested_map(packed), false, values, (int)(end - first), UM_NESTED_BLOCK, codes + first);
}

int64_t um_quantize_scales_bytes(const um_job *job) {
    const um_packed *packed = &((const um_quantize_job *)job)->packed;
    return packed->nested ? packed->blocks * (int64_t)sizeof(float) : 0;
}

um_status um_quantize_reference(const um_job *job) {
    const um_quantize_job *quantize = (const um_quantize_job *)job;
    const um_packed *packed = &quantize->packed;
    float *scales = um_buffer_pointer(packed->nested ? job->workspace : packed->scales);
    bool non_finite = false;
    um_exact_sum sum = {{0}};
    for (int64_t block = 0; block < packed->blocks; block++) {
        if (um_format_is_microscaled(packed->format)) {
            non_finite |= !um_mx_quantize_block(quantize, block);
            continue;
        }
        scales[block] = um_quantize_block(quantize, block, &non_finite);
        um_exact_add(&sum, um_f32_bits(scales[block]));
    }
    if (non_finite && quantize->non_finite.base)
        *(int32_t *)um_buffer_pointer(quantize->non_finite) = 1;
    if (!packed->nested)
        return UM_OK;
    if (!quantize->offset_is_given)
        *(float *)um_buffer_pointer(packed->nested_offset) =
            um_bits_f32(um_exact_mean(sum, (uint64_t)packed->blocks));
    for (int64_t group = 0; group * UM_NESTED_BLOCK < packed->blocks; group++)
        um_quantize_scale_group(quantize, scales, group);
    return UM_OK;
}

um_status um_dequantize_reference(const um_job *job) {
    const um_dequantize_job *dequantize = (const um_dequantize_job *)job;
    void *out = um_buffer_pointer(dequantize->out);
    for (int64_t i = 0; i < dequantize->packed.count; i++)
        um_store_float(out, dequantize->dtype, i, um_packed_value(&dequantize->packed, i));
    return UM_OK;
}

um_status um_blockwise_reference(const um_job *base) {
    const um_blockwise_job *job = (const um_blockwise_job *)base;
    const int32_t dtype = job->args.dtype, block = 1 << job->args.block_shift;
    const float *map = um_buffer_pointer(job->map);
    void *array = um_buffer_pointer(job->values);
    uint8_t *codes = um_buffer_pointer(job->codes);
    float *scales = um_buffer_pointer(job->scales), values[UM_BLOCKWISE_CHUNK];
    if (job->decodes) {
        for (int64_t i = 0; i < job->args.count; i++)
            um_store_float(array, dtype, i, map[codes[i]] * scales[i / block]);
        return UM_OK;
    }
    for (int64_t first = 0; first < job->args.count; first += block) {
        const int count = (int)um_min(block, job->args.count - first);
        for (int i = 0; i < count; i++) {
            values[i] = um_load_float(array, dtype, first + i);
            if (!isfinite(values[i]) && job->non_finite.base)
                *(int32_t *)um_buffer_pointer(job->non_finite) = 1;
        }
        scales[first / block] = um_encode_with_map(map, false, values, count, block, codes + first);
    }
    return UM_OK;
}
