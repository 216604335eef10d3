/* The steps of a covariance that the CPU and kernels share. The including file defines um_real and
 * um_root. */
#ifndef UM_DENSE_RULE_H
#define UM_DENSE_RULE_H

#include "dense/args.h"

/* high + low. */
typedef struct {
    um_real high, low;
} um_mean;

/* From an estimate, and the mean of what it leaves. What is below that mean's own error is dropped,
 * so that a constant row centres to exactly zero. */
UM_INLINE um_mean um_settle_mean(um_real estimate, um_real correction) {
    const um_real noise = correction * (um_real)(sizeof(um_real) == 4 ? 0x1p-14f : 0x1p-36f);
    um_mean mean = {estimate + correction, 0};
    mean.low = correction - (mean.high - estimate);
    if ((mean.low < 0 ? -mean.low : mean.low) <= (noise < 0 ? -noise : noise))
        mean.low = 0;
    return mean;
}

UM_INLINE bool um_weights_are_valid(um_real count, um_real weight) {
    const um_real all_whole = (um_real)(sizeof(um_real) == 4 ? 0x1p23f : 0x1p52f);
    return weight >= 0 && count >= 0 && (count >= all_whole || count == (um_real)(int64_t)count);
}

/* What the sums of products are multiplied by, from the sums of w and of w times aweights. */
UM_INLINE um_real um_covariance_factor(um_real total, um_real reweighted, um_real ddof) {
    const um_real divisor = total - ddof * (reweighted / total);
    return 1 / (divisor < 0 ? 0 : divisor);
}

UM_INLINE um_real um_gram_at(const UM_GLOBAL um_real *gram, int64_t rows, int64_t a, int64_t b) {
    return a < b ? gram[a * rows + b] : gram[b * rows + a];
}

/* Part 0 or 1 of the sum for two variables. */
UM_INLINE um_real um_moment(const um_covariance_args *args, const UM_GLOBAL um_real *gram,
                            int64_t i, int64_t j, int part) {
    const int64_t rows = args->rows;
    if (!args->is_complex)
        return um_gram_at(gram, rows, i, j);
    const um_real first = um_gram_at(gram, rows, 2 * i + part, 2 * j);
    const um_real second = um_gram_at(gram, rows, 2 * i + 1 - part, 2 * j + 1);
    return part ? first - second : first + second;
}

/* Real number `index` of the result. */
UM_INLINE um_real um_covariance_at(const um_covariance_args *args, const UM_GLOBAL um_real *gram,
                                   um_real factor, int64_t index) {
    const int64_t i = index / args->rows, row = index - i * args->rows, j = row >> args->is_complex;
    const um_real value = um_moment(args, gram, i, j, (int)row & args->is_complex) * factor;
    if (!args->correlates)
        return value;
    /* In this order, so that the result is as symmetric as its input. */
    const int64_t first = i < j ? i : j, second = i < j ? j : i;
    const um_real ratio = value / um_root(um_moment(args, gram, first, first, 0) * factor) /
                          um_root(um_moment(args, gram, second, second, 0) * factor);
    return ratio > 1 ? 1 : ratio < -1 ? -1 : ratio;
}

#endif
