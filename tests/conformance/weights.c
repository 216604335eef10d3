#include "weights.h"

enum { E8M0_ONE = 127, E8M0_NAN = 255, E4M3_ONE = 0x38, E4M3_BINADE = 8, E4M3_NAN = 0x7f };

static void fill_between(const host_array *array, random_source *random, float low, float high) {
    for (int64_t i = 0; i < array->count; i++)
        array_set(array, i, random_between(random, low, high));
}

static void fill_absmax_scales(const test_operand *operands, random_source *random, float largest) {
    float eighth = largest / 8;
    if (operands[SCALES].array.dtype == UM_F32) {
        fill_between(&operands[SCALES].array, random, 2 * eighth, largest);
        return;
    }
    random_fill_bytes(random, &operands[SCALES].array);
    fill_between(&operands[NESTED_SCALES].array, random, eighth, 2 * eighth);
    fill_between(&operands[NESTED_OFFSET].array, random, 4 * eighth, 6 * eighth);
}

/* Each is `top` less up to `choices - 1` steps. */
static void fill_microscales(const test_operand *operands, const packed_layout *layout,
                             random_source *random, int top, int choices, int step) {
    for (int64_t block = 0, blocks = packed_blocks(layout); block < blocks; block++)
        *packed_microscale(operands, layout, block) =
            (uint8_t)(top - step * random_below(random, choices));
}

static void translate_bytes(const host_array *data, const uint8_t *table) {
    uint8_t *bytes = data->values;
    for (int64_t i = 0; i < data->count; i++)
        bytes[i] = table[bytes[i]];
}

static void limit_byte_codes(const host_array *data, float_model type, bool narrow) {
    int span = narrow ? 7 << type.mantissa_bits : type.largest_code;
    uint8_t table[256];
    for (int byte = 0; byte < 256; byte++)
        table[byte] = (uint8_t)((byte & 128) |
                                (byte & 127 ? type.largest_code - ((byte & 127) - 1) % span : 0));
    translate_bytes(data, table);
}

void fill_weight(const test_operand *operands, const packed_layout *layout, random_source *random,
                 float largest, int32_t dtype) {
    encoding as = layout->encoding;
    float_model type = element_model(as);
    float largest_scale = largest / model_value(type, type.largest_code);
    random_fill_bytes(random, &operands[DATA].array);
    if (has_byte_codes(as))
        limit_byte_codes(&operands[DATA].array, type, dtype == UM_F16);
    if (has_tensor_scale(as))
        array_set(&operands[TENSOR_SCALE].array, 0, largest_scale / 448);

    if (!is_microscaled(as))
        fill_absmax_scales(operands, random, largest);
    else if (as.format != UM_NVFP4)
        fill_microscales(operands, layout, random, E8M0_ONE + ilogbf(largest_scale), 3, 1);
    else
        fill_microscales(operands, layout, random,
                         has_tensor_scale(as) ? E4M3_NAN - 1 : E4M3_ONE - 3 * E4M3_BINADE,
                         2 * E4M3_BINADE, 1);
}

static uint8_t exact_byte(encoding as, int byte) {
    /* The codes whose values are 0 or a power of two. */
    static const uint8_t nf4_codes[] = {0, 7, 15, 0, 7, 15, 0, 15};
    static const uint8_t fp4_codes[] = {0, 3, 5, 7, 8, 11, 13, 15};
    const uint8_t *codes = as.format == UM_NF4 ? nf4_codes : fp4_codes;
    if (has_byte_codes(as))
        return (uint8_t)model_nearest(element_model(as), (float)(byte % 17 - 8));
    return (uint8_t)(is_microscaled(as) ? byte : codes[byte >> 4 & 7] << 4 | codes[byte & 7]);
}

void fill_exact_weight(const test_operand *operands, const packed_layout *layout,
                       random_source *random) {
    encoding as = layout->encoding;
    uint8_t table[256];
    for (int byte = 0; byte < 256; byte++)
        table[byte] = exact_byte(as, byte);
    random_fill_bytes(random, &operands[DATA].array);
    translate_bytes(&operands[DATA].array, table);
    if (has_tensor_scale(as))
        array_set(&operands[TENSOR_SCALE].array, 0, 0.5f);

    if (as.format == UM_NVFP4)
        fill_microscales(operands, layout, random, E4M3_ONE, 4, E4M3_BINADE);
    else if (is_microscaled(as))
        fill_microscales(operands, layout, random, E8M0_ONE, 4, 1);
    else
        for (int64_t i = 0; i < operands[SCALES].array.count; i++)
            array_set(&operands[SCALES].array, i, ldexpf(1, -(int)random_below(random, 4)));
}

int spread_exponent(int64_t index) {
    static const int exponents[] = {0, 9, -36, 1, 50, -11, 8};
    return exponents[index % UM_COUNT(exponents)];
}

void spread_scales(const test_operand *operands, const packed_layout *layout,
                   random_source *random) {
    if (layout->encoding.format == UM_NVFP4) {
        fill_microscales(operands, layout, random, E4M3_NAN - 1, E4M3_NAN, 1);
        return;
    }
    int64_t rows = layout->shape[layout->ndim - 2];
    int64_t columns = layout->shape[layout->ndim - 1] / UM_MX_BLOCK;
    for (int64_t block = 0, blocks = packed_blocks(layout); block < blocks; block++)
        *packed_microscale(operands, layout, block) +=
            spread_exponent(block / columns % rows) + spread_exponent(block % columns);
}

void plant_rare_scales(const test_operand *operands, const packed_layout *layout,
                       random_source *random) {
    bool is_e4m3 = layout->encoding.format == UM_NVFP4;
    int64_t rows = layout->shape[layout->ndim - 2], blocks = packed_blocks(layout);
    int64_t columns = layout->shape[layout->ndim - 1] / layout->encoding.block;
    for (int i = 0; i < 6; i++)
        *packed_microscale(operands, layout, random_below(random, blocks)) =
            (uint8_t)(is_e4m3 ? E4M3_NAN - 1 - i : E8M0_ONE + 1 + i);
    const int64_t poisoned[] = {rows / 2 * columns, blocks - 1, rows * columns % blocks,
                                random_below(random, blocks)};
    for (int i = 0; i < UM_COUNT(poisoned); i++)
        *packed_microscale(operands, layout, poisoned[i]) = is_e4m3 ? E4M3_NAN : E8M0_NAN;
}
