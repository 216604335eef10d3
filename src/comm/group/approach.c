/* A rank seeks rank 0, which may not be listening yet, or may still be ending an earlier group. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "comm/group/state.h"

static const double attempt_seconds = 2, longest_pause_seconds = 0.05;

typedef struct {
    um_group *group;
    const um_venue *venue;
    double deadline;
    const um_address *address;
    bool is_admitted;
    const char *obstacle; /* of the last attempt, if another may do better */
} seeker;

static um_status turned_away(const seeker *self, const char *why) {
    return um_fail(UM_COMM_FAULT, "rank %d cannot join rank 0 at %s: %s", self->group->facts.rank,
                   um_address_describe(self->address).text, why);
}

static um_status introduce(seeker *self, um_link *link) {
    const um_group_facts *facts = &self->group->facts;
    um_frame frame;
    um_frame_state state =
        um_link_receive(link, &frame, fmin(self->deadline, um_seconds() + attempt_seconds));
    if (state == UM_FRAME_IS_OF_OTHER_VERSION)
        return turned_away(self, "it runs another version of Unmoat");
    self->obstacle = "what listens there is stopped, or is another program";
    if (state != UM_FRAME_IS_WHOLE || frame.header.type != UM_FRAME_CHALLENGE)
        return UM_OK;
    const um_peer_owner owner =
        self->venue->has_token ? UM_PEER_IS_OURS : um_socket_peer_owner(link->socket);
    if (owner == UM_PEER_IS_OTHER_USERS)
        return turned_away(self, "that port is another user's; choose another, or share a token");
    if (owner == UM_PEER_HAS_CLOSED)
        return UM_OK;

    um_claim claim = {{frame.number, 0}, facts->ranks, facts->rank};
    UM_TRY(um_random_fill(&claim.challenges[1], sizeof claim.challenges[1]));
    const um_hello hello = {claim.challenges[1], um_proof(self->venue->key, claim, false),
                            facts->ranks, 0};
    um_link_send(link, UM_FRAME_HELLO, facts->rank, &hello, sizeof hello);
    if (um_link_receive(link, &frame, self->deadline) != UM_FRAME_IS_WHOLE)
        return UM_OK;
    self->is_admitted = frame.header.type == UM_FRAME_ADMITTED &&
                        frame.number == um_proof(self->venue->key, claim, true);
    return self->is_admitted ? UM_OK : turned_away(self, "their tokens differ");
}

static um_status attempt(seeker *self) {
    um_link *link = um_link_open(
        um_socket_connect(self->address, fmin(self->deadline, um_seconds() + attempt_seconds)));
    if (!link) {
        self->obstacle = strerror(errno);
        return errno == EMFILE || errno == ENFILE ? turned_away(self, self->obstacle) : UM_OK;
    }
    const um_status status = introduce(self, link);
    if (self->is_admitted)
        um_group_add_link(self->group, 0, link);
    else
        um_link_close(link);
    return status;
}

um_status um_group_approach(um_group *group, const um_venue *venue, double deadline) {
    seeker self = {.group = group, .venue = venue, .deadline = deadline};
    const double start = um_seconds();
    for (int32_t next = 0;; next = (next + 1) % venue->addresses.count) {
        self.address = &venue->addresses.each[next];
        UM_TRY(attempt(&self));
        if (self.is_admitted)
            return UM_OK;
        UM_TRY(um_group_heed_cancellation(group));
        const double now = um_seconds();
        if (now >= deadline)
            return um_fail(UM_COMM_FAULT, "timed out after %g s: rank 0 did not join at %s: %s",
                           group->facts.timeout_seconds, um_address_describe(self.address).text,
                           self.obstacle);
        poll(NULL, 0, um_milliseconds_until(now + fmin((now - start) / 4, longest_pause_seconds)));
    }
}
