/* The um_encode_blocks of whichever ISA's vocabulary was included first. A block of NF4 or FP4
 * that holds a NaN or an infinity goes to the reference, whose bits these are. */
#ifndef UM_QUANT_CPU_ENCODE_BODY_H
#define UM_QUANT_CPU_ENCODE_BODY_H

#include <float.h>

#include "quant/codebook.h"
#include "quant/cpu/codec.h"
#include "quant/reference.h"
#include "quant/small_floats.h"

enum { MAGNITUDE = 0x7fffffff, SMALLEST_NORMAL = 0x00800000, INFINITE = 0x7f800000 };

/* As bits, which order as the magnitudes do, with NaN above infinity. */
UM_INLINE int32_t largest_magnitude(const void *source, int32_t dtype, int64_t first, int64_t end) {
    um_ivec largest = {0};
    for (int64_t i = first; i < end; i += UM_GROUP) {
        UM_UNROLL
        for (int64_t lane = 0; lane < UM_GROUP; lane += UM_LANES)
            largest = um_vec_max(largest,
                                 (um_ivec)um_vec_load_floats(source, dtype, i + lane) & MAGNITUDE);
    }
    return um_vec_largest(largest);
}

UM_INLINE um_vec flush(um_vec values) {
    um_ivec bits = (um_ivec)values;
    return (um_vec)(bits & ((bits & MAGNITUDE) >= SMALLEST_NORMAL));
}

/* A comparison that holds is -1. */
UM_INLINE um_ivec encode_nf4(um_vec values) {
    static const float cuts[] = {UM_NF4_CUTS};
    um_ivec codes = {0};
#ifdef UM_HAS_VEC_PICK
    /* A binary search: the bits of the code so far pick the next cut. */
    UM_UNROLL
    for (int step = 8; step; step /= 2) {
        um_vec reachable = {0};
        UM_UNROLL
        for (int i = 0; i < 8 / step; i++)
            reachable[i] = cuts[(2 * i + 1) * step - 1];
        codes += codes - (values > um_vec_pick(reachable, codes));
    }
#else
    UM_UNROLL
    for (int i = 0; i < UM_COUNT(cuts); i++)
        codes -= values > cuts[i];
#endif
    return codes;
}

UM_INLINE um_ivec encode_fp4(um_vec values) {
    static const float cuts[] = {UM_FP4_CUTS};
    static const int32_t code_above[] = {UM_FP4_CODES};
    um_vec magnitudes = (um_vec)((um_ivec)values & MAGNITUDE);
    um_ivec codes = (values <= -FLT_MIN) & 8; /* a subnormal counts as zero */
    UM_UNROLL
    for (int i = 0; i < UM_COUNT(cuts); i++)
        codes ^= (magnitudes > cuts[i]) & (code_above[i] ^ code_above[i + 1]);
    return codes;
}

UM_INLINE void encode_group(const void *source, int32_t dtype, int64_t first, int32_t format,
                            float reciprocal, uint8_t *data) {
    um_ivec codes[UM_GROUP_VECTORS];
    UM_UNROLL
    for (int64_t v = 0; v < UM_GROUP_VECTORS; v++) {
        um_vec values = flush(um_vec_load_floats(source, dtype, first + v * UM_LANES)) * reciprocal;
        codes[v] = format == UM_NF4 ? encode_nf4(values) : encode_fp4(values);
    }
    um_vec_store_nibbles(data + first / 2, false, codes);
}

UM_INLINE bool encode_absmax_blocks(const um_quantize_job *job, int64_t first, int64_t end,
                                    float *scales, int32_t dtype) {
    const void *source = um_buffer_pointer(job->source);
    uint8_t *data = um_buffer_pointer(job->packed.data);
    int32_t shift = job->packed.block_shift, format = job->packed.format;
    bool non_finite = false;
    for (int64_t block = first; block < end; block++) {
        int64_t start = block << shift, stop = (block + 1) << shift;
        int32_t largest = largest_magnitude(source, dtype, start, stop);
        if (largest >= INFINITE) {
            scales[block] = um_quantize_block(job, block, &non_finite);
            continue;
        }
        float scale = largest < SMALLEST_NORMAL ? 0 : um_bits_f32((uint32_t)largest);
        float reciprocal = 1 / scale < FLT_MIN ? 0 : 1 / scale;
        for (int64_t i = start; i < stop; i += UM_GROUP)
            encode_group(source, dtype, i, format, reciprocal, data);
        scales[block] = scale;
    }
    return non_finite;
}

