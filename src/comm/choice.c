/* The choice of engines. Every rank sees the same facts and verdicts, so all take the same path. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comm/communicator.h"

static const struct {
    const char *name;
    um_engine_opener *open;
} engines[] = {
    [UM_ENGINE_AUTO] = {"auto", NULL},
    [UM_ENGINE_SHARED_MEMORY] = {"shared_memory", um_shared_memory_open},
    [UM_ENGINE_MPI] = {"mpi", um_mpi_open},
    [UM_ENGINE_CHANNELS] = {"channels", um_channels_open},
    [UM_ENGINE_NCCL] = {"nccl", um_nccl_open},
    [UM_ENGINE_STAGED] = {"staged", um_staged_open},
    [UM_ENGINE_NONE] = {"none", NULL},
};

const char *um_engine_name(int32_t engine) {
    return engine >= 0 && engine < UM_COUNT(engines) ? engines[engine].name : NULL;
}

enum { BACKEND, CPU_ENGINE, DEVICE_ENGINE, WISHES };

static const char *wish_text(int wish, int32_t value) {
    const char *text = wish == BACKEND ? um_backend_name(value) : um_engine_name(value);
    return text ? text : "unknown";
}

static um_status compare_wishes(um_group *group, const int32_t *own, int32_t (*all)[WISHES]) {
    static const char *const names[WISHES] = {"device", "cpu_engine", "device_engine"};
    UM_TRY(um_group_all_gather(group, own, all, sizeof *all));
    for (int32_t rank = 1; rank < um_group_about(group)->ranks; rank++)
        for (int wish = 0; wish < WISHES; wish++)
            if (all[rank][wish] != all[0][wish])
                return um_fail(UM_COMM_FAULT,
                               "the ranks disagree: rank 0 has %s=%s, but rank %d has %s",
                               names[wish], wish_text(wish, all[0][wish]), rank,
                               wish_text(wish, all[rank][wish]));
    return UM_OK;
}

static um_status check_ranks_agree(um_group *group, const um_comm_options *options) {
    const int32_t own[WISHES] = {options->device.backend, options->cpu_engine,
                                 options->device_engine};
    int32_t (*all)[WISHES] = calloc((size_t)options->ranks, sizeof *all);
    if (!all)
        return um_group_fail(group, "rank %d is out of memory on the host", options->rank);
    const um_status status = compare_wishes(group, own, all);
    free(all);
    return status;
}

static um_status open_engine(um_comm *comm, int32_t kind, um_engine **engine) {
    if (kind == UM_ENGINE_STAGED && !comm->cpu_engine)
        return um_fail(UM_UNAVAILABLE, "staging needs an engine for CPU tensors");
    um_engine *opened = NULL;
    UM_TRY(engines[kind].open(&(um_engine_setting){comm->group, comm->context, comm->cpu_engine},
                              &opened));
    *engine = opened;
    return UM_OK;
}

static void append(char *text, size_t size, const char *heading, const char *body) {
    const size_t used = strlen(text);
    if (snprintf(text + used, size - used, "%s%s: %s", used ? "; " : "", heading, body) >=
        (int)(size - used))
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}

/* Takes the first that opens of `candidates`, which end in UM_ENGINE_NONE. */
static um_status open_best(um_comm *comm, const char *tensors, const int32_t *candidates,
                           um_engine **engine) {
    char reasons[UM_MESSAGE_BYTES] = "", heading[64];
    for (; *candidates != UM_ENGINE_NONE; candidates++) {
        const um_status status = open_engine(comm, *candidates, engine);
        if (status == UM_OK)
            break;
        if (status != UM_UNAVAILABLE && status != UM_UNSUPPORTED)
            return status;
        append(reasons, sizeof reasons, engines[*candidates].name, um_last_error());
    }
    if (*candidates == UM_ENGINE_NONE || *candidates == UM_ENGINE_STAGED) {
        snprintf(heading, sizeof heading, "%s tensors %s", tensors,
                 *engine ? "are staged through the host" : "have no engine");
        append(comm->info.note, sizeof comm->info.note, heading, reasons);
    }
    return UM_OK;
}

static um_status open_named(um_comm *comm, const char *option, int32_t kind, um_engine **engine) {
    const um_status status = kind == UM_ENGINE_NONE ? UM_OK : open_engine(comm, kind, engine);
    if (status == UM_UNAVAILABLE || status == UM_UNSUPPORTED) {
        char reason[UM_MESSAGE_BYTES];
        snprintf(reason, sizeof reason, "%s", um_last_error());
        return um_fail(status, "%s=%s cannot be used: %s", option, engines[kind].name, reason);
    }
    if (kind == UM_ENGINE_NONE || kind == UM_ENGINE_STAGED)
        append(comm->info.note, sizeof comm->info.note, option,
               kind == UM_ENGINE_NONE ? "none was asked for" : "staged was asked for");
    return status;
}

um_status um_comm_open_engines(um_comm *comm, const um_comm_options *options) {
    /* On one machine, and on several. */
    static const int32_t for_cpu[2][3] = {{UM_ENGINE_SHARED_MEMORY, UM_ENGINE_MPI, UM_ENGINE_NONE},
                                          {UM_ENGINE_MPI, UM_ENGINE_NONE}},
                         for_device[2][3] = {{UM_ENGINE_CHANNELS, UM_ENGINE_STAGED, UM_ENGINE_NONE},
                                             {UM_ENGINE_NCCL, UM_ENGINE_STAGED, UM_ENGINE_NONE}};
    const bool is_spread = um_group_about(comm->group)->machines > 1;
    UM_TRY(check_ranks_agree(comm->group, options));
    UM_TRY(options->cpu_engine == UM_ENGINE_AUTO
               ? open_best(comm, "CPU", for_cpu[is_spread], &comm->cpu_engine)
               : open_named(comm, "cpu_engine", options->cpu_engine, &comm->cpu_engine));
    if (um_context_is_cpu(comm->context))
        return UM_OK;
    return options->device_engine == UM_ENGINE_AUTO
               ? open_best(comm, "device", for_device[is_spread], &comm->device_engine)
               : open_named(comm, "device_engine", options->device_engine, &comm->device_engine);
}
