/* Deadlines for NCCL's calls, and the end of its communicator. */
#include <unistd.h>

#include "comm/engines/nccl_engine.h"

enum { TICK_MICROSECONDS = 10000 };
/* For the group's news to get round. */
static const double SECONDS_FOR_NEWS = 0.25;
/* NCCL's end waits for every graph that captured it to be destroyed, and may wait for a rank. */
static const double SECONDS_TO_END = 5;

ncclResult_t um_nccl_state(um_nccl_engine *nccl) {
    ncclResult_t state = 0;
    pthread_mutex_lock(&nccl->lock);
    const ncclResult_t asked =
        nccl->comm ? nccl->library.ncclCommGetAsyncError(nccl->comm, &state) : 0;
    pthread_mutex_unlock(&nccl->lock);
    return asked ? asked : state;
}

/* NCCL sees a broken socket where the group sees which rank has died, so the group speaks first. */
static um_status check(um_nccl_engine *nccl, ncclResult_t result) {
    if (!result || result == UM_NCCL_IN_PROGRESS)
        return UM_OK;
    const double since = um_seconds();
    while (um_seconds() - since < SECONDS_FOR_NEWS) {
        UM_TRY(um_group_status(nccl->group));
        um_poll_pause(since);
    }
    return um_share_failure(nccl->group, um_nccl_check(&nccl->library, result));
}

static um_status record(const um_nccl_job *job) {
    um_nccl_engine *nccl = job->nccl;
    if (job->is_captured)
        return UM_OK;
    for (const double since = um_seconds(); nccl->recorded - nccl->passed == UM_NCCL_EVENTS;
         um_poll_pause(since))
        UM_TRY(um_group_status(nccl->group));
    UM_TRY(nccl->guests->record_event(nccl->events[nccl->recorded % UM_NCCL_EVENTS], job->stream));
    nccl->recorded++;
    return UM_OK;
}

static ncclResult_t post_as_group(const um_nccl_job *job,
                                  ncclResult_t (*post)(const um_nccl_job *job)) {
    const um_nccl_library *library = &job->nccl->library;
    const ncclResult_t started = library->ncclGroupStart();
    if (started)
        return started;
    const ncclResult_t posted = post(job), ended = library->ncclGroupEnd();
    return posted && posted != UM_NCCL_IN_PROGRESS ? posted : ended;
}

um_status um_nccl_batch(const um_nccl_job *job, ncclResult_t (*post)(const um_nccl_job *job)) {
    um_nccl_engine *nccl = job->nccl;
    UM_TRY(record(job));
    pthread_mutex_lock(&nccl->lock);
    ncclResult_t result = nccl->comm ? post_as_group(job, post) : 0;
    pthread_mutex_unlock(&nccl->lock);
    /* A thread of NCCL's connects the ranks and launches. Until it has, the kernel has no place in
     * the stream, and the communicator takes no call. */
    um_group_wait wait = {0};
    const double since = um_seconds();
    while (result == UM_NCCL_IN_PROGRESS && (result = um_nccl_state(nccl)) == UM_NCCL_IN_PROGRESS) {
        UM_TRY(um_group_keep_waiting(nccl->group, -1, &wait));
        um_poll_pause(since);
    }
    UM_TRY(check(nccl, result));
    UM_TRY(um_group_status(nccl->group));
    return record(job);
}

static um_status look(um_nccl_engine *nccl, double *advanced_at) {
    UM_TRY(check(nccl, um_nccl_state(nccl)));
    for (bool has_passed; nccl->passed < nccl->recorded; nccl->passed++) {
        UM_TRY(nccl->guests->query_event(nccl->events[nccl->passed % UM_NCCL_EVENTS], &has_passed));
        if (!has_passed)
            break;
        *advanced_at = um_seconds();
    }
    const double since = nccl->passed % 2 ? *advanced_at : nccl->replay_awaited_since;
    if (since > 0 && um_seconds() - since > um_group_about(nccl->group)->timeout_seconds)
        return um_group_fail_late(nccl->group, -1);
    return um_group_status(nccl->group);
}

static um_status keep_looking(void *argument) {
    um_nccl_engine *nccl = argument;
    nccl->guests->ignore_captures();
    for (double advanced_at = 0; nccl->is_watched; usleep(TICK_MICROSECONDS))
        UM_TRY(look(nccl, &advanced_at));
    return UM_OK;
}

static void *watch(void *argument) {
    um_nccl_engine *nccl = argument;
    um_share_failure(nccl->group, nccl->guests->visit(nccl->context, keep_looking, nccl));
    return NULL;
}

static um_status end_comm(void *argument) {
    um_nccl_engine *nccl = argument;
    nccl->guests->ignore_captures();
    /* An aborted kernel may pass on rubbish, which no peer must take for a result. */
    if (nccl->ends_by_abort)
        usleep((useconds_t)(SECONDS_FOR_NEWS * 1e6));
    pthread_mutex_lock(&nccl->lock);
    ncclComm_t comm = nccl->comm;
    nccl->comm = NULL;
    pthread_mutex_unlock(&nccl->lock);
    /* An abort would also drop what a finished kernel has left for the network. */
    if (comm)
        (nccl->ends_by_abort ? nccl->library.ncclCommAbort : nccl->library.ncclCommDestroy)(comm);
    return UM_OK;
}

static void *end(void *argument) {
    um_nccl_engine *nccl = argument;
    nccl->guests->visit(nccl->context, end_comm, nccl);
    nccl->has_ended = true;
    return NULL;
}

/* Not the watcher's job: a driver may keep that thread waiting behind the very kernel to end. */
static void start_ending(um_nccl_engine *nccl, bool by_abort) {
    if (nccl->has_ender)
        return;
    nccl->ends_by_abort = by_abort;
    nccl->has_ender = !pthread_create(&nccl->ender, NULL, end, nccl);
}

static void hear(void *argument) {
    um_nccl_engine *nccl = argument;
    if (um_group_status(nccl->group) != UM_OK)
        start_ending(nccl, true);
}

um_status um_nccl_start_watching(um_nccl_engine *nccl) {
    nccl->is_watched = true;
    if (pthread_create(&nccl->watcher, NULL, watch, nccl)) {
        nccl->is_watched = false;
        return um_fail(UM_OUT_OF_MEMORY, "cannot make a thread to watch %s", nccl->library.name);
    }
    nccl->listener = (um_group_listener){.hear = hear, .argument = nccl};
    um_group_listen(nccl->group, &nccl->listener);
    return UM_OK;
}

bool um_nccl_finish(um_nccl_engine *nccl) {
    const bool was_watched = nccl->is_watched;
    if (!was_watched && !nccl->comm)
        return true;
    double since = um_seconds();
    while (nccl->passed < nccl->recorded && um_group_status(nccl->group) == UM_OK)
        um_poll_pause(since);
    if (was_watched)
        um_group_unlisten(nccl->group, &nccl->listener);
    nccl->is_watched = false;
    start_ending(nccl, !was_watched || um_group_status(nccl->group) != UM_OK);
    if (was_watched)
        pthread_join(nccl->watcher, NULL);
    if (!nccl->has_ender)
        return false;
    for (since = um_seconds(); !nccl->has_ended; um_poll_pause(since))
        if (um_seconds() - since > SECONDS_TO_END) {
            pthread_detach(nccl->ender);
            return false;
        }
    pthread_join(nccl->ender, NULL);
    return true;
}
