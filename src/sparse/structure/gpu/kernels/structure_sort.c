/* A pass of a stable radix sort, and the expansion of pointers. No block waits for another.
 *
 * One kernel counts the digits of each tile. After a prefix sum of those, a second sorts each
 * tile's slots by their digits, and then moves each array through shared memory in that order, so
 * that reads are whole lines and writes are runs.
 *
 * Slots past the live entries hold padding. It has the last digit, and so stays at the end. */
#include "kernel/kernel.h"

#include "sparse/structure/gpu/kernels/step_entry.h"
#include "sparse/structure/gpu/kernels/tile_move.h"

enum { LINE_BYTES = 128 };

/* How many of a tile's slots lie below `end`. */
UM_INLINE int slots_below(int64_t first, int64_t end) {
    return end < first ? 0 : (int)um_lesser(end - first, TILE);
}

/* Of the slots thread, thread + THREADS and so on. `keys` receives those of 4 bytes. */
UM_INLINE void load_digits(const um_step_args *args, um_array from, int64_t first, int live,
                           uint32_t *keys, uint32_t *digits) {
    const uint32_t mask = (1u << args->bits) - 1;
    const int left = live - um_thread();
    if (from.bytes == 4) {
        const UM_GLOBAL uint32_t *own = (UM_GLOBAL uint32_t *)from.at + first + um_thread();
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            keys[j] = j * THREADS < left ? own[j * THREADS] : ~0u;
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            digits[j] = keys[j] >> args->shift & mask;
    } else {
        const UM_GLOBAL uint64_t *own = (UM_GLOBAL uint64_t *)from.at + first + um_thread();
        UM_UNROLL
        for (int j = 0; j < RUN; j++) {
            const uint64_t key = j * THREADS < left ? own[j * THREADS] : ~(uint64_t)0;
            digits[j] = (uint32_t)(key >> args->shift) & mask;
        }
    }
}

/* A block counts a group of `stride` tiles. After the tiles' first lines, `places` [digit][group]
 * receives its counts. `to.pointers` [tile][digit] receives those of the group's earlier tiles,
 * less those of the tile's lower digits. */
UM_KERNEL(UM_STEP_THREADS, 6) um_structure_digits(UM_STEP_PARAMETERS) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    UM_LDS um_digits_shared *shared = (UM_LDS um_digits_shared *)UM_GIVEN_SHARED;
    const int digit = um_thread();
    const int64_t start = um_block() * args->stride;
    uint32_t earlier = 0;
    shared->counts[digit] = 0;
    um_barrier();
    um_wait_for_inputs();
    const int64_t live = um_live_count(args, arrays.from.pointers);
    const int64_t end =
        um_is_called_off(args, arrays.order) ? 0 : um_lesser(start + args->stride, args->items);
    for (int64_t tile = start; tile < end; tile++) {
        const int left = slots_below(tile * TILE, args->count) - um_thread();
        uint32_t digits[RUN], total;
        load_digits(args, arrays.from.indices, tile * TILE, slots_below(tile * TILE, live), digits,
                    digits);
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            if (j * THREADS < left)
                um_shared_atomic_add(&shared->counts[digits[j]], 1);
        um_barrier();
        const uint32_t count = shared->counts[digit];
        shared->counts[digit] = 0;
        const uint32_t lower = um_block_prefix_sum(count, THREADS, shared->scratch, &total);
        if (digit < 1 << args->bits)
            ((UM_GLOBAL uint32_t *)arrays.to.pointers.at)[(tile << args->bits) + digit] =
                earlier - lower;
        earlier += count;
    }
    if (digit < 1 << args->bits)
        arrays.places[args->items + 1 + (int64_t)digit * um_blocks() + um_block()] = earlier;
}

/* Only one move ahead: while a tile is sorted, the other blocks turn over the whole cache. */
UM_INLINE void prefetch(um_array array, int64_t first, int count) {
    UM_NO_UNROLL
    for (int at = um_thread() * LINE_BYTES; at < count * array.bytes; at += THREADS * LINE_BYTES)
        um_prefetch(array.at + first * array.bytes + at);
}

