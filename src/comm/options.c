/* A communicator's options: their checks, and what the environment adds to them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "comm/communicator.h"

enum { DEFAULT_PORT = 13333, LAST_PORT = 65535, DEFAULT_TIMEOUT_SECONDS = 300 };

typedef struct {
    const char *ranks, *rank, *local_ranks;
    bool is_torchrun;
} launcher;

/* torchrun comes first, since mpiexec may have started it. */
static const launcher launchers[] = {
    {"WORLD_SIZE", "RANK", "LOCAL_WORLD_SIZE", true},
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", false},
    {"PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", false},
};

static const char *unless_empty(const char *text) { return text && *text ? text : NULL; }
static const char *variable(const char *name) { return unless_empty(getenv(name)); }

/* Leaves `value` alone if the variable is not set. */
static um_status read_number(const char *name, int64_t least, int64_t most, int64_t *value) {
    const char *text = variable(name);
    if (!text)
        return UM_OK;
    char *end;
    *value = strtoll(text, &end, 10);
    if (*end || *value < least || *value > most)
        return um_fail(UM_INVALID, "%s=\"%s\" is not a number from %" PRId64 " to %" PRId64, name,
                       text, least, most);
    return UM_OK;
}

bool um_comm_is_disabled(const char *feature) {
    static const char separators[] = ", ";
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): spans stop at the text's end
    for (const char *word = variable("UNMOAT_COMM_DISABLE"); word && *word;) {
        const size_t length = strcspn(word, separators);
        if (length == strlen(feature) && !strncmp(word, feature, length))
            return true;
        word += length + strspn(word + length, separators);
    }
    return false;
}

/* torchrun's own store listens on MASTER_PORT, and another job's often on the next. This port is
 * never that one, differs between such jobs, and is below those that the kernel hands out. */
static int64_t port_beside(int64_t master_port) { return 20000 + master_port % 9000; }

static um_status ask_launcher(um_comm_options *options) {
    const launcher *found = launchers, *end = launchers + UM_COUNT(launchers);
    while (found < end && !(variable(found->ranks) && variable(found->rank)))
        found++;
    if (found == end)
        return um_fail(UM_INVALID, "ranks=0 needs the variables of mpiexec or torchrun, such as "
                                   "WORLD_SIZE and RANK, and none are set");
    int64_t ranks = 0, rank = 0, master_port = 0;
    UM_TRY(read_number(found->ranks, 1, UM_GROUP_MOST_RANKS, &ranks));
    UM_TRY(read_number(found->rank, 0, ranks - 1, &rank));
    int64_t local_ranks = found->is_torchrun ? 0 : ranks;
    UM_TRY(read_number(found->local_ranks, 1, ranks, &local_ranks));
    options->ranks = (int32_t)ranks;
    options->rank = (int32_t)rank;
    if (options->all_gather)
        return UM_OK;
    if (!options->host && local_ranks < ranks) {
        if (found->is_torchrun)
            options->host = variable("MASTER_ADDR");
        else
            options->flags |= UM_COMM_START_BY_MPI;
    }
    if (found->is_torchrun && !options->port) {
        UM_TRY(read_number("MASTER_PORT", 0, LAST_PORT, &master_port));
        options->port = master_port ? port_beside(master_port) : 0;
    }
    return UM_OK;
}

static bool starts_by_mpi(const um_comm_options *options) {
    return options->flags & UM_COMM_START_BY_MPI && !options->all_gather;
}

static um_status check_engines(const um_comm_options *options) {
    const int32_t cpu = options->cpu_engine, device = options->device_engine;
    if (cpu < UM_ENGINE_AUTO || (cpu > UM_ENGINE_MPI && cpu != UM_ENGINE_NONE))
        return um_fail(UM_INVALID, "cpu_engine=%d is not auto, shared_memory, mpi or none", cpu);
    if (device == UM_ENGINE_AUTO || device == UM_ENGINE_NONE)
        return UM_OK;
    if (device < UM_ENGINE_CHANNELS || device > UM_ENGINE_STAGED)
        return um_fail(UM_INVALID, "device_engine=%d is not auto, channels, nccl, staged or none",
                       device);
    if (options->device.backend == UM_CPU)
        return um_fail(UM_INVALID, "device_engine is %s, but the device is the CPU",
                       um_engine_name(device));
    if (device == UM_ENGINE_STAGED && cpu == UM_ENGINE_NONE)
        return um_fail(UM_INVALID, "device_engine is staged, so cpu_engine cannot be none");
    return UM_OK;
}

static um_status check_given(const um_comm_options *options) {
    if (options->flags & ~(uint32_t)UM_COMM_START_BY_MPI)
        return um_fail(UM_INVALID, "options.flags=%#x has unknown bits", options->flags);
    if (options->ranks < 0 || options->ranks > UM_GROUP_MOST_RANKS)
        return um_fail(UM_INVALID, "ranks=%d is not from 1 to %d, or 0 to ask the launcher",
                       options->ranks, UM_GROUP_MOST_RANKS);
    if (options->rank < 0 || options->rank >= um_max(options->ranks, 1))
        return um_fail(UM_INVALID, "rank=%d is not one of ranks=%d", options->rank, options->ranks);
    if (options->port < 0 || options->port > LAST_PORT)
        return um_fail(UM_INVALID, "port=%" PRId64 " is not from 1 to %d, or 0 for the default",
                       options->port, LAST_PORT);
    if (!(options->timeout_seconds >= 0))
        return um_fail(UM_INVALID, "timeout_seconds=%g is not positive, or 0 for the default",
                       options->timeout_seconds);
    return check_engines(options);
}

um_status um_comm_resolve_options(const um_comm_options *given, um_comm_options *options) {
    UM_TRY(um_check_struct("options", given, sizeof *given));
    UM_TRY(check_given(given));
    *options = *given;
    options->size = sizeof *options;
    options->host = given->host ? unless_empty(given->host) : variable("UNMOAT_HOST");
    options->token = given->token ? unless_empty(given->token) : variable("UNMOAT_TOKEN");
    if (!options->timeout_seconds)
        options->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    if (!options->port)
        UM_TRY(read_number("UNMOAT_PORT", 1, LAST_PORT, &options->port));
    if (!options->ranks && !starts_by_mpi(options))
        UM_TRY(ask_launcher(options));
    if (!options->port)
        options->port = DEFAULT_PORT;
    if (starts_by_mpi(options))
        return um_mpi_start(options);
    /* From here on, the flag says that all_gather is ours. */
    options->flags &= ~(uint32_t)UM_COMM_START_BY_MPI;
    return UM_OK;
}
