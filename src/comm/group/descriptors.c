#include "comm/group/descriptors.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Held from the making of a descriptor to its listing, so that no fork falls between. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
static int *listed;
static size_t count, room;

static void lock(void) { pthread_mutex_lock(&listing); }
static void unlock(void) { pthread_mutex_unlock(&listing); }

static void close_in_child(void) {
    while (count)
        close(listed[--count]);
    unlock();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock, unlock, close_in_child);
}

static int list_and_unlock(int descriptor) {
    if (descriptor >= 0 && count == room) {
        int *grown = realloc(listed, (2 * room + 16) * sizeof *listed);
        if (grown) {
            listed = grown;
            room = 2 * room + 16;
        } else {
            close(descriptor);
            descriptor = -1;
            errno = ENOMEM;
        }
    }
    if (descriptor >= 0)
        listed[count++] = descriptor;
    unlock();
    return descriptor;
}

int um_descriptor_socket(int family) {
    lock();
    return list_and_unlock(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int um_descriptor_accept(int listener) {
    lock();
    return list_and_unlock(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int um_descriptor_event(void) {
    lock();
    return list_and_unlock(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
}

void um_descriptor_close(int descriptor) {
    if (descriptor < 0)
        return;
    const int error = errno;
    shutdown(descriptor, SHUT_RDWR); /* a child on its way to exec may hold a copy */
    lock();
    for (size_t i = 0; i < count; i++)
        if (listed[i] == descriptor)
            listed[i] = listed[--count];
    close(descriptor);
    if (!count) {
        free(listed);
        listed = NULL;
        room = 0;
    }
    unlock();
    errno = error;
}
