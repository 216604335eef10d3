/* Centres the rows, and turns their products into the result. The including file defines um_real,
 * um_root, um_real_of_bits and UM_TYPED.
 *
 * A block takes a piece of a row, and leaves a record of its sums. There is a set of records for
 * each of the two passes, [2, rows, pieces]. */
#ifndef UM_DENSE_GPU_COVARIANCE_H
#define UM_DENSE_GPU_COVARIANCE_H

#include "dense/gpu/kernels/block_sum.h"
#include "dense/rule.h"

enum { WEIGHTED_SUM, TOTAL, REWEIGHTED, RECORD };

#define SAMPLE_PARAMETERS                                                                          \
    UM_BUFFER(const um_real, x), UM_BUFFER(const um_real, y), UM_BUFFER(const um_real, fweights),  \
        UM_BUFFER(const um_real, aweights), UM_BUFFER(um_real, records)

UM_INLINE int64_t own_row(const um_covariance_args *args) {
    return (uint32_t)um_block() / (uint32_t)args->pieces;
}

UM_INLINE int64_t first_observation(const um_covariance_args *args) {
    return (uint32_t)um_block() % (uint32_t)args->pieces * UM_DENSE_THREADS + um_thread();
}

/* Its observations are 1 << is_complex apart. */
UM_INLINE const UM_GLOBAL um_real *
row_start(const um_covariance_args *args, const UM_GLOBAL um_real *x, const UM_GLOBAL um_real *y) {
    const int64_t row = own_row(args), part = row & args->is_complex;
    return row < args->x_rows ? x + (row - part) * args->observations + part
                              : y + (row - part - args->x_rows) * args->observations + part;
}

UM_INLINE um_real weight_at(const UM_GLOBAL um_real *weights, int64_t i) {
    return weights ? weights[i] : 1;
}

/* Sums a row's records of the first `passes`, to which the others' places are zeros. */
UM_INLINE void join_records(const um_covariance_args *args, const UM_GLOBAL um_real *records,
                            int64_t row, int passes, um_real *sums, UM_LDS um_real *scratch) {
    UM_UNROLL
    for (int i = 0; i < 2 * RECORD; i++) {
        const int64_t record = (i / RECORD * args->rows + row) * args->pieces + um_thread();
        sums[i] = i / RECORD < passes && um_thread() < args->pieces
                      ? records[record * RECORD + i % RECORD]
                      : 0;
    }
    um_block_sums(sums, 2 * RECORD, scratch);
}

UM_KERNEL(UM_DENSE_THREADS, 4)
UM_TYPED(um_moments)
(SAMPLE_PARAMETERS, UM_BUFFER(int32_t, bad_weights), UM_ARGS(um_covariance_args)) {
    const um_covariance_args *args = UM_GIVEN_ARGS;
    UM_LDS um_real *scratch = (UM_LDS um_real *)UM_GIVEN_SHARED;
    um_real earlier[2 * RECORD], sums[RECORD] = {0};
    join_records(args, UM_AT(records), own_row(args), args->pass, earlier, scratch);
    const um_real centre = args->pass ? earlier[WEIGHTED_SUM] / earlier[TOTAL] : 0;
    const UM_GLOBAL um_real *row = row_start(args, UM_AT(x), UM_AT(y));
    const bool checks = UM_AT(bad_weights) && !args->pass && !own_row(args);
    for (int64_t i = first_observation(args); i < args->observations;
         i += args->pieces * UM_DENSE_THREADS) {
        const um_real count = weight_at(UM_AT(fweights), i), weight = weight_at(UM_AT(aweights), i);
        if (checks && !um_weights_are_valid(count, weight))
            *UM_AT(bad_weights) = 1;
        sums[WEIGHTED_SUM] += count * weight * (row[i << args->is_complex] - centre);
        sums[TOTAL] += count * weight;
        sums[REWEIGHTED] += count * weight * weight;
    }
    um_block_sums(sums, RECORD, scratch);
    UM_UNROLL
    for (int i = 0; i < RECORD; i++)
        if (um_thread() == i)
            UM_AT(records)[((int64_t)args->pass * um_blocks() + um_block()) * RECORD + i] = sums[i];
}

UM_KERNEL(UM_DENSE_THREADS, 4)
UM_TYPED(um_centre)(SAMPLE_PARAMETERS, UM_BUFFER(um_real, z), UM_ARGS(um_covariance_args)) {
    const um_covariance_args *args = UM_GIVEN_ARGS;
    um_real sums[2 * RECORD];
    join_records(args, UM_AT(records), own_row(args), 2, sums, (UM_LDS um_real *)UM_GIVEN_SHARED);
    const um_mean mean =
        um_settle_mean(sums[WEIGHTED_SUM] / sums[TOTAL], sums[RECORD + WEIGHTED_SUM] / sums[TOTAL]);
    const UM_GLOBAL um_real *row = row_start(args, UM_AT(x), UM_AT(y));
    for (int64_t i = first_observation(args); i < args->observations;
         i += args->pieces * UM_DENSE_THREADS) {
        um_real value = row[i << args->is_complex] - mean.high - mean.low;
        if (UM_AT(fweights) || UM_AT(aweights))
            value *= um_root(weight_at(UM_AT(fweights), i) * weight_at(UM_AT(aweights), i));
        UM_AT(z)[own_row(args) * args->observations + i] = value;
    }
}

UM_KERNEL(UM_DENSE_THREADS, 4)
UM_TYPED(um_finish_covariance)
(UM_BUFFER(const um_real, records), UM_BUFFER(const um_real, gram), UM_BUFFER(um_real, out),
 UM_ARGS(um_covariance_args)) {
    const um_covariance_args *args = UM_GIVEN_ARGS;
    um_real sums[2 * RECORD];
    join_records(args, UM_AT(records), 0, 1, sums, (UM_LDS um_real *)UM_GIVEN_SHARED);
    const um_real factor =
        um_covariance_factor(sums[TOTAL], sums[REWEIGHTED], um_real_of_bits(args->ddof));
    for (int64_t i = (int64_t)um_block() * UM_DENSE_THREADS + um_thread();
         i < args->rows * args->rows >> args->is_complex;
         i += (int64_t)um_blocks() * UM_DENSE_THREADS)
        UM_AT(out)[i] = um_covariance_at(args, UM_AT(gram), factor, i);
}

#endif
