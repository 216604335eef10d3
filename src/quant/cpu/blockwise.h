/* One block of the 8-bit blockwise codec on the CPU, after an ISA's header. */
#ifndef UM_QUANT_CPU_BLOCKWISE_H
#define UM_QUANT_CPU_BLOCKWISE_H

#include <float.h>

#include "core/scalars.h"

#include "quant/map_encoder.h"

typedef struct {
    um_map_encoder tables;
    bool two_sided, has_cells;
} um_cpu_encoder;

static inline void um_cpu_encoder_init(um_cpu_encoder *encoder, const float *map, bool keeps_sign) {
    um_map_encoder *tables = &encoder->tables;
    for (int code = 0; code < 256; code++)
        tables->thresholds[code] = um_threshold(map, code, keeps_sign);
    encoder->two_sided = map[0] < 0;
    encoder->has_cells = true;
    for (int code = 0; code < 255; code++)
        encoder->has_cells &= um_threshold_has_cell(tables, code, encoder->two_sided);
    if (encoder->has_cells)
        um_fill_cells(tables, encoder->two_sided, 0, UM_MAP_CELLS);
}

/* `values` has room for whole vectors. */
UM_INLINE void um_widen_run(const void *array, int32_t dtype, int64_t first, int count,
                            float *values) {
    for (int i = 0; i < count; i += UM_LANES)
        um_vec_store(values + i, um_vec_load_some(array, dtype, first + i, count - i));
}

UM_INLINE void um_narrow_run(void *array, int32_t dtype, int64_t first, int count,
                             const float *values) {
    for (int i = 0; i < count; i += UM_LANES)
        um_vec_store_some(array, dtype, first + i, count - i, um_vec_load(values + i));
}

UM_INLINE void um_decode_run(const float *map, const uint8_t *codes, float scale, int count,
                             float *values) {
    int i = 0;
    for (; i + UM_LANES <= count; i += UM_LANES)
        um_vec_store(values + i, um_vec_gather(map, codes + i) * scale);
    for (; i < count; i++)
        values[i] = map[codes[i]] * scale;
}

UM_INLINE void um_look_up_run(const um_map_encoder *tables, bool two_sided, const float *values,
                              float reciprocal, int count, uint8_t *restrict codes) {
    int32_t keys[UM_BLOCKWISE_CHUNK];
    for (int i = 0; i < count; i++)
        keys[i] = um_short_key(um_multiply_flushed(values[i], reciprocal), two_sided);
    for (int i = 0; i < count; i++)
        codes[i] = (uint8_t)(um_look_up_code(tables, keys[i], two_sided) >> 24);
}

/* um_encode_with_map, with the same bits. */
static inline float um_encode_run(const um_cpu_encoder *encoder, const float *values, int count,
                                  int block, uint8_t *codes) {
    const int32_t infinity = 0x7f800000;
    int32_t largest = count < block ? 0 : -1;
    for (int i = 0; i < count; i++) {
        int32_t size = (int32_t)um_f32_bits(values[i]) & INT32_MAX;
        size |= -(size > infinity);
        largest = size > largest ? size : largest;
    }
    const float scale = largest < 0 ? -FLT_MAX : um_flush(um_bits_f32((uint32_t)largest));
    const float reciprocal = 1 / scale;
    if (!encoder->has_cells)
        for (int i = 0; i < count; i++)
            codes[i] = (uint8_t)um_search_code(&encoder->tables,
                                               um_multiply_flushed(values[i], reciprocal));
    else if (encoder->two_sided)
        um_look_up_run(&encoder->tables, true, values, reciprocal, count, codes);
    else
        um_look_up_run(&encoder->tables, false, values, reciprocal, count, codes);
    return scale;
}

#endif
