/* Moves a tile of an array through shared memory: *staged* in its own order, and *emitted* in
 * another. A thread has slots thread, thread + THREADS and so on. */
#ifndef UM_SPARSE_STRUCTURE_TILE_MOVE_H
#define UM_SPARSE_STRUCTURE_TILE_MOVE_H

#include "kernel/atomic.h"
#include "sparse/structure/fields.h"
#include "sparse/structure/gpu/kernels/tile_rank.h"

/* Past this many lines to a tile, searching for each slot's is less work than counting them. */
enum { MOST_COUNTED_LINES = 8 * TILE };

/* Words of 4 or 8 bytes, `spacing` words apart; or with 0 bytes, positions. */
typedef struct {
    UM_GLOBAL uint8_t *at;
    int bytes, spacing;
} tile_words;

/* Part 0 or 1 of an array, from an element on. Only one of 16-byte elements has a part 1. */
UM_INLINE tile_words words_of(um_array array, int64_t first, int part, bool has_parts) {
    const tile_words found = {array.at + first * array.bytes + 8 * part, um_min(array.bytes, 8),
                              has_parts && array.bytes == 16 ? 2 : 1};
    return found;
}

UM_INLINE void put_staged(UM_LDS um_sort_tile_shared *shared, bool wide, int slot, int64_t item) {
    // NOLINTBEGIN(clang-analyzer-security.ArrayBound): no thread's number is negative
    if (wide)
        shared->tile.staged[slot] = item;
    else
        ((UM_LDS int32_t *)shared->tile.staged)[slot] = (int32_t)item;
    // NOLINTEND(clang-analyzer-security.ArrayBound)
}

/* A slot's line is the first, plus those that start up to it. */
UM_INLINE void count_lines(UM_LDS um_sort_tile_shared *shared, bool wide, um_array pointers,
                           int64_t first_line, int later_lines, int64_t first, int live) {
    UM_LDS uint32_t *starts = shared->tile.ranking.tags;
    const int thread = um_thread();
    uint32_t own[RUN], sum = 0, total;
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        starts[thread + j * THREADS] = 0;
    um_barrier();
    UM_NO_UNROLL
    for (int i = thread + 1; i <= later_lines; i += THREADS) {
        const int slot = (int)(um_get(pointers, first_line + i) - first);
        if (slot < TILE)
            um_shared_atomic_add(&starts[slot], 1);
    }
    um_barrier();
    UM_UNROLL
    for (int j = 0; j < RUN; j++)
        own[j] = sum += starts[thread * RUN + j];
    const int64_t before =
        first_line + um_block_prefix_sum(sum, THREADS, shared->tile.ranking.scratch, &total);
    UM_UNROLL
    for (int j = 0, slot = thread * RUN; j < RUN; j++, slot++)
        put_staged(shared, wide, slot, slot < live ? before + own[j] : -1);
}

/* `lines` has the first line of this tile and of the next. The whole block calls it. */
UM_INLINE void stage_lines(UM_LDS um_sort_tile_shared *shared, bool wide, um_array pointers,
                           const UM_GLOBAL int64_t *lines, int64_t first, int live) {
    const int64_t first_line = lines[0], last_line = lines[1];
    /* A barrier under a branch is copied. */
    if (UM_COPIES_BARRIERS && last_line - first_line <= MOST_COUNTED_LINES) {
        count_lines(shared, wide, pointers, first_line, (int)(last_line - first_line), first, live);
        return;
    }
    UM_NO_UNROLL
    for (int slot = um_thread(); slot < TILE; slot += THREADS) {
        const int64_t next = um_first_above(pointers, first_line + 1, last_line + 1, first + slot);
        put_staged(shared, wide, slot, slot < live ? next - 1 : -1);
    }
}

/* With constant widths, many loads are on their way at once. */
UM_INLINE void stage_as(UM_LDS um_sort_tile_shared *shared, bool wide, tile_words from, int bytes,
                        int spacing, int live, int padding) {
    const um_array own = {from.at + um_thread() * bytes * spacing, bytes};
    const int batch = wide || bytes == 8 ? RUN / 2 + 1 : RUN, left = um_keep(live - um_thread());
    UM_UNROLL
    for (int start = 0; start < RUN; start += batch) {
        int64_t items[RUN];
        UM_UNROLL
        for (int j = start; j < um_min(start + batch, RUN); j++)
            items[j] = j * THREADS < left ? um_get(own, j * THREADS * spacing) : padding;
        UM_UNROLL
        for (int j = start; j < um_min(start + batch, RUN); j++)
            put_staged(shared, wide, um_thread() + j * THREADS, items[j]);
    }
}

UM_INLINE void stage(UM_LDS um_sort_tile_shared *shared, bool wide, tile_words from, int64_t first,
                     int live, int padding) {
    if (!from.bytes) {
        UM_NO_UNROLL
        for (int slot = um_thread(); slot < TILE; slot += THREADS)
            put_staged(shared, wide, slot, slot < live ? first + slot : padding);
    } else if (from.bytes == 8) {
        stage_as(shared, wide, from, 8, from.spacing, live, padding);
    } else if (wide) {
        stage_as(shared, true, from, 4, 1, live, padding);
    } else {
        stage_as(shared, false, from, 4, 1, live, padding);
    }
}

/* Where a thread's slots of the sorted tile come from and go to. */
typedef struct {
    uint32_t sources[RUN / 2 + 1]; /* four times a slot, in each half */
    int places[RUN];               /* below 0 outside the window */
} tile_routes;

/* Values are kept, or the compiler would hold more than fits the registers from one move to the
 * next. */
UM_INLINE void emit_as(UM_LDS um_sort_tile_shared *shared, const tile_routes *routes, tile_words to,
                       int bytes, bool has_window) {
    const UM_LDS uint8_t *staged = (UM_LDS uint8_t *)shared->tile.staged;
    const uint32_t stride = bytes == 4 ? 4 : 8 * (uint32_t)to.spacing;
    UM_UNROLL
    for (int j = 0; j < RUN; j++) {
        const uint32_t pair = (uint32_t)um_keep((int)routes->sources[j / 2]);
        const uint32_t source = j % 2 ? pair >> 16 : pair & 0xffff;
        const int place = um_keep(routes->places[j]);
        const um_array target = {to.at + (uint64_t)(uint32_t)place * stride, bytes};
        const int64_t item = bytes == 4 ? *(const UM_LDS int32_t *)(staged + source)
                                        : *(const UM_LDS int64_t *)(staged + 2 * source);
        if (!has_window || place >= 0)
            um_put(target, 0, item);
    }
}

#endif
