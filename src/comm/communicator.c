/* Making and freeing a communicator, and the guard round each call. */
#include "comm/communicator.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static void release(um_comm *comm) {
    if (comm->device_engine)
        comm->device_engine->close(comm->device_engine);
    if (comm->cpu_engine)
        comm->cpu_engine->close(comm->cpu_engine);
    um_group_leave(comm->group);
    free(comm);
}

static int32_t kind_of(const um_engine *engine) { return engine ? engine->kind : UM_ENGINE_NONE; }
static int64_t scratch_of(const um_engine *engine) { return engine ? engine->scratch_bytes : 0; }

static um_status set_up(um_comm *comm, const um_comm_options *options) {
    um_comm_info *info = &comm->info;
    UM_TRY(um_context_get(options->device, &comm->context));
    UM_TRY(um_group_join(options, &comm->group));
    UM_TRY(um_comm_open_engines(comm, options));
    info->ranks = options->ranks;
    info->rank = options->rank;
    info->machines = um_group_about(comm->group)->machines;
    info->device = options->device;
    info->cpu_engine = kind_of(comm->cpu_engine);
    info->device_engine = kind_of(comm->device_engine);
    info->scratch_bytes = scratch_of(comm->cpu_engine) + scratch_of(comm->device_engine);
    um_group_end_call(comm->group, UM_IDLE);
    return UM_OK;
}

um_status um_comm_create(const um_comm_options *options, um_comm **comm) {
    um_comm_options resolved;
    if (!comm)
        return um_fail(UM_INVALID, "comm is a null pointer");
    UM_TRY(um_comm_resolve_options(options, &resolved));
    um_comm *made = calloc(1, sizeof *made);
    if (!made)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while making a communicator");
    const um_status status = set_up(made, &resolved);
    if (status == UM_OK) {
        *comm = made;
        return UM_OK;
    }
    char cause[UM_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", um_last_error());
    release(made);
    return um_fail(status, "%s", cause);
}

void um_comm_free(um_comm *comm) {
    /* A forked child must not touch its parent's driver or shared memory. */
    if (!comm || um_group_is_inherited(comm->group))
        return;
    while (um_group_begin_call(comm->group) == UM_IN_CALL) {
        um_group_fail(comm->group, "rank %d freed its communicator during a call", comm->info.rank);
        poll(NULL, 0, 1);
    }
    release(comm);
}

um_status um_comm_check(const um_comm *comm) {
    if (!comm)
        return um_fail(UM_INVALID, "comm is a null pointer");
    if (um_group_is_inherited(comm->group))
        return um_fail(UM_INVALID, "this communicator was made before a fork and is the parent's; "
                                   "a child must make its own");
    return UM_OK;
}

um_status um_comm_begin_call(um_comm *comm, um_activity *before) {
    *before = um_group_begin_call(comm->group);
    if (*before == UM_IN_CALL)
        return um_fail(UM_INVALID, "another thread is in a call on this communicator, which serves "
                                   "one call at a time");
    return UM_OK;
}

um_status um_comm_describe(const um_comm *comm, um_comm_info *info) {
    UM_TRY(um_comm_check(comm));
    UM_TRY(um_check_struct("info", info, sizeof *info));
    const uint32_t size = info->size;
    *info = comm->info;
    info->size = size;
    return UM_OK;
}

um_status um_comm_wait(um_comm *comm, void *stream) {
    um_activity before;
    UM_TRY(um_comm_check(comm));
    UM_TRY(um_comm_begin_call(comm, &before));
    um_engine *engine = comm->device_engine;
    um_status status = engine && engine->wait ? engine->wait(engine, stream)
                                              : um_stream_wait(comm->info.device, stream);
    if (status == UM_OK)
        status = um_group_status(comm->group);
    /* Not idle: there may be other streams, and graphs. */
    um_group_end_call(comm->group, before);
    return status;
}
