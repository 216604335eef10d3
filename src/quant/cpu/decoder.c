#include "quant/cpu/decoder.h"

#include "quant/small_floats.h"

static void find_absmax_scales(um_scales *scales, const um_packed *packed) {
    *scales = (um_scales){.floats = um_buffer_pointer(packed->scales),
                          .groups_shift = packed->block_shift - UM_GROUP_SHIFT};
    if (!packed->nested)
        return;
    scales->floats = um_buffer_pointer(packed->nested_scales);
    scales->codes = um_buffer_pointer(packed->scales);
    scales->map = packed->nested_map.base ? um_buffer_pointer(packed->nested_map) : um_nested_map();
    scales->offset = *(const float *)um_buffer_pointer(packed->nested_offset);
}

static void list_microscales(float values[256], const um_packed *packed, bool may_flush) {
    const float *tensor_scale = um_buffer_pointer(packed->tensor_scale);
    if (packed->format == UM_NVFP4) {
        for (uint32_t code = 0; code < 256; code++)
            values[code] = um_e4m3_to_f32(code) * (tensor_scale ? *tensor_scale : 1);
        return;
    }
    for (uint32_t code = 0; code < 256; code++)
        values[code] = um_e8m0_to_f32(code);
    if (may_flush)
        values[0] = 0;
}

void um_decoder_init(um_decoder *decoder, const um_packed *packed, bool may_flush) {
    decoder->packed = packed;
    decoder->data = um_buffer_pointer(packed->data);
    if (um_format_bits(packed->format) == 4)
        um_lookup_init(&decoder->lookup, um_format_table(packed->format));
    else
        decoder->lookup = (um_lookup){0};
    if (!um_format_is_microscaled(packed->format)) {
        find_absmax_scales(&decoder->scales, packed);
        return;
    }
    decoder->scales = (um_scales){.codes = um_buffer_pointer(packed->scales)};
    list_microscales(decoder->microscales, packed, may_flush);
}
