#include "packed.h"

#include <stdio.h>

encoding_text encoding_describe(encoding as) {
    static const char *const formats[] = {"", "nf4", "fp4", "mxfp4", "nvfp4", "e4m3", "e5m2"};
    static const char *const scales[] = {"plain", "nested", "ownmap",
                                         "cdna4", "scaled", "scaledcdna4"};
    encoding_text out;
    snprintf(out.text, sizeof out.text, "%s-b%d-%s", formats[as.format], as.block,
             scales[as.scales]);
    return out;
}

float_model element_model(encoding as) {
    if (!has_byte_codes(as))
        return E2M1_MODEL;
    return as.format == UM_MXFP8_E4M3 ? E4M3_MODEL : E5M2_MODEL;
}

int64_t cdna4_place(int64_t rows, int64_t columns, int64_t index) {
    int64_t matrix = index / columns / rows, column = index % columns;
    int64_t row = matrix * um_round_up(rows, 32) + index / columns % rows;
    return (row / 32 * um_ceil_div(columns, 8) + column / 8) * 256 + column % 4 * 64 +
           row % 16 * 4 + column / 4 % 2 * 2 + row / 16 % 2;
}

host_array cdna4_new(int32_t ndim, const int64_t *shape) {
    const int64_t *matrix = shape + (ndim == 3);
    const int64_t padded[] = {shape[0], um_ceil_div(matrix[0], 32),
                              um_ceil_div(matrix[1], 8) * 256};
    return array_new(UM_U8, ndim, padded + (ndim != 3));
}

/* Evenly spaced, so that its cuts are exact and a scale can tie. */
static host_array even_map(void) {
    host_array map = array_new_flat(UM_F32, 256);
    for (int code = 0; code < 256; code++)
        array_set(&map, code, (float)(code - 127) / 128);
    return map;
}

static int64_t value_count(const packed_layout *layout) {
    int64_t count = 1;
    for (int d = 0; d < layout->ndim; d++)
        count *= layout->shape[d];
    return count;
}

int64_t packed_blocks(const packed_layout *layout) {
    return um_ceil_div(value_count(layout), layout->encoding.block);
}

/* In the tensor's shape where rows are whole bytes, so that views can transpose and pad them. */
static host_array new_bytes(packed_layout layout, int64_t values_per_byte, bool swizzled) {
    int64_t *last = layout.shape + (layout.ndim > 1) + (layout.ndim > 2);
    if (*last % values_per_byte)
        return array_new_flat(UM_U8, um_ceil_div(value_count(&layout), values_per_byte));
    *last /= values_per_byte;
    return swizzled ? cdna4_new(layout.ndim, layout.shape)
                    : array_new(UM_U8, layout.ndim, layout.shape);
}

void packed_add(test_operand *operands, const packed_layout *layout, operand_role role) {
    encoding as = layout->encoding;
    int64_t blocks = packed_blocks(layout);
    bool nested = as.scales == NESTED || as.scales == NESTED_OWN_MAP;
    host_array scales = is_microscaled(as) ? new_bytes(*layout, as.block, is_swizzled(as))
                                           : array_new_flat(nested ? UM_U8 : UM_F32, blocks);
    operands[DATA] =
        (test_operand){"data", role, new_bytes(*layout, has_byte_codes(as) ? 1 : 2, false)};
    operands[SCALES] = (test_operand){"scales", role, scales};
    if (has_tensor_scale(as)) {
        operands[TENSOR_SCALE] =
            (test_operand){"tensor_scale", ROLE_INPUT, array_new_flat(UM_F32, 1)};
        array_set(&operands[TENSOR_SCALE].array, 0, 0.0123f);
    }
    if (!nested)
        return;
    operands[NESTED_SCALES] = (test_operand){
        "nested_scales", role, array_new_flat(UM_F32, um_ceil_div(blocks, UM_NESTED_BLOCK))};
    operands[NESTED_OFFSET] = (test_operand){"nested_offset", role, array_new_flat(UM_F32, 1)};
    if (as.scales == NESTED_OWN_MAP)
        operands[NESTED_MAP] = (test_operand){"nested_map", ROLE_INPUT, even_map()};
}

