/* What the files of the group share.
 *
 * Every rank has a link to rank 0, which serves all-gathers. It also has links to its *neighbours*,
 * the nearest ranks on its machine, so that news still spreads when rank 0 is stopped or has left.
 * A link that ends before its rank has said that it is gone is a fault. */
#ifndef UM_COMM_GROUP_STATE_H
#define UM_COMM_GROUP_STATE_H

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "comm/group/link.h"
#include "comm/group/sockets.h"
#include "comm/group/token.h"

typedef struct {
    um_link *link; /* or NULL. It lasts as long as the group */
    atomic_bool has_gone;
    _Atomic int64_t collectives_when_gone;
    bool has_answered;
    um_answer answer;
    um_frame *part; /* on rank 0, until the all-gather is complete */
} um_peer;

struct um_group {
    /* These need no lock. */
    um_group_facts facts;
    atomic_bool has_failed;
    char fault[UM_MESSAGE_BYTES]; /* fixed once it has */
    bool is_inherited;            /* this is a forked child's copy */
    atomic_int activity, awaited;
    _Atomic int64_t collectives;
    int wake; /* makes the thread look again */
    struct {
        int32_t (*is_wanted)(void *context);
        void *context;
        double asked_at;
    } cancellation;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    um_peer *peers; /* [ranks] */
    bool hears_neighbours, is_leaving;
    struct {
        uint8_t *next;
        int64_t missing_bytes;
        bool is_awaited;
    } result;
    struct {
        bool was_called;
        double deadline; /* 0 unless this rank's own wait has timed out */
        int32_t awaited;
    } roll;

    pthread_mutex_t listeners_lock; /* taken before `lock` */
    um_group_listener *listeners;

    bool has_thread;
    pthread_t thread;
    struct pollfd *polled; /* [ranks + 1] */
    um_group *next;        /* of this process */
};

/* After a fault in joining, rank 0 stays this long at most, to tell ranks that have yet to come. */
#define UM_LINGER_SECONDS 3.0

/* Where rank 0 is. */
typedef struct {
    um_addresses addresses;
    um_key key;
    bool has_token; /* otherwise this is loopback, and only our own user is trusted */
    int listener;   /* on rank 0 */
} um_venue;

/* "rank 1, rank 4 and rank 5", for messages. */
typedef struct {
    int32_t count, first[6];
    char text[128];
} um_rank_list;

void um_rank_list_add(um_rank_list *list, int32_t rank);

/* The steps of joining, in order. */
um_status um_venue_find(const um_comm_options *options, double deadline, um_venue *venue);
um_status um_group_start(const um_comm_options *options, um_group **started);
um_status um_group_admit(um_group *group, const um_venue *venue, double deadline); /* rank 0 */
um_status um_group_approach(um_group *group, const um_venue *venue, double deadline);
um_status um_group_all_gather_by(um_group *group, const void *own, void *all, int64_t bytes,
                                 double deadline);
um_status um_group_link_neighbours(um_group *group);

/* It differs between hosts, and between network namespaces. */
uint64_t um_machine_identity(void);

/* For the caller's thread, without `lock`. It fails the group if the caller has cancelled. */
um_status um_group_heed_cancellation(um_group *group);

void *um_group_thread(void *argument);
bool um_group_is_own_thread(const um_group *group);
void um_group_wake(um_group *group);
void um_group_add_link(um_group *group, int32_t rank, um_link *link);

/* The rest need `lock`. */

/* Returns at any change, at the deadline, or when it is time to heed a cancellation. */
void um_group_await_change(um_group *group, double deadline);
void um_group_send(um_group *group, int32_t to, um_frame_type type, int32_t rank, const void *body,
                   size_t bytes);
/* To every rank that it has a link to, except `source`. */
void um_group_spread(um_group *group, int32_t source, um_frame_type type, int32_t rank,
                     const void *body, size_t bytes);
void um_group_record_fault(um_group *group, int32_t source, const char *message);
/* Acts on all that has come from that rank. */
void um_group_read(um_group *group, int32_t rank);

/* Each says whether the frame was in its turn. */
bool um_group_take_part(um_group *group, int32_t source, const um_frame *frame);
bool um_group_take_result(um_group *group, int32_t source, const um_frame *frame);

void um_group_answer_roll_call(um_group *group, int32_t source);
/* Fails the group, if this rank has called the roll and all have answered or had their time. */
void um_group_judge_roll_call(um_group *group);

#endif
