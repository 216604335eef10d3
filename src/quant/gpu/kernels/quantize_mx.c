/* Encodes the microscaled formats, by the rule of quant/mx_reference.c. A thread takes a run of 16
 * values, which is a block of NVFP4 or half of an MX one, and makes one store of their codes. */
#include "kernel/float4.h"
#include "kernel/floats.h"
#include "kernel/reduce.h"
#include "quant/gpu/kernels/packed.h"
#include "quant/gpu/kernels/stochastic_args.h"
#include "quant/stochastic.h"

enum { RUN = UM_QUANTIZE_CHUNK / UM_CODEC_THREADS };

typedef struct {
    uint32_t code;
    float reciprocal;
} block_scale;

UM_INLINE void load_run(const UM_GLOBAL uint8_t *source, int dtype, int64_t run, float *values) {
    um_load8(source, dtype, run * RUN, values);
    um_load8(source, dtype, run * RUN + 8, values + 8);
}

/* The greatest magnitude, or an infinity if a value is not finite. */
UM_INLINE float greatest_of(const float *values) {
    float greatest = 0, zero_if_finite = 0;
    UM_UNROLL
    for (int i = 0; i < RUN; i++) {
        greatest = um_fmax(greatest, um_fabs(values[i]));
        zero_if_finite = um_fma(values[i], 0.0f, zero_if_finite);
    }
    return zero_if_finite == 0 ? greatest : um_bits_f32(UM_F32_INFINITY_BITS);
}

/* um_small_float_encode without its branch, for a magnitude. Adding a power of two whose last bit
 * is the type's step at that magnitude rounds it, and leaves the count of steps in the low bits. */
UM_INLINE uint32_t round_fp8(um_small_float type, float size) {
    const int dropped = 23 - type.mantissa_bits;
    const uint32_t least = (uint32_t)type.least_exponent << 23;
    const uint32_t bits = um_min_u32(um_f32_bits(size), um_f32_bits(type.largest));
    const uint32_t power = (bits > least ? bits : least) & UM_F32_INFINITY_BITS;
    const float rounded = um_fma(um_bits_f32(power), (float)(1 << dropped), um_bits_f32(bits));
    return (um_f32_bits(rounded) + ((power - least) >> dropped)) & 255;
}

/* Correctly rounded for a finite magnitude that is not tiny, which OpenCL's division need not be.
 */
UM_INLINE float sixth(float size) {
    const float rounded_sixth = 0x1.555556p-3f, estimate = size * rounded_sixth;
    return um_fma(um_fma(estimate, -6.0f, size), rounded_sixth, estimate);
}

UM_INLINE block_scale nvfp4_scale(float greatest, float tensor_scale, float tensor_reciprocal,
                                  bool stochastic) {
    const float ratio = um_flush(greatest) * tensor_reciprocal;
    const float largest = 6 * um_e4m3().largest, size = um_fabs(ratio);
    const uint32_t code = round_fp8(um_e4m3(), sixth(size < largest ? size : largest)) |
                          um_f32_bits(ratio) >> 31 << 7;
    block_scale chosen = {ratio == ratio ? code : 0, 0};
    if (stochastic)
        chosen.code = um_unclipping_scale(chosen.code, ratio);
    const float scale = um_microscale(UM_KERNEL_NVFP4, chosen.code, tensor_scale);
    if (um_fabs(scale) >= 0x1p-126f)
        chosen.reciprocal = um_reciprocal(scale);
    return chosen;
}

UM_INLINE block_scale mx_scale(const um_codec_args *args, float greatest) {
    const uint32_t code = um_mx_scale(um_element_type(args->packed.format), um_f32_bits(greatest),
                                      args->scales_round_down);
    const block_scale chosen = {code, um_mx_reciprocal(code)};
    return chosen;
}

/* Only the value must be flushed: no reciprocal is subnormal, and such a product has code 0. */
UM_INLINE float normalise(float value, float reciprocal) {
#ifdef UM_HAS_FLUSHING_MULTIPLY
    return um_multiply_flushed(value, reciprocal);
#else
    return um_flush(value) * reciprocal;
#endif
}

UM_INLINE um_u32x4 encode_fp8(um_small_float type, const float *values) {
    um_u32x4 words = {{0, 0, 0, 0}};
    UM_UNROLL
    for (int i = 0; i < RUN; i++)
        words.at[i / 4] |= (round_fp8(type, um_fabs(values[i])) | um_f32_bits(values[i]) >> 31 << 7)
                           << 8 * (i % 4);
    return words;
}

