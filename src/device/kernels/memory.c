/* Copies between views and dense memory, and the read floor. */
#include "kernel/kernel.h"

#include "device/kernels/memory_args.h"

UM_KERNEL(UM_COPY_THREADS, 4)
um_copy(UM_BUFFER(uint8_t, view), UM_BUFFER(uint8_t, dense), UM_ARGS(um_copy_args)) {
    const um_copy_args *args = UM_GIVEN_ARGS;
    int64_t step = (int64_t)um_blocks() * UM_COPY_THREADS;
    for (int64_t i = (int64_t)um_block() * UM_COPY_THREADS + um_thread(); i < args->count;
         i += step) {
        UM_GLOBAL uint8_t *in_view = UM_AT(view) + um_copy_view_offset(args, i);
        UM_GLOBAL uint8_t *in_dense = UM_AT(dense) + i * args->element_bytes;
        UM_GLOBAL uint8_t *to = args->scatters ? in_view : in_dense;
        const UM_GLOBAL uint8_t *from = args->scatters ? in_dense : in_view;
        if (args->element_bytes == 16)
            *(UM_GLOBAL um_u32x4 *)to = *(const UM_GLOBAL um_u32x4 *)from;
        else if (args->element_bytes == 8)
            *(UM_GLOBAL uint64_t *)to = *(const UM_GLOBAL uint64_t *)from;
        else if (args->element_bytes == 4)
            *(UM_GLOBAL uint32_t *)to = *(const UM_GLOBAL uint32_t *)from;
        else if (args->element_bytes == 2)
            *(UM_GLOBAL uint16_t *)to = *(const UM_GLOBAL uint16_t *)from;
        else
            *to = *from;
    }
}

enum { TRANSPOSE_WORDS = (1 << UM_TRANSPOSE_TILE_BITS) / UM_COPY_THREADS };

/* A tile's rows are an element apart in shared memory, so its columns lie in different banks. */
UM_KERNEL(UM_COPY_THREADS, 4)
um_transpose(UM_BUFFER(const uint32_t, from), UM_BUFFER(uint32_t, to), UM_ARGS(um_transpose_args)) {
    const um_transpose_args *args = UM_GIVEN_ARGS;
    UM_LDS uint32_t *tile = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const int shift = args->word_bits, from_bits = args->column_bits + shift,
              to_bits = args->row_bits + shift, pitch = (1 << from_bits) + (1 << shift);
    const uint32_t down = (uint32_t)um_block() / (uint32_t)args->column_tiles;
    const int64_t row = (int64_t)down << args->row_bits,
                  column = (um_block() - down * args->column_tiles) << args->column_bits;
    const int rows = (int)um_min64(args->rows - row, 1 << args->row_bits),
              columns = (int)um_min64(args->columns - column, 1 << args->column_bits);
    const UM_GLOBAL uint32_t *source = UM_AT(from) + row * args->from_pitch + (column << shift);
    UM_GLOBAL uint32_t *target = UM_AT(to) + column * args->to_pitch + (row << shift);
    uint32_t words[TRANSPOSE_WORDS];
    UM_UNROLL
    for (int i = 0; i < TRANSPOSE_WORDS; i++) {
        const int at = i * UM_COPY_THREADS + um_thread(), line = at >> from_bits,
                  word = at - (line << from_bits);
        words[i] =
            line < rows && word >> shift < columns ? source[line * args->from_pitch + word] : 0;
    }
    UM_UNROLL
    for (int i = 0; i < TRANSPOSE_WORDS; i++) {
        const int at = i * UM_COPY_THREADS + um_thread();
        tile[at + (at >> from_bits << shift)] = words[i];
    }
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < TRANSPOSE_WORDS; i++) {
        const int at = i * UM_COPY_THREADS + um_thread(), line = at >> to_bits,
                  word = at - (line << to_bits);
        if (line < columns && word >> shift < rows)
            target[line * args->to_pitch + word] =
                tile[(word >> shift) * pitch + (line << shift) + (word & ((1 << shift) - 1))];
    }
}

enum { SCAN_LOADS = 4 };

UM_INLINE uint32_t fold(um_u32x4 value) {
    return value.at[0] ^ value.at[1] ^ value.at[2] ^ value.at[3];
}

/* `sink` is absent. The compiler cannot know, and so must keep the loads. */
UM_KERNEL(UM_SCAN_THREADS, 4)
um_scan(UM_BUFFER(const um_u32x4, data), UM_BUFFER(uint32_t, sink), UM_ARGS(um_scan_args)) {
    int64_t count = UM_GIVEN_ARGS->bytes / 16, step = (int64_t)um_blocks() * UM_SCAN_THREADS;
    int64_t i = (int64_t)um_block() * UM_SCAN_THREADS + um_thread();
    uint32_t folded = 0;
    for (; i < count; i += SCAN_LOADS * step) {
        um_u32x4 values[SCAN_LOADS] = {{{0}}};
        UM_UNROLL
        for (int j = 0; j < SCAN_LOADS; j++)
            if (i + j * step < count)
                values[j] = UM_AT(data)[i + j * step];
        UM_UNROLL
        for (int j = 0; j < SCAN_LOADS; j++)
            folded ^= fold(values[j]);
    }
    if (folded == 1 && UM_AT(sink))
        *UM_AT(sink) = folded;
}
