/* A quantised tensor as CPU kernels read it. */
#ifndef UM_QUANT_CPU_DECODER_H
#define UM_QUANT_CPU_DECODER_H

#include "core/simd/lookup.h"
#include "quant/job.h"

/* Kernels copy this to a local, so that their stores do not force it to be read again. */
typedef struct {
    const float *floats;  /* one a block, or if nested one for 256 */
    const uint8_t *codes; /* NULL if the scales are floats */
    const float *map;
    float offset;
    int32_t groups_shift; /* log2 of the groups in a block */
} um_scales;

typedef struct {
    const um_packed *packed;
    const uint8_t *data;
    um_scales scales; /* a microscaled format has only the codes */
    um_lookup lookup;
    float microscales[256]; /* what those codes stand for, with any tensor scale */
} um_decoder;

/* `may_flush` takes the MX scale 0 for zero. Blocks of zeros have it, and a subnormal factor is
 * very slow on some processors. */
void um_decoder_init(um_decoder *decoder, const um_packed *packed, bool may_flush);

UM_INLINE int64_t um_group_bytes(int32_t format) { return UM_GROUP / 8 * um_format_bits(format); }
UM_INLINE int64_t um_group_microscales(int32_t format) { return format == UM_NVFP4 ? 2 : 1; }

/* For NF4 and FP4. */
UM_INLINE float um_group_scale(const um_scales *scales, int64_t group) {
    uint64_t block = (uint64_t)group >> scales->groups_shift;
    if (!scales->codes)
        return scales->floats[block];
    return scales->map[scales->codes[block]] * scales->floats[block / UM_NESTED_BLOCK] +
           scales->offset;
}

/* Of a group's two halves. They differ only in NVFP4. */
typedef struct {
    float first, second;
} um_group_scales;

/* Reads scales in the order of the values, whatever their layout. */
typedef struct {
    um_scales scales;
    const float *microscales;
    um_scale_grid grid;
    int64_t matrix, row, row_place;
    int64_t column; /* unless the scales are swizzled, the whole tensor is one row */
} um_scale_cursor;

UM_INLINE um_scale_cursor um_scales_from(const um_decoder *decoder, int32_t format, int64_t group) {
    um_scale_cursor cursor = {.scales = decoder->scales,
                              .microscales = decoder->microscales,
                              .grid = decoder->packed->grid,
                              .column = group * um_group_microscales(format)};
    if (!um_format_is_microscaled(format) || cursor.grid.layout == UM_SCALES_PLAIN)
        return cursor;
    const int64_t row = cursor.column / cursor.grid.columns;
    cursor.column %= cursor.grid.columns;
    cursor.matrix = row / cursor.grid.rows;
    cursor.row = row % cursor.grid.rows;
    cursor.row_place = um_scale_row_place(&cursor.grid, cursor.matrix, cursor.row);
    return cursor;
}

UM_INLINE uint8_t um_next_scale_code(um_scale_cursor *cursor) {
    const um_scale_grid *grid = &cursor->grid;
    if (grid->layout == UM_SCALES_PLAIN)
        return cursor->scales.codes[cursor->column++];
    if (cursor->column == grid->columns) {
        cursor->column = 0;
        cursor->row = cursor->row + 1 < grid->rows ? cursor->row + 1 : 0;
        cursor->matrix += !cursor->row;
        cursor->row_place = um_scale_row_place(grid, cursor->matrix, cursor->row);
    }
    return cursor->scales.codes[cursor->row_place + um_scale_column_place(grid, cursor->column++)];
}

UM_INLINE um_group_scales um_next_scales(um_scale_cursor *cursor, int32_t format) {
    const float first = um_format_is_microscaled(format)
                            ? cursor->microscales[um_next_scale_code(cursor)]
                            : um_group_scale(&cursor->scales, cursor->column++);
    return (um_group_scales){
        first, format == UM_NVFP4 ? cursor->microscales[um_next_scale_code(cursor)] : first};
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

/* The scale codes of a row of stacked microscaled matrices: where they lie, or else in `gathered`.
 * Prefetches those of later rows. */
UM_INLINE const uint8_t *um_row_scale_codes(const um_decoder *decoder, int64_t row,
                                            uint8_t *gathered) {
    enum { LINE_BYTES = 64, AHEAD_ROWS = 8 };
    const um_scale_grid grid = decoder->packed->grid;
    const uint8_t *codes = decoder->scales.codes;
    if (grid.layout == UM_SCALES_PLAIN) {
        for (int64_t column = 0; column < grid.columns; column += LINE_BYTES)
            um_prefetch(codes, (row + AHEAD_ROWS) * grid.columns + column);
        return codes + row * grid.columns;
    }
    codes += um_scale_row_place(&grid, row / grid.rows, row % grid.rows);
    for (int64_t first = 0; first < grid.columns; first += UM_CDNA4_COLUMNS) {
        const uint8_t *tile = codes + um_scale_column_place(&grid, first);
        for (int64_t column = 0; column < UM_CDNA4_COLUMNS; column++) /* padding is there to read */
            gathered[first + column] = tile[um_scale_column_place(&grid, column)];
    }
    return gathered;
}

#endif
