/* What the conformance test leaves out for MPI, NCCL and staging: faults, and awkward messages. It
 * takes that test's options, of which --timeout is for the scenarios that must reach it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenarios.h"

/* LONG is more than any engine's scratch. */
enum { PATIENCE_SECONDS = 60, FEW = 100, LONG = 2500001, POOL = 2 * LONG + 2 };

static bool is_last(const test_rank *self) { return self->rank == self->ranks - 1; }
static um_call call_of(const test_rank *self) {
    return (um_call){.size = sizeof(um_call), .stream = self->stream};
}

static um_tensor words(const test_rank *self, int64_t first, int64_t count) {
    um_tensor tensor = um_tensor_dense(self->pool, self->device, UM_I32, 1, &count);
    tensor.offset_bytes = 4 * first;
    return tensor;
}

static int32_t word_of(int32_t rank, int64_t index) { return (int32_t)(index * 16 + rank); }

static void fill(const test_rank *self) {
    for (int64_t i = 0; i < POOL; i++)
        ((int32_t *)self->found)[i] = word_of(self->rank, i);
    require_ok(self,
               um_memory_write(self->device, self->pool, 0, self->found, 4L * POOL, self->stream),
               "filling the pool");
}

/* That the words from `first` are those that `rank` had from `theirs`. */
static void expect_words(test_rank *self, int64_t first, int64_t count, int32_t rank,
                         int64_t theirs) {
    require_ok(
        self,
        um_memory_read(self->device, self->pool, 4 * first, self->found, 4 * count, self->stream),
        "reading the pool");
    for (int64_t i = 0; i < count; i++)
        if (((int32_t *)self->found)[i] != word_of(rank, theirs + i)) {
            fail(self, "word %ld is not rank %d's word %ld", first + i, rank, theirs + i);
            return;
        }
}

static um_status sum(const test_rank *self, int64_t count) {
    const um_tensor data = words(self, 0, count);
    const um_call call = call_of(self);
    return um_comm_all_reduce(self->comm, &data, &data, UM_SUM, &call);
}

static void meet(const test_rank *self) {
    require_ok(self, sum(self, 1), "a first sum");
    require_ok(self, um_comm_wait(self->comm, self->stream), "waiting for it");
}

static void expect_fault(test_rank *self, um_status status, const char *cause) {
    if (status == UM_OK)
        status = um_comm_wait(self->comm, self->stream);
    if (status != UM_COMM_FAULT || !strstr(um_last_error(), cause))
        fail(self, "status %d and \"%s\" are no fault with \"%s\"", status, um_last_error(), cause);
    else if (self->rank == 0)
        printf("  %s\n", um_last_error());
}

static void expect_last_named(test_rank *self, um_status status) {
    char name[32];
    snprintf(name, sizeof name, "rank %d", self->ranks - 1);
    expect_fault(self, status, name);
}

static um_status sleep_until_fault(const test_rank *self) {
    um_status status = UM_OK;
    for (int turn = 0; turn < 5 * PATIENCE_SECONDS && status == UM_OK; turn++) {
        usleep(200000);
        status = um_comm_wait(self->comm, NULL);
    }
    return status;
}

static void rejoin(test_rank *self, double timeout_seconds) {
    leave(self);
    join(self, -1, timeout_seconds);
}

/* Rings in place, and with messages whose lengths differ in each direction. */
static void rings(test_rank *self) {
    const int32_t to = (self->rank + 1) % self->ranks,
                  from = (self->rank + self->ranks - 1) % self->ranks;
    const um_call call = call_of(self);
    const um_tensor both = words(self, 0, LONG);
    fill(self);
    require_ok(self, um_comm_send_recv(self->comm, &both, to, &both, from, &call), "in place");
    expect_words(self, 0, LONG, from, 0);

    const int64_t lengths[] = {FEW, LONG, 0};
    const um_tensor in = words(self, LONG, lengths[self->rank % 3]),
                    out = words(self, 0, lengths[from % 3]);
    require_ok(self, um_comm_send_recv(self->comm, &in, to, &out, from, &call), "uneven");
    expect_words(self, 0, out.shape[0], from, LONG);
}

