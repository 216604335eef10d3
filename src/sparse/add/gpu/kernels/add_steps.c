/* The analysis of sparse addition: a thread finds where each tile starts, and then a block walks
 * each tile, a run to a thread. Neighbouring runs share cache lines, so each is fetched once. */
#include "kernel/lanes.h"

#include "sparse/add/steps.h"

/* Cuts are declared as of int64_t, since a buffer's offset must be a multiple of its element. */
UM_KERNEL(UM_ADD_RUNS, 4)
um_add_cut_tiles(UM_BUFFER(const int32_t, a_pointers), UM_BUFFER(const int32_t, a_indices),
                 UM_BUFFER(const int32_t, b_pointers), UM_BUFFER(const int32_t, b_indices),
                 UM_BUFFER(int64_t, cuts), UM_ARGS(um_add_args)) {
    const um_add_args *args = UM_GIVEN_ARGS;
    const um_add_side a = {UM_AT(a_pointers), UM_AT(a_indices)};
    const um_add_side b = {UM_AT(b_pointers), UM_AT(b_indices)};
    const int64_t tile = (int64_t)um_block() * UM_ADD_RUNS + um_thread();
    if (tile <= args->tiles)
        ((UM_GLOBAL um_add_cut *)UM_AT(cuts))[tile] =
            um_add_locate_tile(a, b, args->wide, args->rows, tile);
}

UM_INLINE uint32_t find_run(um_add_side a, um_add_side b, bool wide, int64_t rows,
                            const UM_GLOBAL um_add_cut *ends, int64_t items) {
    um_add_cut cut = um_add_locate(a, b, wide, rows, items, ends[0], ends[1]);
    return um_add_walk(a, b, wide, rows, items + UM_ADD_RUN, &cut);
}

UM_KERNEL(UM_ADD_RUNS, 6)
um_add_walk_tiles(UM_BUFFER(const int32_t, a_pointers), UM_BUFFER(const int32_t, a_indices),
                  UM_BUFFER(const int32_t, b_pointers), UM_BUFFER(const int32_t, b_indices),
                  UM_BUFFER(const int64_t, cuts), UM_BUFFER(int64_t, counts),
                  UM_BUFFER(uint32_t, runs), UM_ARGS(um_add_args)) {
    const um_add_args *args = UM_GIVEN_ARGS;
    const um_add_side a = {UM_AT(a_pointers), UM_AT(a_indices)};
    const um_add_side b = {UM_AT(b_pointers), UM_AT(b_indices)};
    const UM_GLOBAL um_add_cut *ends = (const UM_GLOBAL um_add_cut *)UM_AT(cuts) + um_block();
    const int64_t at = (int64_t)um_block() * UM_ADD_RUNS + um_thread();
    const uint32_t run = args->wide ? find_run(a, b, true, args->rows, ends, at * UM_ADD_RUN)
                                    : find_run(a, b, false, args->rows, ends, at * UM_ADD_RUN);
    UM_AT(runs)[at] = run;
    uint32_t count;
    um_block_prefix_sum((uint32_t)um_count_bits(um_add_yields(run, args->intersects)), UM_ADD_RUNS,
                        (UM_LDS uint32_t *)UM_GIVEN_SHARED, &count);
    if (!um_thread())
        UM_AT(counts)[um_block()] = count;
}
