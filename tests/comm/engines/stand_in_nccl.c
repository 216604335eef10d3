/* An NCCL that moves host memory, and is as strict as the real one is fragile: a group takes its
 * place in the stream only after some polls, a kernel waits until it is aborted, and both ends of a
 * message must have one size. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "comm/engines/common.h"
#include "comm/engines/nccl_library.h"
#include "comm/reduce.h"
#include "stand_in.h"

enum { RANKS = 8, SLOT_BYTES = 256 << 10, MESSAGES = 4 * RANKS, POLLS = 3, INVALID_USAGE = 5 };

typedef struct {
    atomic_bool is_full;
    int64_t whole_bytes;
    char data[SLOT_BYTES];
} slot;

typedef struct {
    slot *slot;
    bool is_sent;
    char *data;
    int64_t bytes, done;
} message;

typedef struct {
    ncclComm_t comm;
    int count;
    message messages[MESSAGES];
    char *gathered, *out; /* for a reduction */
    int32_t dtype, reduction;
    int64_t elements;
} kernel;

struct ncclComm {
    int ranks, rank, polls_left;
    slot (*slots)[RANKS]; /* [from][to] */
    kernel *unlaunched;
    atomic_bool is_aborted;
};

static _Thread_local kernel *forming;

/* Whether it has ended. */
static bool advance(message *m) {
    const int64_t bytes = um_min(m->bytes - m->done, SLOT_BYTES);
    if (!bytes || m->slot->is_full == m->is_sent)
        return !bytes;
    if (m->is_sent)
        m->slot->whole_bytes = m->bytes;
    stand_in_require(m->slot->whole_bytes == m->bytes, "both ends of a message have one size");
    memcpy(m->is_sent ? m->slot->data : m->data + m->done,
           m->is_sent ? m->data + m->done : m->slot->data, (size_t)bytes);
    m->slot->is_full = m->is_sent;
    return (m->done += bytes) == m->bytes;
}

static bool is_first_in_line(const kernel *k, const message *m) {
    for (const message *earlier = k->messages; earlier < m; earlier++)
        if (earlier->slot == m->slot && earlier->is_sent == m->is_sent &&
            earlier->done < earlier->bytes)
            return false;
    return true;
}

static void run_kernel(void *argument) {
    kernel *k = argument;
    bool has_ended = false;
    for (const double since = um_seconds(); !has_ended && !k->comm->is_aborted;) {
        has_ended = true;
        for (message *m = k->messages; m < k->messages + k->count; m++)
            has_ended &= is_first_in_line(k, m) && advance(m);
        if (!has_ended)
            um_poll_pause(since);
    }
    const void *sources[RANKS];
    for (int rank = 0; k->gathered && rank < k->comm->ranks; rank++)
        sources[rank] = k->gathered + rank * k->elements * um_dtype_bytes(k->dtype);
    if (has_ended && k->gathered)
        um_reduce(k->dtype, k->reduction, sources, k->comm->ranks, k->out, k->elements);
    free(k->gathered);
    free(k);
}

static ncclResult_t add(ncclComm_t comm, int from, int to, bool is_sent, const void *data,
                        size_t bytes) {
    stand_in_require(forming && forming->count < MESSAGES, "calls are in a group");
    stand_in_require(!comm->polls_left, "the last call has been polled to its end");
    stand_in_require(stand_in_is_current(), "the device is current");
    forming->comm = comm;
    forming->messages[forming->count++] =
        (message){&comm->slots[from][to], is_sent, (char *)data, (int64_t)bytes, 0};
    return 0;
}

STAND_IN_EXPORT ncclResult_t ncclSend(const void *in, size_t count, ncclDataType_t type, int to,
                                      ncclComm_t comm, cudaStream_t stream) {
    return add(comm, comm->rank, to, true, in, count);
}

STAND_IN_EXPORT ncclResult_t ncclRecv(void *out, size_t count, ncclDataType_t type, int from,
                                      ncclComm_t comm, cudaStream_t stream) {
    return add(comm, from, comm->rank, false, out, count);
}

static ncclResult_t collect(int kind, int root, const char *in, char *out, size_t bytes,
                            ncclComm_t comm) {
    for (int peer = 0; peer < comm->ranks; peer++) {
        const size_t block = (size_t)peer * bytes;
        if (um_kind_sends(kind, root, comm->rank, peer))
            add(comm, comm->rank, peer, true, in + (um_kind_stacks_in(kind) ? block : 0), bytes);
        if (um_kind_sends(kind, root, peer, comm->rank))
            add(comm, peer, comm->rank, false, out + (kind == UM_KIND_BROADCAST ? 0 : block),
                bytes);
    }
    return 0;
}

STAND_IN_EXPORT ncclResult_t ncclBroadcast(const void *in, void *out, size_t count,
                                           ncclDataType_t type, int root, ncclComm_t comm,
                                           cudaStream_t stream) {
    return collect(UM_KIND_BROADCAST, root, in, out, count, comm);
}

STAND_IN_EXPORT ncclResult_t ncclAllGather(const void *in, void *out, size_t count,
                                           ncclDataType_t type, ncclComm_t comm,
                                           cudaStream_t stream) {
    return collect(UM_KIND_ALL_GATHER, 0, in, out, count, comm);
}

