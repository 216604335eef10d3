/* A pass of a stable radix sort, and the expansion of pointers. No block waits for another.
 *
 * One kernel counts the digits of each tile. After a prefix sum of those, a second sorts each tile's
 * *tags* (a digit and a slot) in shared memory, and then moves each array through shared memory in
 * that order, so that reads are whole lines and writes are runs. Tags are ranked a nibble at a time,
 * by counters in registers, which needs no votes and so serves every width of wave.
 *
 * Slots past the live entries hold padding. It has the last digit, and so stays at the end. */
#include "kernel/kernel.h"

#include "kernel/atomic.h"
#include "kernel/lanes.h"
#include "sparse/structure/gpu/kernels/step_entry.h"

enum { THREADS = UM_STEP_THREADS, RUN = UM_SORT_RUN, TILE = UM_SORT_TILE };
/* A tag holds a slot, then a digit, then while it is ranked its rank in its thread. */
enum { DIGIT_SHIFT = 16, RANK_SHIFT = 28, LINE_BYTES = 128 };

/* How many of a tile's slots lie below `end`. */
UM_INLINE int slots_below(int64_t first, int64_t end) {
    return end < first ? 0 : (int)um_lesser(end - first, TILE);
}

/* Of the slots thread, thread + THREADS and so on. */
UM_INLINE void load_digits(const um_step_args *args, um_array keys, int64_t first, int live,
                           uint32_t *digits) {
    const uint32_t mask = (1u << args->bits) - 1;
    const int left = live - um_thread();
    if (keys.bytes == 4) {
        const UM_GLOBAL uint32_t *own = (UM_GLOBAL uint32_t *)keys.at + first + um_thread();
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            digits[j] = j * THREADS < left ? own[j * THREADS] : ~0u;
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            digits[j] = digits[j] >> args->shift & mask;
    } else {
        const UM_GLOBAL uint64_t *own = (UM_GLOBAL uint64_t *)keys.at + first + um_thread();
        UM_UNROLL
        for (int j = 0; j < RUN; j++) {
            const uint64_t key = j * THREADS < left ? own[j * THREADS] : ~(uint64_t)0;
            digits[j] = (uint32_t)(key >> args->shift) & mask;
        }
    }
}

/* A block counts a group of `stride` tiles. `places` [digit][group] receives its counts, and
 * `order` [tile][digit] those of the group's earlier tiles, less those of the tile's lower digits.
 */
UM_KERNEL(UM_STEP_THREADS, 6) um_structure_digits(UM_STEP_PARAMETERS) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    UM_LDS um_digits_shared *shared = (UM_LDS um_digits_shared *)UM_GIVEN_SHARED;
    const int digit = um_thread();
    const int64_t start = um_block() * args->stride;
    const int64_t end = um_lesser(start + args->stride, args->items);
    uint32_t earlier = 0;
    shared->counts[digit] = 0;
    um_barrier();
    um_wait_for_inputs();
    const int64_t live = um_live_count(args, arrays.from.pointers);
    for (int64_t tile = start; tile < end; tile++) {
        const int left = slots_below(tile * TILE, args->count) - um_thread();
        uint32_t digits[RUN], total;
        load_digits(args, arrays.from.indices, tile * TILE, slots_below(tile * TILE, live), digits);
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            if (j * THREADS < left)
                um_shared_atomic_add(&shared->counts[digits[j]], 1);
        um_barrier();
        const uint32_t count = shared->counts[digit];
        shared->counts[digit] = 0;
        const uint32_t lower = um_block_prefix_sum(count, THREADS, shared->scratch, &total);
        if (digit < 1 << args->bits)
            ((UM_GLOBAL uint32_t *)arrays.order.at)[(tile << args->bits) + digit] = earlier - lower;
        earlier += count;
    }
    if (digit < 1 << args->bits)
        arrays.places[(int64_t)digit * um_blocks() + um_block()] = earlier;
}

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
    uint32_t own[RUN];
    uint64_t tally = 0;
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        const uint32_t tag = tags[um_thread() * RUN + j], place = tag >> (shift - 2) & 60;
        own[j] = (tag & ((1u << RANK_SHIFT) - 1)) | (uint32_t)(tally >> place) << RANK_SHIFT;
        tally += (uint64_t)1 << place;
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
        const uint32_t nibble = own[j] >> shift;
        const uint32_t start = counts[(nibble & 7) * (THREADS / 2)] >> (nibble & 8) * 2 & 0xffff;
        tags[start + (own[j] >> RANK_SHIFT)] = own[j];
    }
    um_barrier();
}

