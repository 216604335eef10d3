/* Shared by the kernels here and the host. A *row* is a real variable, or one part of a complex
 * one; the real part comes first. */
#ifndef UM_DENSE_ARGS_H
#define UM_DENSE_ARGS_H

#define UM_DENSE_THREADS 256
#define UM_GRAM_TILE 64
#define UM_GRAM_DEPTH 16 /* observations of a tile in shared memory at once */
#define UM_GRAM_PITCH (UM_GRAM_TILE + 1)
#define UM_GRAM_PATCH 4 /* the side of a thread's sums, and of a small tile */

/* The upper triangle of z z^T for z[rows, length], in `splits` partial sums [rows, rows]. */
typedef struct {
    int64_t rows, length;
    int64_t span; /* of each split */
    int32_t splits, tiles;
} um_gram_args;

typedef struct {
    int64_t rows, x_rows, observations;
    uint64_t ddof; /* the bits of an f32, or of an f64 */
    int32_t is_complex, correlates;
    int32_t pieces; /* of a row, each summed by one block */
    int32_t pass;   /* of the sums: 0 finds the means, and 1 what their rounding lost */
} um_covariance_args;

#endif
