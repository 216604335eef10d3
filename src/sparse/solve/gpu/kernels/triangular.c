/* Triangular solves and incomplete factors, over the schedule of solve_args.h.
 *
 * The `levels` kernels never wait for another block. A launch does one stage, with a thread to a
 * node and column. All blocks share a single level; a run of levels has barriers between them, so
 * there each block takes columns of its own. */
#include "sparse/solve/gpu/kernels/nodes.h"

#include "sparse/solve/factor_row.h"

typedef struct {
    int32_t first_level, end_level;
    int64_t first_column, columns;
    int64_t first_item, stride;
} stage_share;

UM_INLINE stage_share share_of_stage(const UM_GLOBAL uint8_t *schedule, const um_solve_args *args) {
    const UM_GLOBAL int32_t *stage = words_at(schedule, args->at.stages) + args->stage;
    stage_share share = {stage[0], stage[1], 0, args->n, um_thread(), UM_SOLVE_THREADS};
    if (share.end_level - share.first_level == 1) {
        share.first_item += (int64_t)um_block() * UM_SOLVE_THREADS;
        share.stride *= um_blocks();
        return share;
    }
    const int64_t columns = (args->n + um_blocks() - 1) / um_blocks();
    share.first_column = um_block() * columns;
    share.columns = um_min64(columns, args->n - share.first_column);
    if (share.columns <= 0)
        share.end_level = share.first_level;
    return share;
}

UM_INLINE void solve_node(const solve_view *s, int64_t number, int64_t column) {
    const um_solve_node node = node_at(s->schedule, s->args, number);
    const int64_t start = start_of(s, number), end = start + node.dependencies, n = s->args->n;
    const diagonal_entries diagonal = find_diagonal(s, node.row, end, start_of(s, number + 1));
    um_number sum = um_zero();
    for (int64_t entry = start; entry < end; entry++)
        sum = um_multiply_add(value_at(s, place_of(s, entry)),
                              s->solved[source_of(s, entry) * n + column], sum);
    const um_number result = node_value(read_terms(s, node.row, column, diagonal), sum);
    s->solved[number * n + column] = result;
    if (node.row != UM_PART)
        s->x[node.row * n + column] = result;
}

#define SOLVE_PARAMETERS                                                                           \
    UM_BUFFER(const uint8_t, schedule), UM_BUFFER(const um_number, values),                        \
        UM_BUFFER(const um_number, b), UM_BUFFER(um_number, x), UM_BUFFER(um_number, solved),      \
        UM_BUFFER(uint32_t, pivot), UM_BUFFER(uint32_t, tickets), UM_ARGS(um_solve_args)
#define SOLVE_VIEW                                                                                 \
    {UM_AT(schedule), UM_AT(values), UM_AT(b), UM_AT(x), UM_AT(solved), UM_AT(pivot), UM_GIVEN_ARGS}

UM_KERNEL(UM_SOLVE_THREADS, 2) UM_TYPED(um_solve_levels)(SOLVE_PARAMETERS) {
    const solve_view s = SOLVE_VIEW;
    const stage_share share = share_of_stage(s.schedule, s.args);
    const UM_GLOBAL int32_t *levels = words_at(s.schedule, s.args->at.levels);
    for (int32_t level = share.first_level; level < share.end_level; level++) {
        const int64_t first = levels[level], items = (levels[level + 1] - first) * share.columns;
        for (int64_t item = share.first_item; item < items; item += share.stride)
            solve_node(&s, first + item / share.columns, share.first_column + item % share.columns);
        um_global_barrier();
    }
}

UM_KERNEL(UM_SOLVE_THREADS, 2)
UM_TYPED(um_factor_levels)(UM_BUFFER(const uint8_t, schedule), UM_BUFFER(const int32_t, pointers),
                           UM_BUFFER(const int32_t, indices), UM_BUFFER(const um_number, given),
                           UM_BUFFER(um_number, values), UM_BUFFER(uint32_t, pivot),
                           UM_ARGS(um_solve_args)) {
    const um_solve_args *args = UM_GIVEN_ARGS;
    const um_factoring f = {UM_AT(pointers),    UM_AT(indices),         UM_AT(given),
                            UM_AT(values),      args->wide_matrix != 0, args->conjugated != 0,
                            args->cholesky != 0};
    const stage_share share = share_of_stage(UM_AT(schedule), args);
    const UM_GLOBAL int32_t *levels = words_at(UM_AT(schedule), args->at.levels);
    for (int32_t level = share.first_level; level < share.end_level; level++) {
        const int64_t end = levels[level + 1];
        for (int64_t node = levels[level] + share.first_item; node < end; node += share.stride) {
            const int32_t row = node_at(UM_AT(schedule), args, node).row;
            if (row != UM_PART && !um_factor_row(&f, row))
                report_pivot(UM_AT(pivot), row);
        }
        um_global_barrier();
    }
}

#ifdef UM_HAS_BLOCK_WAITS
#include "sparse/solve/gpu/kernels/waiting.h"

UM_KERNEL(UM_SOLVE_THREADS, UM_NUMBER_BYTES == 16 ? 2 : UM_NUMBER_BYTES == 8 ? 4 : 5)
UM_TYPED(um_solve_waiting)(SOLVE_PARAMETERS) {
    const solve_view s = SOLVE_VIEW;
    solve_batches(&s, UM_AT(tickets), UM_GIVEN_SHARED);
}
#endif
