/* Opens and closes the channels' engine, and carries faults between its kernels and the group. */
#include "comm/channels/channels.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Ranks that share a GPU must all fit on it at once. One that has its own leaves room for others.
 */
enum { SHARED_BLOCKS_PER_UNIT = 3 };

struct um_held_arena {
    atomic_int holders;
    const um_context *context;
    void *memory;
};

typedef struct {
    um_device_identity identity;
    um_held_arena *held;
    int32_t backend, units;
    int32_t uses_packets, unused;
} introduction;

static void let_go(um_held_arena *held) {
    if (!held || atomic_fetch_sub(&held->holders, 1) > 1)
        return;
    if (held->memory)
        held->context->ops->release(held->context, held->memory);
    free(held);
}

static um_signature signature_at(const uint64_t *words) {
    um_signature signature;
    memcpy(&signature, words, sizeof signature);
    return signature;
}

/* Passes a kernel's fault on to the group. Blaming a late rank takes time, so it may be put off. */
static um_status report_fault(um_channels *channels, bool may_wait) {
    const um_channel_report *report = channels->watch.report;
    const uint64_t fault = __atomic_load_n(&report->fault, __ATOMIC_ACQUIRE);
    const int32_t peer = (int32_t)(fault / 256);
    if (fault % 256 == UM_CHANNEL_DISAGREES)
        return um_group_fail_disagreement(channels->group, signature_at(report->calls), peer,
                                          signature_at(report->calls + 2));
    if (fault % 256 == UM_CHANNEL_GONE)
        return um_group_fail_gone(channels->group, peer);
    if (fault && may_wait)
        return um_group_fail_late(channels->group, peer);
    return um_group_status(channels->group);
}

static void hear(void *argument) {
    um_channels *channels = argument;
    um_channel_report *report = channels->watch.report;
    uint64_t gone = 0;
    for (int32_t rank = 0; rank < channels->ranks; rank++)
        gone |= (uint64_t)um_group_has_gone(channels->group, rank) << rank;
    __atomic_store_n(&report->gone, gone, __ATOMIC_RELEASE);
    if (report_fault(channels, false) != UM_OK)
        __atomic_store_n(&report->stop, 1, __ATOMIC_RELEASE);
}

static um_status run(um_engine *engine, const um_collective *collective) {
    um_channels *channels = (um_channels *)engine;
    UM_TRY(report_fault(channels, true));
    return um_share_failure(channels->group, um_channels_launch(channels, collective));
}

static um_status wait_for_stream(um_engine *engine, void *stream) {
    um_channels *channels = (um_channels *)engine;
    const um_backend_ops *ops = channels->context->ops;
    const um_status waited = ops->wait ? ops->wait(channels->context, stream) : UM_OK;
    UM_TRY(report_fault(channels, true));
    return waited;
}

static void close_channels(um_engine *engine) {
    um_channels *channels = (um_channels *)engine;
    const um_peer_ops *peers = channels->context->ops->peers;
    if (channels->listener.hear) {
        peers->wait_for_device(channels->context);
        um_group_unlisten(channels->group, &channels->listener);
    }
    for (int number = 1; number < UM_MOST_REGIONS; number++)
        um_region_close(channels, &channels->regions[number]);
    um_region_close(channels, &channels->arenas);
    for (int32_t rank = 0; rank < channels->ranks; rank++)
        let_go(channels->held[rank]);
    if (channels->watch.report)
        peers->release_host(channels->context, channels->watch.report);
    free(channels);
}

static um_status check_setting(const um_engine_setting *setting) {
    const um_group_facts *facts = um_group_about(setting->group);
    if (!setting->context->ops->peers)
        return um_fail(UM_UNSUPPORTED, "other ranks cannot reach the memory of %s",
                       um_device_label(setting->context->device).text);
    if (facts->machines > 1)
        return um_fail(UM_UNSUPPORTED, "channels stay within a machine, and the ranks are on %d",
                       facts->machines);
    if (facts->ranks > UM_CHANNEL_RANKS)
        return um_fail(UM_UNSUPPORTED, "channels join at most %d ranks, not %d", UM_CHANNEL_RANKS,
                       facts->ranks);
    if (um_comm_is_disabled("peer_access"))
        return um_fail(UM_UNAVAILABLE, "UNMOAT_COMM_DISABLE turns off peer access");
    return UM_OK;
}

static um_status allocate(um_channels *channels, introduction *own) {
    const um_context *context = channels->context;
    const um_peer_ops *peers = context->ops->peers;
    um_held_arena *held = own->held = channels->held[channels->rank] = calloc(1, sizeof *held);
    if (!held)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while making channels");
    held->holders = 1;
    held->context = context;
    UM_TRY(peers->identify(context, &own->identity));
    UM_TRY(peers->allocate_flags(context, channels->engine.scratch_bytes, &held->memory));
    channels->watch.failed = &((um_arena *)held->memory)->failed;
    return peers->allocate_host(context, sizeof(um_channel_report),
                                (void **)&channels->watch.report);
}

