/* Ranks as forked processes that meet at a port of this test's own. */
#ifndef UM_TESTS_COMM_LOOPBACK_H
#define UM_TESTS_COMM_LOOPBACK_H

#include <arpa/inet.h>
#include <signal.h>
#include <sys/prctl.h>

#include "../../in_child.h"

/* A timeout that a sound run never reaches, and one that is meant to be. */
enum { PATIENT_SECONDS = 60, SHORT_SECONDS = 2 };

static inline struct sockaddr_in loopback_at(int64_t port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
}

/* It stays bound, but not listening, so that rank 0 can have it and nobody else is given it. */
static inline int64_t reserve_port(void) {
    struct sockaddr_in address = loopback_at(0);
    const int holder = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(holder >= 0 && !setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
            !bind(holder, (struct sockaddr *)&address, sizeof address) &&
            !getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    return ntohs(address.sin_port);
}

/* As fork. The child dies with its parent, or when it has hung. */
static inline pid_t fork_bounded(void) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(3 * PATIENT_SECONDS);
    }
    return child;
}

static inline bool ends_well(pid_t child) {
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static inline um_comm_options options_for(int32_t ranks, int32_t rank, int64_t port,
                                          double timeout_seconds) {
    return (um_comm_options){.size = sizeof(um_comm_options),
                             .ranks = ranks,
                             .rank = rank,
                             .port = port,
                             .timeout_seconds = timeout_seconds};
}

static inline bool names(um_status status, int32_t rank) {
    char name[32];
    snprintf(name, sizeof name, "rank %d", rank);
    return refused(status, UM_COMM_FAULT, name);
}

static inline um_status count_ranks(um_comm *comm, int32_t *count) {
    *count = 1;
    const um_tensor one = um_tensor_dense(count, (um_device){0}, UM_I32, 0, NULL);
    return um_comm_all_reduce(comm, &one, &one, UM_SUM, NULL);
}

static inline void require_working_group(um_comm_options options) {
    um_comm *comm;
    um_comm_info info = {.size = sizeof info};
    int32_t count;
    REQUIRE(um_comm_create(&options, &comm) == UM_OK && um_comm_describe(comm, &info) == UM_OK);
    REQUIRE(count_ranks(comm, &count) == UM_OK && count == info.ranks);
    um_comm_free(comm);
}

#endif
