/* What is particular to the shared-memory engine: its methods for large sizes, the deadlocks that
 * it sees through, its memory, and threads that read one another's tensors. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../../in_child.h"
#include "unmoat/comm.h"

enum { MOST_RANKS = 4, BOARD_BYTES = 4096, MIB = 1 << 20, PAGE_BYTES = 4096 };

typedef struct {
    um_comm *comm;
    int32_t ranks, rank;
} member;

typedef struct {
    const char *name;
    void (*body)(const member *self);
    int32_t ranks;
    bool as_threads;
    const char *disabled;
    double timeout_seconds;
} scenario;

/* Where ranks meet, so that no port is needed. */
static struct {
    pthread_barrier_t barrier;
    char words[MOST_RANKS * BOARD_BYTES];
} *board;
static scenario current;

static int32_t gather_on_board(void *context, const void *own, void *all, int64_t bytes) {
    const member *self = context;
    REQUIRE(bytes <= BOARD_BYTES);
    memcpy(board->words + self->rank * bytes, own, bytes);
    pthread_barrier_wait(&board->barrier);
    memcpy(all, board->words, self->ranks * bytes);
    pthread_barrier_wait(&board->barrier);
    return 0;
}

static um_tensor integers(int32_t *values, int64_t count) {
    return um_tensor_dense(values, (um_device){0}, UM_I32, 1, &count);
}

