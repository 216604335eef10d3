/* A connection that carries frames. Sending never blocks, so a stopped rank holds up no other. */
#ifndef UM_COMM_GROUP_LINK_H
#define UM_COMM_GROUP_LINK_H

#include "comm/group/frames.h"

typedef struct {
    int socket;
    bool has_ended;
    uint8_t *queue; /* what the socket has not yet taken */
    size_t queued, received;
    uint8_t inbox[sizeof(um_frame)];
} um_link;

/* Takes the socket, which may be -1. NULL and errno on failure. */
um_link *um_link_open(int socket);
void um_link_close(um_link *link);

/* A failure to send shows when the link is read, after whatever the other end had said. */
void um_link_send(um_link *link, um_frame_type type, int32_t rank, const void *body, size_t bytes);
void um_link_flush(um_link *link);
/* A deadline of 0 does not wait. */
um_frame_state um_link_receive(um_link *link, um_frame *frame, double deadline);

#endif