/* Rank 0 does at once what rank 1 does in turn. */
static void in_turn(test_rank *self) {
    const um_tensor in = words(self, 0, LONG), out = words(self, LONG, LONG);
    fill(self);
    if (self->rank == 0) {
        require_ok(self, um_comm_send_recv(self->comm, &in, 1, &out, 1, NULL), "at once");
    } else if (self->rank == 1) {
        require_ok(self, um_comm_recv(self->comm, &out, 0, NULL), "receiving");
        require_ok(self, um_comm_send(self->comm, &in, 0, NULL), "sending");
    }
    if (self->rank < 2)
        expect_words(self, LONG, LONG, !self->rank, 0);
}

/* They would agree on all but the last chunk. */
static void counts_differ(test_rank *self) {
    fill(self);
    expect_fault(self, sum(self, LONG + is_last(self)), "of 2500002 i32");
    expect_words(self, 0, POOL, self->rank, 0);
    rejoin(self, PATIENCE_SECONDS);
}

static void messages_differ(test_rank *self) {
    const um_tensor data = words(self, 0, self->rank ? FEW : LONG);
    const um_call call = call_of(self);
    fill(self);
    const um_status status = self->rank == 0   ? um_comm_send(self->comm, &data, 1, &call)
                             : self->rank == 1 ? um_comm_recv(self->comm, &data, 0, &call)
                                               : sleep_until_fault(self);
    expect_fault(self, status, "of 2500001 i32");
    expect_words(self, 0, POOL, self->rank, 0);
    rejoin(self, PATIENCE_SECONDS);
}

static void leaving(test_rank *self) {
    if (!is_last(self))
        expect_last_named(self, sum(self, LONG));
    um_comm_free(self->comm);
    self->comm = NULL;
    rejoin(self, PATIENCE_SECONDS);
}

/* Then the next communicator's traffic must not reach the memory of the call that failed. */
static void absence(test_rank *self) {
    rejoin(self, self->options->timeout_seconds);
    expect_last_named(self, is_last(self) ? sleep_until_fault(self) : sum(self, LONG));
    fill(self);
    rejoin(self, PATIENCE_SECONDS);
    meet(self);
    expect_words(self, 1, POOL - 1, self->rank, 1);
}

static void hold_stream(void *seconds) { usleep((useconds_t)(*(double *)seconds * 1e6)); }

/* Every rank makes the call, but the last one's kernel does not start. The others' streams must
 * come free though they wait for them behind the library's back. */
static void stuck_stream(test_rank *self) {
    static double seconds;
    seconds = self->options->timeout_seconds + 2.5;
    rejoin(self, self->options->timeout_seconds);
    meet(self);
    unsigned (*enqueue)(void *, void (*)(void *), void *) =
        dlsym(self->options->simulator ? RTLD_DEFAULT : dlopen("libcuda.so.1", RTLD_LAZY),
              "cuLaunchHostFunc");
    if (is_last(self) && enqueue(self->stream, hold_stream, &seconds))
        fail(self, "the stream cannot be held");
    require_ok(self, sum(self, FEW), "enqueueing");
    require_ok(self, um_memory_read(self->device, self->pool, 0, self->found, 4, self->stream),
               "waiting for the stream");
    expect_last_named(self, UM_OK);
    rejoin(self, PATIENCE_SECONDS);
}

/* CMake matches what this prints. */
static void fallback(test_rank *self) {
    leave(self);
    join(self, UM_ENGINE_AUTO, self->options->timeout_seconds);
    printf("rank %d uses %s: %s\n", self->rank, um_engine_name(self->info.device_engine),
           self->info.note);
}

