/* What random kernels are given. */
#ifndef UM_RANDOM_JOB_H
#define UM_RANDOM_JOB_H

#include "core/scalars.h"
#include "random/generator.h"
#include "random/stream.h"

typedef struct {
    um_job job;
    um_random_args args;
    um_stream_buffers state;
    um_buffer out;
} um_random_job;

UM_INLINE um_stream um_stream_on_host(const um_stream *stream, const um_stream_buffers *state) {
    return um_stream_now(*stream, um_buffer_pointer(state->key),
                         um_buffer_pointer(state->position));
}

um_status um_random_reference(const um_job *base);

extern const um_kernel um_random_cpu_kernels[], um_random_gpu_kernels[];

#endif
