/* Registered memory: the checks before the channels' engine. */
#include "comm/communicator.h"

static um_status check_has_channels(const um_comm *comm) {
    UM_TRY(um_comm_check(comm));
    if (comm->info.device_engine != UM_ENGINE_CHANNELS)
        return um_fail(UM_UNSUPPORTED,
                       "registered memory needs the channels engine, but device_engine is %s%s%s",
                       um_engine_name(comm->info.device_engine), *comm->info.note ? "; " : "",
                       comm->info.note);
    return UM_OK;
}

static um_status check_mapping(const um_comm_mapping *mapping) {
    UM_TRY(um_check_struct("mapping", mapping, sizeof *mapping));
    if (mapping->flags)
        return um_fail(UM_INVALID, "mapping.flags=%#x has unknown bits", mapping->flags);
    return mapping->peers ? UM_OK : um_fail(UM_INVALID, "mapping.peers is a null pointer");
}

um_status um_comm_register(um_comm *comm, const um_tensor *memory, const um_comm_mapping *mapping,
                           int32_t *region) {
    um_comm_operand operand = {.name = "memory", .tensor = memory};
    um_activity before;
    UM_TRY(check_has_channels(comm));
    UM_TRY(um_comm_check_operand(comm, &operand));
    if (memory->device.backend == UM_CPU)
        return um_fail(UM_INVALID, "memory is on cpu; it must be on %s",
                       um_device_label(comm->info.device).text);
    if (!operand.bytes)
        return um_fail(UM_INVALID, "memory is empty; a region holds at least one element");
    if (mapping)
        UM_TRY(check_mapping(mapping));
    if (!region)
        return um_fail(UM_INVALID, "region is a null pointer");
    UM_TRY(um_comm_begin_call(comm, &before));
    const um_status status =
        um_channels_register(comm->device_engine, (char *)memory->base + memory->offset_bytes,
                             operand.bytes, mapping, region);
    um_group_end_call(comm->group, before);
    return status;
}

um_status um_comm_unregister(um_comm *comm, int32_t region) {
    um_activity before;
    UM_TRY(check_has_channels(comm));
    UM_TRY(um_comm_begin_call(comm, &before));
    const um_status status = um_channels_unregister(comm->device_engine, region);
    um_group_end_call(comm->group, before);
    return status;
}

um_status um_comm_channel(um_comm *comm, int32_t region, int32_t peer, um_channel *channel) {
    um_activity before;
    UM_TRY(check_has_channels(comm));
    UM_TRY(um_comm_check_rank(comm, "peer", peer));
    if (!channel)
        return um_fail(UM_INVALID, "channel is a null pointer");
    UM_TRY(um_comm_begin_call(comm, &before));
    const um_status status = um_channels_get(comm->device_engine, region, peer, channel);
    /* From now on the caller's own kernels may be waiting. */
    um_group_end_call(comm->group, status == UM_OK ? UM_QUEUED : before);
    return status;
}
