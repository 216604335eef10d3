/* Plain C that defines a decoder's steps. */
#include <math.h>

#include "core/floats.h"
#include "decoder/job.h"

static double value_at(const um_decoder_job *job, um_buffer array, int64_t index) {
    return um_load_float(um_buffer_pointer(array), job->args.dtype, index);
}

static void set_value(const um_decoder_job *job, um_buffer array, int64_t index, double value) {
    um_store_float(um_buffer_pointer(array), job->args.dtype, index, (float)value);
}

static void normalise(const um_decoder_job *job, int64_t row) {
    const int64_t width = job->args.width, first = row * width;
    const um_buffer x = job->residual.base ? job->residual : job->in;
    double squares = 0;
    for (int64_t i = first; i < first + width; i++) {
        if (job->residual.base)
            set_value(job, x, i, value_at(job, x, i) + value_at(job, job->in, i));
        squares += value_at(job, x, i) * value_at(job, x, i);
    }
    const double size = sqrt(squares / (double)width + job->args.epsilon);
    for (int64_t i = 0; i < width; i++)
        set_value(job, job->out, first + i,
                  value_at(job, x, first + i) / size * value_at(job, job->weight, i));
}

static void gate(const um_decoder_job *job, int64_t row) {
    const int64_t width = job->args.width;
    for (int64_t i = 0; i < width; i++) {
        const double g = value_at(job, job->in, 2 * row * width + i);
        const double up = value_at(job, job->in, (2 * row + 1) * width + i);
        set_value(job, job->out, row * width + i, g / (1 + exp(-g)) * up);
    }
}

static void rotate(const um_decoder_job *job, int64_t row) {
    const int64_t width = job->args.width, half = width / 2;
    const um_head_route route = um_route_head(job, row);
    for (int64_t i = 0; i < width && route.to; i++) {
        double value = value_at(job, job->in, row * width + i);
        const double partner = value_at(job, job->in, row * width + (i + half) % width);
        if (route.cos)
            value =
                value * route.cos[i % half] + (i < half ? -partner : partner) * route.sin[i % half];
        um_store_float(route.to, job->args.dtype, i, route.is_lost ? NAN : (float)value);
    }
}

um_status um_decoder_reference(const um_job *base) {
    const um_decoder_job *job = (const um_decoder_job *)base;
    for (int64_t row = 0; row < job->args.rows; row++)
        (job->step == UM_STEP_NORM   ? normalise
         : job->step == UM_STEP_GATE ? gate
                                     : rotate)(job, row);
    return UM_OK;
}
