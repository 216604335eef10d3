#include "comm/group/link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "comm/group/descriptors.h"
#include "comm/group/sockets.h"

um_link *um_link_open(int socket) {
    um_link *link = socket < 0 ? NULL : calloc(1, sizeof *link);
    if (link)
        link->socket = socket;
    else
        um_descriptor_close(socket);
    return link;
}

void um_link_close(um_link *link) {
    if (!link)
        return;
    /* Closing over unread bytes resets the connection, which may lose our last ones. */
    recv(link->socket, link->inbox, sizeof link->inbox, 0);
    um_descriptor_close(link->socket);
    free(link->queue);
    free(link);
}

void um_link_flush(um_link *link) {
    if (!link->queued)
        return;
    const ssize_t sent = send(link->socket, link->queue, link->queued, MSG_NOSIGNAL);
    if (sent >= 0)
        memmove(link->queue, link->queue + sent, link->queued -= (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR)
        link->queued = 0;
}

void um_link_send(um_link *link, um_frame_type type, int32_t rank, const void *body, size_t bytes) {
    const um_frame_header header = {UM_FRAME_MAGIC, UM_FRAME_VERSION, (uint16_t)type, rank,
                                    (uint32_t)bytes};
    uint8_t *queue = realloc(link->queue, link->queued + sizeof header + bytes);
    if (!queue) {
        shutdown(link->socket, SHUT_RDWR);
        return;
    }
    memcpy(queue + link->queued, &header, sizeof header);
    if (bytes)
        memcpy(queue + link->queued + sizeof header, body, bytes);
    link->queue = queue;
    link->queued += sizeof header + bytes;
    um_link_flush(link);
}

/* It reads no further than the frame, so poll shows whether another follows. */
um_frame_state um_link_receive(um_link *link, um_frame *frame, double deadline) {
    for (;;) {
        size_t wanted;
        const um_frame_state state = um_frame_parse(link->inbox, link->received, frame, &wanted);
        if (state != UM_FRAME_IS_SHORT) {
            link->received = 0;
            return state;
        }
        const ssize_t got =
            recv(link->socket, link->inbox + link->received, wanted - link->received, 0);
        if (got > 0)
            link->received += (size_t)got;
        else if (!got || (errno != EAGAIN && errno != EINTR))
            return UM_FRAME_NEVER_CAME;
        else if (!deadline || !um_socket_await(link->socket, POLLIN, deadline))
            return UM_FRAME_IS_SHORT;
    }
}
