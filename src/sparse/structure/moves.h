/* The steps that only move bytes. */
#ifndef UM_SPARSE_STRUCTURE_MOVES_H
#define UM_SPARSE_STRUCTURE_MOVES_H

#include "sparse/structure/fields.h"

/* Copies the arrays that `to` has, and makes all padding alike. */
UM_INLINE void um_copy_entry(const um_step_args *args, const um_step_arrays *arrays, int64_t live,
                             int64_t i) {
    const um_list from = arrays->from, to = arrays->to;
    bool is_live = i < live;
    const int64_t line = from.lines.bytes ? um_get(from.lines, i) : 0;
    const int64_t index = is_live ? um_get(from.indices, i) : 0;
    if (args->flags & UM_STEP_PADDED)
        is_live = um_is_inside(args, line, index);
    um_move_value(from.values, i, to.values, i, is_live);
    if (from.lines.bytes && to.lines.bytes)
        um_put(to.lines, i, is_live ? line : -1);
    um_put(to.indices, i, is_live ? index : -1);
}

/* Pointers come from ascending lines, in chunks of UM_POINT_LINES, so that no item has a long gap
 * to fill. This searches for the pointers of a chunk up to its first line that has entries. */
UM_INLINE void um_point_chunk(const um_step_args *args, const um_step_arrays *arrays,
                              int64_t first) {
    const um_array lines = arrays->from.lines;
    const int64_t entry = first ? um_first_above(lines, 0, args->count, first - 1) : 0;
    int64_t last = um_lesser(first + UM_POINT_LINES - 1, args->line_count);
    if (entry < args->count && um_is_below(um_get(lines, entry), last))
        last = um_get(lines, entry);
    UM_NO_UNROLL
    for (int64_t line = first; line <= last; line++)
        um_put(arrays->to.pointers, line, entry);
}

/* Each later pointer of a chunk is written by the entry before it, from its line and the next's. */
UM_INLINE void um_point_after(const um_step_args *args, um_array pointers, int64_t entry,
                              int64_t line, int64_t next) {
    const int gap =
        (int)um_lesser((next < 0 ? args->line_count : next) - line, ~line & (UM_POINT_LINES - 1));
    UM_NO_UNROLL
    for (int i = 1; i <= gap; i++)
        um_put(pointers, line + i, entry + 1);
}

UM_INLINE void um_point_entries(const um_step_args *args, const um_step_arrays *arrays,
                                int64_t item) {
    const um_array lines = arrays->from.lines, pointers = arrays->to.pointers;
    const int64_t lane = item & (UM_POINT_SPACING - 1);
    const int64_t first = (item - lane) * UM_POINT_ENTRIES + lane;
    const int64_t end = first + UM_POINT_ENTRIES * UM_POINT_SPACING;
    if (lines.bytes == 4 && end <= args->count) { /* with all its loads on their way at once */
        const UM_GLOBAL int32_t *own = (UM_GLOBAL int32_t *)lines.at + first;
        int32_t line[UM_POINT_ENTRIES], next[UM_POINT_ENTRIES];
        UM_UNROLL
        for (int j = 0; j < UM_POINT_ENTRIES; j++) {
            line[j] = own[j * UM_POINT_SPACING];
            next[j] = own[j * UM_POINT_SPACING + 1];
        }
        UM_UNROLL
        for (int j = 0; j < UM_POINT_ENTRIES; j++)
            if (next[j] == line[j] + 1 && next[j] % UM_POINT_LINES && pointers.bytes == 4)
                um_put(pointers, (uint32_t)next[j], first + j * UM_POINT_SPACING + 1);
            else if (next[j] != line[j])
                um_point_after(args, pointers, first + j * UM_POINT_SPACING, line[j], next[j]);
        return;
    }
    UM_NO_UNROLL
    for (int64_t i = first; i < um_lesser(end, args->count); i += UM_POINT_SPACING) {
        const int64_t line = um_get(lines, i),
                      next = um_get(lines, um_lesser(i + 1, args->count - 1));
        um_point_after(args, pointers, i, line, i + 1 < args->count ? next : -1);
    }
}

/* Does items first, first + stride and so on, below `end`. */
UM_INLINE void um_do_moves(const um_step_args *args, const um_step_arrays *arrays, int64_t first,
                           int64_t end, int64_t stride) {
    const um_array pointers = arrays->from.pointers;
    if (args->step == UM_STEP_FILL) {
        for (int64_t i = first; i < end; i += stride)
            ((UM_GLOBAL uint32_t *)arrays->to.values.at)[i] = args->word;
    } else if (args->step == UM_STEP_COPY) {
        const int64_t live = um_live_count(args, pointers);
        for (int64_t i = first; i < end; i += stride)
            um_copy_entry(args, arrays, live, i);
    } else if (args->step == UM_STEP_POINT) {
        const int64_t chunks = um_point_chunk_items(args->line_count);
        for (int64_t i = first; i < end; i += stride)
            if (i < chunks)
                um_point_chunk(args, arrays, i * UM_POINT_LINES);
            else
                um_point_entries(args, arrays, i - chunks);
    } else { /* the line in which each tile starts */
        for (int64_t i = first; i < end; i += stride)
            arrays->places[i] =
                um_first_above(pointers, 1, args->line_count + 1, i * args->stride) - 1;
    }
}

#endif
