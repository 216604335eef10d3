/* Links between ranks of one machine, over abstract Unix sockets, which leave no file behind. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "comm/group/descriptors.h"
#include "comm/group/state.h"

/* To each side, so up to 8 ranks all have links to each other. */
enum { NEIGHBOURS = 6 };

/* Anyone can list the names of sockets, hence the password. */
typedef struct {
    uint64_t name, password;
} invitation;

static struct sockaddr_un address_of(invitation host) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "unmoat-%" PRIx64, host.name);
    return address;
}

static um_status fail_link(void) {
    return um_fail(UM_UNAVAILABLE, "cannot link the ranks of this machine: %s", strerror(errno));
}

static um_status invite(invitation *own, int *listener) {
    UM_TRY(um_random_fill(own, sizeof *own));
    const struct sockaddr_un address = address_of(*own);
    *listener = um_descriptor_socket(AF_UNIX);
    if (*listener < 0 || bind(*listener, (const struct sockaddr *)&address, sizeof address) ||
        listen(*listener, SOMAXCONN))
        return fail_link();
    return UM_OK;
}

/* The group does without a link that cannot be made. */
static void call_on_lower(um_group *group, const invitation *all) {
    const um_group_facts *facts = &group->facts;
    for (int32_t rank = facts->rank - 1, left = NEIGHBOURS; rank > 0 && left; rank--) {
        if (facts->members[rank].machine != facts->members[facts->rank].machine)
            continue;
        left--;
        const struct sockaddr_un address = address_of(all[rank]);
        um_link *link = um_link_open(um_descriptor_socket(AF_UNIX));
        if (link && !connect(link->socket, (const struct sockaddr *)&address, sizeof address)) {
            um_link_send(link, UM_FRAME_NEIGHBOUR, facts->rank, &all[rank].password,
                         sizeof all[rank].password);
            um_group_add_link(group, rank, link);
        } else {
            um_link_close(link);
        }
    }
}

/* Every true caller has spoken by now, and is among the first SOMAXCONN + 1. */
static um_status receive_higher(um_group *group, int listener, invitation own) {
    for (int i = 0; i <= SOMAXCONN; i++) {
        um_link *link = um_link_open(um_descriptor_accept(listener));
        if (!link)
            return errno == EAGAIN ? UM_OK : fail_link();
        um_frame frame;
        if (um_link_receive(link, &frame, 0) == UM_FRAME_IS_WHOLE &&
            frame.header.type == UM_FRAME_NEIGHBOUR && frame.number == own.password &&
            frame.header.rank > group->facts.rank && frame.header.rank < group->facts.ranks &&
            !group->peers[frame.header.rank].link)
            um_group_add_link(group, frame.header.rank, link);
        else
            um_link_close(link);
    }
    return UM_OK;
}

static um_status link_all(um_group *group, invitation *all, int *listener) {
    const bool is_host = group->facts.rank > 0 && group->facts.rank < group->facts.ranks - 1;
    invitation own = {0};
    if (is_host && invite(&own, listener) != UM_OK)
        return um_group_fail(group, "rank %d: %s", group->facts.rank, um_last_error());
    UM_TRY(um_group_all_gather(group, &own, all, sizeof own));
    call_on_lower(group, all);
    UM_TRY(um_group_all_gather(group, NULL, NULL, 0));
    UM_TRY(um_group_agree(group, is_host ? receive_higher(group, *listener, own) : UM_OK));
    /* Only now is each link known at both ends, so that its end means a rank's. */
    pthread_mutex_lock(&group->lock);
    group->hears_neighbours = true;
    pthread_mutex_unlock(&group->lock);
    um_group_wake(group);
    return UM_OK;
}

um_status um_group_link_neighbours(um_group *group) {
    if (group->facts.ranks < 3)
        return UM_OK;
    invitation *all = calloc((size_t)group->facts.ranks, sizeof *all);
    if (!all)
        return um_group_fail(group, "rank %d is out of memory on the host", group->facts.rank);
    int listener = -1;
    const um_status status = link_all(group, all, &listener);
    um_descriptor_close(listener);
    free(all);
    return status;
}
