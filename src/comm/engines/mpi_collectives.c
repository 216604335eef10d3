/* Collectives as rounds in which every rank has a message for every other. */
#include <string.h>

#include "comm/engines/mpi_engine.h"
#include "comm/reduce.h"

/* Up to here a second round costs more than it saves. */
enum { MOST_UNSLICED_BYTES = 16 << 10 };

typedef struct {
    um_signature signature;
    const char *in;
    char *out;
    int64_t bytes;
} job;

static bool sends(const job *work, int32_t from, int32_t to) {
    return um_kind_sends(work->signature.kind, work->signature.root, from, to);
}

/* A rank has the tensors that `sends` gives it a use for, which the analyser cannot follow. */
// NOLINTBEGIN(clang-analyzer-core.NullPointerArithm,clang-analyzer-core.NonNullParamChecker)
static void give(um_mpi_peer *peer, const char *base, int64_t at, int64_t bytes) {
    peer->gift = bytes ? base + at : NULL;
    peer->gift_bytes = bytes;
}

static void reduce(um_mpi_engine *mpi, const job *work, const char *own, char *out, int64_t bytes) {
    for (int32_t from = 0; from < mpi->ranks; from++)
        mpi->sources[from] = from == mpi->rank ? own : mpi->peers[from].inbox->data;
    um_reduce(work->signature.dtype, work->signature.reduction, mpi->sources, mpi->ranks, out,
              bytes / um_dtype_bytes(work->signature.dtype));
}

/* One piece of each block goes straight to those who need it. */
static um_status move_piece(um_mpi_engine *mpi, const job *work, int64_t at) {
    const int kind = work->signature.kind;
    const int64_t bytes = um_piece_bytes(work->bytes, at, mpi->piece_bytes),
                  in_step = um_kind_stacks_in(kind) ? work->bytes : 0,
                  out_step = um_kind_stacks_out(kind) ? work->bytes : 0;
    for (int32_t to = 0; to < mpi->ranks; to++)
        give(&mpi->peers[to], work->in, to * in_step + at, sends(work, mpi->rank, to) ? bytes : 0);
    UM_TRY(um_mpi_exchange(mpi, work->signature));

    const char *own = mpi->peers[mpi->rank].gift;
    if (um_kind_reduces(kind)) {
        if (own)
            reduce(mpi, work, own, work->out + at, bytes);
        return UM_OK;
    }
    for (int32_t from = 0; from < mpi->ranks && bytes; from++) {
        if (!sends(work, from, mpi->rank))
            continue;
        char *place = work->out + from * out_step + at;
        const char *source = from == mpi->rank ? own : mpi->peers[from].inbox->data;
        if (place != source)
            memcpy(place, source, (size_t)bytes);
    }
    return UM_OK;
}

/* Each rank makes one slice of the result and passes it on, so that no link carries the whole
 * tensor more than twice. */
static um_status move_slices(um_mpi_engine *mpi, const job *work, int64_t at) {
    const int kind = work->signature.kind, root = work->signature.root;
    const int64_t bytes = um_piece_bytes(work->bytes, at, mpi->piece_bytes * mpi->ranks),
                  slice = um_round_up(um_ceil_div(bytes, mpi->ranks), UM_WIDEST_ELEMENT),
                  own_bytes = um_piece_bytes(bytes, mpi->rank * slice, slice);
    for (int32_t to = 0; to < mpi->ranks; to++)
        give(&mpi->peers[to], work->in, at + to * slice,
             sends(work, mpi->rank, root) ? um_piece_bytes(bytes, to * slice, slice) : 0);
    UM_TRY(um_mpi_exchange(mpi, work->signature));

    const um_mpi_peer *own = &mpi->peers[mpi->rank];
    char *made = own->inbox->data;
    if (own_bytes && um_kind_reduces(kind))
        reduce(mpi, work, own->gift, made, own_bytes);
    else if (own_bytes)
        memcpy(made, root == mpi->rank ? own->gift : mpi->peers[root].inbox->data,
               (size_t)own_bytes);
    bool takes = false;
    for (int32_t to = 0; to < mpi->ranks; to++) {
        const bool needs = kind == UM_KIND_BROADCAST ? to != root : sends(work, root, to);
        give(&mpi->peers[to], made, 0, needs ? own_bytes : 0);
        takes |= needs && to == mpi->rank;
    }
    UM_TRY(um_mpi_exchange(mpi, work->signature));

    for (int32_t from = 0; takes && from * slice < bytes; from++)
        memcpy(work->out + at + from * slice, mpi->peers[from].inbox->data,
               (size_t)um_piece_bytes(bytes, from * slice, slice));
    return UM_OK;
}
// NOLINTEND(clang-analyzer-core.NullPointerArithm,clang-analyzer-core.NonNullParamChecker)

um_status um_mpi_run_collective(um_mpi_engine *mpi, const um_collective *collective) {
    const job work = {collective->signature, um_buffer_pointer(collective->in),
                      um_buffer_pointer(collective->out),
                      um_signature_bytes(collective->signature)};
    const int kind = work.signature.kind;
    const bool is_sliced = !um_kind_stacks_in(kind) && !um_kind_stacks_out(kind) &&
                           mpi->ranks > 2 && work.bytes > MOST_UNSLICED_BYTES;
    const int64_t step = mpi->piece_bytes * (is_sliced ? mpi->ranks : 1);
    for (int64_t at = 0; at < um_max(work.bytes, 1); at += step)
        UM_TRY(is_sliced ? move_slices(mpi, &work, at) : move_piece(mpi, &work, at));
    return UM_OK;
}
