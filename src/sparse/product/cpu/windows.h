/* A row whose products lie close together: dense sums over one window of columns at a time, and a
 * bitmap that gives the columns back in order. Typed. */
#ifndef UM_SPARSE_PRODUCT_CPU_WINDOWS_H
#define UM_SPARSE_PRODUCT_CPU_WINDOWS_H

#include <string.h>

#include "sparse/product/cpu/lists.h"

/* The columns that one load of used_words covers. */
enum { GROUP_COLUMNS = 8 * 64 };

UM_INLINE void mark(const um_spgemm_room *room, int64_t word, uint64_t bits) {
    room->bits[word] |= bits;
    room->used_words[word] = 1;
}

UM_INLINE void mark_run(const um_spgemm_room *room, int64_t first, int64_t last) {
    uint64_t bits = UINT64_MAX << (first & 63);
    for (int64_t word = first >> 6; word < last >> 6; word++, bits = UINT64_MAX)
        mark(room, word, bits);
    mark(room, last >> 6, bits & UINT64_MAX >> (63 - (last & 63)));
}

/* Adds a part of a list, which is not empty, to the window that starts at column `start`. */
UM_INLINE void add_to_window(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills,
                             bool wide, int64_t entry, span part, int64_t start) {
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
        mark(room, column >> 6, (uint64_t)1 << (column & 63));
        if (fills)
            sums[column] = um_plus(sums[column], um_times(factor, value_at(&all->b, place)));
    }
}

/* Leaves the room clear, and returns the place after the window's entries. */
UM_INLINE int64_t empty_window(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills,
                               span window, int64_t place) {
    um_number *sums = room->sums;
    for (int64_t group = 0; group * GROUP_COLUMNS < window.end - window.first; group++) {
        uint64_t used;
        memcpy(&used, room->used_words + 8 * group, sizeof used);
        memset(room->used_words + 8 * group, 0, sizeof used);
        for (; used; used &= used - 1) {
            const int64_t word = 8 * group + __builtin_ctzll(used) / 8;
            uint64_t bits = room->bits[word];
            room->bits[word] = 0;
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
    memset(room->bits, 0, (size_t)all->window / 8);
    memset(room->used_words, 0, (size_t)all->window / 64);
}

/* Returns the row's length. With more than one window, each list has a cursor, and its next column
 * in the heap's place: a window then passes over a list without touching b. */
UM_INLINE int64_t add_in_windows(const um_spgemm_cpu *all, const um_spgemm_room *room, bool fills,
                                 bool wide, const row_facts *row) {
    int64_t place = row->place;
    if (row->columns.end - row->columns.first <= all->window) {
        for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
            const span list = list_of(all, wide, entry);
            if (list.first < list.end)
                add_to_window(all, room, fills, wide, entry, list, row->columns.first);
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
                add_to_window(all, room, fills, wide, entry, part, window.first);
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
