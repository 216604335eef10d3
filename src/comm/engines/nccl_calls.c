/* Our collectives in NCCL's terms. All but reductions move bytes.
 *
 * Plain messages go in pieces that fit the scratch, on every rank, since NCCL needs both ends to
 * cut alike and only one may be working in place. */
#include "comm/engines/nccl_engine.h"
#include "comm/reduce.h"

#define PER_THREAD_STREAM ((void *)2) /* in CUDA and HIP */

typedef struct {
    ncclDataType_t type;
    int parts; /* to an element; 0 if NCCL lacks the dtype */
    bool is_integer;
} nccl_dtype;

static const nccl_dtype dtypes[] = {
    [UM_I8] = {UM_NCCL_I8, 1, true},    [UM_U8] = {UM_NCCL_U8, 1, true},
    [UM_I32] = {UM_NCCL_I32, 1, true},  [UM_U32] = {UM_NCCL_U32, 1, true},
    [UM_I64] = {UM_NCCL_I64, 1, true},  [UM_U64] = {UM_NCCL_U64, 1, true},
    [UM_F16] = {UM_NCCL_F16, 1, false}, [UM_BF16] = {UM_NCCL_BF16, 1, false},
    [UM_F32] = {UM_NCCL_F32, 1, false}, [UM_F64] = {UM_NCCL_F64, 1, false},
    [UM_C64] = {UM_NCCL_F32, 2, false}, [UM_C128] = {UM_NCCL_F64, 2, false}};

static const ncclRedOp_t reductions[] = {[UM_SUM] = UM_NCCL_SUM,
                                         [UM_PROD] = UM_NCCL_PROD,
                                         [UM_MAX] = UM_NCCL_MAX,
                                         [UM_MIN] = UM_NCCL_MIN,
                                         [UM_AVG] = UM_NCCL_AVG};

/* Whether NCCL lacks this reduction or breaks our rule for it: its MAX and MIN drop a NaN, and its
 * average of integers differs between versions. */
static bool reduces_on_host(um_signature signature) {
    if (!um_kind_reduces(signature.kind))
        return false;
    const nccl_dtype dtype = dtypes[signature.dtype];
    switch (signature.reduction) {
    case UM_SUM:
        return !dtype.parts;
    case UM_PROD:
        return dtype.parts != 1;
    case UM_AVG:
        return !dtype.parts || dtype.is_integer;
    default:
        return !dtype.is_integer;
    }
}

static ncclResult_t post_collective(const um_nccl_job *job) {
    const um_nccl_library *library = &job->nccl->library;
    const um_signature signature = job->collective->signature;
    ncclComm_t comm = job->nccl->comm;
    const size_t bytes = (size_t)um_signature_bytes(signature);
    if (signature.kind == UM_KIND_BROADCAST)
        return library->ncclBroadcast(job->in, job->out, bytes, UM_NCCL_U8, signature.root, comm,
                                      job->stream);
    if (signature.kind == UM_KIND_ALL_GATHER)
        return library->ncclAllGather(job->in, job->out, bytes, UM_NCCL_U8, comm, job->stream);
    const nccl_dtype dtype = dtypes[signature.dtype];
    const size_t count = (size_t)(signature.count * dtype.parts);
    const ncclRedOp_t reduction = reductions[signature.reduction];
    if (signature.kind == UM_KIND_REDUCE)
        return library->ncclReduce(job->in, job->out, count, dtype.type, reduction, signature.root,
                                   comm, job->stream);
    return (signature.kind == UM_KIND_ALL_REDUCE ? library->ncclAllReduce
                                                 : library->ncclReduceScatter)(
        job->in, job->out, count, dtype.type, reduction, comm, job->stream);
}

/* These do nothing once `*result` is a failure. */
static void send_bytes(const um_nccl_job *job, const char *base, int64_t at, int64_t bytes,
                       int32_t to, ncclResult_t *result) {
    if (bytes && (!*result || *result == UM_NCCL_IN_PROGRESS))
        *result = job->nccl->library.ncclSend(base + at, (size_t)bytes, UM_NCCL_U8, to,
                                              job->nccl->comm, job->stream);
}

static void receive_bytes(const um_nccl_job *job, char *base, int64_t at, int64_t bytes,
                          int32_t from, ncclResult_t *result) {
    if (bytes && (!*result || *result == UM_NCCL_IN_PROGRESS))
        *result = job->nccl->library.ncclRecv(base + at, (size_t)bytes, UM_NCCL_U8, from,
                                              job->nccl->comm, job->stream);
}

static void copy_bytes(const um_nccl_job *job, char *to, const char *from, int64_t bytes,
                       ncclResult_t *result) {
    if (to == from)
        return;
    send_bytes(job, from, 0, bytes, job->nccl->rank, result);
    receive_bytes(job, to, 0, bytes, job->nccl->rank, result);
}

