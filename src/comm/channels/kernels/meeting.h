/* How the ranks of a collective meet. Each sends every other a header: its call, and where its
 * tensors lie. A header also says that its sender's earlier kernels have ended. */
#ifndef UM_COMM_CHANNELS_MEETING_H
#define UM_COMM_CHANNELS_MEETING_H

#include "comm/channels/kernels/pieces.h"

enum { THREADS = UM_COMM_THREADS };

typedef struct {
    uint32_t words[UM_HEADER_WORDS]; /* the signature, then the places of `in` and `out` */
} header;

/* A block's shared memory. */
typedef struct {
    header headers[UM_CHANNEL_RANKS];
    um_mailbox *outboxes[UM_CHANNEL_RANKS];
    char *ins[UM_CHANNEL_RANKS], *outs[UM_CHANNEL_RANKS];
    char *sources[UM_CHANNEL_RANKS], *targets[UM_CHANNEL_RANKS];
    uint32_t has_failed, is_last, verdict;
} board;

typedef struct {
    const um_collective_args *args;
    um_arena *arena;
    char *in, *out;
    UM_LDS board *shared;
    uint64_t call; /* counts the communicator's collectives */
} meeting;

#define COLLECTIVE_PARAMETERS                                                                      \
    UM_BUFFER(um_arena, arena), UM_BUFFER(char, in), UM_BUFFER(char, out),                         \
        UM_ARGS(um_collective_args)
#define GIVEN_MEETING                                                                              \
    {UM_GIVEN_ARGS,      (um_arena *)UM_AT(arena),        (char *)UM_AT(in),                       \
     (char *)UM_AT(out), (UM_LDS board *)UM_GIVEN_SHARED, 0}

/* Never 0, which a packet holds when it is empty. */
UM_INLINE uint32_t flag_of(const meeting *m) { return (uint32_t)m->call | 0x80000000u; }

UM_INLINE uint64_t header_field(const meeting *m, int rank, int field) {
    const UM_LDS uint32_t *words = m->shared->headers[rank].words + 2 * field;
    return words[0] | (uint64_t)words[1] << 32;
}

/* A barrier that says whether every thread is still well. */
UM_INLINE bool all_are_well(UM_LDS board *shared, bool is_well) {
    if (!is_well)
        shared->has_failed = 1;
    um_global_barrier();
    is_well = !shared->has_failed;
    um_barrier();
    return is_well;
}

UM_INLINE uint32_t own_header_word(const um_collective_args *args, int word) {
    /* By masks, or clang indexes the arguments, and so copies them to the stack. */
    const uint64_t fields[] = {args->signature[0], args->signature[1], args->in_place,
                               args->out_place};
    uint64_t field = 0;
    UM_UNROLL
    for (int i = 0; i < UM_HEADER_WORDS / 2; i++)
        field |= fields[i] & (0 - (uint64_t)(word / 2 == i));
    return (uint32_t)(field >> 32 * (word % 2));
}

/* False if the communicator has failed. */
UM_INLINE bool open_meeting(meeting *m) {
    const um_collective_args *args = m->args;
    m->call = m->arena->calls;
    if (um_thread() < args->ranks)
        m->shared->outboxes[um_thread()] = m->arena->outboxes[um_thread()];
    if (um_thread() == 0)
        m->shared->has_failed = 0;
    if (um_thread() == THREADS - 1)
        m->shared->verdict = um_peer_load(args->watch.failed) == 0;
    um_barrier();
    if (!m->shared->verdict)
        return false;
    for (int i = um_thread(); um_block() == 0 && i < args->ranks * UM_HEADER_WORDS; i += THREADS)
        if (i / UM_HEADER_WORDS != args->rank)
            um_peer_store(&m->shared->outboxes[i / UM_HEADER_WORDS]
                               ->headers[m->call % 2][i % UM_HEADER_WORDS],
                          um_packet(own_header_word(args, i % UM_HEADER_WORDS), flag_of(m)));
    return true;
}

UM_INLINE void report_disagreement(const um_channel_watch *watch, const uint64_t *own, int peer,
                                   uint64_t first, uint64_t second) {
    if (!um_channel_claim_fault(watch))
        return;
    um_peer_store(&watch->report->calls[0], own[0]);
    um_peer_store(&watch->report->calls[1], own[1]);
    um_peer_store(&watch->report->calls[2], first);
    um_peer_store(&watch->report->calls[3], second);
    um_channel_report_fault(watch, UM_CHANNEL_DISAGREES, peer);
}

/* False unless every rank has come, for the same call. */
UM_INLINE bool await_headers(const meeting *m) {
    const um_collective_args *args = m->args;
    bool is_well = true;
    for (int i = um_thread(); is_well && i < args->ranks * UM_HEADER_WORDS; i += THREADS) {
        const int peer = i / UM_HEADER_WORDS, at = i % UM_HEADER_WORDS;
        const uint32_t own = own_header_word(args, at);
        const uint64_t *places = um_mailbox_of(m->arena, peer)->headers[m->call % 2];
        uint32_t word = own;
        if (peer != args->rank)
            is_well = um_packet_await(&args->watch, peer, places + at, flag_of(m), &word);
        m->shared->headers[peer].words[at] = word;
        if (!is_well || at >= 4 || word == own)
            continue;
        uint64_t first = 0, second = 0;
        UM_NO_UNROLL
        for (int j = 0; j < 4; j++) {
            um_packet_await(&args->watch, peer, places + j, flag_of(m), &word);
            first = first >> 32 | second << 32;
            second = second >> 32 | (uint64_t)word << 32;
        }
        report_disagreement(&args->watch, args->signature, peer, first, second);
        is_well = false;
    }
    return all_are_well(m->shared, is_well);
}

/* This block meets the peers' blocks that use the same slot. */
UM_INLINE bool meet_at(const meeting *m, int slot) {
    const int peer = um_thread();
    bool is_well = true;
    um_global_barrier();
    if (peer < m->args->ranks && peer != m->args->rank) {
        um_channel channel;
        channel.peer = peer;
        channel.watch = m->args->watch;
        channel.semaphores = um_semaphores_of(&um_mailbox_of(m->arena, peer)->bulk_counts,
                                              &m->shared->outboxes[peer]->bulk_counts);
        um_channel_signal(&channel, slot);
        is_well = um_channel_wait(&channel, slot);
    }
    return all_are_well(m->shared, is_well);
}

/* For one thread of each block, once the block has read `calls`. True in the last to call it. */
UM_INLINE bool close_meeting(const meeting *m) {
    if (um_blocks() > 1 && um_peer_add(&m->arena->ended_blocks, 1) + 1 < (uint64_t)um_blocks())
        return false;
    m->arena->ended_blocks = 0;
    m->arena->calls = m->call + 1;
    return true;
}

#endif
