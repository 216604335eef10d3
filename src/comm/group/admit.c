/* Rank 0 lets the others in. Anyone may connect, so it waits on no single stranger, and when there
 * are too many it drops the oldest. A rank that is dropped without a word tries again. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "comm/group/state.h"

enum { SPARE_PLACES = 128, ACCEPTS_AT_ONCE = 16, TICK_MILLISECONDS = 10 };

typedef struct {
    um_link *link;
    uint64_t challenge;
} stranger;

typedef struct {
    um_group *group;
    const um_venue *venue;
    stranger *strangers; /* the oldest first */
    struct pollfd *polled;
    int32_t count, places;
    int32_t arrivals, refusals;
    int32_t rival_ranks; /* what a rank that disagrees takes their number to be */
} door;

static void drop_oldest(door *self) {
    um_link_close(self->strangers[0].link);
    memmove(self->strangers, self->strangers + 1, (size_t)--self->count * sizeof(stranger));
}

static um_status accept_some(door *self) {
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        stranger next;
        UM_TRY(um_random_fill(&next.challenge, sizeof next.challenge));
        next.link = um_link_open(um_socket_accept(self->venue->listener));
        if (!next.link) {
            if (errno != EMFILE && errno != ENFILE && errno != ENOMEM)
                break;
            if (!self->count)
                return um_fail(UM_UNAVAILABLE, "cannot accept a connection: %s", strerror(errno));
            /* Two, to leave a descriptor for asking whose a connection is. */
            for (int dropped = 0; dropped < 2 && self->count; dropped++)
                drop_oldest(self);
            break;
        }
        if (self->count == self->places)
            drop_oldest(self);
        um_link_send(next.link, UM_FRAME_CHALLENGE, 0, &next.challenge, sizeof next.challenge);
        self->strangers[self->count++] = next;
    }
    return UM_OK;
}

/* Takes the link. A group that has failed still admits each rank once, to tell it why; one that
 * comes again is after the next communicator on this port. */
static void admit(door *self, um_link *link, um_claim claim) {
    um_group *group = self->group;
    const int32_t ranks = group->facts.ranks;
    const bool is_taken = claim.rank < ranks && group->peers[claim.rank].link;
    pthread_mutex_lock(&group->lock);
    for (int32_t rank = 1; rank < ranks && (is_taken || claim.ranks != ranks); rank++)
        if (group->peers[rank].link)
            um_group_read(group, rank);
    pthread_mutex_unlock(&group->lock);
    if (group->has_failed &&
        (is_taken || (claim.ranks != ranks && claim.ranks != self->rival_ranks))) {
        um_link_close(link);
        return;
    }
    if (claim.ranks != ranks) {
        self->rival_ranks = claim.ranks;
        um_group_fail(group, "the ranks disagree: rank 0 has ranks=%d, but rank %d has ranks=%d",
                      ranks, claim.rank, claim.ranks);
    } else if (is_taken) {
        um_group_fail(group, "rank %d is claimed twice", claim.rank);
    }
    const uint64_t proof = um_proof(self->venue->key, claim, true);
    um_link_send(link, UM_FRAME_ADMITTED, 0, &proof, sizeof proof);
    self->arrivals += claim.rank < ranks;
    if (claim.rank < ranks && !is_taken) {
        um_group_add_link(group, claim.rank, link);
        return;
    }
    um_link_send(link, UM_FRAME_FAULT, 0, group->fault, strlen(group->fault));
    um_link_close(link);
}

/* Whether it is done with, one way or the other. */
static bool hear_out(door *self, const stranger *one) {
    um_frame frame;
    const um_frame_state state = um_link_receive(one->link, &frame, 0);
    if (state == UM_FRAME_IS_SHORT)
        return false;
    if (state == UM_FRAME_IS_WHOLE && frame.header.type == UM_FRAME_HELLO && frame.header.rank) {
        const um_claim claim = {
            {one->challenge, frame.hello.challenge}, frame.hello.ranks, frame.header.rank};
        const um_peer_owner owner =
            self->venue->has_token ? UM_PEER_IS_OURS : um_socket_peer_owner(one->link->socket);
        if (owner == UM_PEER_IS_OURS &&
            frame.hello.proof == um_proof(self->venue->key, claim, false)) {
            admit(self, one->link, claim);
            return true;
        }
        if (owner != UM_PEER_HAS_CLOSED && !self->group->has_failed) {
            um_link_send(one->link, UM_FRAME_REFUSED, 0, NULL, 0);
            self->refusals += self->refusals < INT32_MAX;
        }
    }
    um_link_close(one->link);
    return true;
}

static bool have_all_come(const door *self) {
    return self->arrivals >= self->group->facts.ranks - 1;
}

static um_status attend(door *self) {
    const int32_t count = self->count;
    for (int32_t i = 0; i < count; i++)
        self->polled[i] = (struct pollfd){self->strangers[i].link->socket, POLLIN, 0};
    self->polled[count] = (struct pollfd){self->venue->listener, POLLIN, 0};
    poll(self->polled, (nfds_t)count + 1, TICK_MILLISECONDS);
    self->count = 0;
    for (int32_t i = 0; i < count; i++)
        if (!self->polled[i].revents || !hear_out(self, &self->strangers[i]))
            self->strangers[self->count++] = self->strangers[i];
    return self->polled[count].revents && !have_all_come(self) ? accept_some(self) : UM_OK;
}

static bool has_one_timed_out(um_group *group) {
    pthread_mutex_lock(&group->lock);
    const bool was_called = group->roll.was_called;
    pthread_mutex_unlock(&group->lock);
    return was_called;
}

static um_status fail_missing(const door *self) {
    um_group *group = self->group;
    um_rank_list missing = {0};
    for (int32_t rank = 1; rank < group->facts.ranks; rank++)
        if (!group->peers[rank].link)
            um_rank_list_add(&missing, rank);
    return um_group_fail(group, "timed out after %g s: %s did not join at %s%s",
                         group->facts.timeout_seconds, missing.text,
                         um_address_describe(self->venue->addresses.each).text,
                         self->refusals ? "; one with another token or user was refused" : "");
}

static um_status admit_all(door *self, double deadline) {
    um_group *group = self->group;
    while (!have_all_come(self)) {
        if (group->has_failed)
            deadline = fmin(deadline, um_seconds() + UM_LINGER_SECONDS);
        if (um_seconds() >= deadline || has_one_timed_out(group))
            return fail_missing(self);
        UM_TRY(um_group_heed_cancellation(group));
        if (attend(self) != UM_OK)
            return um_group_fail(group, "rank 0: %s", um_last_error());
    }
    return um_group_status(group);
}

um_status um_group_admit(um_group *group, const um_venue *venue, double deadline) {
    door self = {.group = group, .venue = venue, .places = group->facts.ranks + SPARE_PLACES};
    self.strangers = calloc((size_t)self.places, sizeof *self.strangers);
    self.polled = calloc((size_t)self.places + 1, sizeof *self.polled);
    const um_status status = self.strangers && self.polled
                                 ? admit_all(&self, deadline)
                                 : um_group_fail(group, "rank 0 is out of memory on the host");
    for (int32_t i = 0; i < self.count; i++)
        um_link_close(self.strangers[i].link);
    free(self.strangers);
    free(self.polled);
    return status;
}
