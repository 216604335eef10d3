/* Who is to blame when a wait times out. The awaited rank may itself be waiting, so the roll is
 * called: each rank's thread answers with what its rank is doing. A group needs only one. */
#include <stdio.h>
#include <string.h>

#include "comm/group/state.h"

static const double roll_call_seconds = 0.4;

void um_rank_list_add(um_rank_list *list, int32_t rank) {
    if (list->count < UM_COUNT(list->first))
        list->first[list->count] = rank;
    const int32_t shown = (int32_t)um_min(++list->count, UM_COUNT(list->first));
    size_t used = 0;
    for (int32_t i = 0; i < shown; i++)
        used += (size_t)snprintf(list->text + used, sizeof list->text - used, "%srank %d",
                                 !i                     ? ""
                                 : i == list->count - 1 ? " and "
                                                        : ", ",
                                 list->first[i]);
    if (list->count > shown)
        snprintf(list->text + used, sizeof list->text - used, " and %d more", list->count - shown);
}

void um_group_answer_roll_call(um_group *group, int32_t source) {
    if (group->roll.was_called)
        return;
    group->roll.was_called = true;
    um_peer *own = &group->peers[group->facts.rank];
    own->answer = (um_answer){group->collectives, group->activity,
                              group->roll.deadline ? group->roll.awaited : group->awaited};
    own->has_answered = true;
    um_group_spread(group, source, UM_FRAME_ROLL_CALL, 0, NULL, 0);
    um_group_spread(group, -1, UM_FRAME_ANSWER, group->facts.rank, &own->answer,
                    sizeof own->answer);
}

static bool left_too_soon(const um_group *group, int32_t rank) {
    const um_peer *peer = &group->peers[rank];
    return peer->has_gone && peer->collectives_when_gone < group->collectives;
}

/* Without rank 0, only neighbours are sure to have heard the call. */
static bool is_silent(const um_group *group, int32_t rank) {
    const um_peer *peer = &group->peers[rank];
    const bool has_link = peer->link && (!rank || group->hears_neighbours);
    return !peer->has_answered && !peer->has_gone && (group->peers[0].has_answered || has_link);
}

static bool is_between_calls(const um_peer *peer) {
    return peer->has_answered && !peer->has_gone && peer->answer.activity != UM_IN_CALL;
}

/* From the rank that we wait for to the one that it waits for, and so on, to one that waits for
 * none, or -1. If they go round in a ring, `ring` lists it. */
static int32_t follow_waits(const um_group *group, um_rank_list *ring) {
    int32_t rank = group->roll.awaited;
    for (int32_t step = 0; rank >= 0 && step < group->facts.ranks; step++) {
        const um_peer *peer = &group->peers[rank];
        const int32_t next = peer->answer.awaited;
        if (!peer->has_answered || next < 0 || next >= group->facts.ranks)
            return rank;
        rank = next;
    }
    for (int32_t member = rank; member >= 0 && (!ring->count || member != rank);
         member = group->peers[member].answer.awaited)
        um_rank_list_add(ring, member);
    return -1;
}

static void append(char *verdict, const um_rank_list *list, const char *one, const char *many) {
    const size_t used = strlen(verdict);
    if (list->count)
        snprintf(verdict + used, UM_MESSAGE_BYTES - used, "%s%s %s", used ? "; " : "", list->text,
                 list->count == 1 ? one : many);
}

/* Being in no call is not guilt: that rank may not be needed, or its GPU may be waiting too. Being
 * also the furthest behind is. */
