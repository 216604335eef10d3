/* A small collective in one shot: a thread sends its piece to every rank that needs it, as packets
 * and without waiting, and then takes theirs in rank order. */
#ifndef UM_COMM_CHANNELS_PACKETS_H
#define UM_COMM_CHANNELS_PACKETS_H

#include "comm/channels/kernels/meeting.h"

enum { PEERS_AT_ONCE = 4 };

/* The four packets of a piece. */
typedef struct {
    um_word_pair pairs[2];
} parcel;

UM_INLINE parcel *parcel_in(const meeting *m, um_mailbox *box, int offset) {
    return (parcel *)box->packets[m->call % 2] + offset / 16;
}

UM_INLINE void send_piece(parcel *to, piece value, uint32_t flag) {
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        const um_word_pair pair = {
            {um_packet(value.words[2 * i], flag), um_packet(value.words[2 * i + 1], flag)}};
        um_peer_store_pair(&to->pairs[i], pair);
    }
}

UM_INLINE parcel look_at(const parcel *place) {
    const parcel seen = {
        {um_peer_load_pair(&place->pairs[0]), um_peer_load_pair(&place->pairs[1])}};
    return seen;
}

UM_INLINE bool has_arrived(parcel seen, uint32_t flag) {
    uint32_t differs = 0;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        differs |= (uint32_t)(seen.pairs[i / 2].at[i % 2] >> 32) ^ flag;
    return !differs;
}

/* It empties the place, or a flag would come round again after 2^31 calls. */
UM_INLINE bool take_piece(const meeting *m, int peer, parcel *place, parcel seen, piece *value) {
    um_patience patience = {0, 0, 0};
    for (; !has_arrived(seen, flag_of(m)); seen = look_at(place))
        if (!um_channel_keep_waiting(&m->args->watch, peer, &patience))
            return false;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        value->words[i] = (uint32_t)seen.pairs[i / 2].at[i % 2];
    const piece nothing = {{{0, 0}}};
    send_piece(place, nothing, 0);
    return true;
}

UM_INLINE void send_pieces(const meeting *m, int offset, piece own) {
    const um_collective_args *args = m->args;
    UM_NO_UNROLL
    for (int peer = 0; peer < args->ranks; peer++)
        if (peer != args->rank && um_kind_sends(args->kind, args->root, args->rank, peer))
            send_piece(
                parcel_in(m, m->shared->outboxes[peer], offset),
                um_kind_stacks_in(args->kind)
                    ? load_any_piece(m->in + peer * args->bytes + offset, args->bytes - offset)
                    : own,
                flag_of(m));
}

UM_INLINE void take_pieces(const meeting *m, int offset, piece own) {
    const um_collective_args *args = m->args;
    const int64_t left = args->bytes - offset;
    total sum = {own, own};
    UM_NO_UNROLL
    for (int first = 0; first < args->ranks; first += PEERS_AT_ONCE) {
        parcel seen[PEERS_AT_ONCE];
        UM_UNROLL
        for (int i = 0; i < PEERS_AT_ONCE; i++)
            seen[i] = look_at(
                parcel_in(m, um_mailbox_of(m->arena, um_min(first + i, args->ranks - 1)), offset));
        UM_NO_UNROLL
        for (int peer = first; peer < um_min(first + PEERS_AT_ONCE, args->ranks); peer++) {
            const parcel next = seen[0];
            UM_UNROLL
            for (int i = 1; i < PEERS_AT_ONCE; i++)
                seen[i - 1] = seen[i];
            if (!um_kind_sends(args->kind, args->root, peer, args->rank))
                continue;
            piece value = own;
            if (peer != args->rank &&
                !take_piece(m, peer, parcel_in(m, um_mailbox_of(m->arena, peer), offset), next,
                            &value))
                return;
            if (!args->reduction)
                store_any_piece(m->out + (um_kind_stacks_out(args->kind) ? peer * args->bytes : 0) +
                                    offset,
                                left, value);
            else if (peer)
                sum = total_with(args->dtype, args->reduction, sum, value);
            else
                sum = total_of(args->dtype, value);
        }
    }
    if (args->reduction && um_kind_sends(args->kind, args->root, 0, args->rank))
        store_any_piece(m->out + offset, left,
                        piece_of(args->dtype, args->reduction, sum, args->ranks));
}

UM_KERNEL(THREADS, 2) um_collect_packets(COLLECTIVE_PARAMETERS) {
    meeting m = GIVEN_MEETING;
    const um_collective_args *args = m.args;
    const int offset = (um_block() * THREADS + um_thread()) * 16;
    const bool has_piece = offset < args->bytes;
    um_wait_for_inputs();
    if (!args->kind)
        return;
    piece own = {{{0, 0}}};
    if (has_piece && um_kind_sends(args->kind, args->root, args->rank, args->root))
        own = load_any_piece(m.in + (um_kind_stacks_in(args->kind) ? args->rank * args->bytes : 0) +
                                 offset,
                             args->bytes - offset);
    if (!open_meeting(&m))
        return;
    if (has_piece)
        send_pieces(&m, offset, own);
    if (!await_headers(&m))
        return;
    if (um_thread() == THREADS - 1)
        close_meeting(&m);
    if (has_piece)
        take_pieces(&m, offset, own);
}

#endif
