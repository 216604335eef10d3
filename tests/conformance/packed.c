#include "packed.h"

#include <stdio.h>

encoding_text encoding_describe(encoding as) {
    static const char *const scales[] = {"plain", "nested", "ownmap"};
    encoding_text out;
    snprintf(out.text, sizeof out.text, "%s-b%d-%s", as.format == UM_NF4 ? "nf4" : "fp4", as.block,
             scales[as.scales]);
    return out;
}

/* Evenly spaced, so that its cuts are exact and a scale can tie. */
static host_array even_map(void) {
    host_array map = array_new_flat(UM_F32, 256);
    for (int code = 0; code < 256; code++)
        array_set(&map, code, (float)(code - 127) / 128);
    return map;
}

void packed_add(test_case *test, const packed_layout *layout, operand_role role) {
    test_operand *operands = test->operands;
    int64_t count = 1;
    for (int d = 0; d < layout->ndim; d++)
        count *= layout->shape[d];
    int64_t blocks = um_ceil_div(count, layout->encoding.block);
    bool nested = layout->encoding.scales != PLAIN;

    /* Two dimensions where rows are whole bytes, so that views can transpose and pad them. */
    host_array data = layout->ndim == 2 && layout->shape[1] % 2 == 0
                          ? array_new(UM_U8, 2, (int64_t[]){layout->shape[0], layout->shape[1] / 2})
                          : array_new_flat(UM_U8, um_ceil_div(count, 2));
    operands[DATA] = (test_operand){"data", role, data};
    operands[SCALES] =
        (test_operand){"scales", role, array_new_flat(nested ? UM_U8 : UM_F32, blocks)};
    if (!nested)
        return;
    operands[NESTED_SCALES] = (test_operand){
        "nested_scales", role, array_new_flat(UM_F32, um_ceil_div(blocks, UM_NESTED_BLOCK))};
    operands[NESTED_OFFSET] = (test_operand){"nested_offset", role, array_new_flat(UM_F32, 1)};
    if (layout->encoding.scales == NESTED_OWN_MAP)
        operands[NESTED_MAP] = (test_operand){"nested_map", ROLE_INPUT, even_map()};
}

static void fill_between(const host_array *array, random_source *random, float low, float high) {
    for (int64_t i = 0; i < array->count; i++)
        array_set(array, i, random_between(random, low, high));
}

void packed_fill(const test_case *test, random_source *random, float largest_scale) {
    const test_operand *operands = test->operands;
    float eighth = largest_scale / 8;
    random_fill_bytes(random, &operands[DATA].array);
    if (operands[SCALES].array.dtype == UM_F32) {
        fill_between(&operands[SCALES].array, random, 2 * eighth, largest_scale);
        return;
    }
    random_fill_bytes(random, &operands[SCALES].array);
    fill_between(&operands[NESTED_SCALES].array, random, eighth, 2 * eighth);
    fill_between(&operands[NESTED_OFFSET].array, random, 4 * eighth, 6 * eighth);
}

um_quantized packed_quantized(const packed_layout *layout, const um_tensor *tensors) {
    return (um_quantized){
        .size = sizeof(um_quantized),
        .format = layout->encoding.format,
        .block = layout->encoding.block,
        .ndim = layout->ndim,
        .shape = {layout->shape[0], layout->shape[1]},
        .data = tensors[DATA],
        .scales = tensors[SCALES],
        .nested_scales = tensors[NESTED_SCALES],
        .nested_offset = tensors[NESTED_OFFSET],
        .nested_map = tensors[NESTED_MAP],
    };
}

host_array packed_decode(const test_case *test, const packed_layout *layout, int32_t dtype) {
    um_tensor tensors[PACKED_OPERANDS];
    for (int i = 0; i < PACKED_OPERANDS; i++)
        tensors[i] = array_tensor(&test->operands[i].array);
    um_quantized q = packed_quantized(layout, tensors);
    host_array decoded = array_new(dtype, layout->ndim, layout->shape);
    um_tensor out = array_tensor(&decoded);
    require_ok(um_dequantize(&q, &out, &(um_call){.size = sizeof(um_call), .kernel = "reference"}));
    return decoded;
}
