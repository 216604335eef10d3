/* A rank's scratch on its GPU, and the kernels' arguments. For the host too.
 *
 * The arena is a um_arena, then a um_mailbox for each rank, in which that rank writes. */
#ifndef UM_COMM_CHANNELS_ARENA_H
#define UM_COMM_CHANNELS_ARENA_H

#include "comm/kinds.h"
#include "unmoat/channel.h"

enum {
    UM_COMM_THREADS = 256,
    UM_MOST_REGIONS = 32,
    UM_HEADER_WORDS = 8,
    UM_PACKET_BYTES = 16 << 10, /* the most that goes to a peer as packets */
    UM_CHUNK_BYTES = 16 << 10,  /* what a block moves at once */
    UM_BULK_BLOCKS = 255,       /* each has a slot of the semaphores, and one is left for the end */
    UM_MESSAGE_BLOCKS = 32,
    UM_MESSAGE_CHUNK_BYTES = 2 * UM_CHUNK_BYTES,
    UM_COMM_SHARED_BYTES = UM_CHANNEL_RANKS * (4 * UM_HEADER_WORDS + 5 * 8) + 64
};

/* A place that other ranks can find: a region's number in the top byte, and an offset. Region 0 is
 * the address space, where the ranks share it. */
#define UM_REGION_SHIFT 56
#define UM_OUT_OF_REACH (~(uint64_t)0)

typedef struct {
    uint64_t signals[UM_CHANNEL_SLOTS], sent[UM_CHANNEL_SLOTS], waits[UM_CHANNEL_SLOTS];
} um_semaphore_counts;

/* Most of it has two halves, used in turn, so that a peer may be one step ahead. */
typedef struct __attribute__((aligned(256))) {
    uint64_t headers[2][UM_HEADER_WORDS];                                   /* packets */
    __attribute__((aligned(256))) uint64_t packets[2][UM_PACKET_BYTES / 4]; /* 0 once read */
    char stages[UM_BULK_BLOCKS][2][UM_CHUNK_BYTES];
    char messages[UM_MESSAGE_BLOCKS][2][UM_MESSAGE_CHUNK_BYTES];
    uint64_t message_signatures[UM_MESSAGE_BLOCKS][2][2];
    /* Of `message_counts`, a block's slot counts chunks written, and one UM_MESSAGE_BLOCKS further
     * on, chunks read. */
    um_semaphore_counts bulk_counts, message_counts, users_counts;
} um_mailbox;

typedef struct __attribute__((aligned(256))) {
    uint64_t calls, ended_blocks, failed;
    um_mailbox *outboxes[UM_CHANNEL_RANKS]; /* this rank's mailbox in each arena */
    char *regions[UM_MOST_REGIONS][UM_CHANNEL_RANKS];
} um_arena;

typedef struct {
    um_channel_watch watch;
    uint64_t signature[2];
    int64_t bytes;       /* of a tensor, or of a block of a stack */
    int64_t slice_bytes; /* of a reduction that ranks share out */
    uint64_t in_place, out_place;
    char *multicast_out; /* or NULL */
    int32_t ranks, rank;
    int32_t kind, dtype, reduction, root; /* a kind of 0 does nothing */
} um_collective_args;

typedef struct {
    uint64_t signature[2];
    int64_t bytes, peer; /* a peer of -1 for none */
} um_message_args;

typedef struct {
    um_channel_watch watch;
    um_message_args sent, received;
    int64_t rank;
} um_send_recv_args;

UM_INLINE um_mailbox *um_mailbox_of(um_arena *arena, int rank) {
    return (um_mailbox *)(arena + 1) + rank;
}

UM_INLINE um_semaphores um_semaphores_of(um_semaphore_counts *own, um_semaphore_counts *peers) {
    const um_semaphores semaphores = {own->signals, peers->signals, own->sent, own->waits};
    return semaphores;
}

#endif