static int32_t *fresh(int64_t count) {
    void *memory =
        mmap(NULL, count * 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static int32_t *ramp(int64_t count, int32_t first) {
    int32_t *values = fresh(count);
    for (int32_t i = 0; i < count; i++)
        values[i] = first + i;
    return values;
}

static bool is_ramp(const int32_t *values, int64_t count, int32_t first, int32_t step) {
    for (int32_t i = 0; i < count; i++)
        if (values[i] != first + i * step)
            return false;
    return true;
}

/* The output is off every alignment but its element's, between two zeros. */
static void gather(const member *self, int32_t count) {
    const int64_t all = (int64_t)self->ranks * count;
    int32_t *out = fresh(all + 2) + 1;
    const um_tensor own = integers(ramp(count, self->rank * count), count),
                    stack = integers(out, all);
    REQUIRE(um_comm_all_gather(self->comm, &own, &stack, NULL) == UM_OK);
    REQUIRE(is_ramp(out, all, 0, 1) && !out[-1] && !out[all]);
}

static void gathers_by_every_method(const member *self) {
    for (int32_t count = 5; count < 2 * MIB; count = count * 8 + 1)
        gather(self, count);
}

static int64_t mapped_bytes(void) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    if (!maps)
        return 0;
    char line[512];
    bool is_ours = false;
    while (fgets(line, sizeof line, maps) && !(is_ours && strncmp(line, "Size:", 5) == 0))
        is_ours |= strstr(line, "/memfd:unmoat (deleted)") != NULL;
    fclose(maps);
    return is_ours ? strtoll(line + 5, NULL, 10) << 10 : 0;
}

static void streams_huge_outputs(const member *self) {
    const int32_t count = 3 * MIB + 13;
    int32_t *out = fresh(count + 2) + 1;
    const um_tensor in = integers(ramp(count, self->rank), count), sums = integers(out, count);
    REQUIRE(um_comm_all_reduce(self->comm, &in, &sums, UM_SUM, NULL) == UM_OK);
    REQUIRE(is_ramp(out, count, 0 + 1 + 2, 3) && !out[-1] && !out[count]);
    um_comm_info info = {.size = sizeof info};
    REQUIRE(um_comm_describe(self->comm, &info) == UM_OK && info.scratch_bytes < 2 * MIB);
    const int64_t mapped = mapped_bytes();
    REQUIRE(mapped > 0 && mapped <= self->ranks * info.scratch_bytes + PAGE_BYTES);
}

/* Longer than the ring of pieces. */
static void passes_round_in_place(const member *self) {
    const int32_t count = MIB / 4 + 3, from = (self->rank + self->ranks - 1) % self->ranks;
    const um_tensor data = integers(ramp(count, self->rank), count);
    REQUIRE(um_comm_send_recv(self->comm, &data, (self->rank + 1) % self->ranks, &data, from,
                              NULL) == UM_OK);
    REQUIRE(is_ramp(data.base, count, from, 1));
}

/* The pauses let the other rank fall asleep, and look for a deadlock where there is none. */
static void answers_one_direction_at_a_time(const member *self) {
    const int32_t count = MIB / 8, peer = !self->rank;
    const um_tensor in = integers(ramp(count, self->rank), count),
                    out = integers(fresh(count), count);
    for (int sends_first = 0; sends_first < 2; sends_first++) {
        memset(out.base, 0, count * sizeof(int32_t));
        if (self->rank == 0)
            REQUIRE(um_comm_send_recv(self->comm, &in, peer, &out, peer, NULL) == UM_OK);
        for (int turn = 0; turn < 2 && self->rank == 1; turn++) {
            usleep(25000);
            REQUIRE((turn != sends_first ? um_comm_send(self->comm, &in, peer, NULL)
                                         : um_comm_recv(self->comm, &out, peer, NULL)) == UM_OK);
        }
        REQUIRE(is_ramp(out.base, count, peer, 1) && um_comm_barrier(self->comm) == UM_OK);
    }
}

static void both_send(const member *self) {
    const um_tensor data = integers(fresh(1), 1);
    REQUIRE(refused(um_comm_send(self->comm, &data, !self->rank, NULL), UM_COMM_FAULT,
                    "each sends to the other"));
}

static void both_receive(const member *self) {
    const um_tensor data = integers(fresh(1), 1);
    REQUIRE(refused(um_comm_recv(self->comm, &data, !self->rank, NULL), UM_COMM_FAULT,
                    "each receives from the other"));
}

static void one_sends_during_a_collective(const member *self) {
    const um_tensor data = integers(fresh(1), 1);
    REQUIRE(refused(self->rank == 1 ? um_comm_send(self->comm, &data, 0, NULL)
                                    : um_comm_all_reduce(self->comm, &data, &data, UM_SUM, NULL),
                    UM_COMM_FAULT, "all_reduce (sum) of 1 i32"));
}

enum { LENT_COUNT = 1 << 16 };
static int32_t *trapped;
static atomic_bool lender_has_returned, was_trapped;

// NOLINTBEGIN(bugprone-signal-handler): both are plain system calls on Linux
static void stall(int signal) {
    was_trapped = true;
    for (int naps = 0; naps < 150 * current.timeout_seconds && !lender_has_returned; naps++)
        usleep(10000);
    mprotect(trapped, PAGE_BYTES, PROT_READ | PROT_WRITE);
}
// NOLINTEND(bugprone-signal-handler)

/* Rank 1 stalls past the timeout while it copies rank 0's input, which rank 0 unmaps on return. */
static void a_lender_outlasts_its_reader(const member *self) {
    const um_tensor in = integers(ramp(LENT_COUNT, 0), LENT_COUNT),
                    out = integers(fresh(2 * LENT_COUNT), 2 * LENT_COUNT);
    if (self->rank == 1) {
        trapped = (int32_t *)out.base + LENT_COUNT / 2;
        signal(SIGSEGV, stall); /* NOLINT(bugprone-signal-handler) */
        REQUIRE(mprotect(trapped, PAGE_BYTES, PROT_NONE) == 0);
    }
    REQUIRE(um_comm_all_gather(self->comm, &in, &out, NULL) == UM_COMM_FAULT && was_trapped);
    REQUIRE(munmap(in.base, LENT_COUNT * sizeof(int32_t)) == 0);
    lender_has_returned = true;
}

static void *be_rank(void *rank) {
    member self = {.ranks = current.ranks, .rank = (int32_t)(intptr_t)rank};
    const um_comm_options options = {.size = sizeof options,
                                     .ranks = self.ranks,
                                     .rank = self.rank,
                                     .timeout_seconds = current.timeout_seconds,
                                     .cpu_engine = UM_ENGINE_SHARED_MEMORY,
                                     .all_gather = gather_on_board,
                                     .all_gather_context = &self};
    REQUIRE(um_comm_create(&options, &self.comm) == UM_OK);
    current.body(&self);
    um_comm_free(self.comm);
    REQUIRE(current.as_threads || mapped_bytes() == 0);
    return NULL;
}

static void play(void) {
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    REQUIRE(board != MAP_FAILED &&
            pthread_barrier_init(&board->barrier, &across_processes, current.ranks) == 0);
    setenv("UNMOAT_COMM_DISABLE", current.disabled ? current.disabled : "", 1);
    if (!current.timeout_seconds)
        current.timeout_seconds = 60;
    pthread_t threads[MOST_RANKS] = {0};
    for (intptr_t rank = 0; rank < current.ranks; rank++) {
        if (current.as_threads) {
            REQUIRE(pthread_create(&threads[rank], NULL, be_rank, (void *)rank) == 0);
        } else if (fork() == 0) {
            be_rank((void *)rank);
            _exit(0);
        }
    }
    for (int rank = 0, status = 0; rank < current.ranks; rank++)
        REQUIRE(current.as_threads ? pthread_join(threads[rank], NULL) == 0
                                   : wait(&status) > 0 && status == 0);
}

#define NAMED(function) .name = #function, .body = function

int main(void) {
    static const scenario scenarios[] = {
        {NAMED(gathers_by_every_method), .ranks = 3},
        {NAMED(gathers_by_every_method), .ranks = 3, .as_threads = true},
        {NAMED(gathers_by_every_method), .ranks = 3, .disabled = "single_copy"},
        {NAMED(streams_huge_outputs), .ranks = 3},
        {NAMED(passes_round_in_place), .ranks = 4},
        {NAMED(answers_one_direction_at_a_time), .ranks = 2},
        {NAMED(both_send), .ranks = 2},
        {NAMED(both_receive), .ranks = 2},
        {NAMED(one_sends_during_a_collective), .ranks = 3},
        {NAMED(a_lender_outlasts_its_reader), .ranks = 2, .as_threads = true, .timeout_seconds = 2},
    };
    int failures = 0;
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        current = scenarios[i];
        const bool passes = passes_in_child(play);
        printf("%s %s\n", passes ? "ok" : "FAIL", current.name);
        failures += !passes;
    }
    return failures > 0;
}
