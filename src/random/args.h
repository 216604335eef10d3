/* A checked generator and distribution, for the host and for kernels. */
#ifndef UM_RANDOM_ARGS_H
#define UM_RANDOM_ARGS_H

#define UM_RANDOM_THREADS 256
/* The most 32-bit words that a block of Philox has. */
#define UM_BLOCK_WORDS 8
/* Blocks of Philox for each thread of `philox_fours`. */
#define UM_RANDOM_RUN 8

/* The values of random.h, which OpenCL cannot include. */
enum { UM_KERNEL_4X32, UM_KERNEL_2X32, UM_KERNEL_4X64, UM_KERNEL_2X64 };
enum {
    UM_KERNEL_BITS = 1,
    UM_KERNEL_UNIFORM,
    UM_KERNEL_NORMAL,
    UM_KERNEL_INTEGERS,
    UM_KERNEL_BERNOULLI
};

typedef struct {
    uint64_t key[2], counter[4], position;
    int32_t algorithm;
    int32_t folds; /* a block into one draw, as JAX does */
} um_stream;

typedef struct {
    um_stream stream;
    int64_t count;
    uint64_t offset, scale; /* the bits of two f32, or for f64 of two of those */
    uint64_t lowest, span;  /* a span of 0 is 2^64 */
    uint64_t threshold;     /* below which a Bernoulli draw gives 1, or an integer's is rejected */
    int32_t kind, dtype, element_bytes;
    int32_t wide; /* draws have 64 bits */
} um_random_args;

#endif
