/* Decoding a group of any format, in the vocabulary of whichever ISA was included first. `format`
 * is a constant, in which UM_NF4 stands for FP4 too. */
#ifndef UM_QUANT_CPU_GROUP_BODY_H
#define UM_QUANT_CPU_GROUP_BODY_H

#include "quant/cpu/decoder.h"

/* e5m2 is the top byte of an f16. e4m3 fits below an f16's top exponent bit, at 2^-8 its value. */
UM_INLINE void decode_fp8(int32_t format, const uint8_t *bytes, um_vec out[UM_GROUP_VECTORS]) {
    const uint16_t top_exponent_bit = 0x4000, nan = 0x7e00;
    uint16_t halves[UM_GROUP];
#pragma GCC unroll 1 /* left as a loop, it becomes whole vectors */
    for (int i = 0; i < UM_GROUP; i++) {
        const uint16_t top = (uint16_t)(bytes[i] << 8);
        const uint16_t lowered = (uint16_t)((int16_t)top >> 1) & (uint16_t)~top_exponent_bit;
        halves[i] = format == UM_MXFP8_E5M2 ? top : (top & 0x7f00) == 0x7f00 ? nan : lowered;
    }
    UM_UNROLL
    for (int v = 0; v < UM_GROUP_VECTORS; v++)
        out[v] = um_vec_load_f16(halves + v * UM_LANES) * (format == UM_MXFP8_E5M2 ? 1.0f : 0x1p8f);
}

UM_INLINE void decode_group(const um_table *table, int32_t format, const uint8_t *bytes,
                            um_group_scales scales, um_vec out[UM_GROUP_VECTORS]) {
    if (format == UM_NF4 || format == UM_MXFP4) {
        um_table_decode(table, bytes, um_format_is_microscaled(format), scales.first, out);
        return;
    }
    if (format == UM_NVFP4)
        um_table_decode(table, bytes, true, 1, out);
    else
        decode_fp8(format, bytes, out);
    UM_UNROLL
    for (int v = 0; v < UM_GROUP_VECTORS; v++)
        out[v] *= v < UM_GROUP_VECTORS / 2 ? scales.first : scales.second;
}

#endif