uint8_t *packed_microscale(const test_operand *operands, const packed_layout *layout,
                           int64_t block) {
    uint8_t *scales = operands[SCALES].array.values;
    if (!is_swizzled(layout->encoding))
        return scales + block;
    int64_t rows = layout->shape[layout->ndim - 2];
    int64_t columns = layout->shape[layout->ndim - 1] / layout->encoding.block;
    return scales + cdna4_place(rows, columns, block);
}

um_quantized packed_quantized(const packed_layout *layout, const um_tensor *tensors) {
    const int64_t *shape = layout->shape;
    return (um_quantized){
        .size = sizeof(um_quantized),
        .format = layout->encoding.format,
        .block = layout->encoding.block,
        .ndim = layout->ndim,
        .shape = {tensors[DATA].ndim == 3 ? tensors[DATA].shape[0] : shape[0], shape[1], shape[2]},
        .data = tensors[DATA],
        .scales = tensors[SCALES],
        .nested_scales = tensors[NESTED_SCALES],
        .nested_offset = tensors[NESTED_OFFSET],
        .nested_map = tensors[NESTED_MAP],
        .tensor_scale = tensors[TENSOR_SCALE],
        .scale_layout = is_swizzled(layout->encoding) ? UM_SCALES_CDNA4 : UM_SCALES_PLAIN,
    };
}

static const float *code_values(encoding as) {
    static float tables[UM_MXFP8_E5M2 + 1][256];
    if (!is_microscaled(as))
        return um_format_table(as.format);
    if (tables[as.format][1] == 0)
        for (int code = 0; code < 256; code++)
            tables[as.format][code] = model_value(element_model(as), code);
    return tables[as.format];
}

static float block_scale(const test_operand *operands, const packed_layout *layout, int64_t block) {
    encoding as = layout->encoding;
    if (is_microscaled(as)) {
        int code = *packed_microscale(operands, layout, block);
        if (as.format != UM_NVFP4)
            return code == 255 ? NAN : ldexpf(1, code - 127);
        return code_values(microscaled(UM_MXFP8_E4M3, PLAIN))[code] *
               (has_tensor_scale(as) ? array_get(&operands[TENSOR_SCALE].array, 0) : 1);
    }
    if (as.scales == PLAIN)
        return array_get(&operands[SCALES].array, block);
    const float *map = as.scales == NESTED ? um_nested_map() : operands[NESTED_MAP].array.values;
    float centred = map[array_bits(&operands[SCALES].array, block)] *
                    array_get(&operands[NESTED_SCALES].array, block / UM_NESTED_BLOCK);
    return centred + array_get(&operands[NESTED_OFFSET].array, 0);
}

void packed_values(const test_operand *operands, const packed_layout *layout, int64_t first,
                   int64_t count, float *values) {
    const encoding as = layout->encoding;
    const uint8_t *data = operands[DATA].array.values;
    const float *table = code_values(as);
    const int first_shift = is_microscaled(as) ? 0 : 4;
    for (int64_t i = first, block = first / as.block; i < first + count; block++) {
        float scale = block_scale(operands, layout, block);
        for (int64_t end = um_min(first + count, (block + 1) * as.block); i < end; i++) {
            int code =
                has_byte_codes(as) ? data[i] : data[i >> 1] >> (first_shift ^ (i & 1) * 4) & 15;
            values[i - first] = table[code] * scale;
        }
    }
}

host_array packed_decode(const test_operand *operands, const packed_layout *layout, int32_t dtype) {
    host_array decoded = array_new(dtype, layout->ndim, layout->shape);
    float values[1024];
    for (int64_t first = 0; first < decoded.count; first += UM_COUNT(values)) {
        int64_t count = um_min(decoded.count - first, UM_COUNT(values));
        packed_values(operands, layout, first, count, values);
        for (int64_t i = 0; i < count; i++)
            array_set(&decoded, first + i, values[i]);
    }
    return decoded;
}
