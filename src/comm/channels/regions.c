/* Memory that every rank can reach: the arenas, and what the caller registers. */
#include <string.h>

#include "comm/channels/channels.h"

typedef struct {
    char *address;
    int64_t bytes;
    um_memory_handle handle;
} offer;

static const um_peer_ops *peers_of(const um_channels *channels) {
    return channels->context->ops->peers;
}

static um_status take_offers(um_channels *channels, const offer *offers,
                             const um_comm_mapping *mapping, um_region *region) {
    const um_member *members = um_group_about(channels->group)->members;
    for (int32_t rank = 0; rank < channels->ranks; rank++) {
        void *address = mapping ? mapping->peers[rank] : offers[rank].address;
        if (mapping && !address)
            return um_fail(UM_INVALID, "mapping.peers[%d] is a null pointer", rank);
        if (!mapping && members[rank].process != members[channels->rank].process) {
            region->handles[rank] = offers[rank].handle;
            UM_TRY(
                peers_of(channels)->open_memory(channels->context, &offers[rank].handle, &address));
            region->is_opened[rank] = true;
        }
        region->addresses[rank] = rank == channels->rank ? offers[rank].address : address;
        region->bytes[rank] = offers[rank].bytes;
    }
    region->multicast = mapping ? mapping->multicast : NULL;
    return UM_OK;
}

um_status um_region_share(um_channels *channels, char *memory, int64_t bytes,
                          const um_comm_mapping *mapping, um_region *region) {
    offer own = {memory, bytes, {{0}, 0}}, offers[UM_CHANNEL_RANKS];
    /* What cannot be exported, such as a pool's memory, other GPUs of the process cannot reach. */
    UM_TRY(um_group_agree(channels->group, mapping || channels->shares_addresses
                                               ? UM_OK
                                               : peers_of(channels)->export_memory(
                                                     channels->context, memory, &own.handle)));
    UM_TRY(um_group_all_gather(channels->group, &own, offers, sizeof own));
    region->is_used = true;
    const um_status status =
        um_group_agree(channels->group, take_offers(channels, offers, mapping, region));
    if (status != UM_OK)
        um_region_close(channels, region);
    return status;
}

void um_region_close(um_channels *channels, um_region *region) {
    for (int32_t rank = 0; rank < channels->ranks; rank++)
        if (region->is_opened[rank])
            peers_of(channels)->close_memory(channels->context, &region->handles[rank]);
    memset(region, 0, sizeof *region);
}

uint64_t um_region_place(const um_channels *channels, const char *memory, int64_t bytes) {
    if (!memory)
        return 0;
    for (uint64_t number = 1; number < UM_MOST_REGIONS; number++) {
        const um_region *region = &channels->regions[number];
        const uint64_t offset = (uintptr_t)memory - (uintptr_t)region->addresses[channels->rank],
                       room = (uint64_t)region->bytes[channels->rank];
        if (region->is_used && offset <= room && (uint64_t)bytes <= room - offset)
            return number << UM_REGION_SHIFT | offset;
    }
    const uint64_t address = (uintptr_t)memory;
    return channels->shares_addresses && !(address >> UM_REGION_SHIFT) ? address : UM_OUT_OF_REACH;
}

static um_status wait_for_device(um_channels *channels) {
    return peers_of(channels)->wait_for_device(channels->context);
}

um_status um_channels_register(um_engine *engine, char *memory, int64_t bytes,
                               const um_comm_mapping *mapping, int32_t *number) {
    um_channels *channels = (um_channels *)engine;
    int32_t free = 1;
    while (free < UM_MOST_REGIONS && channels->regions[free].is_used)
        free++;
    if (free == UM_MOST_REGIONS)
        return um_fail(UM_UNSUPPORTED, "a communicator holds at most %d regions; unregister one",
                       UM_MOST_REGIONS - 1);
    um_region *region = &channels->regions[free];
    UM_TRY(um_region_share(channels, memory, bytes, mapping, region));
    const um_buffer row = {
        um_channels_arena(channels, channels->rank),
        (int64_t)(offsetof(um_arena, regions) + (size_t)free * sizeof region->addresses)};
    const um_status status = um_group_agree(
        channels->group, channels->context->ops->write(channels->context, row, region->addresses,
                                                       sizeof region->addresses, NULL));
    if (status == UM_OK)
        *number = free;
    else
        um_region_close(channels, region);
    return status;
}

static um_status check_number(const um_channels *channels, int32_t number) {
    if (number < 1 || number >= UM_MOST_REGIONS || !channels->regions[number].is_used)
        return um_fail(UM_INVALID, "region %d is not registered", number);
    return UM_OK;
}

um_status um_channels_unregister(um_engine *engine, int32_t number) {
    um_channels *channels = (um_channels *)engine;
    int32_t numbers[UM_CHANNEL_RANKS];
    UM_TRY(check_number(channels, number));
    /* First, so that no rank waits for the device while another has yet to launch. */
    UM_TRY(um_group_all_gather(channels->group, &number, numbers, sizeof number));
    for (int32_t rank = 0; rank < channels->ranks; rank++)
        if (numbers[rank] != number)
            return um_fail(UM_INVALID, "rank %d unregisters region %d, and rank %d region %d",
                           channels->rank, number, rank, numbers[rank]);
    const um_status status = wait_for_device(channels);
    um_region_close(channels, &channels->regions[number]);
    return um_group_agree(channels->group, status);
}

um_status um_channels_get(um_engine *engine, int32_t number, int32_t peer, um_channel *channel) {
    um_channels *channels = (um_channels *)engine;
    UM_TRY(check_number(channels, number));
    const um_region *region = &channels->regions[number];
    um_mailbox *inbox = um_mailbox_of(um_channels_arena(channels, channels->rank), peer),
               *outbox = um_mailbox_of(um_channels_arena(channels, peer), channels->rank);
    *channel =
        (um_channel){.local = region->addresses[channels->rank],
                     .remote = region->addresses[peer],
                     .multicast = region->multicast,
                     .local_bytes = region->bytes[channels->rank],
                     .remote_bytes = region->bytes[peer],
                     .peer = peer,
                     .semaphores = um_semaphores_of(&inbox->users_counts, &outbox->users_counts),
                     .watch = channels->watch};
    return UM_OK;
}
