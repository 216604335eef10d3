/* Moves scales to and from the CDNA4 layout, a band of 32 rows at a time. */
#include <string.h>

#include "core/threads.h"
#include "quant/convert_job.h"

enum { THREAD_BYTES = 1 << 17 };

UM_INLINE void move_columns(uint8_t *plain, uint8_t *swizzled, int64_t count, bool undoes) {
    const um_scale_grid grid = {.layout = UM_KERNEL_SCALES_CDNA4};
    for (int64_t column = 0; column < count; column++)
        if (undoes)
            plain[column] = swizzled[um_scale_column_place(&grid, column)];
        else
            swizzled[um_scale_column_place(&grid, column)] = plain[column];
}

/* A tile at a time, within which the places are constants. */
UM_INLINE void move_row(uint8_t *plain, uint8_t *swizzled, int64_t columns, bool undoes) {
    int64_t first = 0;
    for (; first + UM_CDNA4_COLUMNS <= columns; first += UM_CDNA4_COLUMNS)
        move_columns(plain + first, swizzled + first * UM_CDNA4_ROWS, UM_CDNA4_COLUMNS, undoes);
    if (first < columns)
        move_columns(plain + first, swizzled + first * UM_CDNA4_ROWS, columns - first, undoes);
}

static void move_bands(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_swizzle_job *job = argument;
    const um_scale_grid *grid = &job->grid;
    const int64_t matrix_bands = um_ceil_div(grid->rows, UM_CDNA4_ROWS);
    const int64_t band_bytes = UM_CDNA4_ROWS * um_scale_row_bytes(grid);
    uint8_t *plain = um_buffer_pointer(job->plain), *swizzled = um_buffer_pointer(job->swizzled);
    for (int64_t band = first; band < end; band++) {
        const int64_t matrix = band / matrix_bands, top = band % matrix_bands * UM_CDNA4_ROWS;
        if (!job->undoes)
            memset(swizzled + band * band_bytes, 0, (size_t)band_bytes);
        for (int64_t row = top; row < um_min(top + UM_CDNA4_ROWS, grid->rows); row++) {
            uint8_t *plain_row = plain + (matrix * grid->rows + row) * grid->columns;
            uint8_t *swizzled_row = swizzled + um_scale_row_place(grid, matrix, row);
            if (job->undoes)
                move_row(plain_row, swizzled_row, grid->columns, true);
            else
                move_row(plain_row, swizzled_row, grid->columns, false);
        }
    }
}

static um_status swizzle(const um_job *base) {
    um_swizzle_job job = *(const um_swizzle_job *)base;
    const int64_t bytes = job.matrices * um_scale_matrix_bytes(&job.grid);
    um_parallel_ranges(base->call, um_threads_for(base->call, bytes, THREAD_BYTES),
                       job.matrices * um_ceil_div(job.grid.rows, UM_CDNA4_ROWS), 1, move_bands,
                       &job);
    return UM_OK;
}

const um_kernel um_swizzle_cpu_kernels[] = {
    {.name = "copy", .fits = um_swizzle_is_copy, .run = um_swizzle_copy},
    {.name = "cdna4_portable", .fits = um_swizzle_is_cdna4, .run = swizzle},
    {0},
};
