/* Finds the code of a value in [-1, 1] in a map of 256, with one lookup. For both host code and
 * kernels, after core/scalars.h or the vocabulary.
 *
 * A *key* is an integer with its float's order, and a code is the number of thresholds at or below
 * the key. The top bits of a key choose a *cell*, which holds the code at its start in its top byte
 * and, below that, how far short of its end the next threshold lies. So adding the key's low bits
 * carries into the code exactly when they reach the threshold.
 *
 * Magnitudes below 2^-23 share a cell. A two-sided table has 64 cells to a power of two, for each
 * sign; a one-sided one has 128, for positive values. Both dynamic maps then have at most one
 * threshold in a cell. Any map that does not is searched instead. */
#ifndef UM_QUANT_MAP_ENCODER_H
#define UM_QUANT_MAP_ENCODER_H

#include "quant/blockwise_args.h"

#define UM_LEAST_CELL_KEY 0x34000000 /* of 2^-23 */
#define UM_KEY_OF_ONE 0x3f800000
#define UM_GREATEST_KEY 0x7fffffff

UM_INLINE int32_t um_key(float value) {
    const int32_t bits = (int32_t)um_f32_bits(value);
    return bits ^ (bits >> 31 & UM_GREATEST_KEY);
}

UM_INLINE float um_midpoint(const UM_LDS float *map, int code) {
    return (map[code] + map[code + 1]) * 0.5f;
}

/* The least key whose code is above `code`. */
UM_INLINE int32_t um_threshold(const UM_LDS float *map, int code, bool keeps_sign) {
    if (code == 255)
        return UM_GREATEST_KEY;
    if (keeps_sign && um_key(map[code]) < 0 && um_key(map[code + 1]) >= 0)
        return 0;
    const float cut = um_midpoint(map, code);
    if (code % 2 && um_midpoint(map, code - 1) < cut) /* a tie goes up, to the even code */
        return cut == 0 ? -1 : um_key(cut);
    return (int32_t)((cut == 0 ? 0 : (uint32_t)um_key(cut)) + 1);
}

UM_INLINE uint32_t um_thresholds_reached(const UM_LDS um_map_encoder *encoder, int32_t key) {
    uint32_t code = 0;
    UM_NO_UNROLL
    for (uint32_t step = 128; step; step /= 2)
        code += encoder->thresholds[code + step - 1] <= key ? step : 0;
    return code;
}

/* For any map. */
UM_INLINE uint32_t um_search_code(const UM_LDS um_map_encoder *encoder, float value) {
    return value != value ? 0 : um_thresholds_reached(encoder, um_key(value));
}

UM_INLINE int um_cell_shift(bool two_sided) { return two_sided ? 17 : 16; }
UM_INLINE int um_cell_of_zero(bool two_sided) { return two_sided ? UM_MAP_CELLS / 2 : 0; }

/* Cells go by *short* keys, which leave out the least magnitudes. */
UM_INLINE int32_t um_shorten_key(int32_t key) {
    if (key >= UM_LEAST_CELL_KEY)
        return key - UM_LEAST_CELL_KEY;
    return key < -UM_LEAST_CELL_KEY ? key + UM_LEAST_CELL_KEY : key >> 31;
}

/* The short key of a value. A NaN counts as the lowest. */
UM_INLINE int32_t um_short_key(float value, bool two_sided) {
    const float least = um_bits_f32(UM_LEAST_CELL_KEY);
    if (!two_sided)
        return (int32_t)um_f32_bits(um_fmax(value, least)) - UM_LEAST_CELL_KEY;
    value = um_fmax(value, -1.0f);
    return ((int32_t)um_f32_bits(um_fmax(um_fabs(value), least)) - UM_LEAST_CELL_KEY) ^
           (int32_t)um_f32_bits(value) >> 31;
}

/* The cells serve if this holds for all 255 thresholds. */
UM_INLINE bool um_threshold_has_cell(const UM_LDS um_map_encoder *encoder, int code,
                                     bool two_sided) {
    const int32_t key = encoder->thresholds[code], shift = um_cell_shift(two_sided);
    const bool in_range =
        (key > UM_LEAST_CELL_KEY && key < UM_KEY_OF_ONE) ||
        (two_sided && (key == 0 || (key < -UM_LEAST_CELL_KEY && key > -UM_KEY_OF_ONE)));
    return in_range && (code == 0 || um_shorten_key(encoder->thresholds[code - 1]) >> shift <
                                         um_shorten_key(key) >> shift);
}

/* Fills `count` cells from the thresholds. */
UM_INLINE void um_fill_cells(UM_LDS um_map_encoder *encoder, bool two_sided, int first, int count) {
    const int shift = um_cell_shift(two_sided), size = 1 << shift;
    int32_t start = (first - um_cell_of_zero(two_sided)) * size;
    uint32_t code = um_thresholds_reached(
        encoder, start + (start < 0 ? -UM_LEAST_CELL_KEY : UM_LEAST_CELL_KEY) - 1);
    UM_NO_UNROLL
    for (int cell = first; cell < first + count; cell++, start += size) {
        const int32_t next = um_shorten_key(encoder->thresholds[code]), end = start + size;
        const uint32_t short_of_end = next < end ? (uint32_t)end - (uint32_t)next : 0;
        /* Less the start, so that a lookup need not take the key's top bits away. */
        encoder->cells[cell] = (code << 24) + ((short_of_end - (uint32_t)start) << (24 - shift));
        code += next < end;
    }
}

/* The code is the top byte. */
UM_INLINE uint32_t um_look_up_code(const UM_LDS um_map_encoder *encoder, int32_t short_key,
                                   bool two_sided) {
    const int shift = um_cell_shift(two_sided);
    return encoder->cells[um_cell_of_zero(two_sided) + (short_key >> shift)] +
           ((uint32_t)short_key << (24 - shift));
}

#endif
