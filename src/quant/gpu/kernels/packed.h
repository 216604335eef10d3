/* Reading a quantised tensor inside a kernel. */
#ifndef UM_QUANT_KERNELS_PACKED_H
#define UM_QUANT_KERNELS_PACKED_H

#include "kernel/kernel.h"

#include "quant/codebook.h"
#include "quant/gpu/kernels/packed_args.h"

#define UM_NO_SCALE (-0x1.fffffep127f) /* what a block of NaNs keeps */

static UM_CONSTANT float um_code_values[32] = {UM_NF4_VALUES, UM_FP4_VALUES};
static UM_CONSTANT float um_default_nested_map[256] = {UM_NESTED_MAP_VALUES};

/* The first buffers of every kernel that reads one, and the um_packed_view of them. */
#define UM_PACKED_BUFFERS                                                                          \
    UM_BUFFER(const uint8_t, data), UM_BUFFER(const uint8_t, scales),                              \
        UM_BUFFER(const float, nested_scales), UM_BUFFER(const float, nested_offset),              \
        UM_BUFFER(const float, nested_map)
#define UM_PACKED_VIEW                                                                             \
    {UM_AT(data), UM_AT(scales), UM_AT(nested_scales), UM_AT(nested_offset), UM_AT(nested_map)}

typedef struct {
    const UM_GLOBAL uint8_t *data, *scales;
    const UM_GLOBAL float *nested_scales, *nested_offset, *nested_map; /* NULL unless nested */
} um_packed_view;

UM_INLINE float um_code_value(int format, uint32_t code) {
    return um_code_values[(format == UM_KERNEL_FP4 ? 16 : 0) + code];
}

/* Code `i` of the eight in a little-endian word: the high nibble of each byte comes first. */
UM_INLINE uint32_t um_word_code(uint32_t word, int i) { return word >> 4 * (i ^ 1) & 15; }

UM_INLINE uint32_t um_code_at(const um_packed_view *packed, int64_t index) {
    return um_word_code(packed->data[index >> 1], (int)(index & 1));
}

UM_INLINE float um_nested_value(const UM_GLOBAL float *map, uint32_t code) {
    return map ? map[code] : um_default_nested_map[code];
}

UM_INLINE float um_scale_at(const um_packed_view *packed, int64_t block) {
    if (!packed->nested_scales)
        return ((const UM_GLOBAL float *)packed->scales)[block];
    return um_nested_value(packed->nested_map, packed->scales[block]) *
               packed->nested_scales[block >> 8] +
           *packed->nested_offset;
}

/* Sixteen floats lie in sixteen banks, so no lookup conflicts. A barrier must follow. */
UM_INLINE void um_fill_code_table(UM_LDS float *table, int format) {
    if (um_thread() < 16)
        table[um_thread()] = um_code_value(format, (uint32_t)um_thread());
}

#endif
