/* A block's one way of moving bytes: reduce a list of sources, or take the only one, and store the
 * result to a list of targets. */
#ifndef UM_COMM_CHANNELS_CHUNKS_H
#define UM_COMM_CHANNELS_CHUNKS_H

#include "comm/channels/kernels/meeting.h"

enum { CHUNK = UM_CHUNK_BYTES, PIECES = CHUNK / 16 / THREADS };

/* Every address is one of the lists', plus an offset. */
typedef struct {
    char *const UM_LDS *sources, *const UM_LDS *targets;
    int source_count, target_count;
    int64_t source_offset, target_offset;
    int64_t bytes;   /* only a chunk of them is moved */
    char *multicast; /* stands for all the targets, or is NULL */
} transfer;

/* The common case: a whole, aligned chunk, copied or summed as floats. */
UM_INLINE bool is_plain(const transfer *t, int dtype, int reduction) {
    uint64_t bits = (uint64_t)(t->source_offset | t->target_offset);
    UM_NO_UNROLL
    for (int i = 0; i < t->source_count; i++)
        bits |= (uint64_t)t->sources[i];
    UM_NO_UNROLL
    for (int i = 0; i < t->target_count; i++)
        bits |= (uint64_t)t->targets[i];
    return t->bytes >= CHUNK && bits % 16 == 0 &&
           (!reduction || ((reduction == UM_SUM || reduction == UM_AVG) && sums_floats(dtype)));
}

UM_INLINE void load_chunk(const char *from, piece *values) {
    UM_UNROLL
    for (int i = 0; i < PIECES; i++) {
        const um_word_pair pair = ((const UM_GLOBAL um_word_pair *)from)[i * THREADS + um_thread()];
        /* Word by word, or clang keeps the array on the stack. */
        values[i].pair.at[0] = pair.at[0];
        values[i].pair.at[1] = pair.at[1];
    }
}

UM_INLINE void store_chunk(char *to, const piece *values) {
    UM_UNROLL
    for (int i = 0; i < PIECES; i++)
        ((UM_GLOBAL um_word_pair *)to)[i * THREADS + um_thread()] = values[i].pair;
}

UM_INLINE void sum_chunks(const transfer *t, int dtype, bool averages, piece *values) {
    total sums[PIECES];
    UM_UNROLL
    for (int i = 0; i < PIECES; i++)
        sums[i] = total_of(dtype, values[i]);
    UM_NO_UNROLL
    for (int source = 1; source < t->source_count; source++) {
        load_chunk(t->sources[source] + t->source_offset, values);
        UM_UNROLL
        for (int i = 0; i < PIECES; i++)
            sums[i] = total_with(dtype, UM_SUM, sums[i], values[i]);
    }
    UM_UNROLL
    for (int i = 0; i < PIECES; i++)
        values[i] = piece_of(dtype, averages ? UM_AVG : UM_SUM, sums[i], t->source_count);
}

UM_INLINE void move_plain_chunk(const transfer *t, int dtype, int reduction) {
    piece values[PIECES];
    load_chunk(t->sources[0] + t->source_offset, values);
    if (reduction && dtype == UM_F16)
        sum_chunks(t, UM_F16, reduction == UM_AVG, values);
    else if (reduction && dtype == UM_BF16)
        sum_chunks(t, UM_BF16, reduction == UM_AVG, values);
    else if (reduction)
        sum_chunks(t, UM_F32, reduction == UM_AVG, values);
#ifdef UM_HAS_MULTICAST
    if (t->multicast) {
        UM_UNROLL
        for (int i = 0; i < PIECES; i++)
            um_multicast_store((um_word_pair *)(t->multicast + t->target_offset) + i * THREADS +
                                   um_thread(),
                               values[i].pair);
        um_multicast_fence();
        return;
    }
#endif
    UM_NO_UNROLL
    for (int target = 0; target < t->target_count; target++)
        store_chunk(t->targets[target] + t->target_offset, values);
}

UM_INLINE void move_any_chunk(const transfer *t, int dtype, int reduction) {
    UM_NO_UNROLL
    for (int at = 16 * um_thread(); at < um_min64(t->bytes, CHUNK); at += 16 * THREADS) {
        piece value = {{{0, 0}}};
        total sum = {value, value};
        UM_NO_UNROLL
        for (int source = 0; source < t->source_count; source++) {
            value = load_any_piece(t->sources[source] + t->source_offset + at, t->bytes - at);
            sum = source ? total_with(dtype, reduction, sum, value) : total_of(dtype, value);
        }
        if (reduction)
            value = piece_of(dtype, reduction, sum, t->source_count);
        UM_NO_UNROLL
        for (int target = 0; target < t->target_count; target++)
            store_any_piece(t->targets[target] + t->target_offset + at, t->bytes - at, value);
    }
}

/* A reduction of 0 copies the one source. A thread always has the same bytes of a chunk. */
UM_INLINE void move_chunk(const transfer *t, int dtype, int reduction) {
    if (is_plain(t, dtype, reduction))
        move_plain_chunk(t, dtype, reduction);
    else
        move_any_chunk(t, dtype, reduction);
}

UM_INLINE void copy_chunk(char *to, const char *from, int64_t bytes) {
    if (bytes >= CHUNK && ((uint64_t)to | (uint64_t)from) % 16 == 0) {
        piece values[PIECES];
        load_chunk(from, values);
        store_chunk(to, values);
        return;
    }
    UM_NO_UNROLL
    for (int at = 16 * um_thread(); at < um_min64(bytes, CHUNK); at += 16 * THREADS)
        store_any_piece(to + at, bytes - at, load_any_piece(from + at, bytes - at));
}

#endif
