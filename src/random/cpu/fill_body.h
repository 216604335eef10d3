/* Fills an array a chunk at a time: first its draws, and then, in loops that the compiler makes
 * vectors of, their values. */
#ifndef UM_RANDOM_CPU_FILL_BODY_H
#define UM_RANDOM_CPU_FILL_BODY_H

#include "core/threads.h"
#include "random/cpu/kernels.h"
#include "random/cpu/philox_body.h"
#include "random/values.h"
#include "random/values64.h"

/* A chunk is whole batches for every ISA, and stays in the first cache. */
enum { CHUNK = 1536, RANGE = 32 * CHUNK, ROOM = CHUNK + BATCH * UM_BLOCK_WORDS };

typedef struct {
    um_random_args args;
    void *out;
} filling;

static void make_floats(um_random_args args, const uint32_t *restrict draws, int count,
                        float *restrict values) {
    if (args.kind == UM_KERNEL_UNIFORM) {
        const um_fraction fraction = um_fraction_of(args.dtype, args.stream.folds);
        for (int i = 0; i < count; i++)
            values[i] = um_scaled(&args, um_uniform(fraction, draws[i]));
        return;
    }
    for (int i = 0; i < count; i++)
        values[i] = um_scaled(&args, um_normal_middle(draws[i]));
    for (int i = 0; i < count; i++)
        if (__builtin_expect(um_normal_in_tails(draws[i]), false))
            values[i] = um_scaled(&args, um_normal_tails(draws[i]));
}

static void store_narrow(um_random_args args, const uint32_t *restrict draws, int count,
                         void *restrict out) {
    if (args.dtype == UM_F32) {
        make_floats(args, draws, count, out);
    } else if (um_makes_floats(&args)) {
        float values[CHUNK];
        make_floats(args, draws, count, values);
        for (int i = 0; i < count; i += UM_LANES)
            um_vec_store_some(out, args.dtype, i, count - i,
                              um_vec_load_some(values, UM_F32, i, count - i));
    } else if (args.kind == UM_KERNEL_BERNOULLI) {
        for (int i = 0; i < count; i++)
            ((uint8_t *)out)[i] = draws[i] < args.threshold;
    } else {
        for (int i = 0; i < count; i++)
            um_store_integer(out, args.element_bytes, i, draws[i]);
    }
}

static void store_wide(um_random_args args, const uint64_t *restrict draws, uint64_t number,
                       int count, void *restrict out) {
    const double offset = um_bits_f64(args.offset), scale = um_bits_f64(args.scale);
    if (args.kind == UM_KERNEL_UNIFORM)
        for (int i = 0; i < count; i++)
            ((double *)out)[i] = offset + scale * um_uniform64(args.stream.folds, draws[i]);
    else if (args.kind == UM_KERNEL_NORMAL)
        for (int i = 0; i < count; i++)
            ((double *)out)[i] = um_random_f64(&args, draws[i]);
    else
        for (int i = 0; i < count; i++)
            um_store_integer(out, args.element_bytes, i,
                             um_random_integer(&args, draws[i], number + (uint64_t)i));
}

static void fill_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const filling *all = argument;
    const um_random_args *args = &all->args;
    const int shift = um_draws_shift(&args->stream, args->wide);
    union {
        _Alignas(64) uint64_t wide[ROOM];
        uint32_t narrow[2 * ROOM];
    } draws;
    for (int64_t i = first; i < end; i += CHUNK) {
        const uint64_t number = um_first_draw(&args->stream, args->wide) + (uint64_t)i;
        const int lead = (int)(number & ((1u << shift) - 1)), count = (int)um_min(CHUNK, end - i);
        make_blocks(args->stream, args->wide, number >> shift, ((lead + count - 1) >> shift) + 1,
                    draws.wide);
        void *out = (char *)all->out + i * args->element_bytes;
        if (args->wide)
            store_wide(*args, draws.wide + lead, number, count, out);
        else
            store_narrow(*args, draws.narrow + lead, count, out);
    }
}

static um_status fill(const um_job *base) {
    const um_random_job *job = (const um_random_job *)base;
    filling all = {job->args, um_buffer_pointer(job->out)};
    all.args.stream = um_stream_on_host(&job->args.stream, &job->state);
    um_parallel_ranges(base->call, um_threads_for(base->call, all.args.count, RANGE),
                       all.args.count, RANGE, fill_range, &all);
    return UM_OK;
}

#endif
