/* Shared by memory.c here and the host code that launches it. */
#ifndef UM_DEVICE_MEMORY_ARGS_H
#define UM_DEVICE_MEMORY_ARGS_H

#define UM_COPY_DIMS 8
#define UM_COPY_THREADS 256
#define UM_SCAN_THREADS 256

/* Dimensions are innermost first, and padded with sizes of 1. */
typedef struct {
    int64_t count;
    int64_t shape[UM_COPY_DIMS], stride_bytes[UM_COPY_DIMS];
    int32_t element_bytes, scatters;
} um_copy_args;

/* to[j][i] = from[i][j], in tiles of 2^row_bits by 2^column_bits elements of 2^word_bits words. */
typedef struct {
    int64_t rows, columns, column_tiles; /* of `from` */
    int64_t from_pitch, to_pitch;        /* in words */
    int32_t row_bits, column_bits, word_bits, unused;
} um_transpose_args;

#define UM_TRANSPOSE_TILE_BITS 11 /* of its words */

typedef struct {
    int64_t bytes;
} um_scan_args;

/* Where element `index` of the dense copy lies in the view. */
UM_INLINE int64_t um_copy_view_offset(const um_copy_args *args, int64_t index) {
    int64_t offset = 0;
    for (int d = 0; d < UM_COPY_DIMS; d++)
        if (args->shape[d] > 1) {
            offset += index % args->shape[d] * args->stride_bytes[d];
            index /= args->shape[d];
        }
    return offset;
}

#endif