static bool sends(const um_nccl_job *job, int32_t from, int32_t to) {
    return um_kind_sends(job->collective->signature.kind, job->collective->signature.root, from,
                         to);
}

static int64_t piece_bytes(const um_nccl_job *job) {
    return um_piece_bytes(um_signature_bytes(job->collective->signature), job->at,
                          job->nccl->piece_bytes);
}

static char *piece_for(const um_nccl_job *job, int32_t to) {
    const um_signature signature = job->collective->signature;
    return job->in + (um_kind_stacks_in(signature.kind) ? to : 0) * um_signature_bytes(signature) +
           job->at;
}

static char *piece_from(const um_nccl_job *job, int32_t from) {
    const um_signature signature = job->collective->signature;
    return job->out +
           (um_kind_stacks_out(signature.kind) ? from : 0) * um_signature_bytes(signature) +
           job->at;
}

static bool lands_in_scratch(const um_nccl_job *job) {
    const int kind = job->collective->signature.kind;
    return um_kind_reduces(kind) || (kind == UM_KIND_ALL_TO_ALL && job->in == job->out);
}

static ncclResult_t post_pieces(const um_nccl_job *job) {
    const um_nccl_engine *nccl = job->nccl;
    const int64_t bytes = piece_bytes(job);
    ncclResult_t result = 0;
    for (int32_t peer = 0; peer < nccl->ranks; peer++) {
        if (sends(job, nccl->rank, peer) && peer != nccl->rank)
            send_bytes(job, piece_for(job, peer), 0, bytes, peer, &result);
        if (!sends(job, peer, nccl->rank))
            continue;
        char *place = lands_in_scratch(job) ? nccl->scratch + peer * bytes : piece_from(job, peer);
        if (peer == nccl->rank)
            copy_bytes(job, place, piece_for(job, peer), bytes, &result);
        else
            receive_bytes(job, place, 0, bytes, peer, &result);
    }
    return result;
}

static ncclResult_t post_pieces_home(const um_nccl_job *job) {
    const int64_t bytes = piece_bytes(job);
    ncclResult_t result = 0;
    for (int32_t peer = 0; peer < job->nccl->ranks; peer++)
        if (peer != job->nccl->rank)
            copy_bytes(job, piece_from(job, peer), job->nccl->scratch + peer * bytes, bytes,
                       &result);
    return result;
}

static um_status read_scratch(const um_nccl_job *job, int64_t bytes) {
    const um_nccl_engine *nccl = job->nccl;
    UM_TRY(nccl->context->ops->read(nccl->context, (um_buffer){nccl->scratch, 0}, nccl->host, bytes,
                                    job->stream));
    return um_group_status(nccl->group);
}

static um_status reduce_pieces(const um_nccl_job *job) {
    const um_nccl_engine *nccl = job->nccl;
    const um_signature signature = job->collective->signature;
    const int64_t bytes = piece_bytes(job);
    if (!sends(job, nccl->rank, nccl->rank))
        return UM_OK;
    UM_TRY(read_scratch(job, nccl->ranks * bytes));
    for (int32_t peer = 0; peer < nccl->ranks; peer++)
        nccl->sources[peer] = nccl->host + peer * bytes;
    um_reduce(signature.dtype, signature.reduction, nccl->sources, nccl->ranks, nccl->host,
              bytes / um_dtype_bytes(signature.dtype));
    return nccl->context->ops->write(nccl->context, (um_buffer){job->out, job->at}, nccl->host,
                                     bytes, job->stream);
}

static um_status compare_in_group(const um_nccl_engine *nccl, um_signature own) {
    um_signature *all = (um_signature *)nccl->host;
    UM_TRY(um_group_all_gather(nccl->group, &own, all, sizeof own));
    for (int32_t peer = 0; peer < nccl->ranks; peer++)
        if (!um_signatures_agree(own, all[peer]))
            return um_group_fail_disagreement(nccl->group, own, peer, all[peer]);
    return UM_OK;
}

static um_status run_collective(um_nccl_job *job) {
    const um_nccl_engine *nccl = job->nccl;
    const um_signature signature = job->collective->signature;
    const int64_t bytes = um_signature_bytes(signature);
    UM_TRY(nccl->cpu_engine ? um_compare_on_cpu(nccl->cpu_engine, job->collective)
                            : compare_in_group(nccl, signature));
    if (um_kind_reduces(signature.kind)
            ? !reduces_on_host(signature)
            : signature.kind == UM_KIND_BROADCAST || signature.kind == UM_KIND_ALL_GATHER)
        return bytes ? um_nccl_batch(job, post_collective) : UM_OK;
    for (; job->at < bytes; job->at += nccl->piece_bytes) {
        UM_TRY(um_nccl_batch(job, post_pieces));
        if (um_kind_reduces(signature.kind))
            UM_TRY(reduce_pieces(job));
        else if (lands_in_scratch(job))
            UM_TRY(um_nccl_batch(job, post_pieces_home));
    }
    return UM_OK;
}

