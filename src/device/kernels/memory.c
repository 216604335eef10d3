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
