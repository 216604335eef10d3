/* Philox with ten rounds (Salmon, Moraes, Dror and Shaw, 2011), for host code and for your own
 * kernels: C, C++, CUDA, HIP or OpenCL C. It needs no other file and no library.
 *
 * Each function turns a counter and a key into as many random words as the counter has. random.h
 * says which counters um_random uses. */
#ifndef UNMOAT_PHILOX_H
#define UNMOAT_PHILOX_H

#ifdef __OPENCL_VERSION__
typedef uint um_word32;
typedef ulong um_word64;
#else
#include <stdint.h>
typedef uint32_t um_word32;
typedef uint64_t um_word64;
#endif

#ifdef __NVCC__
#define UM_PHILOX_FUNCTION static __host__ __device__ __forceinline__
#elif defined(__CUDA__) || defined(__HIP__)
#define UM_PHILOX_FUNCTION static inline __attribute__((host, device, always_inline))
#else
#define UM_PHILOX_FUNCTION static inline __attribute__((always_inline))
#endif

#if defined(__clang__) || defined(__CUDA_ARCH__) || defined(__OPENCL_VERSION__)
#define UM_PHILOX_UNROLL _Pragma("unroll")
#elif defined(__NVCC__)
#define UM_PHILOX_UNROLL
#else
#define UM_PHILOX_UNROLL _Pragma("GCC unroll 10")
#endif

#define UM_PHILOX_ROUNDS 10
/* What each round multiplies by, and adds to the key. */
#define UM_PHILOX_4X32_FACTOR_0 0xD2511F53u
#define UM_PHILOX_4X32_FACTOR_1 0xCD9E8D57u
#define UM_PHILOX_2X32_FACTOR 0xD256D193u
#define UM_PHILOX_4X64_FACTOR_0 0xD2E7470EE14C6C93u
#define UM_PHILOX_4X64_FACTOR_1 0xCA5A826395121157u
#define UM_PHILOX_2X64_FACTOR 0xD2B74407B1CE6E93u
#define UM_PHILOX_32_STEP_0 0x9E3779B9u
#define UM_PHILOX_32_STEP_1 0xBB67AE85u
#define UM_PHILOX_64_STEP_0 0x9E3779B97F4A7C15u
#define UM_PHILOX_64_STEP_1 0xBB67AE8584CAA73Bu

typedef struct {
    um_word32 word[4];
} um_block4x32;
typedef struct {
    um_word32 word[2];
} um_block2x32;
typedef struct {
    um_word64 word[4];
} um_block4x64;
typedef struct {
    um_word64 word[2];
} um_block2x64;

/* The high 64 bits of a product, from products of halves. */
UM_PHILOX_FUNCTION um_word64 um_multiply_high_emulated(um_word64 a, um_word64 b) {
    const um_word64 a_low = (um_word32)a, a_high = a >> 32, b_low = (um_word32)b, b_high = b >> 32;
    /* Neither sum can overflow: (2^32 - 1)^2 + 2^32 - 1 is below 2^64. */
    const um_word64 first = a_high * b_low + (a_low * b_low >> 32);
    const um_word64 second = a_low * b_high + (um_word32)first;
    return a_high * b_high + (first >> 32) + (second >> 32);
}

UM_PHILOX_FUNCTION um_word64 um_multiply_high(um_word64 a, um_word64 b) {
#ifdef __OPENCL_VERSION__
    return mul_hi(a, b);
#elif defined(__NVCC__) && defined(__CUDA_ARCH__)
    return __umul64hi(a, b);
#elif defined(__SIZEOF_INT128__) && !defined(__AMDGCN__)
    return (um_word64)((__uint128_t)a * b >> 64);
#else
    return um_multiply_high_emulated(a, b);
#endif
}

UM_PHILOX_FUNCTION um_block4x32 um_philox4x32(um_block4x32 counter, um_word32 key0,
                                              um_word32 key1) {
    UM_PHILOX_UNROLL
    for (int round = 0; round < UM_PHILOX_ROUNDS; round++) {
        const um_word64 first = (um_word64)UM_PHILOX_4X32_FACTOR_0 * counter.word[0];
        const um_word64 second = (um_word64)UM_PHILOX_4X32_FACTOR_1 * counter.word[2];
        counter.word[0] = (um_word32)(second >> 32) ^ counter.word[1] ^ key0;
        counter.word[1] = (um_word32)second;
        counter.word[2] = (um_word32)(first >> 32) ^ counter.word[3] ^ key1;
        counter.word[3] = (um_word32)first;
        key0 += UM_PHILOX_32_STEP_0;
        key1 += UM_PHILOX_32_STEP_1;
    }
    return counter;
}

UM_PHILOX_FUNCTION um_block2x32 um_philox2x32(um_block2x32 counter, um_word32 key) {
    UM_PHILOX_UNROLL
    for (int round = 0; round < UM_PHILOX_ROUNDS; round++) {
        const um_word64 product = (um_word64)UM_PHILOX_2X32_FACTOR * counter.word[0];
        counter.word[0] = (um_word32)(product >> 32) ^ counter.word[1] ^ key;
        counter.word[1] = (um_word32)product;
        key += UM_PHILOX_32_STEP_0;
    }
    return counter;
}

UM_PHILOX_FUNCTION um_block4x64 um_philox4x64(um_block4x64 counter, um_word64 key0,
                                              um_word64 key1) {
    UM_PHILOX_UNROLL
    for (int round = 0; round < UM_PHILOX_ROUNDS; round++) {
        const um_word64 first = counter.word[0], second = counter.word[2];
        counter.word[0] =
            um_multiply_high(UM_PHILOX_4X64_FACTOR_1, second) ^ counter.word[1] ^ key0;
        counter.word[1] = UM_PHILOX_4X64_FACTOR_1 * second;
        counter.word[2] = um_multiply_high(UM_PHILOX_4X64_FACTOR_0, first) ^ counter.word[3] ^ key1;
        counter.word[3] = UM_PHILOX_4X64_FACTOR_0 * first;
        key0 += UM_PHILOX_64_STEP_0;
        key1 += UM_PHILOX_64_STEP_1;
    }
    return counter;
}

UM_PHILOX_FUNCTION um_block2x64 um_philox2x64(um_block2x64 counter, um_word64 key) {
    UM_PHILOX_UNROLL
    for (int round = 0; round < UM_PHILOX_ROUNDS; round++) {
        const um_word64 first = counter.word[0];
        counter.word[0] = um_multiply_high(UM_PHILOX_2X64_FACTOR, first) ^ counter.word[1] ^ key;
        counter.word[1] = UM_PHILOX_2X64_FACTOR * first;
        key += UM_PHILOX_64_STEP_0;
    }
    return counter;
}

#endif
