/* One rank is killed or stopped at a seeded random moment. Every call that succeeds elsewhere is
 * right, the one that fails names that rank, and the survivors then make a new communicator.
 *
 * Usage: test_kills [FIRST_SEED] */
#include <dirent.h>
#include <stdlib.h>

#include "../conformance/ranks.h"
#include "loopback.h"

enum { MOST_WORDS = 1 << 18, TRIAL_RANKS = 8 };

typedef struct {
    const char *name;
    int trials, at_once;
    int signal;
    bool while_joining;
} manner;

typedef struct {
    manner manner;
    uint64_t seed;
    int32_t ranks, victim;
    int64_t port, next_port;
    int joined[2]; /* a pipe */
} trial;

static int32_t word_of(int32_t rank, int64_t index, int32_t turn) {
    return (int32_t)(index % 1000) * 16 + rank + turn;
}

static um_tensor words(int32_t *values, int64_t count) {
    return um_tensor_dense(values, (um_device){0}, UM_I32, 1, &count);
}

enum { ALL_REDUCE, ALL_GATHER, ALL_TO_ALL, BROADCAST, RING, BARRIER, CALLS };

static um_status checked_call(um_comm *comm, int32_t ranks, int32_t rank, int32_t turn,
                              uint64_t *random) {
    static int32_t in[MOST_WORDS], out[MOST_WORDS];
    const int64_t kind = random_below(random, CALLS),
                  count = 1 + random_below(random, MOST_WORDS / ranks >> random_below(random, 12)),
                  stack = ranks * count;
    const int32_t root = (int32_t)random_below(random, ranks), before = (rank + ranks - 1) % ranks;
    for (int64_t i = 0; i < stack; i++)
        in[i] = out[i] = word_of(rank, i, turn);
    const um_tensor block_in = words(in, count), block_out = words(out, count),
                    stack_in = words(in, stack), stack_out = words(out, stack);
    const um_status status =
        kind == ALL_REDUCE   ? um_comm_all_reduce(comm, &stack_in, &stack_out, UM_SUM, NULL)
        : kind == ALL_GATHER ? um_comm_all_gather(comm, &block_in, &stack_out, NULL)
        : kind == ALL_TO_ALL ? um_comm_all_to_all(comm, &stack_in, &stack_out, NULL)
        : kind == BROADCAST  ? um_comm_broadcast(comm, &block_out, root, NULL)
        : kind == RING
            ? um_comm_send_recv(comm, &block_in, (rank + 1) % ranks, &block_out, before, NULL)
            : um_comm_barrier(comm);
    for (int64_t i = 0; status == UM_OK && i < (kind < BROADCAST ? stack : count); i++) {
        const int32_t block = (int32_t)(i / count);
        REQUIRE(out[i] == (kind == ALL_REDUCE
                               ? ranks * word_of(0, i, turn) + ranks * (ranks - 1) / 2
                           : kind == ALL_GATHER ? word_of(block, i % count, turn)
                           : kind == ALL_TO_ALL ? word_of(block, rank * count + i % count, turn)
                           : kind == BROADCAST  ? word_of(root, i, turn)
                                                : word_of(kind == RING ? before : rank, i, turn)));
    }
    return status;
}

static void be_rank(const trial *t, int32_t rank) {
    /* A rank that had joined and is killed must be missed at once, not by the timeout. */
    const bool needs_timeout = t->manner.while_joining || t->manner.signal == SIGSTOP;
    const um_comm_options options =
        options_for(t->ranks, rank, t->port, needs_timeout ? SHORT_SECONDS : PATIENT_SECONDS);
    um_comm *comm = NULL;
    um_status status = um_comm_create(&options, &comm);
    REQUIRE(write(t->joined[1], "", 1) == 1);
    uint64_t random = t->seed;
    for (int32_t turn = 0; status == UM_OK; turn++)
        status = checked_call(comm, t->ranks, rank, turn % 1000, &random);
    if (rank == t->victim)
        pause();
    REQUIRE(names(status, t->victim));
    REQUIRE(needs_timeout || !strstr(um_last_error(), "timed out"));
    if (comm)
        REQUIRE(names(um_comm_barrier(comm), t->victim));
    um_comm_free(comm);
    require_working_group(
        options_for(t->ranks - 1, rank - (rank > t->victim), t->next_port, PATIENT_SECONDS));
}

static bool survive(manner how, uint64_t seed) {
    static const int32_t sizes[] = {2, 2, 3, 3, 4, 4, TRIAL_RANKS};
    uint64_t random = seed;
    trial t = {how, seed, sizes[random_below(&random, UM_COUNT(sizes))], .port = reserve_port()};
    /* A rank that never met a killed rank 0 is still knocking at the first port. */
    t.next_port = how.while_joining ? reserve_port() : t.port;
    t.victim = (int32_t)random_below(&random, t.ranks);
    REQUIRE(!pipe(t.joined));
    pid_t children[TRIAL_RANKS] = {0};
    for (int32_t rank = 0; rank < t.ranks; rank++) {
        children[rank] = fork_bounded();
        if (!children[rank]) {
            be_rank(&t, rank);
            _exit(0);
        }
    }
    for (int32_t rank = 0; rank < t.ranks && !how.while_joining; rank++)
        REQUIRE(read(t.joined[0], &(char){0}, 1) == 1);
    usleep((useconds_t)random_below(&random, how.while_joining ? 1000 * t.ranks : 8000));
    kill(children[t.victim], how.signal);
    bool all_survive = true;
    for (int32_t rank = 0; rank < t.ranks; rank++)
        all_survive &= rank == t.victim || ends_well(children[rank]);
    kill(children[t.victim], SIGKILL);
    waitpid(children[t.victim], NULL, 0);
    if (!all_survive)
        fprintf(stderr, "FAIL %s: seed %lu, rank %d of %d\n", how.name, seed, t.victim, t.ranks);
    return all_survive;
}

static int count_failures(manner how, uint64_t first_seed) {
    int failures = 0, status;
    for (int number = 0; number < how.trials + how.at_once; number++) {
        if (number >= how.at_once)
            failures += wait(&status) < 0 || status;
        if (number < how.trials && !fork_bounded())
            _exit(!survive(how, first_seed + (uint64_t)number));
    }
    printf("%s: %d passed, %d failed\n", how.name, how.trials - failures, failures);
    return failures;
}

static bool has_left_files(void) {
    DIR *folder = opendir("/dev/shm");
    bool found = false;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        found |= strstr(entry->d_name, "unmoat") != NULL;
    if (folder)
        closedir(folder);
    return found;
}

int main(int argc, char **argv) {
    /* Those that wait for a timeout mostly sleep, so they go side by side. */
    static const manner manners[] = {{"killed in calls", 200, 1, SIGKILL, false},
                                     {"killed while joining", 24, 12, SIGKILL, true},
                                     {"stopped in calls", 8, 8, SIGSTOP, false}};
    setvbuf(stdout, NULL, _IONBF, 0);
    int failures = 0;
    for (int i = 0; i < UM_COUNT(manners); i++)
        failures += count_failures(manners[i], argc > 1 ? strtoull(argv[1], NULL, 10) : 0);
    REQUIRE(!has_left_files());
    return failures > 0;
}