static int64_t whole_scratch(const um_nccl_job *job) {
    return job->nccl->piece_bytes * job->nccl->ranks;
}

static int64_t part_bytes(const um_nccl_job *job, um_message message) {
    return um_piece_bytes(um_message_bytes(message), job->at, whole_scratch(job));
}

static ncclResult_t post_parts(const um_nccl_job *job) {
    const um_message sent = job->collective->sent, received = job->collective->received;
    const bool is_in_place = job->in == job->out;
    ncclResult_t result = 0;
    send_bytes(job, job->in, job->at, part_bytes(job, sent), sent.peer, &result);
    receive_bytes(job, is_in_place ? job->nccl->scratch : job->out, is_in_place ? 0 : job->at,
                  part_bytes(job, received), received.peer, &result);
    return result;
}

static ncclResult_t post_part_home(const um_nccl_job *job) {
    ncclResult_t result = 0;
    copy_bytes(job, job->out + job->at, job->nccl->scratch,
               part_bytes(job, job->collective->received), &result);
    return result;
}

/* The group has no messages between two ranks, so their signatures go by NCCL itself. */
static um_status compare_by_nccl(const um_nccl_job *job) {
    const um_nccl_engine *nccl = job->nccl;
    const um_message sent = job->collective->sent, received = job->collective->received;
    const um_signature carrier = {.dtype = UM_U8, .count = sizeof carrier};
    const um_collective exchange = {.sent = {sent.peer, carrier},
                                    .received = {received.peer, carrier}};
    um_nccl_job exchanging = *job;
    exchanging.collective = &exchange;
    exchanging.in = nccl->scratch + sizeof carrier;
    exchanging.out = nccl->scratch;
    UM_TRY(nccl->context->ops->write(nccl->context, (um_buffer){exchanging.in, 0}, &sent.signature,
                                     sizeof carrier, job->stream));
    UM_TRY(um_nccl_batch(&exchanging, post_parts));
    UM_TRY(read_scratch(job, sizeof carrier));
    const um_signature *theirs = (const um_signature *)nccl->host;
    if (received.peer < 0 || um_signatures_agree(received.signature, *theirs))
        return UM_OK;
    return um_group_fail_disagreement(nccl->group, received.signature, received.peer, *theirs);
}

static um_status run_messages(um_nccl_job *job) {
    const um_nccl_engine *nccl = job->nccl;
    const um_message sent = job->collective->sent, received = job->collective->received;
    UM_TRY(nccl->cpu_engine ? um_compare_on_cpu(nccl->cpu_engine, job->collective)
                            : compare_by_nccl(job));
    for (; part_bytes(job, sent) || part_bytes(job, received); job->at += whole_scratch(job)) {
        UM_TRY(um_nccl_batch(job, post_parts));
        if (job->in == job->out && part_bytes(job, received))
            UM_TRY(um_nccl_batch(job, post_part_home));
    }
    return UM_OK;
}

static um_status run_on_device(void *argument) {
    um_nccl_job *job = argument;
    um_nccl_engine *nccl = job->nccl;
    const um_signature signature = job->collective->signature;
    const bool is_message = signature.kind == UM_KIND_SEND_RECV;
    UM_TRY(
        um_share_failure(nccl->group, nccl->guests->is_capturing(job->stream, &job->is_captured)));
    if (job->is_captured && (is_message ? !nccl->cpu_engine : reduces_on_host(signature)))
        return um_fail(UM_UNSUPPORTED, "with %s this %s waits for the host, so cannot be captured",
                       nccl->library.name, is_message ? "message" : "reduction");
    nccl->has_been_captured |= job->is_captured;
    return um_share_failure(nccl->group, is_message ? run_messages(job) : run_collective(job));
}

um_status um_nccl_run(um_engine *engine, const um_collective *collective) {
    um_nccl_engine *nccl = (um_nccl_engine *)engine;
    um_nccl_job job = {.nccl = nccl,
                       .collective = collective,
                       .in = um_buffer_pointer(collective->in),
                       .out = um_buffer_pointer(collective->out),
                       .stream = collective->call->stream};
    UM_TRY(um_group_status(nccl->group));
    if (job.stream == PER_THREAD_STREAM)
        return um_fail(UM_UNSUPPORTED,
                       "%s launches from a thread of its own, so cannot use the per-thread default "
                       "stream; pass any other",
                       nccl->library.name);
    return nccl->guests->visit(nccl->context, run_on_device, &job);
}