/* um_small_float_encode for a vector. Adding the anchor rounds a value to the type's
 * steps at its exponent, and leaves their number in the low bits. */
UM_INLINE um_ivec encode_small_floats(um_small_float type, um_vec values) {
    const int32_t dropped = 23 - type.mantissa_bits, least = type.least_exponent << 23;
    const um_ivec bits =
        um_vec_min((um_ivec)values & MAGNITUDE, (um_ivec)um_vec_splat(type.largest));
    const um_ivec exponent = um_vec_max(bits & INFINITE, least + (um_ivec){0});
    const um_ivec anchor = exponent + (dropped << 23);
    const um_ivec steps = (um_ivec)((um_vec)bits + (um_vec)anchor) - anchor;
    return (steps + ((exponent - least) >> dropped)) |
           (um_ivec)((um_uvec)values >> 31 << type.sign_bit);
}

UM_INLINE bool encode_microscaled_block(const um_quantize_job *job, int32_t format, int32_t dtype,
                                        int64_t block, um_ivec *codes) {
    const void *source = um_buffer_pointer(job->source);
    const int64_t vectors = UM_GROUP_VECTORS / um_group_microscales(format);
    um_vec values[UM_GROUP_VECTORS];
    um_ivec largest = {0};
    UM_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        const um_ivec bits =
            (um_ivec)um_vec_load_floats(source, dtype, (block * vectors + v) * UM_LANES);
        values[v] = (um_vec)(bits & (((bits & MAGNITUDE) >= SMALLEST_NORMAL) | ~MAGNITUDE));
        largest = um_vec_max(largest, (um_ivec)values[v] & MAGNITUDE);
    }
    const uint32_t greatest = (uint32_t)um_vec_largest(largest);
    const uint32_t power = um_mx_scale(um_element_type(format), greatest, job->scales_round_down);
    const um_block_scale scale = format == UM_NVFP4
                                     ? um_mx_choose_scale(job, greatest)
                                     : (um_block_scale){power, um_mx_reciprocal(power)};
    const int32_t finite = -(greatest < INFINITE);
    UM_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        codes[v] =
            encode_small_floats(um_element_type(format), values[v] * scale.reciprocal) & finite;
    ((uint8_t *)um_buffer_pointer(job->packed.scales))[block] = (uint8_t)scale.code;
    return finite;
}

UM_INLINE bool encode_microscaled_blocks(um_quantize_job job, int32_t format, int32_t dtype,
                                         int64_t first, int64_t end) {
    const int64_t blocks = um_group_microscales(format);
    uint8_t *data = um_buffer_pointer(job.packed.data);
    bool finite = true;
    for (int64_t group = first / blocks; group < end / blocks; group++) {
        um_ivec codes[UM_GROUP_VECTORS];
        UM_UNROLL
        for (int64_t i = 0; i < blocks; i++)
            finite &= encode_microscaled_block(&job, format, dtype, group * blocks + i,
                                               codes + i * UM_GROUP_VECTORS / blocks);
        if (um_format_bits(format) == 8)
            um_vec_store_bytes(data + group * UM_GROUP, codes);
        else
            um_vec_store_nibbles(data + group * UM_GROUP_BYTES, true, codes);
    }
    return !finite;
}

UM_INLINE bool encode_blocks_of(const um_quantize_job *job, int64_t first, int64_t end,
                                float *scales, int32_t dtype) {
    switch (job->packed.format) {
    case UM_MXFP4:
        return encode_microscaled_blocks(*job, UM_MXFP4, dtype, first, end);
    case UM_NVFP4:
        return encode_microscaled_blocks(*job, UM_NVFP4, dtype, first, end);
    case UM_MXFP8_E4M3:
        return encode_microscaled_blocks(*job, UM_MXFP8_E4M3, dtype, first, end);
    case UM_MXFP8_E5M2:
        return encode_microscaled_blocks(*job, UM_MXFP8_E5M2, dtype, first, end);
    default:
        return encode_absmax_blocks(job, first, end, scales, dtype);
    }
}

static bool encode_blocks(const um_quantize_job *job, int64_t first, int64_t end, float *scales) {
    if (job->dtype == UM_F32)
        return encode_blocks_of(job, first, end, scales, UM_F32);
    if (job->dtype == UM_F16)
        return encode_blocks_of(job, first, end, scales, UM_F16);
    return encode_blocks_of(job, first, end, scales, UM_BF16);
}

#endif
