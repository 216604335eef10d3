/* The upper triangle of z z^T. The including file defines um_real, um_real_fma and UM_TYPED. */
#ifndef UM_DENSE_GPU_GRAM_H
#define UM_DENSE_GPU_GRAM_H

#include "dense/gpu/kernels/block_sum.h"

enum { PATCH = UM_GRAM_PATCH, SUMS = PATCH * PATCH, SIDE = UM_GRAM_TILE / PATCH };

/* A block's tile, and its split of the observations. */
typedef struct {
    int64_t top, left, first, end, out_at;
} gram_share;

UM_INLINE gram_share share_of(const um_gram_args *args, int side) {
    const uint32_t tiles = (uint32_t)args->tiles, split = (uint32_t)um_block() / (tiles * tiles);
    const uint32_t tile = (uint32_t)um_block() - split * tiles * tiles;
    gram_share share = {(int64_t)(tile / tiles) * side, (int64_t)(tile % tiles) * side,
                        split * args->span, 0, split * args->rows * args->rows};
    share.end = share.top > share.left ? 0 : um_min64(share.first + args->span, args->length);
    return share;
}

UM_INLINE void add_products(um_real *sums, const um_real *a, const um_real *b) {
    UM_UNROLL
    for (int i = 0; i < SUMS; i++)
        sums[i] = um_real_fma(a[i / PATCH], b[i % PATCH], sums[i]);
}

UM_INLINE um_real z_at(const um_gram_args *args, const UM_GLOBAL um_real *z, int64_t row, int64_t k,
                       int64_t end) {
    return row < args->rows && k < end ? z[row * args->length + k] : 0;
}

UM_KERNEL(UM_DENSE_THREADS, 2)
UM_TYPED(um_gram)(UM_BUFFER(const um_real, z), UM_BUFFER(um_real, out), UM_ARGS(um_gram_args)) {
    enum { RUN = 32 * UM_GRAM_DEPTH };
    const um_gram_args *args = UM_GIVEN_ARGS;
    const gram_share share = share_of(args, UM_GRAM_TILE);
    UM_LDS um_real *upper = (UM_LDS um_real *)UM_GIVEN_SHARED;
    UM_LDS um_real *lower = upper + UM_GRAM_DEPTH * UM_GRAM_PITCH;
    const int down = um_thread() / SIDE, across = um_thread() % SIDE;
    um_real totals[SUMS] = {0}, sums[SUMS] = {0};
    UM_NO_UNROLL
    for (int64_t k = share.first; k < share.end; k += UM_GRAM_DEPTH) {
        UM_UNROLL
        for (int i = 0; i < UM_GRAM_TILE; i += SIDE) {
            const int at = across * UM_GRAM_PITCH + down + i;
            upper[at] = z_at(args, UM_AT(z), share.top + down + i, k + across, share.end);
            lower[at] = z_at(args, UM_AT(z), share.left + down + i, k + across, share.end);
        }
        um_barrier();
        for (int depth = 0; depth < UM_GRAM_DEPTH; depth++) {
            um_real a[PATCH], b[PATCH];
            UM_UNROLL
            for (int i = 0; i < PATCH; i++) {
                a[i] = upper[depth * UM_GRAM_PITCH + down + i * SIDE];
                b[i] = lower[depth * UM_GRAM_PITCH + across + i * SIDE];
            }
            add_products(sums, a, b);
        }
        um_barrier();
        if (k % RUN == 0) { /* so that the error does not grow with the count */
            UM_UNROLL
            for (int i = 0; i < SUMS; i++) {
                totals[i] += sums[i];
                sums[i] = 0;
            }
        }
    }
    UM_UNROLL
    for (int i = 0; i < SUMS; i++) {
        const int64_t row = share.top + down + i / PATCH * SIDE;
        const int64_t column = share.left + across + i % PATCH * SIDE;
        if (row <= column && column < args->rows)
            UM_AT(out)[share.out_at + row * args->rows + column] = totals[i] + sums[i];
    }
}

/* For few rows: the tile is one patch, and the threads share out the observations. */
UM_KERNEL(UM_DENSE_THREADS, 2)
UM_TYPED(um_gram_small)
(UM_BUFFER(const um_real, z), UM_BUFFER(um_real, out), UM_ARGS(um_gram_args)) {
    const um_gram_args *args = UM_GIVEN_ARGS;
    const gram_share share = share_of(args, PATCH);
    um_real sums[SUMS] = {0};
    for (int64_t k = share.first + um_thread(); k < share.end; k += UM_DENSE_THREADS) {
        um_real a[PATCH], b[PATCH];
        UM_UNROLL
        for (int i = 0; i < PATCH; i++) {
            a[i] = z_at(args, UM_AT(z), share.top + i, k, share.end);
            b[i] = z_at(args, UM_AT(z), share.left + i, k, share.end);
        }
        add_products(sums, a, b);
    }
    um_block_sums(sums, SUMS, (UM_LDS um_real *)UM_GIVEN_SHARED);
    UM_UNROLL
    for (int i = 0; i < SUMS; i++) {
        const int64_t row = share.top + i / PATCH, column = share.left + i % PATCH;
        if (um_thread() == i && row <= column && column < args->rows)
            UM_AT(out)[share.out_at + row * args->rows + column] = sums[i];
    }
}

/* Adds every split to the first. */
UM_KERNEL(UM_DENSE_THREADS, 4)
UM_TYPED(um_gram_join)(UM_BUFFER(um_real, out), UM_ARGS(um_gram_args)) {
    const um_gram_args *args = UM_GIVEN_ARGS;
    const int64_t count = args->rows * args->rows;
    const int64_t index = (int64_t)um_block() * UM_DENSE_THREADS + um_thread();
    if (index >= count || index / args->rows > index % args->rows)
        return;
    um_real sum = 0;
    for (int split = 0; split < args->splits; split++)
        sum += UM_AT(out)[split * count + index];
    UM_AT(out)[index] = sum;
}

#endif
