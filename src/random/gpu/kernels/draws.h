/* The draws of any generator, passed through shared memory so that neighbours store neighbours. */
#ifndef UM_RANDOM_GPU_DRAWS_H
#define UM_RANDOM_GPU_DRAWS_H

#include "kernel/kernel.h"

#include "random/stream.h"

/* A round is a block of Philox for each thread. */
typedef struct {
    um_stream stream;
    uint64_t first_draw;
    int wide, shift, lead;
    int64_t rounds;
} um_rounds;

UM_INLINE um_rounds um_rounds_for(const um_random_args *args, const UM_GLOBAL uint32_t *key,
                                  const UM_GLOBAL uint32_t *position) {
    um_rounds all;
    all.stream = um_stream_now(args->stream, key, position);
    all.wide = args->wide;
    all.first_draw = um_first_draw(&all.stream, all.wide);
    all.shift = um_draws_shift(&all.stream, all.wide);
    all.lead = (int)(all.first_draw & ((1u << all.shift) - 1));
    all.rounds = ((all.lead + args->count - 1) >> all.shift) / UM_RANDOM_THREADS + 1;
    return all;
}

/* The whole block calls it. Returns the element that the first draw in `words` belongs to. */
UM_INLINE int64_t um_make_round(const um_rounds *all, int64_t round, UM_LDS uint32_t *words) {
    const int64_t first = round * UM_RANDOM_THREADS;
    const int count = 1 << (all->shift + all->wide);
    const um_block4x64 pairs = um_stream_block(
        &all->stream, all->wide, (all->first_draw >> all->shift) + (uint64_t)(first + um_thread()));
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < UM_BLOCK_WORDS; i++)
        if (i < count)
            words[um_thread() * count + i] = (uint32_t)(pairs.word[i / 2] >> 32 * (i % 2));
    um_barrier();
    return (first << all->shift) - all->lead;
}

UM_INLINE uint64_t um_draw_at(const um_rounds *all, const UM_LDS uint32_t *words, int place) {
    return all->wide ? um_join_words(words[2 * place], words[2 * place + 1]) : words[place];
}

#endif
