/* Starts MPI's messages, and waits for them with a deadline. */
#include <string.h>

#include "comm/engines/mpi_engine.h"

/* News that a rank has left may overtake its last messages by this much. */
static const double SECONDS_IN_FLIGHT = 1;

static um_status check(um_mpi_engine *mpi, int32_t peer, int error) {
    if (!error)
        return UM_OK;
    if (peer < 0)
        return um_group_fail(mpi->group, "rank %d cannot reach the others through MPI: %s",
                             mpi->rank, um_mpi_describe(error).text);
    return um_group_fail(mpi->group, "rank %d is out of MPI's reach: %s", peer,
                         um_mpi_describe(error).text);
}

um_status um_mpi_send(um_mpi_engine *mpi, um_mpi_transfer *transfer, int32_t peer, int tag,
                      const um_mpi_box *box, int64_t bytes) {
    *transfer = (um_mpi_transfer){.peer = peer};
    const int error =
        um_mpi.MPI_Isend(box, (int)(sizeof *box + (size_t)bytes), um_mpi.byte,
                         mpi->peers[peer].world_rank, tag, mpi->comm, &transfer->request);
    transfer->is_pending = !error;
    return check(mpi, peer, error);
}

um_status um_mpi_receive(um_mpi_engine *mpi, um_mpi_transfer *transfer, int32_t peer, int tag,
                         um_mpi_box *box, um_signature expected) {
    *transfer = (um_mpi_transfer){.peer = peer, .inbox = box, .expected = expected};
    const int64_t room = tag == UM_MPI_TAG_DATA ? mpi->piece_bytes : 0;
    const int error =
        um_mpi.MPI_Irecv(box, (int)(sizeof *box + (size_t)room), um_mpi.byte,
                         mpi->peers[peer].world_rank, tag, mpi->comm, &transfer->request);
    transfer->is_pending = !error;
    return check(mpi, peer, error);
}

static um_status poll_transfer(um_mpi_engine *mpi, um_mpi_transfer *transfer) {
    bool is_done;
    const int error = um_mpi_test(&transfer->request, &is_done);
    transfer->is_pending = !is_done && !error;
    UM_TRY(check(mpi, transfer->peer, error));
    if (is_done && transfer->inbox &&
        !um_signatures_agree(transfer->expected, transfer->inbox->signature))
        return um_group_fail_disagreement(mpi->group, transfer->expected, transfer->peer,
                                          transfer->inbox->signature);
    return UM_OK;
}

static bool has_gone(const um_mpi_engine *mpi, int32_t peer) {
    return peer >= 0 && um_group_has_gone(mpi->group, peer);
}

um_status um_mpi_await(um_mpi_engine *mpi, int32_t count, bool is_any_enough) {
    const double since = um_seconds();
    double all_present_at = since;
    um_group_wait wait = {0};
    for (;; um_poll_pause(since)) {
        const um_mpi_transfer *awaited = NULL;
        bool has_advanced = false;
        for (um_mpi_transfer *each = mpi->transfers; each < mpi->transfers + count; each++) {
            if (!each->is_pending)
                continue;
            UM_TRY(poll_transfer(mpi, each));
            has_advanced |= !each->is_pending;
            if (each->is_pending && (!awaited || has_gone(mpi, each->peer)))
                awaited = each;
        }
        if (!awaited || (is_any_enough && has_advanced))
            return UM_OK;
        const double now = um_seconds();
        if (!has_gone(mpi, awaited->peer))
            all_present_at = now;
        if (all_present_at == now || now - all_present_at > SECONDS_IN_FLIGHT)
            UM_TRY(um_group_keep_waiting(mpi->group, awaited->peer, &wait));
        else
            UM_TRY(um_group_status(mpi->group));
    }
}

