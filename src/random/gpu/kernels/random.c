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

UM_INLINE um_f32x4 four_normals(const um_random_args *args, um_block4x32 draws) {
    const float offset = um_bits_f32((uint32_t)args->offset),
                scale = um_bits_f32((uint32_t)args->scale);
    um_f32x4 values;
    bool any_in_tails = false;
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        const float q = um_normal_chance(draws.word[i]);
        const float factor = um_with_sign_of(um_fma(-q, scale, scale), draws.word[i]);
        values.at[i] = um_fma(um_normal_middle_ratio(q), factor, offset);
        any_in_tails |= um_normal_in_tails(draws.word[i]);
    }
    if (any_in_tails) {
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            if (um_normal_in_tails(draws.word[i]))
                values.at[i] = um_scaled(args, um_normal_tails(draws.word[i]));
    }
    return values;
}

/* `kind` is a constant. A Bernoulli draw is 0 or 1. */
UM_INLINE um_f32x4 four_values(const um_random_args *args, int kind, int dtype,
                               um_block4x32 draws) {
    if (kind == UM_KERNEL_NORMAL)
        return four_normals(args, draws);
    um_f32x4 values;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        values.at[i] =
            kind == UM_KERNEL_BERNOULLI
                ? um_bits_f32(draws.word[i] < args->threshold)
                : um_scaled(args, um_uniform(um_fraction_of(dtype, false), draws.word[i]));
    return values;
}

UM_INLINE void store_four(UM_GLOBAL uint8_t *out, int kind, int dtype, int64_t place,
                          um_f32x4 values) {
    uint32_t bytes = 0;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        bytes |= um_f32_bits(values.at[i]) << 8 * i;
    if (kind == UM_KERNEL_BERNOULLI)
        ((UM_GLOBAL uint32_t *)out)[place] = bytes;
    else
        um_store4(out, dtype, place * 4, values);
}

/* All the words of 4x32: each block of Philox is one store. */
UM_INLINE void fill_by_fours(const um_random_args *args, int kind, int dtype, um_stream stream,
                             UM_GLOBAL uint8_t *out) {
    enum { SPAN = UM_RANDOM_THREADS * UM_RANDOM_RUN };
    /* Normals are bound by latency, so they gain from more waves and less code. */
    const int stride = kind == UM_KERNEL_NORMAL ? 2 * UM_RANDOM_THREADS : SPAN;
    const int lead = (int)(stream.position & 3);
    const int64_t first = (int64_t)um_block() * SPAN + um_thread();
    const uint64_t counter = stream.counter[0] + (stream.position >> 2) + (uint64_t)first;
    if (!lead && ((int64_t)um_block() + 1) * SPAN * 4 <= args->count) {
        UM_NO_UNROLL
        for (int start = 0; start < SPAN; start += stride) {
            UM_UNROLL
            for (int i = 0; i < stride; i += UM_RANDOM_THREADS) {
                const um_block4x32 draws = um_block_4x32(&stream, counter + (uint64_t)(start + i));
                store_four(out, kind, dtype, first + (start + i),
                           four_values(args, kind, dtype, draws));
            }
        }
        return;
    }
    UM_NO_UNROLL
    for (int i = 0; i < SPAN && (first + i) * 4 - lead < args->count; i += UM_RANDOM_THREADS) {
        const um_f32x4 values =
            four_values(args, kind, dtype, um_block_4x32(&stream, counter + (uint64_t)i));
        UM_UNROLL
        for (int j = 0; j < 4; j++) {
            const int64_t index = (first + i) * 4 - lead + j;
            if (index < 0 || index >= args->count)
                continue;
            if (kind == UM_KERNEL_BERNOULLI)
                out[index] = (uint8_t)um_f32_bits(values.at[j]);
            else
                um_store(out, dtype, index, values.at[j]);
        }
    }
}

#define FOURS(name, kind, dtype)                                                                   \
    UM_KERNEL(UM_RANDOM_THREADS,                                                                   \
              (kind) == UM_KERNEL_NORMAL && UM_TARGET == UM_TARGET_SM90 ? 8 : 4)                   \
    name(RANDOM_PARAMETERS) {                                                                      \
        const um_random_args *args = UM_GIVEN_ARGS;                                                \
        fill_by_fours(args, kind, dtype, um_stream_now(args->stream, UM_AT(key), UM_AT(position)), \
                      UM_AT(out));                                                                 \
    }
FOURS(um_random_uniform_f32, UM_KERNEL_UNIFORM, UM_KERNEL_F32)
FOURS(um_random_uniform_f16, UM_KERNEL_UNIFORM, UM_KERNEL_F16)
FOURS(um_random_uniform_bf16, UM_KERNEL_UNIFORM, UM_KERNEL_BF16)
FOURS(um_random_normal_f32, UM_KERNEL_NORMAL, UM_KERNEL_F32)
FOURS(um_random_normal_f16, UM_KERNEL_NORMAL, UM_KERNEL_F16)
FOURS(um_random_normal_bf16, UM_KERNEL_NORMAL, UM_KERNEL_BF16)
FOURS(um_random_bernoulli, UM_KERNEL_BERNOULLI, 0)
