/* How ranks find each other: strangers, tokens, launchers' variables, and ranks that disagree. */
#include <poll.h>
#include <stdlib.h>

#include "comm/group/frames.h"
#include "loopback.h"

static int64_t port;

static um_status join_and_leave(um_comm_options options) {
    um_comm *comm = NULL;
    const um_status status = um_comm_create(&options, &comm);
    um_comm_free(comm);
    return status;
}

static int call_on_rank_0(void) {
    const struct sockaddr_in address = loopback_at(port);
    for (;; usleep(1000)) {
        const int connection = socket(AF_INET, SOCK_STREAM, 0);
        REQUIRE(connection >= 0);
        if (!connect(connection, (const struct sockaddr *)&address, sizeof address))
            return connection;
        close(connection);
    }
}

static void require_turned_away(const void *bytes, size_t size) {
    const int connection = call_on_rank_0();
    char reply[64];
    send(connection, bytes, size, MSG_NOSIGNAL);
    while (recv(connection, reply, sizeof reply, 0) > 0)
        continue;
    close(connection);
}

static bool listens_on_loopback_alone(void) {
    FILE *table = fopen("/proc/net/tcp", "r");
    char line[256], listening[64], on_loopback[64];
    snprintf(listening, sizeof listening, ":%04X 00000000:0000 0A", (unsigned)port);
    snprintf(on_loopback, sizeof on_loopback, "0100007F:%04X", (unsigned)port);
    int here = 0, elsewhere = 0;
    while (table && fgets(line, sizeof line, table))
        if (strstr(line, listening))
            ++*(strstr(line, on_loopback) ? &here : &elsewhere);
    if (table)
        fclose(table);
    return here && !elsewhere;
}

