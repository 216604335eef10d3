/* Prepares a sort by whole keys in one pass, for matrices whose entries are *near* each other, as
 * in stencils and bands: each tile's keys lie in a few buckets, and each bucket's in a few tiles.
 *
 * A tile numbers its buckets, which with a key's place in its bucket makes a digit of 12 bits. Each
 * bucket then goes through its tiles in order, and leaves in their tables where each digit goes.
 * Atomics decide only those numbers and the order of a list that is then sorted. If a matrix turns
 * out otherwise the gate is opened, and the radix sort runs instead. */
#include "kernel/kernel.h"

#include "kernel/atomic.h"
#include "kernel/lanes.h"
#include "sparse/structure/gpu/kernels/step_entry.h"

enum { THREADS = UM_STEP_THREADS, RUN = UM_SORT_RUN, TILE = UM_SORT_TILE };
enum { DIGITS = 1 << UM_NEAR_DIGIT_BITS, OWN_DIGITS = DIGITS / THREADS, TOO_MANY = THREADS };

#define NO_BUCKET 0xffffffffu

/* The bucket's place in a hash set, or TOO_MANY. A stale read costs only an atomic. */
UM_INLINE uint32_t insert(UM_LDS uint32_t *set, uint32_t bucket) {
    uint32_t at = bucket * 0x9e3779b1u >> 24;
    if (set[at] == bucket)
        return at;
    UM_NO_UNROLL
    for (int probe = 0; probe < UM_NEAR_BUCKETS; probe++, at = (at + 1) % THREADS) {
        uint32_t held = set[at];
        if (held == NO_BUCKET)
            held = um_shared_atomic_swap_if(&set[at], NO_BUCKET, bucket);
        if (held == NO_BUCKET || held == bucket)
            return at;
    }
    return TOO_MANY;
}

/* Padding has the key after the last. Slots past the end repeat the last one. */
UM_INLINE void load_keys(const um_step_args *args, um_array all, int64_t live, int last,
                         uint32_t *keys) {
    const int64_t first = (int64_t)um_block() * TILE;
    const um_array tile = {all.at + first * all.bytes, all.bytes};
    const int live_slots = (int)(live < first ? 0 : um_lesser(live - first, TILE));
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        const int slot = um_min(um_thread() + j * THREADS, last);
        /* Keys fit the low word. */
        keys[j] = slot < live_slots ? *(UM_GLOBAL uint32_t *)(tile.at + slot * tile.bytes)
                                    : (uint32_t)args->index_count;
    }
}

/* Each digit's word of the table gets its first slot in the sorted tile, above its count. */
UM_INLINE void write_table(UM_LDS um_survey_shared *shared, uint32_t buckets,
                           UM_GLOBAL um_u32x4 *table, UM_GLOBAL int64_t *totals) {
    const int thread = um_thread(), number = thread * OWN_DIGITS / THREADS;
    um_u32x4 own[OWN_DIGITS / 4];
    uint32_t sum = 0, total;
    UM_UNROLL
    for (int i = 0; i < OWN_DIGITS / 4; i++)
        own[i] = ((UM_LDS um_u32x4 *)shared->counts)[thread * (OWN_DIGITS / 4) + i];
    UM_UNROLL
    for (int i = 0; i < OWN_DIGITS; i++) {
        const uint32_t count = own[i / 4].at[i % 4];
        own[i / 4].at[i % 4] = sum << 16 | count;
        sum += count;
    }
    const uint32_t before = um_block_prefix_sum(sum, THREADS, shared->scratch, &total);
    if (sum) /* a total fits its low word */
        um_atomic_add((UM_GLOBAL uint32_t *)&totals[shared->buckets[number]], sum);
    UM_UNROLL
    for (int i = 0; i < OWN_DIGITS; i++)
        own[i / 4].at[i % 4] += before << 16;
    UM_UNROLL
    for (int i = 0; i < OWN_DIGITS / 4; i++)
        if ((uint32_t)number < buckets)
            table[thread * (OWN_DIGITS / 4) + i] = own[i];
}

/* A block to a tile. The gate, `totals` and `lengths` start at 0. `lists` [bucket][UM_NEAR_TILES]
 * receives which rows of `tables` [tile][UM_NEAR_BUCKETS][THREADS] are each bucket's. */
