/* Which kernel serves which call, and with how many blocks. */
#include <string.h>

#include "comm/channels/channels.h"

_Static_assert(sizeof(um_signature) == sizeof(uint64_t[2]), "kernels compare two words");

static um_status launch(const um_channels *channels, um_launch *launch,
                        const um_collective *collective) {
    launch->module = "collectives";
    launch->threads = UM_COMM_THREADS;
    launch->shared_bytes = UM_COMM_SHARED_BYTES;
    launch->meets_peers = true;
    launch->shares_device = channels->shares_device;
    UM_SET_BUFFERS(*launch, {um_channels_arena(channels, channels->rank), 0}, collective->in,
                   collective->out);
    return channels->context->ops->launch(channels->context, launch, collective->call->stream);
}

static um_message_args message_args(um_message message) {
    um_message_args args = {.bytes = um_message_bytes(message), .peer = message.peer};
    memcpy(args.signature, &message.signature, sizeof args.signature);
    return args;
}

static um_status pass_messages(const um_channels *channels, const um_collective *collective) {
    const um_send_recv_args args = {channels->watch, message_args(collective->sent),
                                    message_args(collective->received), channels->rank};
    const int64_t chunks =
        um_ceil_div(um_max(args.sent.bytes, args.received.bytes), UM_MESSAGE_CHUNK_BYTES);
    return launch(channels,
                  &(um_launch){.function = "um_pass_messages",
                               .blocks = um_min(um_max(chunks, 1), UM_MESSAGE_BLOCKS),
                               .args = &args,
                               .args_bytes = sizeof args},
                  collective);
}

static void find_places(const um_channels *channels, const um_collective *collective,
                        um_collective_args *args) {
    const char *in = um_buffer_pointer(collective->in), *out = um_buffer_pointer(collective->out);
    args->in_place = um_region_place(
        channels, in, args->bytes * (um_kind_stacks_in(args->kind) ? args->ranks : 1));
    args->out_place = um_region_place(
        channels, out, args->bytes * (um_kind_stacks_out(args->kind) ? args->ranks : 1));
    /* In place, a peer's block would land on one that has not yet gone. */
    if (!channels->goes_directly || (args->kind == UM_KIND_ALL_TO_ALL && in == out))
        args->out_place = UM_OUT_OF_REACH;
    if (args->out_place == UM_OUT_OF_REACH)
        return;
    const um_region *region = &channels->regions[args->out_place >> UM_REGION_SHIFT];
    if (region->multicast)
        args->multicast_out = region->multicast + (out - region->addresses[channels->rank]);
}

static um_status collect(const um_channels *channels, const um_collective *collective,
                         bool by_packets) {
    const um_signature *signature = &collective->signature;
    um_collective_args args = {.watch = channels->watch,
                               .bytes = um_signature_bytes(*signature),
                               .ranks = channels->ranks,
                               .rank = channels->rank,
                               .kind = signature->kind,
                               .dtype = signature->dtype,
                               .reduction = signature->reduction,
                               .root = signature->root};
    memcpy(args.signature, signature, sizeof args.signature);
    um_launch chosen = {.args = &args, .args_bytes = sizeof args};
    if (by_packets) {
        chosen.function = "um_collect_packets";
        chosen.blocks = um_ceil_div(args.bytes, 16 * UM_COMM_THREADS);
        chosen.overlaps = true;
    } else {
        const bool is_shared_out = args.kind == UM_KIND_REDUCE || args.kind == UM_KIND_ALL_REDUCE;
        args.slice_bytes = is_shared_out
                               ? um_round_up(um_ceil_div(args.bytes, args.ranks), UM_CHUNK_BYTES)
                               : args.bytes;
        find_places(channels, collective, &args);
        chosen.function = "um_collect_bulk";
        chosen.blocks =
            um_min(um_ceil_div(args.slice_bytes, UM_CHUNK_BYTES), channels->most_blocks);
    }
    chosen.blocks = um_max(chosen.blocks, 1);
    return launch(channels, &chosen, collective);
}

um_status um_channels_launch(um_channels *channels, const um_collective *collective) {
    if (collective->signature.kind == UM_KIND_SEND_RECV)
        return pass_messages(channels, collective);
    return collect(channels, collective,
                   channels->uses_packets &&
                       um_signature_bytes(collective->signature) <= UM_PACKET_BYTES);
}

um_status um_channels_load_kernels(um_channels *channels) {
    const um_collective idle = {
        .sent.peer = -1, .received.peer = -1, .call = &(um_call){.size = sizeof(um_call)}};
    UM_TRY(pass_messages(channels, &idle));
    UM_TRY(collect(channels, &idle, true));
    UM_TRY(collect(channels, &idle, false));
    const um_backend_ops *ops = channels->context->ops;
    return ops->wait ? ops->wait(channels->context, NULL) : UM_OK;
}