/* A block's tile, and with pointers, where its first line and the next tile's are. */
typedef struct {
    UM_LDS um_sort_tile_shared *shared;
    const UM_GLOBAL int64_t *lines;
    int64_t first;
    int live;
    bool narrow; /* lines and indices have 4 bytes, values at most 8, and one window will do */
    bool near;   /* its indices are the digits of structure_near.c, and are not moved */
} tile_place;

UM_INLINE void sort_tile(const um_step_args *args, const um_step_arrays *arrays, tile_place tile,
                         uint32_t *keys, tile_routes *routes) {
    UM_LDS um_sort_tile_shared *shared = tile.shared;
    const um_list from = arrays->from;
    const int thread = um_thread(), length = slots_below(tile.first, args->count);
    uint32_t digits[RUN];
    const UM_GLOBAL int32_t *table =
        (UM_GLOBAL int32_t *)arrays->to.pointers.at + ((int64_t)um_block() << args->bits);
    if (tile.near) {
        UM_UNROLL
        for (int j = 0; j < RUN; j++)
            digits[j] = ((UM_GLOBAL uint16_t *)from.indices.at + tile.first + thread)[j * THREADS];
    } else {
        load_digits(args, from.indices, tile.first, tile.live, keys, digits);
    }
    if (!tile.near && thread < 1 << args->bits) {
        const uint32_t stride = (uint32_t)args->stride;
        const uint32_t groups = ((uint32_t)um_blocks() + stride - 1) / stride;
        shared->offsets[thread] =
            arrays->places[args->items + 1 + thread * groups + (uint32_t)um_block() / stride] -
            args->window + table[thread];
    }
    UM_UNROLL
    for (int j = 0, slot = thread; j < RUN; j++, slot += THREADS)
        shared->tile.ranking.tags[slot] = digits[j] << DIGIT_SHIFT | 4 * (uint32_t)slot;
    um_barrier();

    int bit = 0;
    UM_NO_UNROLL
    do
        sort_tags(shared, DIGIT_SHIFT + bit);
    while ((bit += 4) < args->bits);
    if (from.pointers.bytes)
        prefetch(from.pointers, tile.lines[0], slots_below(tile.lines[0], tile.lines[1] + 1));
    else
        prefetch(from.lines, tile.first, tile.live);
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        /* Slots past the end write the last one again, so that no store needs a test. */
        const int slot = um_min(thread + j * THREADS, length - 1);
        const uint32_t tag = shared->tile.ranking.tags[slot];
        const int64_t place = slot + (tile.near ? table[tag >> DIGIT_SHIFT & 0xfff]
                                                : shared->offsets[tag >> DIGIT_SHIFT & 255]);
        routes->sources[j / 2] = j % 2 ? routes->sources[j / 2] | tag << 16 : tag & 0xffff;
        routes->places[j] = tile.narrow || um_is_below(place, UM_SORT_WINDOW) ? (int)place : -1;
    }
}

/* The moves are of indices, lines, and one or two parts of values. */
UM_INLINE tile_words moved_words(um_list list, int move, int64_t first, bool narrow) {
    if (move < 2)
        return words_of(move ? list.lines : list.indices, first, 0, false);
    return words_of(list.values, first, move - 2, !narrow);
}

UM_INLINE void move_array(const um_step_args *args, const um_step_arrays *arrays, tile_place tile,
                          const tile_routes *routes, int move) {
    const tile_words target =
        moved_words(arrays->to, move, tile.narrow ? 0 : args->window, tile.narrow);
    const bool wide = target.bytes == 8;
    if (move == 1)
        prefetch(arrays->from.values, tile.first, tile.live);
    um_barrier();
    if (move == 1 && arrays->from.pointers.bytes)
        stage_lines(tile.shared, wide, arrays->from.pointers, tile.lines, tile.first, tile.live);
    else
        stage(tile.shared, wide, moved_words(arrays->from, move, tile.first, tile.narrow),
              tile.first, tile.live, move < 2 ? -1 : 0);
    um_barrier();
    if (wide)
        emit_as(tile.shared, routes, target, 8, !tile.narrow);
    else
        emit_as(tile.shared, routes, target, 4, !tile.narrow);
}

