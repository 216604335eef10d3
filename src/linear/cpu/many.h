/* The product for many tokens, in either direction and for any shape.
 *
 *   for each chunk of tokens:   pack them, transposed so that tokens lie along the lanes
 *     for each panel of outputs, on any thread:
 *       for each slab of the depth (the size that is summed over):
 *         for each strip of 32 outputs:   decode a tile into L1; multiply it with every token
 *       store the panel's sums, transposed back
 *
 * Where a layer has too few outputs to share among threads, each takes whole chunks instead.
 *
 * A slab of the packed tokens and a panel's sums stay in L2. Weights keep their own order, so
 * going forward needs no shuffle beyond the lookup. Every output is summed by one thread in order
 * of depth, so chunks and panels may be sized freely without changing a bit. */
#ifndef UM_LINEAR_CPU_MANY_H
#define UM_LINEAR_CPU_MANY_H

#include "linear/cpu/product.h"

enum {
    UM_STRIP = UM_GROUP,
    UM_MOST_CHUNK_TOKENS = 512,
    UM_MOST_SLAB_WORDS = 256,
    UM_TILE_PAD_WORDS = 16 /* after each row, so that rows fall in different cache sets */
};

typedef struct {
    const um_cpu_product *product;
    int64_t outputs, depth;
    int64_t first_token, tokens; /* of the chunk */
    int64_t vectors;             /* that hold those tokens */
} um_many;

/* A part of the depth, in values. Tiles and packed tokens pad it with zeros to whole groups. */
typedef struct {
    int64_t first, count;
} um_slab;

/* Layouts, in words:  tile [32][words of a slab + pad],  packed [vector][words of the slab][lanes],
 * sums [vector][32][lanes]. */
typedef struct {
    int64_t lanes, slab_values;
    int64_t group_words;  /* that a group of one token takes, packed */
    int64_t panel_strips; /* at most */
    void (*pack)(const um_many *many, int64_t vector, um_slab slab, void *packed);
    /* Prefetches the tile whose first weight is `next_index` of the flat matrix. */
    void (*decode)(const um_many *many, int64_t first_output, um_slab slab, int64_t next_index,
                   void *tile);
    /* Starts the sums if the slab is the first, else adds to them. */
    void (*multiply)(const void *tile, const void *packed, int64_t vectors, um_slab slab,
                     float *sums);
    void (*store)(const um_many *many, int64_t first_output, const float *sums);
    /* Around a thread's multiplications; may be NULL. */
    void (*enter)(void);
    void (*leave)(void);
} um_many_kernel;

bool um_many_fits(const um_cpu_product *product);
int64_t um_many_workspace(const um_many_kernel *kernel, const um_cpu_product *product);
void um_many_run(const um_job *job, const um_many_kernel *kernel, const um_cpu_product *product);

/* The parts, for a caller that shares several products among threads, each as one chunk. */

/* Of one vector of tokens: packed, and the sums of one strip. */
int64_t um_many_packed_bytes(const um_many_kernel *kernel, int64_t depth);
int64_t um_many_sums_bytes(const um_many_kernel *kernel);
/* How many strips have sums at once, over all threads. */
int64_t um_many_shared_strips(const um_many_kernel *kernel, int64_t outputs);

typedef struct {
    int32_t threads;      /* that have room for sums */
    int64_t strips;       /* in a panel */
    int64_t least_strips; /* in a range that a thread takes */
} um_panels;

/* For `strips` in all, of one or more products that each have `outputs`. */
um_panels um_many_panels(const um_many_kernel *kernel, int64_t outputs, int64_t strips,
                         int32_t threads);

/* `packed` is the place of all the product's tokens. */
void um_many_pack(const um_many_kernel *kernel, const um_cpu_product *product, int64_t vector,
                  void *packed);
/* Finishes strips [first, end). `sums` has room for `panel_strips` of them. */
void um_many_multiply(const um_many_kernel *kernel, const um_cpu_product *product, void *packed,
                      int64_t first, int64_t end, int64_t panel_strips, void *sums);

#endif