UM_KERNEL(UM_STEP_THREADS, 5)
um_structure_survey(UM_BUFFER(uint8_t, pointers), UM_BUFFER(uint8_t, keys),
                    UM_BUFFER(uint16_t, digits), UM_BUFFER(uint32_t, tables),
                    UM_BUFFER(int64_t, totals), UM_BUFFER(uint32_t, lengths),
                    UM_BUFFER(uint32_t, lists), UM_BUFFER(uint32_t, gate), UM_ARGS(um_step_args)) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_array given_pointers = {UM_AT(pointers), args->from.pointers};
    const um_array given_keys = {UM_AT(keys), args->from.indices};
    UM_LDS um_survey_shared *shared = (UM_LDS um_survey_shared *)UM_GIVEN_SHARED;
    const int thread = um_thread();
    const int64_t tile = um_block();
    const int last = (int)um_lesser(args->count - tile * TILE, TILE) - 1;
    const um_u32x4 zeros = {{0, 0, 0, 0}};
    uint32_t own[RUN], buckets;
    shared->set[thread] = NO_BUCKET;
    UM_UNROLL
    for (int i = 0; i < OWN_DIGITS / 4; i++)
        ((UM_LDS um_u32x4 *)shared->counts)[thread + i * THREADS] = zeros;
    um_wait_for_inputs();
    const int64_t live = um_live_count(args, given_pointers);
    if (!thread)
        shared->is_far = um_atomic_or(UM_AT(gate), 0);
    um_barrier();
    if (shared->is_far)
        return;

    load_keys(args, given_keys, live, last, own);
    uint32_t at = 0;
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        at = at == TOO_MANY ? at : insert(shared->set, own[j] / THREADS);
        own[j] = at * THREADS + own[j] % THREADS;
    }
    um_barrier();
    const uint32_t bucket = shared->set[thread];
    const uint32_t number =
        um_block_prefix_sum(bucket != NO_BUCKET, THREADS, shared->scratch, &buckets);
    /* A probe that failed has passed as many other buckets as a tile may have. */
    if (at == TOO_MANY || (buckets > UM_NEAR_BUCKETS && !thread))
        shared->is_far = 1;
    shared->set[thread] = number;
    if (bucket != NO_BUCKET && number < UM_NEAR_BUCKETS)
        shared->buckets[number] = bucket;
    um_barrier();
    if (shared->is_far) {
        if (!thread)
            um_atomic_or(UM_AT(gate), 1);
        return;
    }

    const uint32_t rank = bucket != NO_BUCKET ? um_atomic_add(&UM_AT(lengths)[bucket], 1) : 0;
    UM_UNROLL
    for (int j = 0, slot = thread; j < RUN; j++, slot += THREADS) {
        const uint32_t digit = shared->set[own[j] / THREADS] * THREADS + own[j] % THREADS;
        UM_AT(digits)[tile * TILE + slot] = (uint16_t)(slot <= last ? digit : DIGITS - 1);
        if (slot <= last)
            um_shared_atomic_add(&shared->counts[digit], 1);
    }
    um_barrier();
    write_table(shared, buckets, (UM_GLOBAL um_u32x4 *)(UM_AT(tables) + tile * DIGITS),
                UM_AT(totals));
    if (rank >= UM_NEAR_TILES)
        um_atomic_or(UM_AT(gate), 1);
    else if (bucket != NO_BUCKET)
        UM_AT(lists)
    [(int64_t)bucket * UM_NEAR_TILES + rank] = (uint32_t)tile * UM_NEAR_BUCKETS + number;
}

/* A block takes a bucket at a time, and a thread a key. `totals` has been summed. Each word of the
 * tables becomes its digit's place in the result, less that in the sorted tile. */
UM_KERNEL(UM_STEP_THREADS, 8)
um_structure_place(UM_BUFFER(uint8_t, pointers), UM_BUFFER(uint32_t, tables),
                   UM_BUFFER(int64_t, totals), UM_BUFFER(uint32_t, lengths),
                   UM_BUFFER(uint32_t, lists), UM_BUFFER(uint32_t, gate), UM_ARGS(um_step_args)) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_array result = {UM_AT(pointers), args->to.pointers};
    UM_LDS um_place_shared *shared = (UM_LDS um_place_shared *)UM_GIVEN_SHARED;
    UM_GLOBAL uint32_t *own = UM_AT(tables) + um_thread();
    const int thread = um_thread();
    um_wait_for_inputs();
    const int buckets = *UM_AT(gate) ? 0 : (int)args->items;
    for (int bucket = um_block(); bucket < buckets; bucket += um_blocks()) {
        const int length = (int)UM_AT(lengths)[bucket];
        const uint32_t start = (uint32_t)UM_AT(totals)[bucket];
        if (thread < UM_NEAR_TILES)
            shared->listed[thread] = UM_AT(lists)[(int64_t)bucket * UM_NEAR_TILES + thread];
        um_barrier();
        uint32_t rank = 0, count = 0, total;
        const uint32_t row = shared->listed[thread % UM_NEAR_TILES];
        UM_NO_UNROLL
        for (int first = 0; first < length; first += 4) {
            UM_UNROLL
            for (int i = first; i < first + 4; i++) {
                const uint32_t other = shared->listed[um_min(i, length - 1)];
                const uint32_t word = own[(int64_t)other * THREADS];
                rank += i < length && other < row;
                count += i < length ? word & 0xffff : 0;
            }
        }
        if (thread < length)
            shared->sorted[rank] = row;
        uint32_t place = start + um_block_prefix_sum(count, THREADS, shared->scratch, &total);
        if ((int64_t)bucket * THREADS + thread <= args->index_count)
            um_put(result, (int64_t)bucket * THREADS + thread, place);
        UM_NO_UNROLL
        for (int i = 0; i < length; i++) {
            UM_GLOBAL uint32_t *word = own + (int64_t)shared->sorted[i] * THREADS;
            const uint32_t counted = *word;
            *word = place - (counted >> 16);
            place += counted & 0xffff;
        }
    }
}
