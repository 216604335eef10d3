/* A stable sort of a tile's *tags* in shared memory. It ranks a nibble at a time, by counters in
 * registers, which needs no votes and so serves every width of wave. */
#ifndef UM_SPARSE_STRUCTURE_TILE_RANK_H
#define UM_SPARSE_STRUCTURE_TILE_RANK_H

#include "kernel/lanes.h"
#include "sparse/structure/gpu/kernels/structure_args.h"

enum { THREADS = UM_STEP_THREADS, RUN = UM_SORT_RUN, TILE = UM_SORT_TILE };
/* A tag holds four times a slot, then a digit, then while it is ranked its rank in its thread. */
enum { DIGIT_SHIFT = 16, RANK_SHIFT = 28 };

/* A thread's 8 words of counts, each for nibbles k and k + 8, are words k * THREADS + thread of the
 * list that is summed. Each thread sums 8 neighbours of that list, which lie in two halves so that
 * neither way of reading it meets a bank twice. */
UM_INLINE UM_LDS uint32_t *own_counts(UM_LDS um_sort_tile_shared *shared) {
    const int thread = um_thread();
    return shared->tile.ranking.counts + (thread >> 2 & 1) * UM_RAKE_WORDS + (thread >> 3) * 4 +
           (thread & 3);
}

UM_INLINE void sum_counts(UM_LDS um_sort_tile_shared *shared) {
    UM_LDS um_u32x4 *low = (UM_LDS um_u32x4 *)shared->tile.ranking.counts + um_thread();
    UM_LDS um_u32x4 *high = low + UM_RAKE_WORDS / 4;
    um_u32x4 halves[2] = {*low, *high};
    uint32_t sum = 0, total;
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        const uint32_t count = halves[i / 4].at[i % 4];
        halves[i / 4].at[i % 4] = sum;
        sum += count;
    }
    uint32_t before = um_block_prefix_sum(sum, THREADS, shared->tile.ranking.scratch, &total);
    before += total << 16; /* nibbles from 8 on follow all the others */
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        halves[i / 4].at[i % 4] += before;
    *low = halves[0];
    *high = halves[1];
}

/* Sorts the tags by the nibble at `shift`. */
UM_INLINE void sort_tags(UM_LDS um_sort_tile_shared *shared, int shift) {
    UM_LDS uint32_t *tags = shared->tile.ranking.tags, *counts = own_counts(shared);
    uint32_t own[RUN], places[RUN];
    uint64_t tally = 0;
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        const uint32_t tag = tags[um_thread() * RUN + j], place = tag >> (shift - 2) & 60;
        own[j] = (tag & ((1u << RANK_SHIFT) - 1)) | (uint32_t)(tally >> place) << RANK_SHIFT;
        tally += (uint64_t)1 << place;
        own[j] = (uint32_t)um_keep((int)own[j]); /* or every tally would be kept instead */
    }
    const uint32_t low = (uint32_t)tally, high = (uint32_t)(tally >> 32);
    const uint32_t pairs[2] = {(low & 0xffff) | high << 16, low >> 16 | (high & 0xffff0000u)};
    UM_UNROLL
    for (int k = 0; k < 8; k++)
        counts[k * THREADS / 2] = pairs[k / 4] >> k % 4 * 4 & 0x000f000f;
    um_barrier();
    sum_counts(shared);
    um_barrier();
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        /* In bytes, 512 times the nibble's low bits, and twice its top bit. */
        const uint32_t at = (own[j] >> (shift - 2) & 60) * 0x801 >> 4 & 0xe02;
        places[j] = *(UM_LDS uint16_t *)((UM_LDS uint8_t *)counts + at) + (own[j] >> RANK_SHIFT);
    }
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        tags[places[j]] = own[j];
    um_barrier();
}

#endif