/* In the midst of long calls. */
static void killed(test_rank *self) {
    um_status status = UM_OK;
    if (is_last(self)) {
        timer_t timer;
        struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        const long nanoseconds = 50000000 + random_below(&self->random, 100000000);
        timer_create(CLOCK_MONOTONIC, &death, &timer);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
    }
    while (status == UM_OK)
        status = sum(self, LONG);
    expect_last_named(self, status);
}

/* An all_reduce and a message of more than 2^31 bytes. */
static void longest(test_rank *self) {
    const int64_t count = (1LL << 31) + 77;
    uint8_t *data = allocate(count);
    const um_tensor tensor = um_tensor_dense(data, self->device, UM_U8, 1, &count);
    for (int64_t i = 0; i < count; i++)
        data[i] = (uint8_t)(i + (i >> 24) + self->rank);
    require_ok(self, um_comm_all_reduce(self->comm, &tensor, &tensor, UM_SUM, NULL), "the sum");
    if (self->rank == 1)
        memset(data, 0, (size_t)count);
    if (self->rank < 2)
        require_ok(
            self,
            (self->rank ? um_comm_recv : um_comm_send)(self->comm, &tensor, !self->rank, NULL),
            "the message");
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++)
        wrong += data[i] !=
                 (uint8_t)(self->ranks * (i + (i >> 24)) + self->ranks * (self->ranks - 1) / 2);
    if (wrong)
        fail(self, "%ld bytes are wrong", wrong);
    free(data);
}

static const struct {
    const char *name;
    void (*run)(test_rank *self);
} scenarios[] = {{"rings", rings},       {"in_turn", in_turn},
                 {"longest", longest},   {"counts_differ", counts_differ},
                 {"leaving", leaving},   {"messages_differ", messages_differ},
                 {"absence", absence},   {"stuck_stream", stuck_stream},
                 {"fallback", fallback}, {"killed", killed}};

/* A rank that is to die goes on in a child, so that its death is no failure. */
static void stand_aside(void) {
    int status;
    const pid_t child = fork();
    if (child)
        _exit(waitpid(child, &status, 0) != child || !WIFSIGNALED(status) ||
              WTERMSIG(status) != SIGKILL);
}

/* --filter lists the scenarios. */
void run_scenarios(test_rank *self) {
    const char *filter = self->options->filter;
    if (strstr(filter, "killed") && !is_launched(self->options) && is_last(self))
        stand_aside();
    int32_t devices;
    if (um_device_count(self->device.backend, &devices) == UM_UNAVAILABLE) {
        printf("skipped: %s\n", um_last_error());
        _exit(SKIPPED);
    }
    self->random = self->options->seed;
    self->found = allocate(4L * POOL);
    require_ok(self, um_memory_allocate(self->device, 4L * POOL, (void **)&self->pool), "the pool");
    fill(self);
    join(self, -1, getenv("STAND_IN_NCCL") ? self->options->timeout_seconds : PATIENCE_SECONDS);
    for (int i = 0; i < UM_COUNT(scenarios); i++)
        if (strstr(filter, scenarios[i].name)) {
            self->scenario = scenarios[i].name;
            /* A faster rank's fault may come first. The scenario's own calls then report it. */
            if (sum(self, 1) == UM_OK)
                um_comm_wait(self->comm, self->stream);
            scenarios[i].run(self);
            self->calls++;
        }
    if (!self->calls)
        fail(self, "no scenario is listed");
    if (!strstr(filter, "killed"))
        meet(self);
    um_comm_free(self->comm);
    require_ok(self, um_memory_free(self->device, self->pool), "freeing the pool");
    free(self->found);
    printf("%s rank %d of %d, by %s, machines: %d\n", self->failures ? "FAIL" : "ok", self->rank,
           self->ranks, um_engine_name(tested_engine(self)), self->info.machines);
    /* Once one survivor exits, its launcher may kill the others before they have reported. */
    while (strstr(filter, "killed") && is_launched(self->options))
        pause();
}
