/* The life of a group in its process: its start, the calls on it, and its end. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "comm/group/descriptors.h"
#include "comm/group/state.h"

static const double parting_seconds = 0.5;

static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static um_group *groups;

static void lock_groups(void) { pthread_mutex_lock(&groups_lock); }
static void unlock_groups(void) { pthread_mutex_unlock(&groups_lock); }

static void disown_in_child(void) {
    for (; groups; groups = groups->next)
        groups->is_inherited = true;
    unlock_groups();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock_groups, unlock_groups, disown_in_child);
}

static void say_gone(um_group *group) {
    const int64_t collectives = group->collectives;
    um_group_spread(group, -1, UM_FRAME_GONE, group->facts.rank, &collectives, sizeof collectives);
}

/* A program that ends without freeing must not fail ranks that are finishing their last call.
 * The waits are bounded, since exit may be called from a signal handler. */
__attribute__((destructor)) static void leave_at_exit(void) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    if (pthread_mutex_timedlock(&groups_lock, &limit))
        return;
    for (um_group *group = groups; group; group = group->next)
        if (group->activity != UM_IN_CALL && !pthread_mutex_timedlock(&group->lock, &limit)) {
            say_gone(group);
            pthread_mutex_unlock(&group->lock);
        }
    unlock_groups();
}

/* The program's signals are for its own threads. */
static int start_thread(um_group *group) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&group->thread, NULL, um_group_thread, group);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    group->has_thread = !error;
    return error;
}

um_status um_group_start(const um_comm_options *options, um_group **started) {
    const size_t ranks = (size_t)options->ranks;
    um_group *group = calloc(1, sizeof *group);
    if (!group)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while making a communicator");
    group->facts = (um_group_facts){options->ranks, options->rank, 1, options->timeout_seconds,
                                    calloc(ranks, sizeof(um_member))};
    group->peers = calloc(ranks, sizeof *group->peers);
    group->polled = calloc(ranks + 1, sizeof *group->polled);
    group->activity = UM_IN_CALL;
    group->awaited = -1;
    group->cancellation.is_wanted = options->is_cancelled;
    group->cancellation.context = options->cancel_context;
    pthread_mutex_init(&group->lock, NULL);
    pthread_mutex_init(&group->listeners_lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&group->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    lock_groups();
    group->next = groups;
    groups = group;
    unlock_groups();

    group->wake = um_descriptor_event();
    int error = group->wake < 0 ? errno : 0;
    if (!error)
        error =
            group->facts.members && group->peers && group->polled ? start_thread(group) : ENOMEM;
    if (error) {
        um_group_leave(group);
        return um_fail(error == ENOMEM ? UM_OUT_OF_MEMORY : UM_UNAVAILABLE,
                       "cannot start a communicator's thread: %s", strerror(error));
    }
    *started = group;
    return UM_OK;
}

static void part(um_group *group) {
    pthread_mutex_lock(&group->lock);
    say_gone(group);
    group->is_leaving = true;
    pthread_mutex_unlock(&group->lock);
    um_group_wake(group);
    pthread_join(group->thread, NULL);
    const double deadline = um_seconds() + parting_seconds;
    for (int32_t rank = 0; rank < group->facts.ranks; rank++) {
        um_link *link = group->peers[rank].link;
        while (link && link->queued && um_seconds() < deadline &&
               um_socket_await(link->socket, POLLOUT, deadline))
            um_link_flush(link);
        um_link_close(link);
        free(group->peers[rank].part);
    }
}

void um_group_leave(um_group *group) {
    if (!group || group->is_inherited)
        return;
    lock_groups();
    um_group **place = &groups;
    while (*place != group)
        place = &(*place)->next;
    *place = group->next;
    unlock_groups();
    if (group->has_thread)
        part(group);
    um_descriptor_close(group->wake);
    pthread_cond_destroy(&group->changed);
    pthread_mutex_destroy(&group->lock);
    pthread_mutex_destroy(&group->listeners_lock);
    free((void *)group->facts.members);
    free(group->peers);
    free(group->polled);
    free(group);
}

const um_group_facts *um_group_about(const um_group *group) { return &group->facts; }

bool um_group_is_inherited(const um_group *group) { return group->is_inherited; }

um_activity um_group_begin_call(um_group *group) {
    return atomic_exchange_explicit(&group->activity, UM_IN_CALL, memory_order_acquire);
}

void um_group_count_collective(um_group *group) {
    const int64_t before = atomic_load_explicit(&group->collectives, memory_order_relaxed);
    atomic_store_explicit(&group->collectives, before + 1, memory_order_relaxed);
}

void um_group_end_call(um_group *group, um_activity activity) {
    atomic_store_explicit(&group->awaited, -1, memory_order_relaxed);
    atomic_store_explicit(&group->activity, activity, memory_order_release);
}

um_status um_group_heed_cancellation(um_group *group) {
    const double now = um_seconds();
    if (!group->cancellation.is_wanted ||
        now - group->cancellation.asked_at < UM_CANCELLATION_SECONDS)
        return UM_OK;
    group->cancellation.asked_at = now;
    if (!group->cancellation.is_wanted(group->cancellation.context))
        return UM_OK;
    return um_group_fail(group, "rank %d was interrupted", group->facts.rank);
}

void um_group_await_change(um_group *group, double deadline) {
    const double until = fmin(deadline, um_seconds() + UM_CANCELLATION_SECONDS);
    const struct timespec limit = {(time_t)until, (long)(1e9 * (until - floor(until)))};
    pthread_cond_timedwait(&group->changed, &group->lock, &limit);
}
