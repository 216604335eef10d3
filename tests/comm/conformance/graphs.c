/* Streams and graphs, through the CUDA driver that the library has opened. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenarios.h"

enum { NON_BLOCKING = 1, CAPTURE_THIS_THREAD = 1, REPLAYS = 3, FRESH_STREAMS = 256 };

static void *find(const char *name) {
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    if (!function) {
        printf("FAIL: the CUDA driver lacks %s\n", name);
        _exit(EXIT_FAILURE);
    }
    return function;
}

static void require_success(unsigned result, const char *name) {
    if (!result)
        return;
    printf("FAIL: %s gave CUDA error %u\n", name, result);
    _exit(EXIT_FAILURE);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define DRIVER(name, parameters, ...)                                                              \
    require_success(((unsigned(*) parameters)find(#name))(__VA_ARGS__), #name)

bool has_cuda_streams(const test_rank *self) {
    return self->device.backend == UM_CUDA && !self->options->simulator;
}

void open_cuda_stream(test_rank *self) {
    int device;
    void *context;
    DRIVER(cuDeviceGet, (int *, int), &device, self->device.index);
    DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    DRIVER(cuCtxSetCurrent, (void *), context);
    DRIVER(cuStreamCreate, (void **, unsigned), &self->stream, NON_BLOCKING);
}

/* The driver chooses a stream's hardware queue at its first launch, which all ranks make at once.
 * A small copy would count as one, so the pool is filled on the old stream. */
void try_fresh_streams(test_rank *self) {
    batch calls = {0};
    while (calls.count < 8)
        batch_add(
            self, &calls,
            (test_call){.kind = ALL_REDUCE, .dtype = UM_I32, .reduction = UM_SUM, .count = 99});
    for (int i = 0; i < FRESH_STREAMS; i++) {
        batch_prepare(self, &calls);
        DRIVER(cuStreamDestroy_v2, (void *), self->stream);
        DRIVER(cuStreamCreate, (void **, unsigned), &self->stream, NON_BLOCKING);
        host_barrier(self);
        batch_issue(self, &calls);
        batch_check(self, &calls);
    }
}

/* Plain calls come between the replays. */
void try_graphs(test_rank *self) {
    batch chain;
    void *graph, *ready;
    make_chain(self, &chain, self->options->is_full ? BATCH_CALLS : 24, false);
    host_barrier(self);
    DRIVER(cuStreamBeginCapture_v2, (void *, unsigned), self->stream, CAPTURE_THIS_THREAD);
    batch_issue(self, &chain);
    DRIVER(cuStreamEndCapture, (void *, void **), self->stream, &graph);
    host_barrier(self);
    DRIVER(cuGraphInstantiateWithFlags, (void **, void *, uint64_t), &ready, graph, 0);
    DRIVER(cuGraphUpload, (void *, void *), ready, self->stream);
    for (int replay = 0; replay < REPLAYS; replay++) {
        batch_prepare(self, &chain);
        DRIVER(cuGraphLaunch, (void *, void *), ready, self->stream);
        batch_check(self, &chain);
        try_chains(self, replay + 1);
    }
    DRIVER(cuGraphExecDestroy, (void *), ready);
    DRIVER(cuGraphDestroy, (void *), graph);
}
