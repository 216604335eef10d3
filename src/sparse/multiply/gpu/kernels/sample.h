/* SDDMM. A thread finds an entry's row and column, and then groups of lanes share the products. */
#ifndef UM_SPARSE_SAMPLE_H
#define UM_SPARSE_SAMPLE_H

#include "sparse/multiply/gpu/kernels/product_parts.h"

typedef struct {
    int64_t row, column; /* the row is -1 where there is no entry */
} position;

UM_INLINE position position_of(const um_sample_args *args, const UM_GLOBAL int32_t *outer,
                               const UM_GLOBAL int32_t *inner, int64_t entry) {
    const int64_t lines = args->is_csc ? args->columns : args->rows;
    position found = {-1, -1};
    if (entry >= (args->is_coo ? args->entries : um_index_at(outer, args->wide, lines)))
        return found;
    const int64_t index = um_index_at(inner, args->wide, entry),
                  line = args->is_coo ? um_index_at(outer, args->wide, entry)
                                      : um_index_search(outer, args->wide, 0, lines, entry + 1) - 1;
    found.row = args->is_csc ? index : line;
    found.column = args->is_csc ? line : index;
    if (found.row >= args->rows || (uint64_t)found.column >= (uint64_t)args->columns)
        found.row = -1;
    return found;
}

/* A lane's share of the sum of x y, or of conj(x) y. */
UM_INLINE um_number dot_share(const UM_GLOBAL um_number *x, const UM_GLOBAL um_number *y, int64_t k,
                              bool conjugates_x, int lane, int lanes) {
    um_number sum = um_zero();
    if (k % PER_PIECE) {
        for (int64_t i = lane; i < k; i += lanes)
            sum = um_multiply_add(um_conjugated_if(x[i], conjugates_x), y[i], sum);
        return sum;
    }
    for (int64_t i = lane; i < k / PER_PIECE; i += lanes) {
        piece of_x, of_y;
        of_x.bits = ((const UM_GLOBAL um_u32x4 *)x)[i];
        of_y.bits = ((const UM_GLOBAL um_u32x4 *)y)[i];
        UM_UNROLL
        for (int j = 0; j < PER_PIECE; j++)
            sum = um_multiply_add(um_conjugated_if(of_x.at[j], conjugates_x), of_y.at[j], sum);
    }
    return sum;
}

UM_KERNEL(THREADS, 4)
UM_TYPED(um_sddmm)(UM_BUFFER(const int32_t, outer), UM_BUFFER(const int32_t, inner),
                   UM_BUFFER(um_number, values), UM_BUFFER(const um_number, x),
                   UM_BUFFER(const um_number, y), UM_ARGS(um_sample_args)) {
    const um_sample_args *args = UM_GIVEN_ARGS;
    UM_LDS position *positions = (UM_LDS position *)UM_GIVEN_SHARED;
    UM_LDS um_number *sums = (UM_LDS um_number *)(positions + THREADS);
    const int64_t entry = (int64_t)um_block() * THREADS + um_thread();
    const int lanes = um_min(1 << args->lane_bits, UM_EXCHANGE_WIDTH),
              lane = um_thread() & (lanes - 1);
    um_wait_for_inputs();
    positions[um_thread()] = position_of(args, UM_AT(outer), UM_AT(inner), entry);
    um_barrier();
    for (int i = um_thread() / lanes; i < THREADS; i += THREADS / lanes) {
        const position at = positions[i];
        um_number sum = um_zero();
        if (at.row >= 0 && args->k)
            sum = dot_share(UM_AT(x) + at.row * args->k, UM_AT(y) + at.column * args->k, args->k,
                            args->conjugates_x != args->conjugates_y, lane, lanes);
        for (int mask = 1; mask < lanes; mask *= 2)
            sum = um_plus(sum, um_shuffle_number(sum, um_lane() ^ mask));
        if (lane == 0)
            sums[i] = um_conjugated_if(sum, args->conjugates_y);
    }
    um_barrier();
    if (positions[um_thread()].row < 0)
        return;
    const um_number beta = um_number_from_words(args->beta),
                    sum = um_scaled(um_number_from_words(args->alpha), sums[um_thread()]);
    UM_AT(values)
    [entry] = um_is_zero(beta) ? sum : um_plus(sum, um_scaled(beta, UM_AT(values)[entry]));
}

#endif