static void blame(const um_group *group, char *verdict) {
    const int32_t ranks = group->facts.ranks, own = group->facts.rank;
    um_rank_list silent = {0}, gone = {0}, absent = {0}, stuck = {0}, ring = {0};
    const int32_t last = follow_waits(group, &ring);
    int64_t fewest = group->collectives;
    for (int32_t rank = 0; rank < ranks; rank++)
        if (rank != own && is_between_calls(&group->peers[rank]))
            fewest = um_min(fewest, group->peers[rank].answer.collectives);
    for (int32_t rank = 0; rank < ranks; rank++) {
        const um_peer *peer = &group->peers[rank];
        const bool is_behind = fewest < group->collectives && peer->answer.collectives == fewest;
        if (is_silent(group, rank))
            um_rank_list_add(&silent, rank);
        else if (left_too_soon(group, rank) || (rank == last && peer->has_gone))
            um_rank_list_add(&gone, rank);
        else if (rank != own && is_between_calls(peer) &&
                 (is_behind || (rank == last && peer->answer.activity == UM_IDLE)))
            um_rank_list_add(&absent, rank);
    }
    if (silent.count + gone.count + absent.count)
        ring.count = 0;
    else if (last >= 0)
        um_rank_list_add(is_between_calls(&group->peers[last]) ? &absent : &stuck, last);
    else if (!ring.count)
        for (int32_t rank = 0; rank < ranks; rank++)
            if (rank != own && is_between_calls(&group->peers[rank]))
                um_rank_list_add(&absent, rank);
    append(verdict, &silent, "is silent: it is stopped or cut off",
           "are silent: they are stopped or cut off");
    append(verdict, &gone, "has left", "have left");
    append(verdict, &absent, "has not made the matching call", "have not made the matching call");
    append(verdict, &stuck, "makes no progress", "make no progress");
    append(verdict, &ring, "waits for itself", "wait for each other, so their calls do not match");
}

void um_group_judge_roll_call(um_group *group) {
    if (!group->roll.deadline || group->has_failed)
        return;
    if (um_seconds() < group->roll.deadline)
        for (int32_t rank = 0; rank < group->facts.ranks; rank++)
            if (!group->peers[rank].has_answered && !group->peers[rank].has_gone)
                return;
    char verdict[UM_MESSAGE_BYTES] = "", message[UM_MESSAGE_BYTES];
    blame(group, verdict);
    snprintf(message, sizeof message, "timed out after %g s: %.460s", group->facts.timeout_seconds,
             *verdict ? verdict
                      : "every rank is in a call, but the calls do not match or are slow");
    um_group_record_fault(group, -1, message);
}

um_status um_group_fail_late(um_group *group, int32_t peer) {
    pthread_mutex_lock(&group->lock);
    if (!group->roll.deadline && !group->has_failed) {
        group->roll.deadline = um_seconds() + roll_call_seconds;
        group->roll.awaited = peer < group->facts.ranks ? peer : -1;
        um_group_answer_roll_call(group, -1);
        um_group_wake(group);
    }
    while (!group->has_failed && !um_group_is_own_thread(group))
        pthread_cond_wait(&group->changed, &group->lock);
    pthread_mutex_unlock(&group->lock);
    return um_group_status(group);
}

static int32_t first_that_left_too_soon(const um_group *group) {
    for (int32_t rank = 0; rank < group->facts.ranks; rank++)
        if (left_too_soon(group, rank))
            return rank;
    return -1;
}

um_status um_group_keep_waiting(um_group *group, int32_t peer, um_group_wait *wait) {
    UM_TRY(um_group_status(group));
    UM_TRY(um_group_heed_cancellation(group));
    atomic_store_explicit(&group->awaited, peer, memory_order_relaxed);
    const int32_t needed = peer >= 0 ? peer : first_that_left_too_soon(group);
    const bool has_gone = needed >= 0 && um_group_has_gone(group, needed);
    if (has_gone && wait->peer_has_gone)
        return um_group_fail_gone(group, needed);
    wait->peer_has_gone = has_gone;
    const double now = um_seconds();
    if (!wait->since)
        wait->since = now;
    return now - wait->since < group->facts.timeout_seconds ? UM_OK
                                                            : um_group_fail_late(group, peer);
}
