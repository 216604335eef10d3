/* Dot products of rows, a patch at a time. The including file defines DOUBLES, a vector's lanes. */
#ifndef UM_DENSE_CPU_GRAM_BODY_H
#define UM_DENSE_CPU_GRAM_BODY_H

#include "core/scalars.h"
#include "core/threads.h"
#include "dense/cpu/gram.h"

/* A patch's sums and operands fill sixteen registers, and a tile's rows the second cache. */
enum { DOWN = 3, ACROSS = 4, TILE = 48, DEPTH = 512, LEAST_WORK = 1 << 18 };

typedef double doubles __attribute__((vector_size(8 * DOUBLES), aligned(8), may_alias));

/* Rows past the last repeat it, and their sums are dropped. */
static void add_patch(const um_gram *product, int64_t top, int64_t left, int64_t first, int depth) {
    const int64_t rows = product->rows;
    const double *a[DOWN], *b[ACROSS];
    for (int i = 0; i < DOWN; i++)
        a[i] = product->z + um_min(top + i, rows - 1) * product->length + first;
    for (int j = 0; j < ACROSS; j++)
        b[j] = product->z + um_min(left + j, rows - 1) * product->length + first;
    doubles sums[DOWN * ACROSS] = {{0}};
    const int whole = depth - depth % DOUBLES;
    for (int k = 0; k < whole; k += DOUBLES) {
        UM_UNROLL
        for (int i = 0; i < DOWN * ACROSS; i++)
            sums[i] += *(const doubles *)(a[i % DOWN] + k) * *(const doubles *)(b[i / DOWN] + k);
    }
    UM_UNROLL
    for (int i = 0; i < DOWN * ACROSS; i++) {
        double sum = 0;
        for (int lane = 0; lane < DOUBLES; lane++)
            sum += sums[i][lane];
        for (int k = whole; k < depth; k++)
            sum += a[i % DOWN][k] * b[i / DOWN][k];
        if (top + i % DOWN < rows && left + i / DOWN < rows)
            product->gram[(top + i % DOWN) * rows + left + i / DOWN] += sum;
    }
}

static void add_tiles(void *argument, int32_t worker, int64_t first_tile, int64_t end_tile) {
    const um_gram *product = argument;
    const int64_t rows = product->rows, side = um_ceil_div(rows, TILE);
    for (int64_t tile = first_tile; tile < end_tile; tile++) {
        const int64_t top = tile / side * TILE, left = tile % side * TILE;
        for (int64_t k = 0; k < product->length && top <= left; k += DEPTH)
            for (int64_t i = top; i < um_min(top + TILE, rows); i += DOWN)
                for (int64_t j = left; j < um_min(left + TILE, rows); j += ACROSS)
                    if (j + ACROSS > i)
                        add_patch(product, i, j, k, (int)um_min(DEPTH, product->length - k));
    }
}

static void multiply(const um_call *call, um_gram product) {
    const int64_t side = um_ceil_div(product.rows, TILE);
    const int64_t work = product.rows * product.length * um_min(product.rows, TILE);
    memset(product.gram, 0, (size_t)(product.rows * product.rows) * sizeof(double));
    um_parallel_ranges(call, um_threads_for(call, work, LEAST_WORK), side * side, 1, add_tiles,
                       &product);
}

#endif
