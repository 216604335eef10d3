/* Opens and closes NCCL's engine. */
#include "comm/engines/nccl_engine.h"

#include <stdlib.h>
#include <unistd.h>

enum { SCRATCH_BYTES = 16 << 20, LEAST_PIECE_BYTES = 64 << 10, MOST_PIECE_BYTES = 4 << 20 };
enum { READY, CONNECTING, GIVING_UP };

static um_status wait_for_stream(um_engine *engine, void *stream) {
    um_nccl_engine *nccl = (um_nccl_engine *)engine;
    const um_backend_ops *ops = nccl->context->ops;
    nccl->replay_awaited_since = nccl->has_been_captured ? um_seconds() : 0;
    const um_status waited = ops->wait ? ops->wait(nccl->context, stream) : UM_OK;
    nccl->replay_awaited_since = 0;
    UM_TRY(um_group_status(nccl->group));
    return waited;
}

static um_status make_events(void *argument) {
    um_nccl_engine *nccl = argument;
    for (int i = 0; i < UM_NCCL_EVENTS; i++)
        UM_TRY(nccl->guests->make_event(&nccl->events[i]));
    return UM_OK;
}

static um_status free_events(void *argument) {
    um_nccl_engine *nccl = argument;
    for (int i = 0; i < UM_NCCL_EVENTS && nccl->events[i]; i++)
        nccl->guests->free_event(nccl->events[i]);
    return UM_OK;
}

static void close_nccl(um_engine *engine) {
    um_nccl_engine *nccl = (um_nccl_engine *)engine;
    if (!um_nccl_finish(nccl))
        return;
    if (nccl->events[0])
        nccl->guests->visit(nccl->context, free_events, nccl);
    if (nccl->scratch)
        nccl->context->ops->release(nccl->context, nccl->scratch);
    pthread_mutex_destroy(&nccl->lock);
    free(nccl->host);
    free((void *)nccl->sources);
    free(nccl);
}

static um_status furnish(um_nccl_engine *nccl) {
    if (!nccl->guests)
        return um_fail(UM_UNSUPPORTED, "neither NCCL nor RCCL serves %s",
                       um_device_label(nccl->context->device).text);
    if (um_comm_is_disabled("nccl"))
        return um_fail(UM_UNAVAILABLE, "UNMOAT_COMM_DISABLE turns off %s",
                       nccl->guests->library_name);
    UM_TRY(nccl->guests->visit(nccl->context, make_events, nccl));
    UM_TRY(um_nccl_load(nccl->guests, &nccl->library));
    nccl->piece_bytes =
        um_share_of_scratch(SCRATCH_BYTES, nccl->ranks, LEAST_PIECE_BYTES, MOST_PIECE_BYTES);
    const int64_t bytes = nccl->piece_bytes * nccl->ranks;
    nccl->engine.scratch_bytes = 2 * bytes;
    nccl->host = malloc((size_t)bytes);
    nccl->sources = (const void **)calloc((size_t)nccl->ranks, sizeof *nccl->sources);
    if (!nccl->host || !nccl->sources)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host for %s", nccl->library.name);
    return nccl->context->ops->allocate(nccl->context, bytes, (void **)&nccl->scratch);
}

typedef struct {
    ncclUniqueId id;
    int32_t backend;
} introduction;

/* Ranks look at NCCL's progress together, so that none waits for one that has failed or died. */
static um_status await_connection(um_nccl_engine *nccl, ncclResult_t result) {
    const double since = um_seconds(), timeout = um_group_about(nccl->group)->timeout_seconds;
    for (int worst = CONNECTING; worst == CONNECTING; usleep(5000)) {
        if (result == UM_NCCL_IN_PROGRESS)
            result = um_nccl_state(nccl);
        const bool has_time = result == UM_NCCL_IN_PROGRESS && um_seconds() - since < timeout;
        const char own = (char)(!result ? READY : has_time ? CONNECTING : GIVING_UP);
        UM_TRY(um_group_all_gather(nccl->group, &own, nccl->host, 1));
        worst = READY;
        for (int32_t rank = 0; rank < nccl->ranks; rank++)
            worst = (int)um_max(worst, nccl->host[rank]);
        if (own == GIVING_UP && result == UM_NCCL_IN_PROGRESS)
            return um_group_agree(nccl->group, um_fail(UM_UNAVAILABLE,
                                                       "%s did not connect the ranks within %g s; "
                                                       "NCCL_DEBUG=INFO shows why",
                                                       nccl->library.name, timeout));
    }
    return um_group_agree(nccl->group, um_nccl_check(&nccl->library, result));
}

static um_status connect_ranks(void *argument) {
    um_nccl_engine *nccl = argument;
    const um_nccl_library *library = &nccl->library;
    introduction own = {.backend = nccl->context->device.backend};
    const introduction *all = (const introduction *)nccl->host;
    UM_TRY(um_group_agree(
        nccl->group, um_nccl_check(library, nccl->rank ? 0 : library->ncclGetUniqueId(&own.id))));
    UM_TRY(um_group_all_gather(nccl->group, &own, nccl->host, sizeof own));
    for (int32_t rank = 0; rank < nccl->ranks; rank++)
        if (all[rank].backend != all[0].backend)
            return um_fail(UM_UNSUPPORTED, "the GPUs of ranks 0 and %d are of different vendors",
                           rank);
    um_nccl_config config = UM_NCCL_NOT_BLOCKING;
    UM_TRY(await_connection(nccl, library->ncclCommInitRankConfig(&nccl->comm, nccl->ranks,
                                                                  all[0].id, nccl->rank, &config)));
    return um_group_agree(nccl->group, um_nccl_start_watching(nccl));
}

um_status um_nccl_open(const um_engine_setting *setting, um_engine **engine) {
    um_nccl_engine *nccl = malloc(sizeof *nccl);
    if (!nccl)
        return um_group_agree(setting->group,
                              um_fail(UM_OUT_OF_MEMORY, "out of memory on the host for NCCL"));
    *nccl =
        (um_nccl_engine){.engine = {UM_ENGINE_NCCL, 0, um_nccl_run, wait_for_stream, close_nccl},
                         .group = setting->group,
                         .context = setting->context,
                         .guests = setting->context->ops->guests,
                         .cpu_engine = setting->cpu_engine,
                         .ranks = um_group_about(setting->group)->ranks,
                         .rank = um_group_about(setting->group)->rank,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    um_status status = um_group_agree(setting->group, furnish(nccl));
    if (status == UM_OK)
        status = nccl->guests->visit(nccl->context, connect_ranks, nccl);
    if (status == UM_OK)
        *engine = &nccl->engine;
    else
        close_nccl(&nccl->engine);
    return status;
}
