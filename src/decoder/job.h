/* What the kernels of a decoder's steps are given. */
#ifndef UM_DECODER_JOB_H
#define UM_DECODER_JOB_H

#include "device/operation.h"

#include "decoder/args.h"

typedef enum { UM_STEP_NORM, UM_STEP_GATE, UM_STEP_ROTATE } um_decoder_step;

typedef struct {
    um_job job;
    um_decoder_step step;
    um_decoder_args args;
    um_buffer in, out;
    um_buffer residual, weight; /* of the norm; the residual may be NULL */
    um_buffer positions, cos, sin, keys, values;
} um_decoder_job;

/* A head on the CPU. `cos` is NULL if it does not turn, and `to` if it is not stored. */
typedef struct {
    void *to;
    const float *cos, *sin;
    bool is_lost; /* a query outside the cache */
} um_head_route;

UM_INLINE um_head_route um_route_head(const um_decoder_job *job, int64_t row) {
    const um_decoder_args *args = &job->args;
    const um_head head = um_head_of_row(args, row);
    const int64_t position = ((const int64_t *)um_buffer_pointer(job->positions))[head.token];
    const int64_t row_bytes = args->width * um_dtype_bytes(args->dtype);
    const bool is_held = um_cache_holds(args, position);
    um_head_route route = {.is_lost = !is_held};
    if (head.kind == UM_HEAD_QUERY)
        route.to = um_buffer_pointer(um_buffer_at(job->out, head.row * row_bytes));
    else if (is_held)
        route.to = um_buffer_pointer(um_buffer_at(
            head.kind == UM_HEAD_KEY ? job->keys : job->values, (head.row + position) * row_bytes));
    if (is_held && head.kind != UM_HEAD_VALUE) {
        route.cos = (const float *)um_buffer_pointer(job->cos) + position * (args->width / 2);
        route.sin = (const float *)um_buffer_pointer(job->sin) + position * (args->width / 2);
    }
    return route;
}

um_status um_decoder_reference(const um_job *base);

extern const um_kernel um_decoder_cpu_kernels[], um_decoder_gpu_kernels[];

#endif
