/* Send and receive. A rank sends one message at a time, through the ring of pieces in its own area,
 * and the call ends when the receiver has taken the last. So nothing is kept for a pair of ranks,
 * and both learn of a disagreement. */
#include "comm/shared/shared.h"

typedef struct {
    um_signature signature;
    int64_t bytes, done; /* in pieces */
    int64_t pieces;      /* at least one, to carry the signature */
} direction;

typedef struct {
    um_errands errands;
    direction sent, received;
    const char *in;
    char *out;
} transfer;

static um_desk *desk_of(const um_shared *shared, int32_t rank) {
    return &um_shared_area(shared, rank)->desk;
}

static direction direction_of(um_message message) {
    const int64_t bytes = um_message_bytes(message);
    return (direction){.signature = message.signature,
                       .bytes = bytes,
                       .pieces = um_max(1, um_ceil_div(bytes, UM_PIECE_BYTES))};
}

static char *next_piece(const um_shared *shared, int32_t sender, const direction *d) {
    um_area *area = um_shared_area(shared, sender);
    return d->bytes <= (int64_t)sizeof area->desk.few ? area->desk.few
                                                      : area->pieces[d->done % UM_PIECES];
}

static int64_t next_bytes(const direction *d) {
    return um_min(UM_PIECE_BYTES, d->bytes - d->done * UM_PIECE_BYTES);
}

static void wake(const um_shared *shared, int32_t peer) {
    um_bell *bell = &desk_of(shared, peer)->message_moved;
    if (um_bell_has_sleepers(bell))
        um_bell_ring(bell);
}

static void publish_errands(const um_shared *shared, const transfer *t) {
    atomic_store_explicit(&desk_of(shared, shared->rank)->errands, t->errands,
                          memory_order_release);
}

/* Whether a piece can be written, or the last has been taken. */
static bool can_send(const um_shared *shared, const transfer *t) {
    const um_desk *desk = desk_of(shared, shared->rank);
    if (t->errands.to == UM_NOBODY)
        return false;
    if (t->sent.done == t->sent.pieces)
        return desk->addressee == UM_NOBODY;
    return t->sent.done < UM_PIECES || (uint32_t)t->sent.done - desk->pieces_taken < UM_PIECES;
}

static void send_next(const um_shared *shared, transfer *t) {
    um_desk *desk = desk_of(shared, shared->rank);
    direction *d = &t->sent;
    if (d->done == d->pieces) {
        t->errands.to = UM_NOBODY;
        publish_errands(shared, t);
        return;
    }
    if (d->bytes)
        memcpy(next_piece(shared, shared->rank, d), t->in + d->done * UM_PIECE_BYTES,
               next_bytes(d));
    atomic_store_explicit(&desk->pieces_written, (uint32_t)++d->done, memory_order_release);
    if (d->done == 1) {
        if (d->pieces > UM_PIECES)
            desk->pieces_taken = 0;
        desk->signature = d->signature;
        atomic_store_explicit(&desk->addressee, t->errands.to, memory_order_release);
    }
    wake(shared, t->errands.to);
}

static bool can_receive(const um_shared *shared, const transfer *t) {
    if (t->errands.from == UM_NOBODY)
        return false;
    /* In place, a piece must have been sent before it is replaced. */
    if (t->in == t->out && t->errands.to != UM_NOBODY && t->sent.done < t->sent.pieces &&
        t->sent.done <= t->received.done)
        return false;
    const um_desk *desk = desk_of(shared, t->errands.from);
    return desk->addressee == shared->rank && desk->pieces_written != (uint32_t)t->received.done;
}

static um_status receive_next(const um_shared *shared, transfer *t) {
    const int32_t peer = t->errands.from;
    um_desk *desk = desk_of(shared, peer);
    direction *d = &t->received;
    if (!d->done && !um_signatures_agree(d->signature, desk->signature))
        return um_group_fail_disagreement(shared->group, d->signature, peer, desk->signature);
    if (d->bytes)
        memcpy(t->out + d->done * UM_PIECE_BYTES, next_piece(shared, peer, d), next_bytes(d));
    if (++d->done < d->pieces) {
        atomic_store_explicit(&desk->pieces_taken, (uint32_t)d->done, memory_order_release);
    } else {
        t->errands.from = UM_NOBODY;
        publish_errands(shared, t);
        atomic_store_explicit(&desk->addressee, UM_NOBODY, memory_order_release);
    }
    wake(shared, peer);
    return UM_OK;
}

/* Fails if `peer` is in a call that waits for this rank, and that will never do its part of this
 * one. What it reads of the peer cannot change until this rank acts, or has been served. */
static um_status check_for_deadlock(um_shared *shared, const transfer *t, int32_t peer) {
    if (peer == UM_NOBODY)
        return UM_OK;
    const int32_t rank = shared->rank;
    const um_desk *desk = desk_of(shared, peer);
    const bool sends = t->errands.to == peer, receives = t->errands.from == peer;
    const bool collects = um_shared_has_posted(shared, peer, shared->step + 1);
    const bool offers = desk->addressee == rank;
    const um_errands theirs = desk->errands;
    const bool is_stuck = (offers && !receives) || (theirs.from == rank && !sends);
    const bool serves = (sends && theirs.from == rank) || (receives && theirs.to == rank);
    if (!(collects || (is_stuck && !serves)) || can_send(shared, t) || can_receive(shared, t))
        return UM_OK;
    if (collects)
        return um_group_fail_disagreement(
            shared->group, sends ? t->sent.signature : t->received.signature, peer,
            um_shared_note(shared, peer, shared->step + 1)->signature);
    return um_group_fail(shared->group, "ranks %d and %d disagree: each %s the other", rank, peer,
                         sends ? "sends to" : "receives from");
}

static um_status look_at_desks(um_shared *shared, void *argument, bool is_thorough,
                               int32_t *awaited) {
    const transfer *t = argument;
    const int32_t to = t->errands.to, from = t->errands.from;
    *awaited = from == UM_NOBODY ? to : from;
    if (can_send(shared, t) || can_receive(shared, t)) {
        *awaited = UM_NOBODY;
    } else if (is_thorough) {
        UM_TRY(check_for_deadlock(shared, t, to));
        UM_TRY(check_for_deadlock(shared, t, from));
        if (to != UM_NOBODY && um_group_has_gone(shared->group, to))
            *awaited = to;
    }
    return UM_OK;
}

um_status um_shared_send_recv(um_shared *shared, const um_collective *collective) {
    transfer t = {.errands = {collective->sent.peer, collective->received.peer},
                  .sent = direction_of(collective->sent),
                  .received = direction_of(collective->received),
                  .in = um_buffer_pointer(collective->in),
                  .out = um_buffer_pointer(collective->out)};
    if (t.errands.to == shared->rank) {
        if (!um_signatures_agree(t.sent.signature, t.received.signature))
            return um_group_fail_disagreement(shared->group, t.sent.signature, shared->rank,
                                              t.received.signature);
        if (t.sent.bytes)
            memmove(t.out, t.in, t.sent.bytes);
        return UM_OK;
    }
    publish_errands(shared, &t);
    um_bell *bell = &desk_of(shared, shared->rank)->message_moved;
    while (t.errands.to != UM_NOBODY || t.errands.from != UM_NOBODY) {
        UM_TRY(um_shared_wait(shared, bell, look_at_desks, &t));
        if (can_send(shared, &t))
            send_next(shared, &t);
        if (can_receive(shared, &t))
            UM_TRY(receive_next(shared, &t));
    }
    return UM_OK;
}
