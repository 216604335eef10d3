/* The kernel vocabulary. Kernels are C in the subset that nvcc, clang and OpenCL C all accept,
 * and name no vendor. Each vendor header supplies:
 *
 *   UM_KERNEL(threads, resident) name(UM_BUFFER(type, a), ..., UM_ARGS(type))
 *       an entry point, with a hint of how many blocks should fit a unit's registers. In it
 *       UM_AT(a) is the buffer's pointer (NULL if absent), UM_GIVEN_ARGS points to the scalars,
 *       and UM_GIVEN_SHARED to the launch's shared memory, aligned to 16 bytes
 *   UM_INLINE, UM_UNROLL, UM_NO_UNROLL; the address spaces UM_GLOBAL, UM_LDS and UM_CONSTANT
 *   um_thread, um_block, um_blocks, um_barrier (which orders shared memory)
 *   um_exchange(value, mask)   from lane ^ mask, for mask < UM_EXCHANGE_WIDTH; the wave calls it
 *   um_f32_bits, um_bits_f32, um_fma, um_fmax, um_fabs, um_reciprocal (IEEE), um_exp (approximate)
 *   um_sqrt (within 3 ulps), um_f16_to_f32, um_pack_f16
 *   the matrix tile, if UM_HAS_TILE: see tile.h
 *
 * and, where it announces them, faster forms of the primitives below. No product is fused or
 * flushed unless it says so. */
#ifndef UM_KERNEL_KERNEL_H
#define UM_KERNEL_KERNEL_H

#include "kernel/targets.h"

#if UM_TARGET_IS_OPENCL(UM_TARGET) && !defined(UM_SIMULATED)
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;
typedef int int32_t;
typedef long int64_t;
#else
#include <stdbool.h>
#include <stdint.h>
#endif

#define UM_WAVE UM_TARGET_WAVE(UM_TARGET)
#define UM_HAS_TILE UM_TARGET_HAS_TILE(UM_TARGET)
#define UM_TILE_TOKENS UM_TARGET_TILE_TOKENS(UM_TARGET)
/* Whether code with a barrier may be inlined once for each of several cases. OpenCL's CPU compilers
 * then take minutes, on the user's machine. */
#define UM_COPIES_BARRIERS (!UM_TARGET_IS_OPENCL(UM_TARGET))

/* The values of um_dtype, whose header OpenCL cannot include. */
enum { UM_KERNEL_F32 = 1, UM_KERNEL_F16 = 2, UM_KERNEL_BF16 = 3, UM_KERNEL_I32 = 5 };

#define UM_LOG2_E 0x1.715476p0f

/* Each moves in one wide load or store. */
typedef struct __attribute__((aligned(8))) {
    uint32_t at[2];
} um_u32x2;
typedef struct __attribute__((aligned(16))) {
    uint32_t at[4];
} um_u32x4;
typedef struct __attribute__((aligned(16))) {
    float at[4];
} um_f32x4;

#if UM_TARGET_IS_NVIDIA(UM_TARGET)
#include "kernel/vendor/nvidia.h"
#elif UM_TARGET_IS_AMD(UM_TARGET)
#include "kernel/vendor/amd.h"
#else
#include "kernel/vendor/opencl.h"

#if UM_TARGET == UM_TARGET_OPENCL
#include "kernel/vendor/opencl_tile.h"
#else
#include "kernel/vendor/xmx_tile.h"
#endif
#endif

UM_INLINE int um_min(int a, int b) { return a < b ? a : b; }
UM_INLINE uint32_t um_min_u32(uint32_t a, uint32_t b) { return a < b ? a : b; }
UM_INLINE int64_t um_min64(int64_t a, int64_t b) { return a < b ? a : b; }

#ifndef UM_HAS_KEEP
/* Keeps a value in a register, where the compiler would work it out again in every loop. */
UM_INLINE int um_keep(int value) { return value; }
#endif

#ifndef UM_HAS_QUICK_RECIPROCAL
/* Within an ulp, and it may flush. */
UM_INLINE float um_quick_reciprocal(float value) { return um_reciprocal(value); }
#endif

