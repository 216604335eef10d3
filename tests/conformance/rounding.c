#include "rounding.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK = 32 };

host_array rounded_activations(const host_array *x) {
    host_array result = array_new_like(x, UM_F32);
    for (int64_t first = 0; first < x->count; first += BLOCK) {
        float largest = 0x1p-112f;
        for (int64_t i = first; i < first + BLOCK; i++) /* fmaxf here crashes GCC 12 for Arm64 */
            if (fabsf(array_get(x, i)) > largest)
                largest = fabsf(array_get(x, i));
        for (int64_t i = first; i < first + BLOCK; i++)
            array_set(&result, i, rintf(array_get(x, i) * (127 / largest)) * (largest / 127));
    }
    return result;
}

void round_table(const host_array *decoded, const test_operand *operands,
                 const packed_layout *layout) {
    if (is_microscaled(layout->encoding))
        return;
    const bool is_nf4 = layout->encoding.format == UM_NF4;
    const float units = is_nf4 ? 64 : 12;
    test_operand ones[PACKED_OPERANDS];
    memcpy(ones, operands, sizeof ones);
    ones[DATA].array = array_new_like(&operands[DATA].array, UM_U8);
    memset(ones[DATA].array.values, is_nf4 ? 0xff : 0x33, (size_t)ones[DATA].array.count);
    const host_array scales = packed_decode(ones, layout, UM_F32);
    for (int64_t i = 0; i < decoded->count; i++) {
        const float scale = array_get(&scales, i);
        if (scale != 0)
            array_set(decoded, i, rintf(array_get(decoded, i) / scale * units) / units * scale);
    }
    free(ones[DATA].array.values);
    free(scales.values);
}
