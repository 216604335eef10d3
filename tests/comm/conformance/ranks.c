#include "ranks.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OFFER_BYTES = 8192, MOST_PRINTED = 8 };

static struct {
    pthread_barrier_t barrier;
    char offers[MOST_RANKS][OFFER_BYTES];
} *board;

static void (*rank_body)(test_rank *self);

void host_barrier(const test_rank *self) {
    if (board)
        pthread_barrier_wait(&board->barrier);
}

int32_t host_all_gather(void *context, const void *own, void *all, int64_t bytes) {
    const test_rank *self = context;
    if (bytes > OFFER_BYTES)
        return 1;
    memcpy(board->offers[self->rank], own, (size_t)bytes);
    host_barrier(self);
    for (int32_t rank = 0; rank < self->ranks; rank++)
        memcpy((char *)all + rank * bytes, board->offers[rank], (size_t)bytes);
    host_barrier(self);
    return 0;
}

void fail(test_rank *self, const char *format, ...) {
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (self->failures++ < MOST_PRINTED)
        printf("FAIL %s, rank %d: %s\n", self->scenario, self->rank, text);
}

void require_ok(const test_rank *self, um_status status, const char *doing) {
    if (status == UM_OK)
        return;
    printf("FAIL %s, rank %d: %s: %s\n", self->scenario, self->rank, doing, um_last_error());
    _exit(EXIT_FAILURE);
}

void *allocate(int64_t bytes) {
    void *memory = malloc((size_t)bytes + 1);
    if (!memory) {
        puts("FAIL: the host is out of memory");
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void join(test_rank *self, int32_t device_engine, double timeout_seconds) {
    const test_options *given = self->options;
    um_comm_options options = {
        .size = sizeof options,
        .flags = given->start == BY_MPI ? UM_COMM_START_BY_MPI : 0,
        .device = self->device,
        .timeout_seconds = timeout_seconds,
        .cpu_engine = given->cpu_engine,
        .device_engine = device_engine < 0 ? given->device_engine : device_engine,
    };
    if (!is_launched(given)) {
        options.ranks = self->ranks;
        options.rank = self->rank;
        options.all_gather = host_all_gather;
        options.all_gather_context = self;
    }
    host_barrier(self);
    require_ok(self, um_comm_create(&options, &self->comm), "um_comm_create");
    self->info = (um_comm_info){.size = sizeof self->info};
    require_ok(self, um_comm_describe(self->comm, &self->info), "um_comm_describe");
    if (is_launched(given)) {
        self->ranks = self->info.ranks;
        self->rank = self->info.rank;
    }
    if (self->ranks > MOST_RANKS) {
        printf("FAIL: this test takes at most %d ranks\n", MOST_RANKS);
        _exit(EXIT_FAILURE);
    }
    if (self->info.ranks != self->ranks || self->info.rank != self->rank ||
        (options.cpu_engine && self->info.cpu_engine != options.cpu_engine) ||
        (options.device_engine && self->info.device_engine != options.device_engine))
        fail(self, "the communicator is not the one asked for");
    host_barrier(self);
}

void leave(test_rank *self) {
    host_barrier(self);
    um_comm_free(self->comm);
    self->comm = NULL;
}

static void *run_thread(void *self) {
    rank_body(self);
    return NULL;
}

static int run_threads(test_rank *all, int32_t ranks) {
    pthread_t threads[MOST_RANKS];
    bool has_failed = false;
    for (int32_t rank = 0; rank < ranks; rank++)
        if (pthread_create(&threads[rank], NULL, run_thread, &all[rank]))
            abort();
    for (int32_t rank = 0; rank < ranks; rank++) {
        pthread_join(threads[rank], NULL);
        has_failed |= all[rank].failures != 0;
    }
    return has_failed;
}

/* NCCL refuses two ranks on one GPU, unless they seem to be on two hosts. */
static void pretend_own_host(int32_t rank) {
    char name[32];
    snprintf(name, sizeof name, "host%d", rank);
    setenv("NCCL_HOSTID", name, 0);
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    setenv("NCCL_IB_DISABLE", "1", 0);
}

/* The first child to fail ends the run, and the others die with their parent. */
static int run_processes(test_rank *all, int32_t ranks) {
    for (int32_t rank = 0; rank < ranks; rank++) {
        const pid_t child = fork();
        if (child < 0)
            abort();
        if (child)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (all->options->device_engine == UM_ENGINE_NCCL && all->options->device.index >= 0)
            pretend_own_host(rank);
        rank_body(&all[rank]);
        exit(all[rank].failures != 0);
    }
    for (int status; wait(&status) > 0;) {
        if (WIFSIGNALED(status))
            printf("FAIL: a rank died of signal %d\n", WTERMSIG(status));
        if (status)
            return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static void make_board(int32_t ranks) {
    pthread_barrierattr_t shared;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED || pthread_barrierattr_init(&shared) ||
        pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) ||
        pthread_barrier_init(&board->barrier, &shared, (unsigned)ranks))
        abort();
}

int start_ranks(const test_options *options, void (*body)(test_rank *self)) {
    static test_rank all[MOST_RANKS];
    for (int32_t rank = 0; rank < MOST_RANKS; rank++)
        all[rank] = (test_rank){.options = options,
                                .ranks = options->ranks,
                                .rank = rank,
                                .device = options->device,
                                .scenario = "starting"};
    rank_body = body;
    if (is_launched(options)) {
        body(all);
        return all->failures != 0;
    }
    make_board(options->ranks);
    return (options->start == AS_THREADS ? run_threads : run_processes)(all, options->ranks);
}
