/* Philox on vectors, a block to each 64-bit lane. A 32-bit word is its lane's low half, and the
 * high half may hold anything. The including file defines LANES, the type `lanes`, the shuffles
 * FIRST_PAIRS and LAST_PAIRS, and multiply_halves(a, b), the products of the lanes' low halves. */
#ifndef UM_RANDOM_CPU_PHILOX_BODY_H
#define UM_RANDOM_CPU_PHILOX_BODY_H

#include "random/job.h"

/* Vectors in flight at once, to hide the multiplier's latency. */
enum { WAYS = 3, BATCH = WAYS * LANES };

UM_INLINE lanes splat(uint64_t value) { return (lanes){0} + value; }
UM_INLINE lanes join_halves(lanes low, lanes high) { return (low & 0xffffffffu) | high << 32; }

UM_INLINE lanes low_counters(const um_stream *stream, uint64_t block) {
    lanes numbers;
    for (int i = 0; i < LANES; i++)
        numbers[i] = (uint64_t)i;
    return numbers + (stream->counter[0] + block);
}

/* The words of BATCH blocks, of which `half` has only the first two. */
UM_INLINE void philox_32(const um_stream *stream, bool half, bool folds, uint64_t block,
                         lanes words[WAYS][4]) {
    UM_UNROLL
    for (int way = 0; way < WAYS; way++) {
        const lanes low = low_counters(stream, block + (uint64_t)way * LANES);
        words[way][0] = folds ? low >> 32 : low;
        words[way][1] = folds ? low : low >> 32;
        words[way][2] = splat(stream->counter[1]);
        words[way][3] = splat(stream->counter[1] >> 32);
    }
    lanes key0 = splat(stream->key[0]), key1 = splat(stream->key[0] >> 32);
    UM_UNROLL
    for (int round = 0; round < UM_PHILOX_ROUNDS; round++) {
        UM_UNROLL
        for (int way = 0; way < WAYS; way++) {
            lanes *word = words[way];
            const lanes first = multiply_halves(
                word[0], splat(half ? UM_PHILOX_2X32_FACTOR : UM_PHILOX_4X32_FACTOR_0));
            const lanes second =
                half ? first : multiply_halves(word[2], splat(UM_PHILOX_4X32_FACTOR_1));
            word[0] = second >> 32 ^ word[1] ^ key0;
            word[1] = second;
            if (!half) {
                word[2] = first >> 32 ^ word[3] ^ key1;
                word[3] = first;
            }
        }
        key0 += UM_PHILOX_32_STEP_0;
        key1 += UM_PHILOX_32_STEP_1;
    }
}

/* Lane i of `a` and then of `b`, for each i. */
UM_INLINE void store_interleaved(uint64_t *to, lanes a, lanes b) {
    const lanes first = __builtin_shufflevector(a, b, FIRST_PAIRS);
    const lanes second = __builtin_shufflevector(a, b, LAST_PAIRS);
    memcpy(to, &first, sizeof first);
    memcpy(to + LANES, &second, sizeof second);
}

UM_INLINE void blocks_32(const um_stream *stream, bool half, bool folds, bool wide, uint64_t block,
                         int count, uint64_t *pairs) {
    typedef uint32_t halves __attribute__((vector_size(4 * LANES)));
    for (int done = 0; done < count; done += BATCH) {
        lanes words[WAYS][4];
        philox_32(stream, half, folds, block + (uint64_t)done, words);
        UM_UNROLL
        for (int way = 0; way < WAYS; way++) {
            const lanes *word = words[way];
            const int at = done + way * LANES;
            if (folds && !wide) {
                const halves folded =
                    __builtin_convertvector(word[0] ^ word[1] ^ word[2] ^ word[3], halves);
                memcpy(pairs + at / 2, &folded, sizeof folded);
            } else if (folds || half) {
                const lanes pair = join_halves(word[folds], word[!folds]);
                memcpy(pairs + at, &pair, sizeof pair);
            } else {
                store_interleaved(pairs + 2 * at, join_halves(word[0], word[1]),
                                  join_halves(word[2], word[3]));
            }
        }
    }
}

