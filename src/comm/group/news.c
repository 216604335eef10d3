/* The group's thread, and the news of faults and departures that it hears and passes on. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "comm/group/state.h"

enum { TICK_MILLISECONDS = 50 };

static _Thread_local const um_group *served;

bool um_group_is_own_thread(const um_group *group) { return served == group; }

void um_group_wake(um_group *group) { eventfd_write(group->wake, 1); }

void um_group_add_link(um_group *group, int32_t rank, um_link *link) {
    pthread_mutex_lock(&group->lock);
    group->peers[rank].link = link;
    if (group->has_failed)
        um_group_send(group, rank, UM_FRAME_FAULT, 0, group->fault, strlen(group->fault));
    pthread_mutex_unlock(&group->lock);
    um_group_wake(group);
}

void um_group_send(um_group *group, int32_t to, um_frame_type type, int32_t rank, const void *body,
                   size_t bytes) {
    um_link *link = group->peers[to].link;
    if (!link || link->has_ended)
        return;
    um_link_send(link, type, rank, body, bytes);
    if (link->queued)
        um_group_wake(group);
}

void um_group_spread(um_group *group, int32_t source, um_frame_type type, int32_t rank,
                     const void *body, size_t bytes) {
    for (int32_t to = 0; to < group->facts.ranks; to++)
        if (to != source)
            um_group_send(group, to, type, rank, body, bytes);
}

/* The others are told first: once the caller knows, its process may end, and be blamed. */
void um_group_record_fault(um_group *group, int32_t source, const char *message) {
    if (group->has_failed)
        return;
    snprintf(group->fault, sizeof group->fault, "%s", *message ? message : "a rank has failed");
    um_group_spread(group, source, UM_FRAME_FAULT, 0, group->fault, strlen(group->fault));
    group->has_failed = true;
    pthread_cond_broadcast(&group->changed);
    um_group_wake(group);
}

um_status um_group_status(um_group *group) {
    if (atomic_load_explicit(&group->has_failed, memory_order_acquire))
        return um_fail(UM_COMM_FAULT, "%s", group->fault);
    return UM_OK;
}

bool um_group_has_gone(um_group *group, int32_t rank) { return group->peers[rank].has_gone; }

