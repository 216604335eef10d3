/* Random numbers from Philox. core.h has the rules that all calls share.
 *
 * A result depends on the generator and the distribution only: not on the device, the kernel, the
 * threads, or how a draw is split into calls. The exception is normals, which may differ between
 * devices and between kernels by UM_NORMAL_ULPS before their scale and offset. Not for
 * cryptography. */
#ifndef UNMOAT_RANDOM_H
#define UNMOAT_RANDOM_H

#include "core.h"

UM_BEGIN_DECLS

#define UM_NORMAL_ULPS 8

typedef enum {
    UM_PHILOX_4X32 = 0,
    UM_PHILOX_2X32 = 1,
    UM_PHILOX_4X64 = 2,
    UM_PHILOX_2X64 = 3
} um_random_algorithm;

/* Block b is what Philox makes of the counter with b added to its low 64 bits, which wrap round. */
typedef enum {
    /* The blocks are a stream of 32-bit words, low halves first, and `position` counts those. A
     * draw of 64 bits takes an even word and the next. NumPy's Philox is this with 4x64 and a
     * counter of 1. */
    UM_RANDOM_ALL_WORDS = 0,
    /* JAX's philox4x32 and philox2x32: a block for each draw, and `position` counts those. */
    UM_RANDOM_JAX = 1
} um_random_convention;

/* Keys and counters are little-endian, and bits beyond the algorithm's must be zero. */
typedef struct {
    uint32_t size;
    uint32_t flags;     /* none yet */
    int32_t algorithm;  /* um_random_algorithm */
    int32_t convention; /* um_random_convention */
    uint64_t key[2];
    uint64_t counter[4];
    uint64_t position; /* at most 2^63 */
    /* Either may be absent. They are read when the kernel runs, so a graph can change them. */
    um_tensor device_key;      /* u32, the algorithm's whole key, in the place of `key` */
    um_tensor device_position; /* u32, a low and a high word, added to `position` */
} um_generator;

/* Elements of 8 bytes, and integers, take a draw of 64 bits each, and all others one of 32. */
typedef enum {
    UM_RANDOM_BITS = 1,     /* any integer dtype: the draw's low bits */
    UM_RANDOM_UNIFORM = 2,  /* any float dtype: in [0, 1), on an even grid */
    UM_RANDOM_NORMAL = 3,   /* any float dtype: within 6.34 of zero, or in f64 9.16 */
    UM_RANDOM_INTEGERS = 4, /* any integer dtype: from `lowest` to `highest`, without bias */
    UM_RANDOM_BERNOULLI = 5 /* u8: 1 with `probability`, rounded to a multiple of 2^-32 */
} um_random_kind;

/* A uniform or a normal x becomes offset + scale * x, in f32 or for f64 in f64. */
enum { UM_RANDOM_SCALED = 1 };

typedef struct {
    uint32_t size;
    uint32_t flags;
    int64_t kind; /* um_random_kind */
    double offset, scale;
    double probability;
    int64_t lowest, highest; /* both included; for u64, their bits are taken as unsigned */
} um_distribution;

/* Fills `out`, in row-major order, from the generator's position. */
UM_API um_status um_random(const um_generator *generator, const um_distribution *distribution,
                           const um_tensor *out, const um_call *call);
UM_API um_status um_random_plan(const um_generator *generator, const um_distribution *distribution,
                                const um_tensor *out, const um_call *call, um_plan *plan);

/* Moves the position past what um_random takes for the same arguments. */
UM_API um_status um_random_advance(um_generator *generator, const um_distribution *distribution,
                                   const um_tensor *out);

/* The kernels that `device` can run, best first; NULL past the last. */
UM_API const char *um_random_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
