/* A row whose products lie close together: dense sums over one window of columns at a time, and
 * marks that give the columns back in order. Typed. */
#ifndef UM_SPARSE_PRODUCT_CPU_WINDOWS_H
#define UM_SPARSE_PRODUCT_CPU_WINDOWS_H

#include <string.h>

#include "sparse/product/cpu/lists.h"

/* The columns that one load of used_words covers. */
enum { GROUP_COLUMNS = 8 * 64 };
enum { CROWDED_WORD = 32 }; /* products */

/* Marks are bytes, since setting bits would make neighbouring columns wait for each other. */
UM_INLINE void mark_run(const um_spgemm_room *room, int64_t first, int64_t last) {
    memset(room->used + first, 1, (size_t)(last - first + 1));
    for (int64_t word = first >> 6; word <= last >> 6; word++)
        room->used_words[word] = 1;
}

/* Clears 8 marks, and returns them as bits. */
UM_INLINE uint64_t take_marks(uint8_t *marks) {
    uint64_t bytes;
    memcpy(&bytes, marks, sizeof bytes);
    memset(marks, 0, sizeof bytes);
    return bytes * 0x0102040810204080u >> 56;
}

/* Adds a part of a list, which is not empty, to the window that starts at column `start`. In a
 * crowded one, all words count as used. */
UM_INLINE void add_to_window(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills,
                             bool wide, int64_t entry, span part, int64_t start, bool is_crowded) {
    const um_number factor = fills ? value_at(&all->a, entry) : um_zero();
    um_number *sums = room->sums;
    const int64_t count = part.end - part.first, first = column_at(all, wide, part.first) - start;
    if (count >= LONG_RUN && column_at(all, wide, part.end - 1) - start == first + count - 1) {
        mark_run(room, first, first + count - 1);
        if (fills)
            add_run(sums + first, factor, (const um_number *)all->b.values + part.first, count);
        return;
    }
    for (int64_t place = part.first; place < part.end; place++) {
        const int64_t column = column_at(all, wide, place) - start;
        room->used[column] = 1;
        if (!is_crowded)
            room->used_words[column >> 6] = 1;
        if (fills)
            sums[column] = um_plus(sums[column], um_times(factor, value_at(&all->b, place)));
    }
}

/* Leaves the room clear, and returns the place after the window's entries. */
UM_INLINE int64_t empty_window(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills,
                               span window, int64_t place) {
    um_number *sums = room->sums;
    for (int64_t group = 0; group * GROUP_COLUMNS < window.end - window.first; group++) {
        for (uint64_t words = take_marks(room->used_words + 8 * group); words; words &= words - 1) {
            const int64_t word = 8 * group + __builtin_ctzll(words);
            uint64_t bits = 0;
            for (int64_t i = 0; i < 64; i += 8)
                bits |= take_marks(room->used + 64 * word + i) << i;
            for (; bits; bits &= bits - 1, place++) {
                if (!fills)
                    continue;
                const int64_t column = 64 * word + __builtin_ctzll(bits);
                store_entry(all, place, window.first + column, sums[column]);
                sums[column] = um_zero();
            }
        }
    }
    return place;
}

UM_INLINE void clear_room(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills) {
    memset(room->sums, 0, fills ? (size_t)all->window * sizeof(um_number) : 0);
    memset(room->used, 0, (size_t)all->window);
    memset(room->bitmap, 0, (size_t)all->bitmap_columns / 8);
    memset(room->used_words, 0, (size_t)all->window / 64);
}

/* Returns the row's length. With more than one window, each list has a cursor, and its next column
 * in the heap's place: a window then passes over a list without touching b. */
UM_INLINE int64_t add_in_windows(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills,
                                 bool wide, const row_facts *row) {
    int64_t place = row->place;
    const int64_t width = row->columns.end - row->columns.first, words = um_ceil_div(width, 64);
    if (width <= all->window) {
        const bool is_crowded = words * CROWDED_WORD <= row->products;
        if (is_crowded)
            memset(room->used_words, 1, (size_t)words);
        for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
            const span list = list_of(all, wide, entry);
            if (list.first < list.end)
                add_to_window(all, room, fills, wide, entry, list, row->columns.first, is_crowded);
        }
        return empty_window(all, room, fills, row->columns, place) - row->place;
    }
    int64_t *cursors = all->cursors, *heads = all->heap;
    for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        cursors[entry] = list.first;
        heads[entry] = list.first < list.end ? column_at(all, wide, list.first) : INT64_MAX;
    }
    for (int64_t start = row->columns.first; start < row->columns.end;) {
        const span window = {start, um_min(start + all->window, row->columns.end)};
        start = INT64_MAX;
        for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
            if (heads[entry] < window.end) {
                const int64_t end = list_of(all, wide, entry).end;
                span part = {cursors[entry], cursors[entry] + 1};
                while (part.end < end && column_at(all, wide, part.end) < window.end)
                    part.end++;
                add_to_window(all, room, fills, wide, entry, part, window.first, false);
                cursors[entry] = part.end;
                heads[entry] = part.end < end ? column_at(all, wide, part.end) : INT64_MAX;
            }
            start = um_min(start, heads[entry]);
        }
        place = empty_window(all, room, fills, window, place);
    }
    return place - row->place;
}

#endif
