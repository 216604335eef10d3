/* Reading a quantised tensor inside a kernel. */
#ifndef UM_QUANT_KERNELS_PACKED_H
#define UM_QUANT_KERNELS_PACKED_H

#include "kernel/floats.h"

#include "quant/codebook.h"
#include "quant/gpu/kernels/packed_args.h"
#include "quant/small_floats.h"

#define UM_NO_SCALE (-0x1.fffffep127f) /* what a block of NaNs keeps */

static UM_CONSTANT float um_code_values[48] = {UM_NF4_VALUES, UM_FP4_VALUES, UM_E2M1_VALUES};
static UM_CONSTANT float um_default_nested_map[256] = {UM_NESTED_MAP_VALUES};

/* The first buffers of every kernel that reads one, and the um_packed_view of them. */
#define UM_PACKED_BUFFERS                                                                          \
    UM_BUFFER(const uint8_t, data), UM_BUFFER(const uint8_t, scales),                              \
        UM_BUFFER(const float, nested_scales), UM_BUFFER(const float, nested_offset),              \
        UM_BUFFER(const float, nested_map)
#define UM_PACKED_VIEW                                                                             \
    {UM_AT(data), UM_AT(scales), UM_AT(nested_scales), UM_AT(nested_offset), UM_AT(nested_map)}

/* NVFP4 has no nested parts, so its tensor scale travels as nested_offset. */
typedef struct {
    const UM_GLOBAL uint8_t *data, *scales;
    const UM_GLOBAL float *nested_scales, *nested_offset, *nested_map; /* NULL unless nested */
} um_packed_view;

/* Of a 4-bit code. */
UM_INLINE float um_code_value(int format, uint32_t code) {
    return um_code_values[(format == UM_KERNEL_NF4 ? 0 : format == UM_KERNEL_FP4 ? 16 : 32) + code];
}

/* Sixteen floats lie in sixteen banks, so no lookup conflicts. A barrier must follow. */
UM_INLINE void um_fill_code_table(UM_LDS float *table, int format) {
    if (um_thread() < 16)
        table[um_thread()] = um_code_value(format, (uint32_t)um_thread());
}

/* Code `i` of those in a little-endian word. NF4 and FP4 put the high nibble of a byte first. */
UM_INLINE uint32_t um_word_code(int format, uint32_t word, int i) {
    if (um_format_bits(format) == 8)
        return word >> 8 * i & 255;
    return word >> 4 * (um_format_is_microscaled(format) ? i : i ^ 1) & 15;
}

/* An e5m2 is the high byte of an f16. An e4m3 is too, once its exponent is a bit lower, but then
 * stands for less by this factor. */
UM_INLINE float um_fp8_factor(int format) { return format == UM_KERNEL_MXFP8_E4M3 ? 256.0f : 1.0f; }

/* Bytes 1 and 3 of a word as two f16. Only e4m3's NaN, all ones, carries into the top bit of the
 * exponent, which makes it an f16's. */
UM_INLINE uint32_t um_fp8_pair(int format, uint32_t word) {
    const bool e4m3 = format == UM_KERNEL_MXFP8_E4M3;
    const uint32_t sizes = word >> e4m3 & (e4m3 ? 0x3f803f80u : 0x7f007f00u);
    return (word & 0x80008000u) | sizes | ((sizes + 0x00800080u) & (e4m3 ? 0x40004000u : 0));
}

/* The values of four codes in `words`, from a multiple of 4; those of 8-bit codes are divided by
 * um_fp8_factor. `kind` is a constant: a format that has the same bits and nibble order. */
UM_INLINE void um_decode4(int kind, int format, const UM_LDS float *table, const uint32_t *words,
                          int first, float *values) {
    if (um_format_bits(kind) == 4) {
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            values[i] = table[um_word_code(kind, words[first / 8], first % 8 + i)];
        return;
    }
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        /* Kept whole, or the compiler works out each half by itself. */
        const uint32_t pair =
            (uint32_t)um_keep((int)um_fp8_pair(format, words[first / 4] << 8 * (1 - i)));
        values[i] = um_unpack(UM_KERNEL_F16, pair, 0);
        values[i + 2] = um_unpack(UM_KERNEL_F16, pair, 1);
    }
}

UM_INLINE uint32_t um_code_at(const um_packed_view *packed, int format, int64_t index) {
    if (um_format_bits(format) == 8)
        return packed->data[index];
    return um_word_code(format, packed->data[index >> 1], (int)(index & 1));
}

UM_INLINE float um_nested_value(const UM_GLOBAL float *map, uint32_t code) {
    return map ? map[code] : um_default_nested_map[code];
}

/* The scale of a block of NF4 or FP4. */
UM_INLINE float um_absmax_at(const um_packed_view *packed, int64_t block) {
    if (!packed->nested_scales)
        return ((const UM_GLOBAL float *)packed->scales)[block];
    return um_nested_value(packed->nested_map, packed->scales[block]) *
               packed->nested_scales[block >> 8] +
           *packed->nested_offset;
}

/* Of a microscaled format. */
UM_INLINE float um_tensor_scale(const um_packed_view *packed) {
    return packed->nested_offset ? *packed->nested_offset : 1.0f;
}

/* What a microscaled format's byte of scale stands for. */
UM_INLINE float um_microscale(int format, uint32_t code, float tensor_scale) {
    if (format != UM_KERNEL_NVFP4)
        return um_e8m0_to_f32(code);
    const uint32_t pair = um_fp8_pair(UM_KERNEL_MXFP8_E4M3, code << 8);
    return um_unpack(UM_KERNEL_F16, pair, 0) * um_fp8_factor(UM_KERNEL_MXFP8_E4M3) * tensor_scale;
}

#endif
