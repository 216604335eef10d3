#include "device/opened_memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct opened {
    struct opened *next;
    const um_context *context;
    um_memory_handle handle;
    void *base;
    int64_t holders;
} opened;

static opened *all;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static opened **find(const um_context *context, const um_memory_handle *handle) {
    opened **link = &all;
    while (*link && ((*link)->context != context ||
                     memcmp((*link)->handle.bytes, handle->bytes, sizeof handle->bytes) != 0))
        link = &(*link)->next;
    return link;
}

um_status um_opened_memory_hold(const um_context *context, const um_memory_handle *handle,
                                um_status (*open)(const um_memory_handle *handle, void **base),
                                void **address) {
    opened *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while opening a rank's memory");
    *fresh = (opened){.context = context, .handle = *handle};
    pthread_mutex_lock(&lock);
    opened **link = find(context, handle);
    const um_status status = *link ? UM_OK : open(handle, &fresh->base);
    if (*link || status != UM_OK)
        free(fresh);
    else
        *link = fresh;
    if (*link) {
        (*link)->holders++;
        *address = (char *)(*link)->base + handle->offset_bytes;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

um_status um_opened_memory_drop(const um_context *context, const um_memory_handle *handle,
                                um_status (*close)(void *base)) {
    pthread_mutex_lock(&lock);
    opened **link = find(context, handle), *held = *link;
    um_status status = held ? UM_OK : um_fail(UM_INVALID, "that rank's memory is not open");
    if (held && !--held->holders) {
        status = close(held->base);
        *link = held->next;
        free(held);
    }
    pthread_mutex_unlock(&lock);
    return status;
}
