/* The um_decode_groups of whichever ISA's vocabulary was included first. */
#ifndef UM_QUANT_CPU_DECODE_BODY_H
#define UM_QUANT_CPU_DECODE_BODY_H

#include "quant/cpu/codec.h"
#include "quant/cpu/group_body.h"

UM_INLINE void decode_groups_to(const um_decoder *decoder, int32_t format, int64_t first,
                                int64_t end, void *out, int32_t dtype) {
    const um_table table = um_table_load(&decoder->lookup);
    const uint8_t *data = decoder->data;
    um_scale_cursor cursor = um_scales_from(decoder, format, first);
    for (int64_t group = first; group < end; group++) {
        um_vec values[UM_GROUP_VECTORS];
        decode_group(&table, format, data + group * um_group_bytes(format),
                     um_next_scales(&cursor, format), values);
        UM_UNROLL
        for (int64_t v = 0; v < UM_GROUP_VECTORS; v++)
            um_vec_store_floats(out, dtype, group * UM_GROUP + v * UM_LANES, values[v]);
    }
}

UM_INLINE void decode_groups_of(const um_decoder *decoder, int32_t format, int64_t first,
                                int64_t end, void *out, int32_t dtype) {
    if (dtype == UM_F32)
        decode_groups_to(decoder, format, first, end, out, UM_F32);
    else if (dtype == UM_F16)
        decode_groups_to(decoder, format, first, end, out, UM_F16);
    else
        decode_groups_to(decoder, format, first, end, out, UM_BF16);
}

static void decode_groups(const um_decoder *decoder, int64_t first, int64_t end, void *out,
                          int32_t dtype) {
    const int32_t format = decoder->packed->format;
    if (format == UM_MXFP4)
        decode_groups_of(decoder, UM_MXFP4, first, end, out, dtype);
    else if (format == UM_NVFP4)
        decode_groups_of(decoder, UM_NVFP4, first, end, out, dtype);
    else if (format == UM_MXFP8_E4M3)
        decode_groups_of(decoder, UM_MXFP8_E4M3, first, end, out, dtype);
    else if (format == UM_MXFP8_E5M2)
        decode_groups_of(decoder, UM_MXFP8_E5M2, first, end, out, dtype);
    else
        decode_groups_of(decoder, UM_NF4, first, end, out, dtype);
}

#endif
