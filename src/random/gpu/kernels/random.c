/* Random numbers of every dtype but f64. */
#include "kernel/floats.h"
#include "random/gpu/kernels/draws.h"
#include "random/values.h"

#define RANDOM_PARAMETERS                                                                          \
    UM_BUFFER(uint8_t, out), UM_BUFFER(const uint32_t, key), UM_BUFFER(const uint32_t, position),  \
        UM_ARGS(um_random_args)

UM_KERNEL(UM_RANDOM_THREADS, 2) um_random_any(RANDOM_PARAMETERS) {
    const um_random_args *args = UM_GIVEN_ARGS;
    UM_LDS uint32_t *words = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const um_rounds all = um_rounds_for(args, UM_AT(key), UM_AT(position));
    UM_NO_UNROLL
    for (int64_t round = um_block(); round < all.rounds; round += um_blocks()) {
        const int64_t first = um_make_round(&all, round, words);
        UM_NO_UNROLL
        for (int i = um_thread(); i < UM_RANDOM_THREADS << all.shift; i += UM_RANDOM_THREADS) {
            const int64_t index = first + i;
            const uint64_t draw = um_draw_at(&all, words, i);
            if (index < 0 || index >= args->count)
                continue;
            if (um_makes_floats(args))
                um_store(UM_AT(out), args->dtype, index, um_random_float(args, (uint32_t)draw));
            else
                um_store_integer(UM_AT(out), args->element_bytes, index,
                                 um_random_integer(args, draw, all.first_draw + (uint64_t)index));
        }
    }
}

UM_INLINE um_f32x4 four_values(const um_random_args *args, bool normal, um_block4x32 draws) {
    um_f32x4 values;
    bool any_in_tails = false;
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        values.at[i] = normal ? um_normal_middle(draws.word[i])
                              : um_uniform(um_fraction_of(UM_KERNEL_F32, false), draws.word[i]);
        any_in_tails |= normal && um_normal_in_tails(draws.word[i]);
    }
    if (any_in_tails) {
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            if (um_normal_in_tails(draws.word[i]))
                values.at[i] = um_normal_tails(draws.word[i]);
    }
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        values.at[i] = um_scaled(args, values.at[i]);
    return values;
}

/* All the words of 4x32, as f32: each block of Philox is one wide store. */
UM_INLINE void fill_by_fours(const um_random_args *args, bool normal, um_stream stream,
                             UM_GLOBAL float *out) {
    enum { SPAN = UM_RANDOM_THREADS * UM_RANDOM_RUN };
    const int lead = (int)(stream.position & 3);
    const int64_t first = (int64_t)um_block() * SPAN + um_thread();
    const uint64_t counter = stream.counter[0] + (stream.position >> 2) + (uint64_t)first;
    if (!lead && ((int64_t)um_block() + 1) * SPAN * 4 <= args->count) {
        UM_UNROLL
        for (int i = 0; i < SPAN; i += UM_RANDOM_THREADS)
            ((UM_GLOBAL um_f32x4 *)out)[first + i] =
                four_values(args, normal, um_block_4x32(&stream, counter + (uint64_t)i));
        return;
    }
    UM_NO_UNROLL
    for (int i = 0; i < SPAN && (first + i) * 4 - lead < args->count; i += UM_RANDOM_THREADS) {
        const um_f32x4 values =
            four_values(args, normal, um_block_4x32(&stream, counter + (uint64_t)i));
        UM_UNROLL
        for (int j = 0; j < 4; j++) {
            const int64_t index = (first + i) * 4 - lead + j;
            if (index >= 0 && index < args->count)
                out[index] = values.at[j];
        }
    }
}

UM_KERNEL(UM_RANDOM_THREADS, 4) um_random_uniform_f32(RANDOM_PARAMETERS) {
    const um_random_args *args = UM_GIVEN_ARGS;
    fill_by_fours(args, false, um_stream_now(args->stream, UM_AT(key), UM_AT(position)),
                  (UM_GLOBAL float *)UM_AT(out));
}

UM_KERNEL(UM_RANDOM_THREADS, 4) um_random_normal_f32(RANDOM_PARAMETERS) {
    const um_random_args *args = UM_GIVEN_ARGS;
    fill_by_fours(args, true, um_stream_now(args->stream, UM_AT(key), UM_AT(position)),
                  (UM_GLOBAL float *)UM_AT(out));
}
