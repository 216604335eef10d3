/* Fills in a sparse sum from the steps of its analysis, on the CPU. A typed file. */
#include "sparse/add/cpu/tiles.h"
#include "sparse/add/rule.h"

static void fill(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_add_merge *merge = argument;
    const um_add_args args = merge->args;
    const um_add_side a = um_add_side_of(&merge->a), b = um_add_side_of(&merge->b);
    const um_number *a_values = um_buffer_pointer(merge->a.values);
    const um_number *b_values = um_buffer_pointer(merge->b.values);
    const uint32_t *runs = um_buffer_pointer(merge->runs);
    int32_t *pointers = um_buffer_pointer(merge->job->out.outer);
    int32_t *indices = um_buffer_pointer(merge->job->out.inner);
    um_number *values = um_buffer_pointer(merge->job->out.values);
    const bool reads_b = um_add_reads_b(&args);

    um_add_cut cut = ((const um_add_cut *)um_buffer_pointer(merge->cuts))[first];
    int64_t count = ((const int64_t *)um_buffer_pointer(merge->offsets))[first];
    if (!first)
        um_index_set(pointers, args.wide_out, 0, 0);
    for (int64_t at = first * UM_ADD_RUNS; at < end * UM_ADD_RUNS; at++) {
        uint32_t takes_a = um_add_takes_a(runs[at]), takes_b = um_add_takes_b(runs[at]);
        uint32_t ends = um_add_ends_row(runs[at]),
                 yields = um_add_yields(runs[at], args.intersects);
        for (; takes_a | takes_b | ends; takes_a /= 2, takes_b /= 2, ends /= 2, yields /= 2) {
            const bool has_a = takes_a & 1, has_b = takes_b & 1;
            if (yields & 1) {
                um_index_set(indices, args.wide_out, count,
                             has_a ? um_index_at(a.indices, args.wide, cut.a)
                                   : um_index_at(b.indices, args.wide, cut.b));
                values[count++] =
                    um_add_value(&args, has_a, has_a ? a_values[cut.a] : um_zero(), has_b,
                                 has_b && reads_b ? b_values[cut.b] : um_zero());
            } else if (ends & 1) {
                um_index_set(pointers, args.wide_out, ++cut.row, count);
            }
            cut.a += has_a;
            cut.b += has_b;
        }
    }
}

um_status UM_TYPED(um_add_fill_cpu)(const um_add_merge *merge) {
    return um_add_each_tile(merge, fill);
}