/* As um_multiply_high_emulated. */
UM_INLINE lanes multiply_wide(lanes a, uint64_t factor, lanes *low) {
    const lanes b = splat(factor), a_high = a >> 32, b_high = b >> 32,
                least = multiply_halves(a, b);
    const lanes first = multiply_halves(a_high, b) + (least >> 32);
    const lanes second = multiply_halves(a, b_high) + (first & 0xffffffffu);
    *low = join_halves(least, second);
    return multiply_halves(a_high, b_high) + (first >> 32) + (second >> 32);
}

UM_INLINE void blocks_64(const um_stream *stream, bool half, uint64_t block, int count,
                         uint64_t *pairs) {
    for (int done = 0; done < count; done += BATCH) {
        lanes words[WAYS][4];
        for (int way = 0; way < WAYS; way++) {
            words[way][0] = low_counters(stream, block + (uint64_t)(done + way * LANES));
            for (int i = 1; i < 4; i++)
                words[way][i] = splat(stream->counter[i]);
        }
        lanes key0 = splat(stream->key[0]), key1 = splat(stream->key[1]);
        for (int round = 0; round < UM_PHILOX_ROUNDS; round++) {
            UM_UNROLL
            for (int way = 0; way < WAYS; way++) {
                lanes *word = words[way];
                const lanes first = word[0], odd = word[1] ^ key0, last = word[3] ^ key1;
                word[0] = odd ^ (half ? multiply_wide(first, UM_PHILOX_2X64_FACTOR, &word[1])
                                      : multiply_wide(word[2], UM_PHILOX_4X64_FACTOR_1, &word[1]));
                if (!half)
                    word[2] = last ^ multiply_wide(first, UM_PHILOX_4X64_FACTOR_0, &word[3]);
            }
            key0 += UM_PHILOX_64_STEP_0;
            key1 += UM_PHILOX_64_STEP_1;
        }
        const int width = half ? 2 : 4;
        for (int i = 0; i < BATCH; i++)
            for (int j = 0; j < width; j++)
                pairs[(done + i) * width + j] = words[i / LANES][j][i % LANES];
    }
}

/* With fewer than eight lanes, the scalar wide multiply beats four products of halves. */
UM_INLINE void scalar_blocks_64(um_stream stream, bool half, uint64_t block, int count,
                                uint64_t *pairs) {
    const int width = half ? 2 : 4;
    stream.algorithm = half ? UM_KERNEL_2X64 : UM_KERNEL_4X64;
    for (int i = 0; i < count; i++) {
        const um_block4x64 made = um_stream_block(&stream, false, block + (uint64_t)i);
        for (int j = 0; j < width; j++)
            pairs[i * width + j] = made.word[j];
    }
}

UM_INLINE void make_blocks_of(const um_stream *stream, bool half, bool wide, uint64_t block,
                              int count, uint64_t *pairs) {
    if (stream->algorithm >= UM_KERNEL_4X64 && LANES >= 8)
        blocks_64(stream, half, block, count, pairs);
    else if (stream->algorithm >= UM_KERNEL_4X64)
        scalar_blocks_64(*stream, half, block, count, pairs);
    else if (stream->folds)
        blocks_32(stream, half, true, wide, block, count, pairs);
    else
        blocks_32(stream, half, false, wide, block, count, pairs);
}

/* The draws of `count` blocks from `block`, and perhaps of more, up to a multiple of BATCH. */
static void make_blocks(um_stream stream, bool wide, uint64_t block, int count, uint64_t *pairs) {
    if (stream.algorithm == UM_KERNEL_2X32 || stream.algorithm == UM_KERNEL_2X64)
        make_blocks_of(&stream, true, wide, block, count, pairs);
    else
        make_blocks_of(&stream, false, wide, block, count, pairs);
}

#endif
