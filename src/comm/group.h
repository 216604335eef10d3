/* The ranks of a communicator, joined by sockets. It carries set-up and news of faults, never a
 * collective's data. A thread of its own listens, so news arrives whatever the caller is doing. */
#ifndef UM_COMM_GROUP_H
#define UM_COMM_GROUP_H

#include "comm/collective.h"

typedef struct um_group um_group;

typedef struct {
    int32_t machine; /* numbered from 0; ranks of one machine can share memory */
    int32_t process; /* likewise; the same for threads of one process */
    int64_t pid;
} um_member;

typedef struct {
    int32_t ranks, rank, machines;
    double timeout_seconds;
    const um_member *members; /* [ranks] */
} um_group_facts;

#define UM_GROUP_MOST_RANKS 16384
#define UM_CANCELLATION_SECONDS 0.05 /* between two calls of the options' is_cancelled */
/* The options have been checked, and have their defaults; a NULL host is loopback. The rank is then
 * in a call. */
um_status um_group_join(const um_comm_options *options, um_group **joined);
/* Tells the others that this rank has gone, which is a fault only for one that then needs it. */
void um_group_leave(um_group *group);
const um_group_facts *um_group_about(const um_group *group);
/* Whether this is a forked child's copy, which can only be left. */
bool um_group_is_inherited(const um_group *group);

/* What the rank is doing, by which a late one is found. QUEUED is outside any call, with work that
 * its device may not have finished. */
typedef enum { UM_IDLE, UM_QUEUED, UM_IN_CALL } um_activity;

/* Gives what it was doing before. If that is UM_IN_CALL, the call is another thread's to end. */
um_activity um_group_begin_call(um_group *group);
/* For a call that every rank must make. */
void um_group_count_collective(um_group *group);
void um_group_end_call(um_group *group, um_activity activity);

#define UM_GROUP_MOST_BYTES 4096
/* For set-up. Every rank gives as many bytes. */
um_status um_group_all_gather(um_group *group, const void *own, void *all, int64_t bytes);
/* Every rank gives its own status, and gets UM_OK or the first failure and its message, with that
 * rank's number. It is no fault of the group, so they may go on to try something else. */
um_status um_group_agree(um_group *group, um_status own);

/* UM_COMM_FAULT with its message if any rank has failed. It costs a load. */
um_status um_group_status(um_group *group);
/* Whether that rank has left in good order. */
bool um_group_has_gone(um_group *group, int32_t rank);

/* Each fails the group on every rank, unless it has failed already, and gives um_group_status. */
__attribute__((format(printf, 2, 3))) um_status um_group_fail(um_group *group, const char *format,
                                                              ...);
um_status um_group_fail_disagreement(um_group *group, um_signature own, int32_t peer,
                                     um_signature peers);
um_status um_group_fail_gone(um_group *group, int32_t peer);
/* A wait for `peer`, or -1 if unknown, has timed out. That rank may itself be waiting, so this asks
 * briefly which ranks are silent or in no call, and names them. */
um_status um_group_fail_late(um_group *group, int32_t peer);

/* For the loops of CPU engines that wait for `peer`, or -1: call it every so often. It fails if the
 * group has, if the peer had gone at the previous call, or at the timeout. It starts zeroed. */
typedef struct {
    double since;
    bool peer_has_gone;
} um_group_wait;

um_status um_group_keep_waiting(um_group *group, int32_t peer, um_group_wait *wait);

/* The group's thread calls `hear` when the group fails or a rank leaves, and about every 50 ms.
 * It must not block, and may fail the group; there um_group_fail_late gives UM_OK until the ranks
 * have answered. After um_group_unlisten it is not running. */
typedef struct um_group_listener {
    void (*hear)(void *argument);
    void *argument;
    struct um_group_listener *next;
} um_group_listener;

void um_group_listen(um_group *group, um_group_listener *listener);
void um_group_unlisten(um_group *group, um_group_listener *listener);

#endif
