/* The options of a run, and its ranks: threads, forked processes, or one that a launcher started.
 */
#ifndef UM_TESTS_COMM_RANKS_H
#define UM_TESTS_COMM_RANKS_H

#include "core/base.h"
#include "unmoat/comm.h"
#include "unmoat/device.h"

enum { MOST_RANKS = 16, SKIPPED = 77 };

typedef enum { AS_THREADS, AS_PROCESSES, BY_MPI, BY_VARIABLES } start_kind;

typedef struct test_rank test_rank;

/* What only simulated devices offer. */
typedef struct {
    /* An address at which a store reaches each of the memories; NULL on a target without. */
    void *(*bind_multicast)(void *const *memories, int count, int64_t bytes);
    int64_t (*count_multicast_stores)(void);
    void (*try_own_kernel)(test_rank *self);
} simulator_hooks;

typedef struct {
    int32_t ranks;
    start_kind start;
    um_device device; /* an index of -1 gives each rank its own */
    int32_t cpu_engine, device_engine;
    bool is_full;
    int64_t largest_bytes; /* of a tensor */
    uint64_t seed;
    double timeout_seconds;
    const char *filter;
    const simulator_hooks *simulator; /* or NULL */
} test_options;

struct test_rank {
    const test_options *options;
    int32_t ranks, rank;
    um_device device;
    void *stream;
    um_comm *comm;
    um_comm_info info;
    char *pool;               /* on the device; every tensor lies in it */
    char *found;              /* the pool, read back */
    char *models[MOST_RANKS]; /* what each rank's pool should hold */
    const char *scenario;
    uint64_t random; /* the same on every rank */
    int64_t calls, failures;
};

int comm_conformance_main(int argc, char **argv, const simulator_hooks *simulator);

/* Runs `body` on each rank that this process starts, and gives the exit status. */
int start_ranks(const test_options *options, void (*body)(test_rank *self));

/* These two go round the library, and need ranks that start_ranks started together. On one GPU,
 * allocating or copying may wait for a kernel that waits for this rank, so barriers fence them. */
void host_barrier(const test_rank *self);
int32_t host_all_gather(void *context, const void *own, void *all, int64_t bytes);

UM_INLINE bool is_launched(const test_options *options) { return options->start >= BY_MPI; }

UM_INLINE int32_t tested_engine(const test_rank *self) {
    return self->device.backend == UM_CPU ? self->info.cpu_engine : self->info.device_engine;
}

/* Makes and frees `comm`. An engine of -1 is the one of the options. */
void join(test_rank *self, int32_t device_engine, double timeout_seconds);
void leave(test_rank *self);

__attribute__((format(printf, 2, 3))) void fail(test_rank *self, const char *format, ...);
/* Ends the process unless the status is UM_OK. */
void require_ok(const test_rank *self, um_status status, const char *doing);
void *allocate(int64_t bytes);

UM_INLINE uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

UM_INLINE int64_t random_below(uint64_t *state, int64_t limit) {
    return (int64_t)(next_random(state) % (uint64_t)limit);
}

#endif
