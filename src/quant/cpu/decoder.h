/* A quantised tensor as CPU kernels read it. */
#ifndef UM_QUANT_CPU_DECODER_H
#define UM_QUANT_CPU_DECODER_H

#include "core/simd/lookup.h"
#include "quant/job.h"

/* Kernels copy this to a local, so that their stores do not force it to be read again. */
typedef struct {
    const float *floats;  /* one a block, or if nested one for 256 */
    const uint8_t *codes; /* NULL unless nested */
    const float *map;
    float offset;
    int32_t groups_shift; /* log2 of the groups in a block */
} um_scales;

typedef struct {
    const uint8_t *data;
    um_scales scales;
    um_lookup lookup;
} um_decoder;

static inline void um_decoder_init(um_decoder *decoder, const um_packed *packed) {
    um_scales *scales = &decoder->scales;
    decoder->data = um_buffer_pointer(packed->data);
    um_lookup_init(&decoder->lookup, um_format_table(packed->format));
    *scales = (um_scales){.floats = um_buffer_pointer(packed->scales),
                          .groups_shift = packed->block_shift - UM_GROUP_SHIFT};
    if (!packed->nested)
        return;
    scales->floats = um_buffer_pointer(packed->nested_scales);
    scales->codes = um_buffer_pointer(packed->scales);
    scales->map = packed->nested_map.base ? um_buffer_pointer(packed->nested_map) : um_nested_map();
    scales->offset = *(const float *)um_buffer_pointer(packed->nested_offset);
}

UM_INLINE float um_group_scale(const um_scales *scales, int64_t group) {
    uint64_t block = (uint64_t)group >> scales->groups_shift;
    if (!scales->codes)
        return scales->floats[block];
    return scales->map[scales->codes[block]] * scales->floats[block / UM_NESTED_BLOCK] +
           scales->offset;
}

/* Into L2. Prefetching past the end of an array is harmless. */
UM_INLINE void um_prefetch(const void *base, int64_t offset_bytes) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset_bytes), 0, 2);
}

UM_INLINE void um_prefetch_scale(const um_scales *scales, int64_t group) {
    int64_t block = group >> scales->groups_shift;
    if (scales->codes)
        um_prefetch(scales->codes, block);
    else
        um_prefetch(scales->floats, block * (int64_t)sizeof(float));
}

#endif
