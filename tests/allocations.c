/* Each allocation on the host fails in turn. The call must then fail with a message or do without,
 * leave nothing allocated, and work when it is made again. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "check.h"
#include "comm/group/loopback.h"
#include "xla/stand_in_xla.h"

enum { NEVER_REACHED = 3, MOST_TURNS = 400 };

static atomic_int until_failure = -1, held;
static int64_t port;

static bool fails(void) { return until_failure >= 0 && atomic_fetch_sub(&until_failure, 1) == 0; }

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names
void *__real_malloc(size_t bytes), *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes),
    *__real_aligned_alloc(size_t alignment, size_t bytes);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);
void __real_free(void *memory);

static void *counted(void *memory) {
    held += memory != NULL;
    return memory;
}

void *__wrap_malloc(size_t bytes) { return fails() ? NULL : counted(__real_malloc(bytes)); }
void *__wrap_calloc(size_t count, size_t bytes) {
    return fails() ? NULL : counted(__real_calloc(count, bytes));
}
void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return fails() ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}
void *__wrap_realloc(void *old, size_t bytes) {
    return !old ? __wrap_malloc(bytes) : fails() ? NULL : __real_realloc(old, bytes);
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    const int error = fails() ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
    held += !error;
    return error;
}

void __wrap_free(void *memory) {
    held -= memory != NULL;
    __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier)

static bool run_handlers(int32_t rank) {
    xla_execution execution = {0};
    return !xla_run_layer(&execution, 0, 1);
}

static bool run_collective(int32_t rank) {
    const um_comm_options options = options_for(3, rank, port, SHORT_SECONDS);
    um_comm *comm = NULL;
    int32_t count = 0;
    const bool worked =
        um_comm_create(&options, &comm) == UM_OK && count_ranks(comm, &count) == UM_OK;
    REQUIRE(!worked || count == 3);
    um_comm_free(comm);
    return worked;
}

/* The exit status of one rank. `turn` is the allocation that fails, or -1. */
static int attempt(bool (*scenario)(int32_t), int32_t rank, int turn) {
    until_failure = turn;
    const bool worked = scenario(rank), was_reached = until_failure < 0;
    until_failure = -1;
    REQUIRE(worked || (was_reached && *um_last_error()));
    REQUIRE(held == 0);
    REQUIRE(scenario != run_handlers || scenario(rank));
    return was_reached ? 0 : NEVER_REACHED;
}

static void fail_each(bool (*scenario)(int32_t), int32_t ranks, int32_t victim) {
    int turn = 0;
    for (bool is_done = false; !is_done && turn < MOST_TURNS; turn++) {
        pid_t children[3] = {0};
        port = reserve_port();
        for (int32_t rank = 0; rank < ranks; rank++) {
            children[rank] = fork_bounded();
            if (!children[rank])
                _exit(attempt(scenario, rank, rank == victim ? turn : -1));
        }
        for (int32_t rank = 0; rank < ranks; rank++) {
            int status = -1;
            waitpid(children[rank], &status, 0);
            const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
            is_done |= code != 0;
            CHECK_THAT(!code || code == NEVER_REACHED, "rank %d, after allocation %d of rank %d",
                       rank, turn, victim);
        }
    }
    CHECK(turn > 5 && turn < MOST_TURNS);
}

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    fail_each(run_handlers, 1, 0);
    fail_each(run_collective, 3, 0);
    fail_each(run_collective, 3, 1);
    return report_checks();
}