/* The first move, of narrow keys that stayed in registers. */
UM_INLINE void move_keys(UM_LDS um_sort_tile_shared *shared, const uint32_t *keys,
                         const tile_routes *routes, um_array to) {
    um_barrier();
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        put_staged(shared, false, um_thread() + j * THREADS, keys[j]);
    um_barrier();
    emit_as(shared, routes, words_of(to, 0, 0, false), 4, false);
}

/* `places` and `to.pointers` are those of um_structure_digits, summed. */
UM_INLINE void scatter(const um_step_args *args, um_step_arrays arrays, UM_LDS uint8_t *shared,
                       bool narrow, bool near) {
    if (narrow)
        arrays.from.lines.bytes = arrays.from.indices.bytes = arrays.to.lines.bytes =
            arrays.to.indices.bytes = 4;
    um_wait_for_inputs();
    if (um_is_called_off(args, arrays.order))
        return;
    const int64_t first = (int64_t)um_block() * TILE;
    const tile_place tile = {(UM_LDS um_sort_tile_shared *)shared,
                             arrays.places + um_block(),
                             first,
                             slots_below(first, um_live_count(args, arrays.from.pointers)),
                             narrow,
                             near};
    tile_routes routes;
    uint32_t keys[RUN];
    sort_tile(args, &arrays, tile, keys, &routes);
    if (narrow) {
        if (!near)
            move_keys(tile.shared, keys, &routes, arrays.to.indices);
        move_array(args, &arrays, tile, &routes, 1);
        if (arrays.to.values.bytes)
            move_array(args, &arrays, tile, &routes, 2);
        return;
    }
    int move = near;
    UM_NO_UNROLL
    do
        move_array(args, &arrays, tile, &routes, move);
    while (++move < 2 + (arrays.to.values.bytes + 7) / 8);
}

UM_KERNEL(UM_STEP_THREADS, 3) um_structure_scatter(UM_STEP_PARAMETERS) {
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    scatter(UM_GIVEN_ARGS, arrays, UM_GIVEN_SHARED, false,
            UM_GIVEN_ARGS->bits == UM_NEAR_DIGIT_BITS);
}

#if UM_COPIES_BARRIERS
UM_KERNEL(UM_STEP_THREADS, 4) um_structure_scatter_narrow(UM_STEP_PARAMETERS) {
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    scatter(UM_GIVEN_ARGS, arrays, UM_GIVEN_SHARED, true, false);
}

UM_KERNEL(UM_STEP_THREADS, 4) um_structure_scatter_near(UM_STEP_PARAMETERS) {
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    scatter(UM_GIVEN_ARGS, arrays, UM_GIVEN_SHARED, true, true);
}
#endif

/* `places` has the first line of each tile. */
UM_KERNEL(UM_STEP_THREADS, 4) um_structure_expand(UM_STEP_PARAMETERS) {
    const um_step_args *args = UM_GIVEN_ARGS;
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    UM_LDS um_sort_tile_shared *shared = (UM_LDS um_sort_tile_shared *)UM_GIVEN_SHARED;
    const int64_t first = (int64_t)um_block() * TILE;
    um_wait_for_inputs();
    stage_lines(shared, true, arrays.from.pointers, arrays.places + um_block(), first,
                slots_below(first, um_live_count(args, arrays.from.pointers)));
    um_barrier();
    for (int slot = um_thread(); slot < TILE && first + slot < args->count; slot += THREADS)
        um_put(arrays.to.lines, first + slot, shared->tile.staged[slot]);
}
