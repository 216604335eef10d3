/* The um_decode_groups of whichever ISA's vocabulary was included first. */
#ifndef UM_QUANT_CPU_DECODE_BODY_H
#define UM_QUANT_CPU_DECODE_BODY_H

#include "quant/cpu/codec.h"

UM_INLINE void decode_groups_to(const um_decoder *decoder, int64_t first, int64_t end, void *out,
                                int32_t dtype) {
    const um_table table = um_table_load(&decoder->lookup);
    const um_scales scales = decoder->scales;
    const uint8_t *data = decoder->data;
    for (int64_t group = first; group < end; group++) {
        um_vec values[UM_GROUP_VECTORS];
        um_table_decode(&table, data + group * UM_GROUP_BYTES, um_group_scale(&scales, group),
                        values);
        UM_UNROLL
        for (int64_t v = 0; v < UM_GROUP_VECTORS; v++)
            um_vec_store_floats(out, dtype, group * UM_GROUP + v * UM_LANES, values[v]);
    }
}

static void decode_groups(const um_decoder *decoder, int64_t first, int64_t end, void *out,
                          int32_t dtype) {
    if (dtype == UM_F32)
        decode_groups_to(decoder, first, end, out, UM_F32);
    else if (dtype == UM_F16)
        decode_groups_to(decoder, first, end, out, UM_F16);
    else
        decode_groups_to(decoder, first, end, out, UM_BF16);
}

#endif