static ncclResult_t reduce(int kind, int root, const void *in, void *out, size_t count,
                           ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm) {
    static const int32_t dtypes[] = {UM_I8,  UM_U8,  UM_I32, UM_U32, UM_I64,
                                     UM_U64, UM_F16, UM_F32, UM_F64, UM_BF16},
                         reductions[] = {UM_SUM, UM_PROD, UM_MAX, UM_MIN, UM_AVG};
    stand_in_require(type < UM_NCCL_F16 || (op != UM_NCCL_MAX && op != UM_NCCL_MIN),
                     "NCCL is not trusted to keep a NaN");
    const size_t bytes = count * (size_t)um_dtype_bytes(dtypes[type]);
    if (um_kind_sends(kind, root, comm->rank, comm->rank))
        forming->gathered = malloc((size_t)comm->ranks * bytes);
    forming->out = out;
    forming->dtype = dtypes[type];
    forming->reduction = reductions[op];
    forming->elements = (int64_t)count;
    return collect(kind, root, in, forming->gathered, bytes, comm);
}

STAND_IN_EXPORT ncclResult_t ncclReduce(const void *in, void *out, size_t count,
                                        ncclDataType_t type, ncclRedOp_t op, int root,
                                        ncclComm_t comm, cudaStream_t stream) {
    return reduce(UM_KIND_REDUCE, root, in, out, count, type, op, comm);
}

STAND_IN_EXPORT ncclResult_t ncclAllReduce(const void *in, void *out, size_t count,
                                           ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                                           cudaStream_t stream) {
    return reduce(UM_KIND_ALL_REDUCE, 0, in, out, count, type, op, comm);
}

STAND_IN_EXPORT ncclResult_t ncclReduceScatter(const void *in, void *out, size_t count,
                                               ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                                               cudaStream_t stream) {
    return reduce(UM_KIND_REDUCE_SCATTER, 0, in, out, count, type, op, comm);
}

STAND_IN_EXPORT ncclResult_t ncclGroupStart(void) {
    forming = calloc(1, sizeof *forming);
    return 0;
}

STAND_IN_EXPORT ncclResult_t ncclGroupEnd(void) {
    kernel *formed = forming;
    forming = NULL;
    if (!formed->comm) {
        free(formed);
        return 0;
    }
    formed->comm->unlaunched = formed;
    formed->comm->polls_left = POLLS;
    return UM_NCCL_IN_PROGRESS;
}

STAND_IN_EXPORT ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    const bool is_last_poll = comm->polls_left == 1;
    comm->polls_left -= comm->polls_left > 0;
    if (is_last_poll && comm->unlaunched) {
        stand_in_enqueue(run_kernel, comm->unlaunched);
        comm->unlaunched = NULL;
    }
    *state = comm->polls_left ? UM_NCCL_IN_PROGRESS : 0;
    return 0;
}

STAND_IN_EXPORT ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    const int file = memfd_create("stand_in_nccl", 0);
    stand_in_require(file >= 0 && !ftruncate(file, sizeof(slot[RANKS][RANKS])), "memory is shared");
    snprintf(id->internal, sizeof id->internal, "/proc/%d/fd/%d", getpid(), file);
    return 0;
}

/* STAND_IN_NCCL makes rank 1 "refuse" or "hang". */
STAND_IN_EXPORT ncclResult_t ncclCommInitRankConfig(ncclComm_t *made, int ranks, ncclUniqueId id,
                                                    int rank, ncclConfig_t *config) {
    stand_in_require(!config->blocking && ranks <= RANKS && stand_in_is_current(),
                     "the communicator does not block, and the device is current");
    const char *mood = rank == 1 ? getenv("STAND_IN_NCCL") : NULL;
    if (mood && !strcmp(mood, "refuse"))
        return INVALID_USAGE;
    const int file = open(id.internal, O_RDWR);
    stand_in_require(file >= 0, "the id is rank 0's");
    ncclComm_t comm = *made = malloc(sizeof *comm);
    *comm = (struct ncclComm){.ranks = ranks,
                              .rank = rank,
                              .polls_left = mood ? INT32_MAX : POLLS,
                              .slots = mmap(NULL, sizeof(slot[RANKS][RANKS]),
                                            PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    close(file);
    return UM_NCCL_IN_PROGRESS;
}

STAND_IN_EXPORT ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    stand_in_drain();
    munmap(comm->slots, sizeof(slot[RANKS][RANKS]));
    if (comm->unlaunched)
        free(comm->unlaunched->gathered);
    free(comm->unlaunched);
    free(comm);
    return 0;
}

STAND_IN_EXPORT ncclResult_t ncclCommAbort(ncclComm_t comm) {
    comm->is_aborted = true;
    return ncclCommDestroy(comm);
}

STAND_IN_EXPORT const char *ncclGetErrorString(ncclResult_t result) { return "invalid usage"; }
STAND_IN_EXPORT const char *ncclGetLastError(ncclComm_t comm) { return "the stand-in refuses"; }
