#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "device/guests.h"
#include "ranks.h"
#include "stand_in.h"

enum { QUEUE = 4096 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t moved;
    int64_t added, done;
    struct {
        void (*work)(void *argument);
        void *argument;
    } items[QUEUE];
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .moved = PTHREAD_COND_INITIALIZER};

static _Thread_local int visits;

void stand_in_require(bool holds, const char *rule) {
    if (holds)
        return;
    printf("FAIL: %s\n", rule);
    _exit(EXIT_FAILURE);
}

bool stand_in_is_current(void) { return visits; }

static void *run_stream(void *unused) {
    pthread_mutex_lock(&queue.lock);
    for (;; queue.done++, pthread_cond_broadcast(&queue.moved)) {
        while (queue.done == queue.added)
            pthread_cond_wait(&queue.moved, &queue.lock);
        pthread_mutex_unlock(&queue.lock);
        queue.items[queue.done % QUEUE].work(queue.items[queue.done % QUEUE].argument);
        pthread_mutex_lock(&queue.lock);
    }
    return NULL;
}

void stand_in_enqueue(void (*work)(void *argument), void *argument) {
    pthread_t thread;
    pthread_mutex_lock(&queue.lock);
    if (!queue.added)
        stand_in_require(!pthread_create(&thread, NULL, run_stream, NULL), "a thread starts");
    stand_in_require(queue.added - queue.done < QUEUE, "the stream has room");
    queue.items[queue.added % QUEUE].work = work;
    queue.items[queue.added++ % QUEUE].argument = argument;
    pthread_cond_broadcast(&queue.moved);
    pthread_mutex_unlock(&queue.lock);
}

void stand_in_drain(void) {
    pthread_mutex_lock(&queue.lock);
    while (queue.done < queue.added)
        pthread_cond_wait(&queue.moved, &queue.lock);
    pthread_mutex_unlock(&queue.lock);
}

STAND_IN_EXPORT unsigned cuLaunchHostFunc(void *stream, void (*work)(void *), void *argument) {
    stand_in_enqueue(work, argument);
    return 0;
}

static um_status wait_for_stream(const um_context *context, void *stream) {
    stand_in_drain();
    return UM_OK;
}

static um_status write_bytes(const um_context *context, um_buffer to, const void *host,
                             int64_t bytes, void *stream) {
    stand_in_drain();
    return um_cpu_backend.write(context, to, host, bytes, stream);
}

static um_status read_bytes(const um_context *context, um_buffer from, void *host, int64_t bytes,
                            void *stream) {
    stand_in_drain();
    return um_cpu_backend.read(context, from, host, bytes, stream);
}

static um_status visit(const um_context *context, um_status (*task)(void *), void *argument) {
    visits++;
    const um_status status = task(argument);
    visits--;
    return status;
}

static void ignore_captures(void) {}

static um_status is_capturing(void *stream, bool *answer) {
    *answer = false;
    return UM_OK;
}

/* An event counts its records that the stream has yet to reach. */
static um_status make_event(void **event) {
    *event = calloc(1, sizeof(atomic_int));
    return UM_OK;
}

static void free_event(void *event) {
    stand_in_drain();
    free(event);
}

static void pass_event(void *event) { --*(atomic_int *)event; }

static um_status record_event(void *event, void *stream) {
    stand_in_require(visits && !(*(atomic_int *)event)++, "an event is recorded when it is free");
    stand_in_enqueue(pass_event, event);
    return UM_OK;
}

static um_status query_event(void *event, bool *has_passed) {
    *has_passed = !*(atomic_int *)event;
    return UM_OK;
}

static um_status open_device(um_context *context) {
    context->info = (um_device_info){.evidence = UM_EVIDENCE_SIMULATOR, .name = "stand-in"};
    return UM_OK;
}

int main(int argc, char **argv) {
    /* The file "" is this program. */
    static const um_guest_ops guests = {"NCCL",          "libstand_in", {""},       visit,
                                        ignore_captures, is_capturing,  make_event, free_event,
                                        record_event,    query_event};
    static um_backend_ops ops;
    ops = um_cpu_backend;
    ops.open = open_device;
    ops.write = write_bytes;
    ops.read = read_bytes;
    ops.wait = wait_for_stream;
    ops.guests = &guests;
    um_backend_replace(UM_CUDA, &ops);
    static const simulator_hooks none;
    return comm_conformance_main(argc, argv, &none);
}