UM_INLINE void put_staged(UM_LDS int64_t *staged, bool wide, int slot, int64_t item) {
    if (wide)
        staged[slot] = item;
    else
        ((UM_LDS int32_t *)staged)[slot] = (int32_t)item;
}

/* `lines` has the first line of this tile and of the next. */
UM_INLINE void stage_lines(UM_LDS int64_t *staged, bool wide, um_array pointers, int64_t line_count,
                           const UM_GLOBAL int64_t *lines, int64_t first) {
    const int slot = um_thread() * RUN;
    const int64_t line = um_first_above(pointers, lines[0] + 1, lines[1] + 1, first + slot) - 1;
    um_cursor cursor = um_cursor_new(pointers, line, lines[1]);
    UM_NO_UNROLL
    for (int j = slot; j < slot + RUN; j++)
        put_staged(staged, wide, j, um_cursor_line(&cursor, pointers, line_count, first + j));
}

/* Words of 4 or 8 bytes, `spacing` words apart. Without words it stages positions. */
typedef struct {
    UM_GLOBAL uint8_t *at;
    int bytes, spacing;
} words;

/* Part 0 or 1 of an array, from an element on. Only one of 16-byte elements has a part 1. */
UM_INLINE words words_of(um_array array, int64_t first, int part) {
    const words found = {array.at + first * array.bytes + 8 * part, um_min(array.bytes, 8),
                         array.bytes == 16 ? 2 : 1};
    return found;
}

UM_INLINE void stage_as(UM_LDS int64_t *staged, bool wide, words from, int bytes, int spacing,
                        int64_t first, int live, int padding) {
    const um_array own = {from.at + um_thread() * bytes * spacing, bytes};
    const int left = live - um_thread();
    int64_t items[RUN];
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        items[j] = j * THREADS >= left ? padding
                   : bytes             ? um_get(own, j * THREADS * spacing)
                                       : first + um_thread() + j * THREADS;
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        put_staged(staged, wide, um_thread() + j * THREADS, items[j]);
}

/* The usual widths are constants, so that all of a thread's loads are on their way at once. */
UM_INLINE void stage(UM_LDS int64_t *staged, bool wide, words from, int64_t first, int live,
                     int padding) {
    if (from.bytes == 4 && !wide)
        stage_as(staged, false, from, 4, 1, first, live, padding);
    else if (from.bytes == 8 && wide)
        stage_as(staged, true, from, 8, from.spacing, first, live, padding);
    else if (from.bytes == 8)
        stage_as(staged, false, from, 8, 1, first, live, padding);
    else if (from.bytes == 4)
        stage_as(staged, true, from, 4, 1, first, live, padding);
    else
        stage_as(staged, wide, from, 0, 1, first, live, padding);
}

UM_INLINE void emit_as(UM_LDS um_sort_tile_shared *shared, const uint32_t *tags, words to, int bytes,
                       int spacing, int length) {
    const um_array own = {to.at + um_thread() * bytes * spacing, bytes};
    const int left = length - um_thread();
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        const uint32_t tag = (uint32_t)um_keep((int)tags[j]), slot = tag & 0xffff;
        const int64_t offset = shared->offsets[tag >> DIGIT_SHIFT & 255];
        const int64_t item =
            bytes == 8 ? shared->tile.staged[slot] : ((UM_LDS int32_t *)shared->tile.staged)[slot];
        if (j * THREADS < left)
            um_put(own, (offset + j * THREADS) * spacing, item);
    }
}

