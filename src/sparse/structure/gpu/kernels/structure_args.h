/* Shared by the kernels here and the host code that launches them. */
#ifndef UM_SPARSE_STRUCTURE_STRUCTURE_ARGS_H
#define UM_SPARSE_STRUCTURE_STRUCTURE_ARGS_H

#include "sparse/structure/step_args.h"

#define UM_STEP_THREADS 256

/* A thread's run of items is of odd length, so that neighbours' runs start in different banks. */
enum {
    UM_SUM_RUN = 7,
    UM_SUM_TILE = UM_STEP_THREADS * UM_SUM_RUN,
    UM_SORT_RUN = 15, /* the most that a nibble can count */
    UM_SORT_TILE = UM_STEP_THREADS * UM_SORT_RUN,
    UM_SORT_DIGIT_BITS = 8, /* a thread to each digit */
    UM_RAKE_WORDS = UM_STEP_THREADS * 4 + 16
};

/* The most buckets to a tile and tiles to a bucket, of a key for each thread. */
enum { UM_NEAR_BUCKETS = 16, UM_NEAR_TILES = 64, UM_NEAR_DIGIT_BITS = 12 };

/* A launch writes this many places, so that a thread can hold each in 32 bits. */
#define UM_SORT_WINDOW ((int64_t)1 << 31)

typedef struct {
    int64_t items[UM_SUM_TILE];
    int64_t waves[UM_STEP_THREADS];
} um_sum_shared;

typedef struct {
    uint32_t counts[UM_STEP_THREADS], scratch[UM_STEP_THREADS];
} um_digits_shared;

typedef struct {
    int64_t offsets[UM_STEP_THREADS]; /* of each digit: its place in the result, less that here */
    union {
        struct {
            uint32_t tags[UM_SORT_TILE];
            uint32_t counts[2 * UM_RAKE_WORDS];
            uint32_t scratch[UM_STEP_THREADS];
        } ranking;
        int64_t staged[UM_SORT_TILE];
    } tile;
} um_sort_tile_shared;

typedef struct {
    uint32_t counts[1 << UM_NEAR_DIGIT_BITS];
    uint32_t set[UM_STEP_THREADS]; /* of buckets, and then their numbers */
    uint32_t scratch[UM_STEP_THREADS];
    uint32_t buckets[UM_NEAR_BUCKETS], is_far;
} um_survey_shared;

typedef struct {
    uint32_t listed[UM_NEAR_TILES], sorted[UM_NEAR_TILES], scratch[UM_STEP_THREADS];
} um_place_shared;

#endif
