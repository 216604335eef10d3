/* A kernel of the caller's own, for CUDA and HIP, in which two ranks trade words in each of the
 * three ways. Each rank runs it with the channel to the other. */
#include <stddef.h>

#include <unmoat/channel.h>

enum { BLOCKS = 4, THREADS = 128, WORDS = 1000 /* for each block */ };

/* The registered memory. Packets start zeroed. */
typedef struct {
    uint64_t packets[BLOCKS][WORDS];
    uint32_t own[BLOCKS][WORDS];
    uint32_t put[BLOCKS][WORDS], got[BLOCKS][WORDS], unpacked[BLOCKS][WORDS]; /* the peer's `own` */
} trade_memory;

/* This block meets the peer's block of the same number. False if that never comes. */
UM_DEVICE bool meet(const um_channel *channel) {
    bool has_come = true;
    __syncthreads();
    if (threadIdx.x == 0) {
        um_channel_signal(channel, (int)blockIdx.x);
        has_come = um_channel_wait(channel, (int)blockIdx.x);
    }
    return __syncthreads_and(has_come);
}

/* `round` is the packets' flag, so it counts from 1. */
__global__ void trade(um_channel channel, uint32_t round) {
    trade_memory *memory = (trade_memory *)channel.local;
    const int64_t block = blockIdx.x, bytes = sizeof memory->own[0], row = block * bytes,
                  own = offsetof(trade_memory, own), put = offsetof(trade_memory, put),
                  got = offsetof(trade_memory, got);
    if (!meet(&channel)) /* the peer's words are ready, and it has done with the last round's */
        return;

    um_channel_put(&channel, put + row, own + row, bytes, threadIdx.x, THREADS);
    um_channel_get(&channel, got + row, own + row, bytes, threadIdx.x, THREADS);

    /* Packets need no meeting: each says that it has come. */
    for (int64_t i = threadIdx.x; i < WORDS; i += THREADS)
        um_channel_put_packet(&channel, block * WORDS + i, memory->own[block][i], round);
    for (int64_t i = threadIdx.x; i < WORDS; i += THREADS)
        if (!um_channel_get_packet(&channel, block * WORDS + i, round, &memory->unpacked[block][i]))
            break;

    meet(&channel); /* its put has landed, and its get has ended */
}
