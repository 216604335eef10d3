/* What tells the formats apart, and where their scales lie. Host code and kernels both include
 * this file. */
#ifndef UM_QUANT_FORMATS_H
#define UM_QUANT_FORMATS_H

/* The values of um_format and um_scale_layout, whose header OpenCL cannot include. */
enum {
    UM_KERNEL_NF4 = 1,
    UM_KERNEL_FP4 = 2,
    UM_KERNEL_MXFP4 = 3,
    UM_KERNEL_NVFP4 = 4,
    UM_KERNEL_MXFP8_E4M3 = 5,
    UM_KERNEL_MXFP8_E5M2 = 6
};
enum { UM_KERNEL_SCALES_PLAIN = 0, UM_KERNEL_SCALES_CDNA4 = 1 };

/* The MX formats and NVFP4: a byte of scale to a small block, and the low nibble first. */
UM_INLINE bool um_format_is_microscaled(int format) { return format >= UM_KERNEL_MXFP4; }
UM_INLINE int um_format_bits(int format) { return format >= UM_KERNEL_MXFP8_E4M3 ? 8 : 4; }

/* The scales of a microscaled tensor, as matrices of `rows` by `columns`. */
typedef struct {
    int64_t rows, columns;
    int32_t layout;
    int32_t unused;
} um_scale_grid;

#define UM_CDNA4_ROWS 32
#define UM_CDNA4_COLUMNS 8

UM_INLINE int64_t um_scale_row_bytes(const um_scale_grid *grid) {
    return grid->layout == UM_KERNEL_SCALES_PLAIN
               ? grid->columns
               : (grid->columns + UM_CDNA4_COLUMNS - 1) & -UM_CDNA4_COLUMNS;
}

UM_INLINE int64_t um_scale_matrix_bytes(const um_scale_grid *grid) {
    return um_scale_row_bytes(grid) * (grid->layout == UM_KERNEL_SCALES_PLAIN
                                           ? grid->rows
                                           : (grid->rows + UM_CDNA4_ROWS - 1) & -UM_CDNA4_ROWS);
}

/* In every layout a scale's place is a part for its row plus a part for its column. */
UM_INLINE int64_t um_scale_row_place(const um_scale_grid *grid, int64_t matrix, int64_t row) {
    const int64_t start = matrix * um_scale_matrix_bytes(grid);
    if (grid->layout == UM_KERNEL_SCALES_PLAIN)
        return start + row * grid->columns;
    return start + (row & -UM_CDNA4_ROWS) * um_scale_row_bytes(grid) + (row & 15) * 4 +
           (row >> 4 & 1);
}

UM_INLINE int64_t um_scale_column_place(const um_scale_grid *grid, int64_t column) {
    if (grid->layout == UM_KERNEL_SCALES_PLAIN)
        return column;
    return (column >> 3) * 256 + (column & 3) * 64 + (column >> 2 & 1) * 2;
}

/* For a block counted through the whole tensor. It divides, so inner loops use the two above. */
UM_INLINE int64_t um_scale_place(const um_scale_grid *grid, int64_t block) {
    if (grid->layout == UM_KERNEL_SCALES_PLAIN)
        return block;
    const int64_t row = block / grid->columns, matrix = row / grid->rows;
    return um_scale_row_place(grid, matrix, row - matrix * grid->rows) +
           um_scale_column_place(grid, block - row * grid->columns);
}

#endif