um_status um_group_fail(um_group *group, const char *format, ...) {
    char message[UM_MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    pthread_mutex_lock(&group->lock);
    um_group_record_fault(group, -1, message);
    pthread_mutex_unlock(&group->lock);
    return um_fail(UM_COMM_FAULT, "%s", group->fault);
}

um_status um_group_fail_disagreement(um_group *group, um_signature own, int32_t peer,
                                     um_signature peers) {
    return um_group_fail(group, "the ranks disagree: rank %d called %s, but rank %d called %s",
                         group->facts.rank, um_signature_describe(own).text, peer,
                         um_signature_describe(peers).text);
}

um_status um_group_fail_gone(um_group *group, int32_t peer) {
    return um_group_fail(
        group, "rank %d has left: it freed its communicator or exited while it was still needed",
        peer);
}

/* Whether the frame was in its turn. */
static bool act_on(um_group *group, int32_t source, const um_frame *frame) {
    const um_frame_header *header = &frame->header;
    if (header->rank >= group->facts.ranks)
        return false;
    um_peer *subject = &group->peers[header->rank];
    switch (header->type) {
    case UM_FRAME_PART:
    case UM_FRAME_VOTE:
        return um_group_take_part(group, source, frame);
    case UM_FRAME_RESULT:
        return um_group_take_result(group, source, frame);
    case UM_FRAME_FAULT:
        um_group_record_fault(group, source, frame->text);
        return true;
    case UM_FRAME_ROLL_CALL:
        um_group_answer_roll_call(group, source);
        return true;
    case UM_FRAME_GONE:
        if (subject->has_gone || header->rank == group->facts.rank)
            return true;
        subject->collectives_when_gone = (int64_t)frame->number;
        subject->has_gone = true;
        break;
    case UM_FRAME_ANSWER:
        if (subject->has_answered)
            return true;
        subject->answer = frame->answer;
        subject->has_answered = true;
        break;
    default:
        return false;
    }
    um_group_spread(group, source, header->type, header->rank, frame->data, header->bytes);
    return true;
}

void um_group_read(um_group *group, int32_t rank) {
    um_link *link = group->peers[rank].link;
    while (!link->has_ended) {
        um_frame frame;
        const um_frame_state state = um_link_receive(link, &frame, 0);
        if (state == UM_FRAME_IS_SHORT)
            break;
        if (state == UM_FRAME_IS_WHOLE && act_on(group, rank, &frame))
            continue;
        link->has_ended = true;
        char message[UM_MESSAGE_BYTES];
        snprintf(message, sizeof message, "rank %d %s", rank,
                 state == UM_FRAME_NEVER_CAME
                     ? "has ended: it was killed, crashed or exited, or its connection broke"
                     : "sent a malformed message");
        if (!group->peers[rank].has_gone)
            um_group_record_fault(group, -1, message);
    }
    pthread_cond_broadcast(&group->changed);
}

void um_group_listen(um_group *group, um_group_listener *listener) {
    pthread_mutex_lock(&group->listeners_lock);
    listener->next = group->listeners;
    group->listeners = listener;
    pthread_mutex_unlock(&group->listeners_lock);
    um_group_wake(group);
}

void um_group_unlisten(um_group *group, um_group_listener *listener) {
    pthread_mutex_lock(&group->listeners_lock);
    um_group_listener **place = &group->listeners;
    while (*place && *place != listener)
        place = &(*place)->next;
    if (*place)
        *place = listener->next;
    pthread_mutex_unlock(&group->listeners_lock);
}

/* Whether there are any. */
static bool call_listeners(um_group *group) {
    pthread_mutex_lock(&group->listeners_lock);
    const bool has_listeners = group->listeners;
    for (const um_group_listener *listener = group->listeners; listener; listener = listener->next)
        listener->hear(listener->argument);
    pthread_mutex_unlock(&group->listeners_lock);
    return has_listeners;
}

static bool is_heard(const um_group *group, int32_t rank) {
    const um_link *link = group->peers[rank].link;
    return link && !link->has_ended && (!rank || !group->facts.rank || group->hears_neighbours);
}

/* The links in order of rank, then `wake`. */
static nfds_t list_descriptors(um_group *group) {
    nfds_t count = 0;
    for (int32_t rank = 0; rank < group->facts.ranks; rank++)
        if (is_heard(group, rank)) {
            const um_link *link = group->peers[rank].link;
            group->polled[count++] =
                (struct pollfd){link->socket, link->queued ? POLLIN | POLLOUT : POLLIN, 0};
        }
    group->polled[count++] = (struct pollfd){group->wake, POLLIN, 0};
    return count;
}

static void serve_links(um_group *group) {
    const struct pollfd *next = group->polled;
    for (int32_t rank = 0; rank < group->facts.ranks; rank++) {
        um_link *link = group->peers[rank].link;
        if (!link || link->socket != next->fd)
            continue;
        if (next++->revents) {
            um_link_flush(link);
            um_group_read(group, rank);
        }
    }
    if (next->revents)
        eventfd_read(group->wake, &(eventfd_t){0});
}

void *um_group_thread(void *argument) {
    um_group *group = argument;
    served = group;
    pthread_setname_np(pthread_self(), "unmoat-group");
    pthread_mutex_lock(&group->lock);
    while (!group->is_leaving) {
        const nfds_t count = list_descriptors(group);
        const bool is_calling_roll = group->roll.deadline && !group->has_failed;
        pthread_mutex_unlock(&group->lock);
        poll(group->polled, count,
             call_listeners(group) || is_calling_roll ? TICK_MILLISECONDS : -1);
        pthread_mutex_lock(&group->lock);
        serve_links(group);
        um_group_judge_roll_call(group);
    }
    pthread_mutex_unlock(&group->lock);
    return NULL;
}
