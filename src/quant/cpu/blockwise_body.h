/* The 8-bit blockwise codec, for each ISA's file to include. */
#include <stdatomic.h>

#include "core/threads.h"
#include "quant/blockwise_job.h"
#include "quant/cpu/blockwise.h"

enum { THREAD_VALUES = 1 << 15 };

typedef struct {
    const um_blockwise_job *job;
    um_cpu_encoder encoder;
    atomic_bool non_finite;
} coding;

static void code_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    coding *all = argument;
    const um_blockwise_job *job = all->job;
    const int32_t dtype = job->args.dtype, block = 1 << job->args.block_shift;
    void *array = um_buffer_pointer(job->values);
    uint8_t *codes = um_buffer_pointer(job->codes);
    float *scale = (float *)um_buffer_pointer(job->scales) + first / block;
    float values[UM_BLOCKWISE_CHUNK] = {0};
    int non_finite = 0;
    for (; first < end; first += block, scale++) {
        const int count = (int)um_min(block, end - first);
        if (job->decodes) {
            um_decode_run(um_buffer_pointer(job->map), codes + first, *scale, count, values);
            um_narrow_run(array, dtype, first, count, values);
            continue;
        }
        um_widen_run(array, dtype, first, count, values);
        for (int i = 0; i < count; i++)
            non_finite |= !(fabsf(values[i]) <= FLT_MAX);
        *scale = um_encode_run(&all->encoder, values, count, block, codes + first);
    }
    if (non_finite)
        all->non_finite = true;
}

static um_status code_blocks(const um_job *base) {
    const um_blockwise_job *job = (const um_blockwise_job *)base;
    coding all = {.job = job};
    if (!job->decodes)
        um_cpu_encoder_init(&all.encoder, um_buffer_pointer(job->map), false);
    um_parallel_ranges(base->call, um_threads_for(base->call, job->args.count, THREAD_VALUES),
                       job->args.count, UM_BLOCKWISE_CHUNK, code_range, &all);
    if (all.non_finite && job->non_finite.base)
        *(int32_t *)um_buffer_pointer(job->non_finite) = 1;
    return UM_OK;
}