um_status um_mpi_exchange(um_mpi_engine *mpi, um_signature signature) {
    int32_t count = 0;
    for (int32_t turn = 1; turn < mpi->ranks; turn++) {
        const int32_t from = (mpi->rank + mpi->ranks - turn) % mpi->ranks;
        UM_TRY(um_mpi_receive(mpi, &mpi->transfers[count++], from, UM_MPI_TAG_DATA,
                              mpi->peers[from].inbox, signature));
    }
    const um_mpi_peer *packed = NULL; /* the same gift is packed once */
    for (int32_t turn = 1; turn < mpi->ranks; turn++) {
        const int32_t to = (mpi->rank + turn) % mpi->ranks;
        const um_mpi_peer *peer = &mpi->peers[to];
        if (!packed || packed->gift != peer->gift || packed->gift_bytes != peer->gift_bytes) {
            packed = peer;
            peer->outbox->signature = signature;
            if (peer->gift_bytes)
                memcpy(peer->outbox->data, peer->gift, (size_t)peer->gift_bytes);
        }
        UM_TRY(um_mpi_send(mpi, &mpi->transfers[count++], to, UM_MPI_TAG_DATA, packed->outbox,
                           peer->gift_bytes));
    }
    return um_mpi_await(mpi, count, false);
}

/* The two directions go at their own pace, since either peer may be busy with another call. */
um_status um_mpi_run_messages(um_mpi_engine *mpi, const um_collective *collective) {
    const um_message sent = collective->sent, received = collective->received;
    const char *in = um_buffer_pointer(collective->in);
    char *out = um_buffer_pointer(collective->out);
    const int64_t in_bytes = um_message_bytes(sent), out_bytes = um_message_bytes(received),
                  piece = mpi->piece_bytes;
    if (sent.peer == mpi->rank) {
        if (!um_signatures_agree(sent.signature, received.signature))
            return um_group_fail_disagreement(mpi->group, sent.signature, mpi->rank,
                                              received.signature);
        if (in_bytes)
            memmove(out, in, (size_t)in_bytes);
        return UM_OK;
    }

    /* A receiver says what it expects, so that the sender too learns of a disagreement. */
    um_mpi_transfer *sending = mpi->transfers, *receiving = sending + 1;
    const um_mpi_peer *own = &mpi->peers[mpi->rank];
    if (sent.peer >= 0)
        UM_TRY(um_mpi_receive(mpi, sending + 2, sent.peer, UM_MPI_TAG_READY, own->inbox,
                              sent.signature));
    if (received.peer >= 0) {
        own->outbox->signature = received.signature;
        UM_TRY(um_mpi_send(mpi, sending + 3, received.peer, UM_MPI_TAG_READY, own->outbox, 0));
    }
    const int64_t in_end = sent.peer < 0 ? 0 : um_max(in_bytes, 1),
                  out_end = received.peer < 0 ? 0 : um_max(out_bytes, 1);
    int64_t in_at = 0, out_at = 0;
    bool is_piece_due = false;
    while (in_at < in_end || out_at < out_end) {
        if (in_at < in_end && !sending->is_pending) {
            um_mpi_box *box = mpi->peers[sent.peer].outbox;
            const int64_t bytes = um_piece_bytes(in_bytes, in_at, piece);
            box->signature = sent.signature;
            if (bytes)
                memcpy(box->data, in + in_at, (size_t)bytes);
            UM_TRY(um_mpi_send(mpi, sending, sent.peer, UM_MPI_TAG_DATA, box, bytes));
            in_at += piece;
        }
        /* In place, a piece must have left before another takes its room. */
        if (is_piece_due && !receiving->is_pending && (in != out || out_at < in_at || !in_bytes)) {
            if (out_bytes)
                memcpy(out + out_at, receiving->inbox->data,
                       (size_t)um_piece_bytes(out_bytes, out_at, piece));
            out_at += piece;
            is_piece_due = false;
        }
        if (!is_piece_due && out_at < out_end) {
            UM_TRY(um_mpi_receive(mpi, receiving, received.peer, UM_MPI_TAG_DATA,
                                  mpi->peers[received.peer].inbox, received.signature));
            is_piece_due = true;
        }
        UM_TRY(um_mpi_await(mpi, 4, true));
    }
    return um_mpi_await(mpi, 4, false);
}