UM_INLINE void prefetch(um_array array, int64_t first, int count) {
    for (int at = um_thread() * LINE_BYTES; at < count * array.bytes; at += THREADS * LINE_BYTES)
        um_prefetch(array.at + first * array.bytes + at);
}

/* `order` and `places` are those of um_structure_digits, summed. With pointers, `to.pointers` has
 * the first line of each tile. */
UM_KERNEL(UM_STEP_THREADS, 4) um_structure_scatter(UM_STEP_PARAMETERS) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    const um_list from = arrays.from, to = arrays.to;
    UM_LDS um_sort_tile_shared *shared = (UM_LDS um_sort_tile_shared *)UM_GIVEN_SHARED;
    const UM_GLOBAL int64_t *lines = (UM_GLOBAL int64_t *)to.pointers.at;
    const int thread = um_thread(), tile = um_block();
    const int64_t first = (int64_t)tile * TILE;
    const int length = slots_below(first, args->count);
    uint32_t tags[RUN];
    um_wait_for_inputs();
    const int live = slots_below(first, um_live_count(args, from.pointers));
    load_digits(args, from.indices, first, live, tags);
    if (thread < 1 << args->bits) {
        const uint32_t stride = (uint32_t)args->stride;
        const uint32_t groups = ((uint32_t)um_blocks() + stride - 1) / stride;
        shared->offsets[thread] =
            arrays.places[thread * groups + (uint32_t)tile / stride] +
            ((UM_GLOBAL int32_t *)arrays.order.at)[((int64_t)tile << args->bits) + thread];
    }
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        shared->tile.ranking.tags[thread + j * THREADS] =
            tags[j] << DIGIT_SHIFT | (uint32_t)(thread + j * THREADS);
    prefetch(from.values, first, live);
    if (from.pointers.bytes)
        prefetch(from.pointers, lines[tile], slots_below(lines[tile], lines[tile + 1] + 1));
    else
        prefetch(from.lines, first, live);
    um_barrier();

    UM_NO_UNROLL
    for (int bit = 0; bit < args->bits; bit += 4)
        sort_tags(shared, DIGIT_SHIFT + bit);
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        tags[j] = shared->tile.ranking.tags[thread + j * THREADS];

    UM_NO_UNROLL
    for (int move = 0; move < 2 + (to.values.bytes + 7) / 8; move++) {
        const int part = move == 3;
        const words source = words_of(move == 0   ? from.indices
                                      : move == 1 ? from.lines
                                                  : from.values,
                                      first, part);
        const words target =
            words_of(move == 0 ? to.indices : move == 1 ? to.lines : to.values, 0, part);
        const bool wide = target.bytes == 8;
        um_barrier();
        if (move == 1 && from.pointers.bytes)
            stage_lines(shared->tile.staged, wide, from.pointers, args->line_count, lines + tile,
                        first);
        else
            stage(shared->tile.staged, wide, source, first, live, move < 2 ? -1 : 0);
        um_barrier();
        if (wide)
            emit_as(shared, tags, target, 8, target.spacing, length);
        else
            emit_as(shared, tags, target, 4, 1, length);
    }
}

/* `places` has the first line of each tile. */
UM_KERNEL(UM_STEP_THREADS, 4) um_structure_expand(UM_STEP_PARAMETERS) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    UM_LDS int64_t *staged = (UM_LDS int64_t *)UM_GIVEN_SHARED;
    const int64_t first = (int64_t)um_block() * TILE;
    um_wait_for_inputs();
    stage_lines(staged, true, arrays.from.pointers, args->line_count, arrays.places + um_block(),
                first);
    um_barrier();
    for (int slot = um_thread(); slot < slots_below(first, args->count); slot += THREADS)
        um_put(arrays.to.lines, first + slot, staged[slot]);
}
