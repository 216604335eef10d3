/* Plain C that defines the right numbers: a block of Philox for every element. */
#include "random/job.h"
#include "random/values.h"
#include "random/values64.h"

static uint64_t draw_numbered(const um_stream *stream, int wide, uint64_t number) {
    const int shift = um_draws_shift(stream, wide), place = (int)(number & ((1u << shift) - 1));
    const um_block4x64 pairs = um_stream_block(stream, wide, number >> shift);
    return wide ? pairs.word[place] : (uint32_t)(pairs.word[place / 2] >> 32 * (place % 2));
}

um_status um_random_reference(const um_job *base) {
    const um_random_job *job = (const um_random_job *)base;
    const um_random_args *args = &job->args;
    const um_stream stream = um_stream_on_host(&args->stream, &job->state);
    void *out = um_buffer_pointer(job->out);
    for (int64_t i = 0; i < args->count; i++) {
        const uint64_t number = um_first_draw(&stream, args->wide) + (uint64_t)i;
        const uint64_t draw = draw_numbered(&stream, args->wide, number);
        if (args->dtype == UM_F64)
            ((double *)out)[i] = um_random_f64(args, draw);
        else if (um_makes_floats(args))
            um_store_float(out, args->dtype, i, um_random_float(args, (uint32_t)draw));
        else
            um_store_integer(out, args->element_bytes, i, um_random_integer(args, draw, number));
    }
    return UM_OK;
}
