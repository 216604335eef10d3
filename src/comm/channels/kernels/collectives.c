/* The kernels of the channels' engine. This file has the one that sends and receives.
 *
 * Chunk c of a message is block c % UM_MESSAGE_BLOCKS's, and passes through one of that block's two
 * places in the receiver's arena. A block goes on with whichever direction is ready. */
#include "comm/channels/kernels/bulk.h"
#include "comm/channels/kernels/packets.h"

enum { MESSAGE_CHUNK = UM_MESSAGE_CHUNK_BYTES, READ_SLOTS = UM_MESSAGE_BLOCKS };
enum { GIVES_UP, SENDS, RECEIVES };

typedef struct {
    um_message_args args;
    um_mailbox *inbox, *outbox;
    um_channel channel;
    int64_t at;
    uint64_t chunks; /* that this block has ever moved this way */
} direction;

UM_INLINE direction direction_of(const um_send_recv_args *args, const um_message_args *message,
                                 um_arena *arena, int slot) {
    const int own = (int)args->rank, given = (int)message->peer, peer = given < 0 ? own : given;
    direction d;
    d.args = *message;
    d.inbox = um_mailbox_of(arena, peer);
    d.outbox = arena->outboxes[peer];
    d.channel.peer = peer;
    d.channel.watch = args->watch;
    d.channel.semaphores = um_semaphores_of(&d.inbox->message_counts, &d.outbox->message_counts);
    d.at = (int64_t)um_block() * MESSAGE_CHUNK;
    d.chunks = d.channel.semaphores.sent[slot];
    return d;
}

/* An empty message is one chunk, for its signature. */
UM_INLINE bool has_more(const direction *d) {
    return d->args.peer >= 0 && (d->at < d->args.bytes || d->at == 0);
}

UM_INLINE bool has_counted(const direction *d, int slot, uint64_t spare, uint64_t least) {
    return has_more(d) && um_peer_acquire(d->channel.semaphores.signals + slot) + spare >= least;
}

UM_INLINE bool agrees(const direction *d) {
    const uint64_t *theirs = d->inbox->message_signatures[um_block()][d->chunks % 2];
    const uint64_t first = um_peer_load(theirs), second = um_peer_load(theirs + 1);
    if (first == d->args.signature[0] && second == d->args.signature[1])
        return true;
    report_disagreement(&d->channel.watch, d->args.signature, (int)d->channel.peer, first, second);
    return false;
}

UM_INLINE uint32_t await_turn(const direction *out, const direction *in) {
    const um_channel_watch *watch = &in->channel.watch;
    const int from = (int)in->channel.peer, to = (int)out->channel.peer,
              peer = has_more(in) ? from : to;
    um_patience patience = {0, 0, 0};
    do {
        if (has_counted(out, READ_SLOTS + um_block(), 2, out->chunks + 1))
            return SENDS;
        if (has_counted(in, um_block(), 0, in->chunks + 1))
            return agrees(in) ? RECEIVES : GIVES_UP;
    } while (um_channel_keep_waiting(watch, peer, &patience));
    return GIVES_UP;
}

UM_INLINE void pass_chunk(direction *d, char *to, const char *from, int slot) {
    const int64_t left = d->args.bytes - d->at;
    UM_NO_UNROLL
    for (int at = 0; at < um_min64(left, MESSAGE_CHUNK); at += CHUNK)
        copy_chunk(to + at, from + at, left - at);
    um_global_barrier();
    if (um_thread() == 0)
        um_channel_signal(&d->channel, slot);
    d->chunks++;
    d->at += (int64_t)UM_MESSAGE_BLOCKS * MESSAGE_CHUNK;
}

UM_INLINE void send_chunk(direction *d, const char *in) {
    if (um_thread() == 0) {
        uint64_t *signature = d->outbox->message_signatures[um_block()][d->chunks % 2];
        signature[0] = d->args.signature[0];
        signature[1] = d->args.signature[1];
    }
    pass_chunk(d, d->outbox->messages[um_block()][d->chunks % 2], in + d->at, um_block());
}

UM_INLINE void receive_chunk(direction *d, char *out) {
    pass_chunk(d, out + d->at, d->inbox->messages[um_block()][d->chunks % 2],
               READ_SLOTS + um_block());
}

UM_KERNEL(THREADS, 2)
um_pass_messages(UM_BUFFER(um_arena, arena), UM_BUFFER(char, in), UM_BUFFER(char, out),
                 UM_ARGS(um_send_recv_args)) {
    const um_send_recv_args *args = UM_GIVEN_ARGS;
    UM_LDS board *shared = (UM_LDS board *)UM_GIVEN_SHARED;
    direction sent = direction_of(args, &args->sent, (um_arena *)UM_AT(arena), um_block()),
              received = direction_of(args, &args->received, (um_arena *)UM_AT(arena),
                                      READ_SLOTS + um_block());
    while (has_more(&sent) || has_more(&received)) {
        if (um_thread() == 0)
            shared->verdict =
                um_peer_load(args->watch.failed) ? GIVES_UP : await_turn(&sent, &received);
        um_global_barrier();
        const uint32_t verdict = shared->verdict;
        if (verdict == GIVES_UP)
            return;
        if (verdict == SENDS)
            send_chunk(&sent, (char *)UM_AT(in));
        else
            receive_chunk(&received, (char *)UM_AT(out));
    }
}
