/* The analysis of sparse addition on the CPU. */
#include "sparse/add/cpu/tiles.h"

UM_INLINE void walk_tiles(const um_add_merge *merge, bool wide, int64_t first, int64_t end) {
    const um_add_side a = um_add_side_of(&merge->a), b = um_add_side_of(&merge->b);
    const um_add_args args = merge->args;
    um_add_cut *cuts = um_buffer_pointer(merge->cuts);
    int64_t *counts = um_buffer_pointer(merge->offsets);
    uint32_t *runs = um_buffer_pointer(merge->runs);
    um_add_cut cut = um_add_locate_tile(a, b, wide, args.rows, first);
    for (int64_t tile = first; tile < end; tile++) {
        cuts[tile] = cut;
        counts[tile] = 0;
        for (int64_t at = tile * UM_ADD_RUNS; at < (tile + 1) * UM_ADD_RUNS; at++) {
            runs[at] = um_add_walk(a, b, wide, args.rows, (at + 1) * UM_ADD_RUN, &cut);
            counts[tile] += __builtin_popcount(um_add_yields(runs[at], args.intersects));
        }
    }
}

static void find_steps(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_add_merge *merge = argument;
    if (merge->args.wide)
        walk_tiles(merge, true, first, end);
    else
        walk_tiles(merge, false, first, end);
}

um_status um_add_find_steps_cpu(const um_add_merge *merge) {
    return um_add_each_tile(merge, find_steps);
}
