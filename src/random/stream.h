/* From a generator to its draws. Host code includes this after core/scalars.h, and kernels after
 * kernel/kernel.h. */
#ifndef UM_RANDOM_STREAM_H
#define UM_RANDOM_STREAM_H

#include "random/args.h"
#include "unmoat/philox.h"

UM_INLINE int um_key_words(int algorithm) {
    return algorithm == UM_KERNEL_4X64 ? 4 : algorithm == UM_KERNEL_2X32 ? 1 : 2;
}

UM_INLINE uint64_t um_join_words(uint32_t low, uint32_t high) { return low | (uint64_t)high << 32; }

/* With the parts that lie on the device, either of which may be NULL. */
UM_INLINE um_stream um_stream_now(um_stream stream, const UM_GLOBAL uint32_t *key,
                                  const UM_GLOBAL uint32_t *position) {
    const int words = um_key_words(stream.algorithm);
    if (key) {
        stream.key[0] = um_join_words(key[0], words > 1 ? key[1] : 0);
        stream.key[1] = words > 2 ? um_join_words(key[2], key[3]) : 0;
    }
    if (position)
        stream.position += um_join_words(position[0], position[1]);
    return stream;
}

/* log2 of the draws that a block gives. */
UM_INLINE int um_draws_shift(const um_stream *stream, int wide) {
    return stream->folds ? 0 : (um_key_words(stream->algorithm) >> 1) + 1 - wide;
}

UM_INLINE uint64_t um_first_draw(const um_stream *stream, int wide) {
    return wide && !stream->folds ? (stream->position + 1) >> 1 : stream->position;
}

UM_INLINE um_block4x32 um_block_4x32(const um_stream *stream, uint64_t low_counter) {
    const um_block4x32 counter = {{(uint32_t)low_counter, (uint32_t)(low_counter >> 32),
                                   (uint32_t)stream->counter[1],
                                   (uint32_t)(stream->counter[1] >> 32)}};
    return um_philox4x32(counter, (uint32_t)stream->key[0], (uint32_t)(stream->key[0] >> 32));
}

/* The words of a block, in pairs, or if it is folded its one draw. */
UM_INLINE um_block4x64 um_stream_block(const um_stream *stream, int wide, uint64_t block) {
    uint64_t low = stream->counter[0] + block;
    um_block4x64 pairs = {{low, stream->counter[1], stream->counter[2], stream->counter[3]}};
    if (stream->algorithm == UM_KERNEL_4X64)
        return um_philox4x64(pairs, stream->key[0], stream->key[1]);
    if (stream->algorithm == UM_KERNEL_2X64) {
        const um_block2x64 counter = {{low, stream->counter[1]}};
        const um_block2x64 made = um_philox2x64(counter, stream->key[0]);
        pairs.word[0] = made.word[0];
        pairs.word[1] = made.word[1];
        return pairs;
    }
    if (stream->folds) /* JAX counts in the second word */
        low = low << 32 | low >> 32;
    um_block4x32 made = {{0, 0, 0, 0}};
    if (stream->algorithm == UM_KERNEL_4X32) {
        made = um_block_4x32(stream, low);
    } else {
        const um_block2x32 counter = {{(uint32_t)low, (uint32_t)(low >> 32)}};
        const um_block2x32 half_made = um_philox2x32(counter, (uint32_t)stream->key[0]);
        made.word[0] = half_made.word[0];
        made.word[1] = half_made.word[1];
    }
    pairs.word[0] = !stream->folds ? um_join_words(made.word[0], made.word[1])
                    : wide         ? um_join_words(made.word[1], made.word[0])
                                   : made.word[0] ^ made.word[1] ^ made.word[2] ^ made.word[3];
    pairs.word[1] = um_join_words(made.word[2], made.word[3]);
    return pairs;
}

#endif