#ifndef UM_HAS_AWAIT
/* Waits here for the load of this value, a thread's latest. Where loads arrive in order, a compiler
 * that is unsure of an old one would otherwise wait for newer ones too. */
UM_INLINE void um_await(uint32_t loaded) {}
#endif

#ifndef UM_HAS_WAVE_INDEX
UM_INLINE int um_wave(void) { return (int)((uint32_t)um_thread() / UM_WAVE); }
#endif

/* With UM_HAS_PERMUTE, where `low` and `high` are a table of eight bytes:
 *   um_permute(low, high, picks)                the four that a constant's nibbles name
 *   um_look_up_nibbles(low, high, word, which)  those that the nibbles of half 0 or 1 of a word
 *                                               name, by their low three bits
 *   um_spread_nibbles(word, which)              those nibbles, each at the top of a byte */

#ifndef UM_HAS_BYTE_DOT
/* Byte `byte` of `word`, times a factor below 256, plus `addend`. */
UM_INLINE uint32_t um_byte_times(uint32_t word, int byte, uint32_t factor, uint32_t addend) {
    return (word >> 8 * byte & 255) * factor + addend;
}
#endif

#ifndef UM_HAS_SIGNED_BYTE_DOT
/* The four products of two words' signed bytes, plus `sum`. It wraps round. */
UM_INLINE uint32_t um_dot_signed_bytes(uint32_t a, uint32_t b, uint32_t sum) {
    UM_UNROLL
    for (int shift = 0; shift < 32; shift += 8)
        sum += (uint32_t)((int)(a << shift) >> 24) * (uint32_t)((int)(b << shift) >> 24);
    return sum;
}
#endif

/* A subnormal becomes a zero of its sign. */
UM_INLINE float um_flush(float value) {
    return um_fabs(value) < 0x1p-126f ? um_bits_f32(um_f32_bits(value) & 0x80000000u) : value;
}

#ifndef UM_HAS_FLUSHING_MULTIPLY
UM_INLINE float um_multiply_flushed(float a, float b) {
    return um_flush(um_flush(a) * um_flush(b));
}
#endif

#ifndef UM_HAS_PACK_BF16
UM_INLINE uint32_t um_round_bf16(float value) {
    uint32_t bits = um_f32_bits(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

UM_INLINE uint32_t um_pack_bf16(float low, float high) {
    return um_round_bf16(low) | um_round_bf16(high) << 16;
}
#endif

#ifndef UM_HAS_ASYNC_COPY
/* Where a target has it, um_copy_async(to, from, present) starts to copy 16 bytes to shared memory,
 * or if not `present` to write zeros. A thread's copies are closed into batches; it may use one
 * after waiting for it, and other threads after a barrier too. */
UM_INLINE void um_copy_close_batch(void) {}
/* Waits until at most `pending` batches, a constant below 7, are still on their way. */
UM_INLINE void um_copy_wait(int pending) {}
#endif

#ifndef UM_HAS_PREFETCH
/* A hint that this address, which must be valid, will soon be read. */
UM_INLINE void um_prefetch(const UM_GLOBAL void *address) {}
#endif

#ifndef UM_HAS_STREAMING
/* For what will not be used again soon, and so should be the first to leave the caches. */
UM_INLINE um_u32x4 um_load_once(const UM_GLOBAL um_u32x4 *address) { return *address; }
UM_INLINE void um_store_once(UM_GLOBAL um_u32x4 *address, um_u32x4 value) { *address = value; }
#endif

#ifndef UM_HAS_OVERLAP
/* A launch marked `overlaps` may start while the kernel before it runs. Until this call it may
 * only prefetch into the coherent cache: its inputs may be unwritten, and its outputs still be
 * read. But what was written before an earlier marked launch is ready. */
UM_INLINE void um_wait_for_inputs(void) {}
#endif

/* With UM_HAS_CLUSTERS: um_cluster_barrier(), and um_cluster_load(address, rank), which reads an
 * um_f32x4 at the same place in the shared memory of another block of the cluster. */

#endif
