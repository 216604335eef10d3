/* The pass of um_sparse_check, for the CPU and the GPUs. It trusts nothing that it reads.
 *
 * With pointers it does not find each entry's line. It counts the descents between all neighbours,
 * and takes away those at the start of a line. */
#ifndef UM_SPARSE_STRUCTURE_FINDINGS_H
#define UM_SPARSE_STRUCTURE_FINDINGS_H

#include "sparse/structure/fields.h"

UM_INLINE um_findings um_no_findings(void) {
    const um_findings none = {UM_NOWHERE, UM_NOWHERE, 0, 0, 0};
    return none;
}

UM_INLINE um_findings um_merge_findings(um_findings a, um_findings b) {
    const um_findings both = {um_lesser(a.bad_pointer, b.bad_pointer),
                              um_lesser(a.bad_entry, b.bad_entry), a.ungrouped + b.ungrouped,
                              a.descents + b.descents, a.repeats + b.repeats};
    return both;
}

UM_INLINE void um_inspect_pointer(const um_step_args *args, um_list list, int64_t live,
                                  int64_t line, um_findings *found) {
    const int64_t end = um_get(list.pointers, line);
    const int64_t start = line ? um_get(list.pointers, line - 1) : 0;
    if (end < start || end > (line ? args->count : 0))
        found->bad_pointer = um_lesser(found->bad_pointer, line);
    if (start > 0 && start < end && start < live) {
        const int64_t index = um_get(list.indices, start), before = um_get(list.indices, start - 1);
        found->descents -= index < before;
        found->repeats -= index == before;
    }
}

UM_INLINE bool um_is_bad_index(const um_step_args *args, um_array indices, int64_t i) {
    return indices.bytes == 4 ? (uint32_t)um_get(indices, i) >= (uint32_t)args->index_count
                              : !um_is_below(um_get(indices, i), args->index_count);
}

/* It only counts, so that a compiler can make vectors of it, and looks again if an index is bad. */
UM_INLINE void um_inspect_indices(const um_step_args *args, um_array indices, int64_t first,
                                  int64_t end, int64_t stride, um_findings *found) {
    uint32_t bad = !first && end > 0 && um_is_bad_index(args, indices, 0);
    for (int64_t i = first ? first : stride; i < end; i += stride) {
        const int64_t index = um_get(indices, i), before = um_get(indices, i - 1);
        bad |= um_is_bad_index(args, indices, i);
        found->descents += index < before;
        found->repeats += index == before;
    }
    for (int64_t i = first; bad && i < end; i += stride)
        if (um_is_bad_index(args, indices, i))
            found->bad_entry = um_lesser(found->bad_entry, i);
}

/* Padding is in order only at the end. */
UM_INLINE void um_inspect_pair(const um_step_args *args, um_list list, int64_t i,
                               um_findings *found) {
    const int64_t line = um_get(list.lines, i), line_before = um_get(list.lines, i - (i > 0));
    const int64_t index = um_get(list.indices, i), before = um_get(list.indices, i - (i > 0));
    if (!um_is_inside(args, line, index)) {
        if (!(args->flags & UM_STEP_PADDED))
            found->bad_entry = um_lesser(found->bad_entry, i);
    } else if (i > 0) {
        found->ungrouped += line < line_before || !um_is_inside(args, line_before, before);
        found->descents += line == line_before && index < before;
        found->repeats += line == line_before && index == before;
    }
}

UM_INLINE um_findings um_inspect_as(const um_step_args *args, um_list list, int32_t bytes,
                                    int64_t first, int64_t end, int64_t stride) {
    um_findings found = um_no_findings();
    const bool has_pointers = list.pointers.bytes;
    list.pointers.bytes = list.lines.bytes = list.indices.bytes = bytes;
    if (!has_pointers) {
        for (int64_t i = first; i < end; i += stride)
            um_inspect_pair(args, list, i, &found);
        return found;
    }
    const int64_t live = um_lesser(um_get(list.pointers, args->line_count), args->count);
    um_inspect_indices(args, list.indices, first, um_lesser(end, live), stride, &found);
    for (int64_t i = first; i < um_lesser(end, args->line_count + 1); i += stride)
        um_inspect_pointer(args, list, live, i, &found);
    return found;
}

/* Item i is entry i and pointer i. */
UM_INLINE um_findings um_inspect(const um_step_args *args, um_list list, int64_t first, int64_t end,
                                 int64_t stride) {
    return list.indices.bytes == 4 ? um_inspect_as(args, list, 4, first, end, stride)
                                   : um_inspect_as(args, list, 8, first, end, stride);
}

#endif
