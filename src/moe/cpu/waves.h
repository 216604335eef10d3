/* Products over experts. The pairs are sorted by expert and taken in waves of bounded size, so that
 * what lies between two products need be kept for one wave only. All the experts of a wave are
 * shared among the threads at once, by their cost.
 *
 * One multiplier serves the whole call, and gives a pair the same bits in any company. So results
 * depend neither on the threads nor on where other tokens were sent. */
#ifndef UM_MOE_CPU_WAVES_H
#define UM_MOE_CPU_WAVES_H

#include "linear/cpu/multipliers.h"
#include "moe/job.h"

/* Hands out the workspace. With no base it only counts. */
typedef struct {
    char *base;
    int64_t bytes;
} um_arena;

UM_INLINE void *um_arena_take(um_arena *arena, int64_t bytes) {
    void *start = arena->base ? arena->base + arena->bytes : NULL;
    arena->bytes += um_round_up(bytes, 64);
    return start;
}

/* Pairs [first, first + count) of a wave, which have one expert. */
typedef struct {
    int32_t expert, first, count;
    int32_t first_tile; /* a tile is the tokens that the multiplier arranges at once */
} um_share;

enum { UM_MOST_SHARES = 128 };

typedef struct {
    const um_job *job;
    const um_routing *routing;
    int64_t most_pairs; /* in a wave, with the padding of its tiles */
    int32_t *ends;      /* of each expert's run of the sorted pairs */
    int32_t *all_pairs, *all_tokens;
    char *arranged, *sums;
    int64_t expert, done; /* where the next wave starts */

    const int32_t *pairs, *tokens; /* of this wave */
    int64_t count, tiles, share_count;
    um_share shares[UM_MOST_SHARES];
} um_waves;

/* What is known of a product while planning; m is the mean number of tokens to an expert. */
um_cpu_product um_expert_product(const um_job *job, const um_routing *routing,
                                 const um_expert_weights *weights, int32_t dtype, bool backward);

/* Takes room for waves of any of these products, with the job's variant as the multiplier. */
void um_waves_reserve(um_waves *waves, const um_job *job, const um_routing *routing,
                      const um_cpu_product *products, int count, um_arena *arena);
/* Leaves out the pairs that have no expert. */
void um_waves_sort(um_waves *waves);
bool um_next_wave(um_waves *waves);

/* Token i of `product` is the wave's pair i, and its bias is that of all the experts. */
void um_wave_multiply(const um_waves *waves, const um_cpu_product *product);

#endif
