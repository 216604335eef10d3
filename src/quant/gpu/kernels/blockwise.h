/* The 8-bit blockwise codec inside a kernel of UM_MAP_THREADS threads. A thread has runs of eight
 * values, of which `left` exist: that may be more than eight, or none. */
#ifndef UM_QUANT_KERNELS_BLOCKWISE_H
#define UM_QUANT_KERNELS_BLOCKWISE_H

#include "kernel/floats.h"
#include "kernel/reduce.h"

#include "quant/map_encoder.h"

/* Those that do not exist are zeros. */
UM_INLINE void um_load_run(const UM_GLOBAL uint8_t *array, int dtype, int64_t first, int left,
                           float *values) {
    if (left >= 8) {
        um_load8(array, dtype, first, values);
        return;
    }
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        values[i] = 0;
    /* One copy of the conversions, and no index into registers. */
    UM_NO_UNROLL
    for (int at = 0; at < left; at++) {
        const float value = um_load(array, dtype, first + at);
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            values[i] = i == at ? value : values[i];
    }
}

UM_INLINE void um_store_run(UM_GLOBAL uint8_t *array, int dtype, int64_t first, int left,
                            const float *values) {
    if (left >= 8) {
        um_store8(array, dtype, first, values);
        return;
    }
    UM_NO_UNROLL
    for (int at = 0; at < left; at++) {
        uint32_t bits = 0;
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            bits |= i == at ? um_f32_bits(values[i]) : 0;
        um_store(array, dtype, first + at, um_bits_f32(bits));
    }
}

UM_INLINE um_u32x2 um_load_codes(const UM_GLOBAL uint8_t *codes, int64_t first, int left) {
    if (left >= 8)
        return *(const UM_GLOBAL um_u32x2 *)(codes + first);
    uint64_t bytes = 0;
    UM_NO_UNROLL
    for (int i = 0; i < left; i++)
        bytes |= (uint64_t)codes[first + i] << 8 * i;
    const um_u32x2 words = {{(uint32_t)bytes, (uint32_t)(bytes >> 32)}};
    return words;
}

UM_INLINE void um_store_codes(UM_GLOBAL uint8_t *codes, int64_t first, int left, um_u32x2 words) {
    if (left >= 8) {
        *(UM_GLOBAL um_u32x2 *)(codes + first) = words;
        return;
    }
    const uint64_t bytes = words.at[0] | (uint64_t)words.at[1] << 32;
    UM_NO_UNROLL
    for (int i = 0; i < left; i++)
        codes[first + i] = (uint8_t)(bytes >> 8 * i);
}

UM_INLINE void um_decode_run(const UM_LDS float *map, um_u32x2 words, float scale, float *values) {
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        const uint32_t offset = um_byte_times(words.at[i / 4], i % 4, sizeof(float), 0);
        values[i] = *(const UM_LDS float *)((const UM_LDS uint8_t *)map + offset) * scale;
    }
}

/* The whole block calls it. Returns whether the cells serve this map. */
UM_INLINE bool um_encoder_init(UM_LDS um_map_encoder *encoder, const UM_GLOBAL float *map,
                               bool two_sided, bool keeps_sign, UM_LDS float *scratch) {
    const int thread = um_thread(), cells = UM_MAP_CELLS / UM_MAP_THREADS;
    encoder->map[thread] = map[thread];
    um_barrier();
    encoder->thresholds[thread] = um_threshold(encoder->map, thread, keeps_sign);
    um_barrier();
    um_fill_cells(encoder, two_sided, thread * cells, cells);
    const bool served = thread == 255 || um_threshold_has_cell(encoder, thread, two_sided);
    return um_group_max(served ? 0.0f : 1.0f, UM_MAP_THREADS, scratch) == 0;
}

/* The scale of a block that `width` threads share, each with `count` values. */
UM_INLINE float um_scale_of_block(const float *values, int count, int width,
                                  UM_LDS float *scratch) {
    float scale = -0x1.fffffep127f; /* what a block of NaNs keeps */
    UM_UNROLL
    for (int i = 0; i < count; i++)
        scale = um_fmax(scale, um_fabs(values[i]));
    return um_flush(um_group_max(scale, width, scratch));
}

UM_INLINE uint32_t um_top_bytes(const uint32_t *words) {
#ifdef UM_HAS_PERMUTE
    return um_permute(um_permute(words[0], words[1], 0x0073),
                      um_permute(words[2], words[3], 0x0073), 0x5410);
#else
    return words[0] >> 24 | words[1] >> 24 << 8 | words[2] >> 24 << 16 | words[3] >> 24 << 24;
#endif
}

UM_INLINE um_u32x2 um_encode_run(const UM_LDS um_map_encoder *encoder, bool two_sided,
                                 bool has_cells, const float *values, float reciprocal) {
    uint32_t found[8];
    if (has_cells) {
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            found[i] = um_look_up_code(
                encoder, um_short_key(um_multiply_flushed(values[i], reciprocal), two_sided),
                two_sided);
    } else {
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            found[i] = um_search_code(encoder, um_multiply_flushed(values[i], reciprocal)) << 24;
    }
    const um_u32x2 words = {{um_top_bytes(found), um_top_bytes(found + 4)}};
    return words;
}

#endif
