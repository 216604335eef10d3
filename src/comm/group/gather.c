/* All-gathers for set-up: each rank sends its part to rank 0, which sends back the whole. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comm/group/state.h"

typedef struct {
    um_frame_type type;
    const void *own;
    uint8_t *all;
    int64_t bytes;
    double deadline;
} gathering;

static const double OVERTAKING_SECONDS = 0.25;

typedef enum { DONE, FAILED, LATE, GONE, DIFFERENT } outcome;

bool um_group_take_part(um_group *group, int32_t source, const um_frame *frame) {
    um_peer *peer = &group->peers[source];
    if (group->facts.rank || peer->part)
        return false;
    peer->part = malloc(sizeof *frame);
    if (peer->part)
        memcpy(peer->part, frame, sizeof frame->header + frame->header.bytes);
    else
        um_group_record_fault(group, -1, "rank 0 is out of memory on the host");
    return true;
}

bool um_group_take_result(um_group *group, int32_t source, const um_frame *frame) {
    const uint32_t bytes = frame->header.bytes;
    if (source || !group->result.is_awaited || bytes > group->result.missing_bytes)
        return false;
    if (bytes) {
        memcpy(group->result.next, frame->data, bytes);
        group->result.next += bytes;
    }
    group->result.is_awaited = (group->result.missing_bytes -= bytes);
    return true;
}

/* Waits a while for that rank. DONE if the wait may go on. */
static outcome await(um_group *group, int32_t rank, double deadline) {
    group->awaited = rank;
    if (group->has_failed)
        return FAILED;
    /* Not `has_gone`, which by way of a neighbour can overtake that rank's last frame. */
    if (group->peers[rank].link->has_ended)
        return GONE;
    if (um_seconds() >= deadline)
        return LATE;
    um_group_await_change(group, deadline);
    pthread_mutex_unlock(&group->lock);
    um_group_heed_cancellation(group);
    pthread_mutex_lock(&group->lock);
    return DONE;
}

static outcome contribute(um_group *group, const gathering *job) {
    group->result.next = job->all;
    group->result.missing_bytes = job->bytes * group->facts.ranks;
    group->result.is_awaited = true;
    um_group_send(group, 0, job->type, group->facts.rank, job->own, (size_t)job->bytes);
    outcome ending = DONE;
    while (group->result.is_awaited && ending == DONE)
        ending = await(group, 0, job->deadline);
    /* A faster rank's fault in its next call can overtake the result of this one. */
    const double latest = um_seconds() + OVERTAKING_SECONDS;
    while (ending == FAILED && group->result.is_awaited && !group->peers[0].link->has_ended &&
           um_seconds() < latest)
        um_group_await_change(group, latest);
    ending = group->result.is_awaited ? ending : DONE;
    group->result.is_awaited = false;
    return ending;
}

static outcome serve(um_group *group, const gathering *job) {
    const int32_t ranks = group->facts.ranks;
    for (int32_t rank = 1; rank < ranks; rank++) {
        const um_peer *peer = &group->peers[rank];
        while (!peer->part) {
            const outcome ending = await(group, rank, job->deadline);
            if (ending != DONE)
                return ending;
        }
        group->awaited = rank;
        if (peer->part->header.type != job->type || peer->part->header.bytes != job->bytes)
            return DIFFERENT;
    }
    for (int32_t rank = 0; rank < ranks; rank++) {
        um_peer *peer = &group->peers[rank];
        if (job->bytes)
            memmove(job->all + rank * job->bytes, rank ? peer->part->data : job->own,
                    (size_t)job->bytes);
        free(peer->part);
        peer->part = NULL;
    }
    int64_t at = 0;
    do {
        const int64_t piece = um_min(job->bytes * ranks - at, UM_GROUP_MOST_BYTES);
        um_group_spread(group, -1, UM_FRAME_RESULT, 0, piece ? job->all + at : NULL, (size_t)piece);
        at += piece;
    } while (at < job->bytes * ranks);
    return DONE;
}

static um_status gather(um_group *group, gathering job) {
    if (job.bytes < 0 || job.bytes > UM_GROUP_MOST_BYTES)
        return um_group_fail(group, "rank %d has %lld bytes to share; a group takes at most %d",
                             group->facts.rank, (long long)job.bytes, UM_GROUP_MOST_BYTES);
    pthread_mutex_lock(&group->lock);
    const outcome ending = group->has_failed   ? FAILED
                           : group->facts.rank ? contribute(group, &job)
                                               : serve(group, &job);
    pthread_mutex_unlock(&group->lock);
    const int32_t peer = group->awaited;
    switch (ending) {
    case DONE:
        group->awaited = -1;
        return UM_OK;
    case LATE:
        return um_group_fail_late(group, peer);
    case GONE:
        return um_group_fail_gone(group, peer);
    case DIFFERENT:
        return um_group_fail(group, "the ranks disagree: rank 0 and rank %d are in different calls",
                             peer);
    default:
        return um_group_status(group);
    }
}

static double next_deadline(const um_group *group) {
    return um_seconds() + group->facts.timeout_seconds;
}

um_status um_group_all_gather_by(um_group *group, const void *own, void *all, int64_t bytes,
                                 double deadline) {
    return gather(group, (gathering){UM_FRAME_PART, own, all, bytes, deadline});
}

um_status um_group_all_gather(um_group *group, const void *own, void *all, int64_t bytes) {
    return um_group_all_gather_by(group, own, all, bytes, next_deadline(group));
}

typedef struct {
    int32_t status;
    char message[UM_MESSAGE_BYTES];
} vote;

static um_status count_votes(um_group *group, const vote *own, vote *votes) {
    int32_t *statuses = (int32_t *)votes, first = 0;
    UM_TRY(gather(group, (gathering){UM_FRAME_VOTE, &own->status, (uint8_t *)statuses,
                                     sizeof own->status, next_deadline(group)}));
    while (first < group->facts.ranks && statuses[first] == UM_OK)
        first++;
    if (first == group->facts.ranks)
        return UM_OK;
    UM_TRY(um_group_all_gather(group, own, votes, sizeof *own));
    return um_fail((um_status)votes[first].status, "rank %d: %.*s", first, UM_MESSAGE_BYTES - 1,
                   votes[first].message);
}

um_status um_group_agree(um_group *group, um_status own) {
    vote cast = {.status = own};
    if (own != UM_OK)
        snprintf(cast.message, sizeof cast.message, "%s", um_last_error());
    vote *votes = calloc((size_t)group->facts.ranks, sizeof *votes);
    if (!votes)
        return um_group_fail(group, "rank %d is out of memory on the host", group->facts.rank);
    const um_status status = count_votes(group, &cast, votes);
    free(votes);
    return status;
}