static bool are_on_one_device(const introduction *first, const introduction *second) {
    return !memcmp(&first->identity, &second->identity, sizeof first->identity);
}

static int count_on_device(const introduction *all, int32_t ranks, int32_t rank) {
    int count = 0;
    for (int32_t other = 0; other < ranks; other++)
        count += are_on_one_device(&all[other], &all[rank]);
    return count;
}

static um_status meet_peers(um_channels *channels, const introduction *all) {
    const um_member *members = um_group_about(channels->group)->members;
    const um_context *context = channels->context;
    channels->shares_addresses = count_on_device(all, channels->ranks, 0) == channels->ranks;
    channels->most_blocks = UM_BULK_BLOCKS;
    channels->uses_packets = true;
    for (int32_t rank = 0; rank < channels->ranks; rank++) {
        const bool is_here = members[rank].process == members[channels->rank].process;
        const int sharers = count_on_device(all, channels->ranks, rank);
        channels->shares_addresses &= is_here;
        channels->uses_packets &= all[rank].uses_packets;
        channels->most_blocks = (int32_t)um_min(
            channels->most_blocks,
            um_max(all[rank].units * um_min(sharers, SHARED_BLOCKS_PER_UNIT) / sharers, 1));
        if (!is_here || rank == channels->rank)
            continue;
        channels->shares_device |= are_on_one_device(&all[rank], &all[channels->rank]);
        atomic_fetch_add(&(channels->held[rank] = all[rank].held)->holders, 1);
    }
    for (int32_t rank = 0; rank < channels->ranks; rank++) {
        if (all[rank].backend != context->device.backend)
            return um_fail(UM_UNSUPPORTED, "rank %d's GPU is of another vendor", rank);
        UM_TRY(context->ops->peers->reach(context, &all[rank].identity));
    }
    return UM_OK;
}

static um_status furnish_arena(um_channels *channels) {
    um_mailbox *outboxes[UM_CHANNEL_RANKS] = {0};
    for (int32_t rank = 0; rank < channels->ranks; rank++)
        outboxes[rank] = um_mailbox_of(um_channels_arena(channels, rank), channels->rank);
    const um_buffer table = {um_channels_arena(channels, channels->rank),
                             offsetof(um_arena, outboxes)};
    UM_TRY(
        channels->context->ops->write(channels->context, table, outboxes, sizeof outboxes, NULL));
    return um_channels_load_kernels(channels);
}

static um_status connect_ranks(um_channels *channels) {
    um_group *group = channels->group;
    introduction all[UM_CHANNEL_RANKS], own = {.backend = channels->context->device.backend,
                                               .units = channels->context->info.units,
                                               .uses_packets = !um_comm_is_disabled("packets")};
    UM_TRY(um_group_agree(group, allocate(channels, &own)));
    UM_TRY(um_group_all_gather(group, &own, all, sizeof own));
    UM_TRY(um_group_agree(group, meet_peers(channels, all)));
    UM_TRY(um_region_share(channels, own.held->memory, channels->engine.scratch_bytes, NULL,
                           &channels->arenas));
    return um_group_agree(group, furnish_arena(channels));
}

um_status um_channels_open(const um_engine_setting *setting, um_engine **engine) {
    const um_group_facts *facts = um_group_about(setting->group);
    um_channels *channels = calloc(1, sizeof *channels);
    um_status status = um_group_agree(
        setting->group,
        channels ? check_setting(setting)
                 : um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while making channels"));
    if (status != UM_OK || !channels) {
        free(channels);
        return status;
    }
    channels->engine = (um_engine){
        UM_ENGINE_CHANNELS, (int64_t)(sizeof(um_arena) + (size_t)facts->ranks * sizeof(um_mailbox)),
        run, wait_for_stream, close_channels};
    channels->group = setting->group;
    channels->context = setting->context;
    channels->ranks = facts->ranks;
    channels->rank = facts->rank;
    channels->goes_directly = !um_comm_is_disabled("direct");
    channels->watch.timeout_nanoseconds =
        facts->timeout_seconds < 1e9 ? (uint64_t)(facts->timeout_seconds * 1e9) : UINT64_MAX;
    status = connect_ranks(channels);
    if (status != UM_OK) {
        close_channels(&channels->engine);
        return status;
    }
    channels->listener = (um_group_listener){.hear = hear, .argument = channels};
    um_group_listen(channels->group, &channels->listener);
    *engine = &channels->engine;
    return UM_OK;
}
