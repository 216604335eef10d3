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
    for (int64_t line = first; line <= last; line++)
        um_put(arrays->to.pointers, line, entry);
}

/* Each later pointer of a chunk is written by the entry before it. */
UM_INLINE void um_point_entries(const um_step_args *args, const um_step_arrays *arrays,
                                int64_t first) {
    int64_t lines[UM_POINT_ENTRIES + 1];
    UM_UNROLL
    for (int j = 0; j <= UM_POINT_ENTRIES; j++) {
        const int64_t line = um_get(arrays->from.lines, um_lesser(first + j, args->count - 1));
        lines[j] = first + j < args->count && line >= 0 ? line : args->line_count;
    }
    UM_UNROLL
    for (int j = 0; j < UM_POINT_ENTRIES; j++) {
        const int64_t last = um_lesser(lines[j + 1], lines[j] | (UM_POINT_LINES - 1));
        UM_NO_UNROLL
        for (int64_t line = lines[j] + 1; line <= last; line++)
            um_put(arrays->to.pointers, line, first + j + 1);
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
        const int64_t chunks = args->line_count / UM_POINT_LINES + 1;
        for (int64_t i = first; i < end; i += stride)
            if (i < chunks)
                um_point_chunk(args, arrays, i * UM_POINT_LINES);
            else
                um_point_entries(args, arrays, (i - chunks) * UM_POINT_ENTRIES);
    } else { /* the line in which each tile starts */
        for (int64_t i = first; i < end; i += stride)
            arrays->places[i] =
                um_first_above(pointers, 1, args->line_count + 1, i * args->stride) - 1;
    }
}

#endif