static void strangers(int32_t rank) {
    if (rank) {
        static const char web[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
        const um_frame_header endless = {UM_FRAME_MAGIC, UM_FRAME_VERSION, UM_FRAME_PART, 1,
                                         UINT32_MAX},
                              untimely = {UM_FRAME_MAGIC, UM_FRAME_VERSION, UM_FRAME_ROLL_CALL, 1,
                                          0};
        require_turned_away(web, sizeof web);
        require_turned_away(&endless, sizeof endless);
        require_turned_away(&untimely, sizeof untimely);
        close(call_on_rank_0());
        send(call_on_rank_0(), &untimely, sizeof untimely / 2, 0);
        for (int silent = 0; silent < 300; silent++) /* more than rank 0 has places for */
            call_on_rank_0();
        REQUIRE(listens_on_loopback_alone());
    }
    require_working_group(options_for(2, rank, port, PATIENT_SECONDS));
}

static void a_wrong_token_is_refused_and_harms_nobody(int32_t rank) {
    um_comm_options options = options_for(2, rank, port, PATIENT_SECONDS);
    if (rank) {
        REQUIRE(refused(join_and_leave(options), UM_COMM_FAULT, "tokens differ"));
        options.token = "a guess";
        REQUIRE(refused(join_and_leave(options), UM_COMM_FAULT, "tokens differ"));
        options.token = NULL;
        setenv("UNMOAT_TOKEN", "the secret", 1);
    } else {
        options.token = "the secret";
    }
    require_working_group(options);
}

static void any_other_host_needs_a_token(int32_t rank) {
    um_comm_options options = options_for(2, 0, port, PATIENT_SECONDS);
    options.host = "0.0.0.0";
    REQUIRE(refused(join_and_leave(options), UM_INVALID, "UNMOAT_TOKEN"));
}

static void nccl_585_rank_2_never_joins(int32_t rank) {
    REQUIRE(names(join_and_leave(options_for(3, rank, port, SHORT_SECONDS)), 2));
    require_working_group(options_for(2, rank, port, PATIENT_SECONDS));
}

static void rank_0_never_joins(int32_t rank) {
    REQUIRE(refused(join_and_leave(options_for(2, 1, port, 0.1)), UM_COMM_FAULT,
                    "rank 0 did not join"));
}

/* Rank 2 exits without a word, or lives on and makes no call. */
static void lose_rank_2(int32_t rank, bool exits) {
    const um_comm_options options =
        options_for(3, rank, port, exits ? PATIENT_SECONDS : SHORT_SECONDS);
    um_comm *comm;
    int32_t count;
    REQUIRE(um_comm_create(&options, &comm) == UM_OK && count_ranks(comm, &count) == UM_OK);
    if (rank == 2 && exits)
        exit(0);
    while (rank == 2 && um_comm_wait(comm, NULL) == UM_OK)
        usleep(10000);
    REQUIRE(names(count_ranks(comm, &count), 2));
    REQUIRE(strstr(um_last_error(), exits ? "has left" : "has not made the matching call"));
    um_comm_free(comm);
}

static void nccl_289_rank_2_exits_between_calls(int32_t rank) { lose_rank_2(rank, true); }
static void rank_2_makes_no_call(int32_t rank) { lose_rank_2(rank, false); }

static void ranks_disagree_on_their_number(int32_t rank) {
    REQUIRE(refused(join_and_leave(options_for(2 + rank, rank, port, PATIENT_SECONDS)),
                    UM_COMM_FAULT, "rank 0 has ranks=2, but rank 1 has ranks=3"));
}

static void a_rank_is_claimed_twice(int32_t rank) {
    REQUIRE(refused(join_and_leave(options_for(3, rank > 0, port, PATIENT_SECONDS)), UM_COMM_FAULT,
                    "rank 1 is claimed twice"));
}

/* Rank 2 differs in one thing each time. The fault races the slowest rank's joining, which must
 * succeed all the same, hence the many rounds. */
static void calls_disagree(int32_t rank) {
    static const char *const causes[] = {"all_gather", "of 5 f32", "i32", "(max)", "with root 1"};
    for (int turn = 0; turn < 100 * UM_COUNT(causes); turn++) {
        const int flaw = turn % UM_COUNT(causes);
        const um_comm_options options = options_for(3, rank, port, PATIENT_SECONDS);
        const int own = rank == 2 ? flaw : -1;
        const int64_t count = 4 + (own == 1), stacked = 3 * count;
        float in[5] = {0}, out[15] = {0};
        const int32_t dtype = own == 2 ? UM_I32 : UM_F32;
        const um_tensor a = um_tensor_dense(in, (um_device){0}, dtype, 1, &count),
                        b = um_tensor_dense(out, (um_device){0}, dtype, 1, own ? &count : &stacked);
        um_comm *comm;
        REQUIRE(um_comm_create(&options, &comm) == UM_OK);
        const um_status status =
            own ? um_comm_reduce(comm, &a, &b, own == 3 ? UM_MAX : UM_SUM, own == 4, NULL)
                : um_comm_all_gather(comm, &a, &b, NULL);
        REQUIRE(refused(status, UM_COMM_FAULT, causes[flaw]) && names(status, 2));
        um_comm_free(comm);
    }
}

static void set_number(const char *name, int64_t value) {
    char text[32];
    snprintf(text, sizeof text, "%ld", value);
    setenv(name, text, 1);
}

static void launchers_variables(int32_t rank) {
    static const char *const pairs[][2] = {{"WORLD_SIZE", "RANK"},
                                           {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                           {"PMI_SIZE", "PMI_RANK"}};
    set_number("UNMOAT_PORT", port);
    for (int i = 0; i < UM_COUNT(pairs); i++) {
        set_number(pairs[i][0], 3);
        set_number(pairs[i][1], 3);
        REQUIRE(refused(join_and_leave(options_for(0, 0, 0, 0)), UM_INVALID, pairs[i][1]));
        set_number(pairs[i][1], rank);
        require_working_group(options_for(0, 0, 0, PATIENT_SECONDS));
        unsetenv(pairs[i][0]);
    }
}

/* A child holds no copy of the sockets, or it would make a dead rank look alive. */
static void a_child_outlives_its_rank(int32_t rank) {
    const um_comm_options options = options_for(2, rank, port, PATIENT_SECONDS);
    um_comm *comm;
    int32_t count;
    REQUIRE(um_comm_create(&options, &comm) == UM_OK && count_ranks(comm, &count) == UM_OK);
    if (!rank) {
        REQUIRE(refused(count_ranks(comm, &count), UM_COMM_FAULT, "rank 1 has ended"));
        um_comm_free(comm);
    } else if (fork()) {
        _exit(0);
    } else {
        alarm(3 * PATIENT_SECONDS);
        REQUIRE(refused(um_comm_barrier(comm), UM_INVALID, "fork"));
    }
    require_working_group(options);
}

#define NAMED(function) #function, function

int main(void) {
    static const struct {
        const char *name;
        void (*body)(int32_t rank);
        int32_t processes;
    } cases[] = {{NAMED(strangers), 2},
                 {NAMED(a_wrong_token_is_refused_and_harms_nobody), 2},
                 {NAMED(any_other_host_needs_a_token), 1},
                 {NAMED(nccl_585_rank_2_never_joins), 2},
                 {NAMED(rank_0_never_joins), 1},
                 {NAMED(nccl_289_rank_2_exits_between_calls), 3},
                 {NAMED(rank_2_makes_no_call), 3},
                 {NAMED(ranks_disagree_on_their_number), 2},
                 {NAMED(a_rank_is_claimed_twice), 3},
                 {NAMED(calls_disagree), 3},
                 {NAMED(launchers_variables), 3},
                 {NAMED(a_child_outlives_its_rank), 2}};
    setvbuf(stdout, NULL, _IONBF, 0);
    int failures = 0;
    for (int i = 0; i < UM_COUNT(cases); i++) {
        pid_t children[3] = {0};
        bool passes = true;
        port = reserve_port();
        for (int32_t rank = 0; rank < cases[i].processes; rank++) {
            children[rank] = fork_bounded();
            if (!children[rank]) {
                cases[i].body(rank);
                _exit(0);
            }
        }
        for (int32_t rank = 0; rank < cases[i].processes; rank++)
            passes &= ends_well(children[rank]);
        printf("%s %s\n", passes ? "ok" : "FAIL", cases[i].name);
        failures += !passes;
    }
    return failures > 0;
}
