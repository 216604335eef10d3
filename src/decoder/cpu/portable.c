/* A decoder's steps in the baseline's vectors, a row to a thread. */
#include <math.h>

#include "core/simd/portable.h"
#include "core/threads.h"
#include "decoder/job.h"
#include "moe/cpu/gates.h"

enum { PIECE = 256, THREAD_VALUES = 1 << 14 };

/* With f32 sums of pieces only, the error does not grow with the width. */
UM_INLINE double sum_squares(const void *x, int32_t dtype, int64_t first, int64_t end) {
    double total = 0;
    for (; first < end; first += PIECE) {
        um_vec sums = {0};
        for (int64_t i = first; i < um_min(first + PIECE, end); i += UM_LANES) {
            const um_vec values = um_vec_load_some(x, dtype, i, end - i);
            sums += values * values;
        }
        total += um_vec_sum(sums);
    }
    return total;
}

UM_INLINE void normalise(const um_decoder_job *job, int32_t dtype, int64_t row) {
    const int64_t width = job->args.width, first = row * width, end = first + width;
    const void *in = um_buffer_pointer(job->in), *weight = um_buffer_pointer(job->weight);
    void *x = um_buffer_pointer(job->residual.base ? job->residual : job->in);
    void *out = um_buffer_pointer(job->out);
    for (int64_t i = first; i < end && x != in; i += UM_LANES)
        um_vec_store_some(x, dtype, i, end - i,
                          um_vec_load_some(x, dtype, i, end - i) +
                              um_vec_load_some(in, dtype, i, end - i));
    const float factor =
        (float)(1 / sqrt(sum_squares(x, dtype, first, end) / (double)width + job->args.epsilon));
    for (int64_t i = first; i < end; i += UM_LANES)
        um_vec_store_some(out, dtype, i, end - i,
                          um_vec_load_some(x, dtype, i, end - i) * factor *
                              um_vec_load_some(weight, dtype, i - first, end - i));
}

UM_INLINE void gate(const um_decoder_job *job, int32_t dtype, int64_t row) {
    const int64_t width = job->args.width;
    const void *in = um_buffer_pointer(job->in);
    void *out = um_buffer_pointer(job->out);
    for (int64_t first = 0; first < width; first += PIECE) {
        const int64_t count = um_min(PIECE, width - first), padded = um_round_up(count, UM_LANES);
        float h[2 * PIECE], z[PIECE];
        for (int64_t half = 0; half < 2; half++)
            for (int64_t i = 0; i < count; i += UM_LANES)
                um_vec_store(
                    h + half * padded + i,
                    um_vec_load_some(in, dtype, (2 * row + half) * width + first + i, count - i));
        um_activate_row(job->args.gating, padded, h, z);
        for (int64_t i = 0; i < count; i += UM_LANES)
            um_vec_store_some(out, dtype, row * width + first + i, count - i, um_vec_load(z + i));
    }
}

UM_INLINE void rotate(const um_decoder_job *job, int32_t dtype, int64_t row) {
    const int64_t half = job->args.width / 2, first = row * job->args.width;
    const void *in = um_buffer_pointer(job->in);
    const um_head_route route = um_route_head(job, row);
    for (int64_t i = 0; i < half && route.to; i += UM_LANES) {
        const um_vec a = um_vec_load_some(in, dtype, first + i, half - i);
        const um_vec b = um_vec_load_some(in, dtype, first + half + i, half - i);
        um_vec low = route.is_lost ? a * NAN : a, high = route.is_lost ? low : b;
        if (route.cos) {
            const um_vec cos = um_vec_load_some(route.cos, UM_F32, i, half - i);
            const um_vec sin = um_vec_load_some(route.sin, UM_F32, i, half - i);
            low = a * cos - b * sin;
            high = b * cos + a * sin;
        }
        um_vec_store_some(route.to, dtype, i, half - i, low);
        um_vec_store_some(route.to, dtype, half + i, half - i, high);
    }
}

UM_INLINE void step_row(const um_decoder_job *job, int32_t dtype, int64_t row) {
    if (job->step == UM_STEP_NORM)
        normalise(job, dtype, row);
    else if (job->step == UM_STEP_GATE)
        gate(job, dtype, row);
    else
        rotate(job, dtype, row);
}

static void step_rows(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_decoder_job job = *(const um_decoder_job *)argument;
    for (int64_t row = first; row < end; row++)
        if (job.args.dtype == UM_BF16)
            step_row(&job, UM_BF16, row);
        else if (job.args.dtype == UM_F16)
            step_row(&job, UM_F16, row);
        else
            step_row(&job, UM_F32, row);
}

static um_status run(const um_job *base) {
    um_decoder_job job = *(const um_decoder_job *)base;
    const int32_t threads =
        um_threads_for(base->call, job.args.rows * job.args.width, THREAD_VALUES);
    um_parallel_ranges(base->call, threads, job.args.rows, 1, step_rows, &job);
    return UM_OK;
}

const um_kernel um_decoder_cpu_kernels[] = {
    {.name = "steps_portable", .run = run},
    {.name = "reference", .run = um_decoder_reference},
    {0},
};
