/* An ISA's um_many_kernel that multiplies in vector registers: a word of weights, broadcast, times
 * vectors of tokens. Its file sets what many_body.h needs, PANEL_STRIPS, and OUTER_ROWS so that
 * three vectors of sums for each row fill the registers. */
#ifndef UM_LINEAR_CPU_OUTER_BODY_H
#define UM_LINEAR_CPU_OUTER_BODY_H

#include "linear/cpu/many_body.h"

enum { OUTER_VECTORS = 3 };

UM_INLINE void add_outer(const float *tile, const um_vec *x, int64_t words, bool starts,
                         um_vec *stored, int64_t rows, int64_t vectors) {
    um_vec sums[2 * OUTER_ROWS][OUTER_VECTORS];
    UM_UNROLL
    for (int64_t i = 0; i < rows * vectors; i++)
        sums[i % rows][i / rows] = (um_vec){0};
#pragma GCC unroll 2
    for (int64_t word = 0; word < words; word++) {
        UM_UNROLL
        for (int64_t row = 0; row < rows; row++) {
            um_vec weight = broadcast_word(tile + row * TILE_WORDS + word);
            UM_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[row][v] = dot(x[v * words + word], weight, sums[row][v]);
        }
    }
    /* A slab has a sum of its own, since the error of one sum over all of K grows with K. */
    UM_UNROLL
    for (int64_t i = 0; i < rows * vectors; i++) {
        um_vec *total = &stored[i / rows * UM_STRIP + i % rows];
        *total = starts ? sums[i % rows][i / rows] : *total + sums[i % rows][i / rows];
    }
}

UM_INLINE void add_strip(const float *tile, const um_vec *x, um_slab slab, um_vec *sums,
                         int64_t rows, int64_t vectors) {
    for (int64_t row = 0; row < UM_STRIP; row += rows)
        add_outer(tile + row * TILE_WORDS, x, padded_words(slab), !slab.first, sums + row, rows,
                  vectors);
}

static void multiply_outer(const void *tile, const void *packed, int64_t vectors, um_slab slab,
                           float *sums) {
    for (int64_t v = 0, taken; v < vectors; v += taken) {
        const um_vec *x = (const um_vec *)packed + v * padded_words(slab);
        um_vec *own_sums = (um_vec *)sums + v * UM_STRIP;
        /* A lone vector makes the poorest use of the loads, so four go as two and two. */
        taken = vectors - v == 4 ? 2 : um_min(vectors - v, OUTER_VECTORS);
        if (taken == 3)
            add_strip(tile, x, slab, own_sums, OUTER_ROWS, 3);
        else if (taken == 2)
            add_strip(tile, x, slab, own_sums, OUTER_ROWS, 2);
        else
            add_strip(tile, x, slab, own_sums, (int64_t)2 * OUTER_ROWS, 1);
    }
}

#define OUTER_KERNEL                                                                               \
    .lanes = UM_LANES, .slab_values = SLAB_VALUES, .group_words = UM_GROUP / WORD_VALUES,          \
    .panel_strips = PANEL_STRIPS, .pack = pack, .decode = decode, .multiply = multiply_outer,      \
    .store = store

#endif