/* `kept` masks the codes, which are zeros in a block that is not finite. */
UM_INLINE void store_run(UM_GLOBAL uint8_t *data, int format, int64_t run, const float *values,
                         uint32_t kept) {
    if (um_format_bits(format) == 4) {
        const um_u32x2 words = {{um_pack_float4(values) & kept, um_pack_float4(values + 8) & kept}};
        ((UM_GLOBAL um_u32x2 *)data)[run] = words;
        return;
    }
    um_u32x4 words = encode_fp8(um_element_type(format), values);
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        words.at[i] &= kept;
    ((UM_GLOBAL um_u32x4 *)data)[run] = words;
}

UM_INLINE void round_at_random(const um_stream *stream, int format, int64_t run, float *values) {
    UM_UNROLL
    for (int i = 0; i < RUN; i += 4) {
        const um_block4x32 draws = um_rounding_draws(stream, run * RUN + i);
        UM_UNROLL
        for (int j = 0; j < 4; j++)
            values[i + j] =
                um_round_stochastically(um_element_type(format), values[i + j], draws.word[j]);
    }
}

UM_INLINE void encode(const um_codec_args *args, bool stochastic, const um_stream *stream,
                      const UM_GLOBAL uint8_t *source, UM_GLOBAL uint8_t *data,
                      UM_GLOBAL uint8_t *scales, const UM_GLOBAL float *tensor_scale,
                      UM_GLOBAL int32_t *non_finite, UM_LDS float *scratch) {
    const int format = args->packed.format, block_runs = format == UM_KERNEL_NVFP4 ? 1 : 2;
    const int run_bytes = RUN * (args->dtype == UM_KERNEL_F32 ? 4 : 2);
    const int64_t runs = args->packed.count / RUN, step = (int64_t)um_blocks() * UM_CODEC_THREADS;
    const float tensor_factor = tensor_scale ? *tensor_scale : 1.0f;
    const float tensor_reciprocal = um_reciprocal(tensor_factor);
    UM_NO_UNROLL
    for (int64_t first = (int64_t)um_block() * UM_CODEC_THREADS; first < runs; first += step) {
        /* Threads past the end repeat the last run, since all must meet in um_group_max. */
        const bool exists = first + um_thread() < runs;
        const int64_t run = exists ? first + um_thread() : runs - 1;
        if (run + step < runs)
            um_prefetch(source + (run + step) * run_bytes);
        float values[RUN];
        if (args->dtype == UM_KERNEL_F32)
            load_run(source, UM_KERNEL_F32, run, values);
        else if (args->dtype == UM_KERNEL_F16)
            load_run(source, UM_KERNEL_F16, run, values);
        else
            load_run(source, UM_KERNEL_BF16, run, values);
        const float greatest = um_group_max(greatest_of(values), block_runs, scratch);
        if (!exists)
            continue;

        const bool finite = um_f32_bits(greatest) < UM_F32_INFINITY_BITS;
        const block_scale scale =
            format == UM_KERNEL_NVFP4
                ? nvfp4_scale(greatest, tensor_factor, tensor_reciprocal, stochastic)
                : mx_scale(args, greatest);
        UM_UNROLL
        for (int i = 0; i < RUN; i++)
            values[i] = normalise(values[i], scale.reciprocal);
        if (stochastic)
            round_at_random(stream, format, run, values);
        store_run(data, format, run, values, finite ? ~0u : 0);
        if (format == UM_KERNEL_NVFP4)
            scales[run] = (uint8_t)(finite ? scale.code : UM_E4M3_NAN);
        else if (!(run & 1))
            scales[run >> 1] = (uint8_t)scale.code;
        if (!finite && non_finite)
            *non_finite = 1;
    }
}

#define CODEC_PARAMETERS                                                                           \
    UM_BUFFER(const uint8_t, source), UM_BUFFER(uint8_t, data), UM_BUFFER(uint8_t, scales),        \
        UM_BUFFER(const float, tensor_scale), UM_BUFFER(int32_t, non_finite)
#define CODEC_MEMORY                                                                               \
    UM_AT(source), UM_AT(data), UM_AT(scales), UM_AT(tensor_scale), UM_AT(non_finite),             \
        (UM_LDS float *)UM_GIVEN_SHARED

UM_KERNEL(UM_CODEC_THREADS, 5) um_quantize_mx(CODEC_PARAMETERS, UM_ARGS(um_codec_args)) {
    um_wait_for_inputs();
    encode(UM_GIVEN_ARGS, false, 0, CODEC_MEMORY);
}

UM_KERNEL(UM_CODEC_THREADS, 3)
um_quantize_mx_stochastic(CODEC_PARAMETERS, UM_BUFFER(const uint32_t, key),
                          UM_BUFFER(const uint32_t, position), UM_ARGS(um_stochastic_args)) {
    const um_stochastic_args *args = UM_GIVEN_ARGS;
    um_wait_for_inputs();
    const um_stream stream = um_stream_now(args->stream, UM_AT(key), UM_AT(position));
    encode(&args->codec, true, &stream, CODEC_MEMORY);
}
