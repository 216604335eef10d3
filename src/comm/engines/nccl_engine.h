/* A GPU's tensors over NCCL or RCCL.
 *
 * NCCL neither compares calls nor gives up on a rank. So ranks compare signatures on the host
 * first; events before and after each *batch* of NCCL's calls let a thread see one that is overdue;
 * and when the group fails, NCCL's communicator is aborted, which ends its kernels. */
#ifndef UM_COMM_ENGINES_NCCL_ENGINE_H
#define UM_COMM_ENGINES_NCCL_ENGINE_H

#include <pthread.h>
#include <stdatomic.h>

#include "comm/engines/common.h"
#include "comm/engines/nccl_library.h"

enum { UM_NCCL_EVENTS = 512 };

typedef struct {
    um_engine engine;
    um_group *group;
    const um_context *context;
    const um_guest_ops *guests;
    um_engine *cpu_engine;
    int32_t ranks, rank;
    um_nccl_library library;

    pthread_mutex_t lock; /* of `comm`, which serves one thread at a time */
    ncclComm_t comm;      /* NULL once it is being ended */

    int64_t piece_bytes;  /* of the scratch, for each rank */
    char *scratch, *host; /* on the device, and as much on the host */
    const void **sources; /* [ranks] */

    void *events[UM_NCCL_EVENTS];      /* a ring; the even ones begin batches */
    _Atomic uint64_t recorded, passed; /* counts of events */
    bool has_been_captured;
    _Atomic double replay_awaited_since; /* 0 if no call waits for a graph, which has no events */

    um_group_listener listener;
    pthread_t watcher, ender;
    atomic_bool is_watched, has_ender, has_ended;
    bool ends_by_abort;
} um_nccl_engine;

/* One call of the engine. All below that take it need the device to be current. */
typedef struct {
    um_nccl_engine *nccl;
    const um_collective *collective;
    char *in, *out;
    void *stream;
    bool is_captured;
    int64_t at; /* the byte of each block that a batch starts from */
} um_nccl_job;

/* Has `post` make calls of NCCL's, as one group, and returns when they are in the stream. */
um_status um_nccl_batch(const um_nccl_job *job, ncclResult_t (*post)(const um_nccl_job *job));
um_status um_nccl_run(um_engine *engine, const um_collective *collective);

/* The communicator's state, as of ncclCommGetAsyncError. */
ncclResult_t um_nccl_state(um_nccl_engine *nccl);
um_status um_nccl_start_watching(um_nccl_engine *nccl);
/* Waits for the batches so far, and ends the communicator. If that takes NCCL too long it gives
 * false, and a thread still uses the engine. */
bool um_nccl_finish(um_nccl_engine *nccl);

#endif
