/* The collectives and messages: each is checked, then given to the engine of its tensors. */
#include <inttypes.h>

#include "comm/communicator.h"
#include "device/operation.h"

static um_status begin(const um_comm *comm, um_collective *collective) {
    UM_TRY(um_comm_check(comm));
    UM_TRY(um_call_resolve(&collective->call));
    if (collective->call->kernel)
        return um_fail(UM_INVALID,
                       "call.kernel is \"%s\", but collectives have none to choose from",
                       collective->call->kernel);
    return UM_OK;
}

/* Without an engine, it is a barrier. */
static um_status run(um_comm *comm, um_engine *engine, const um_collective *collective) {
    um_activity before;
    UM_TRY(um_comm_begin_call(comm, &before));
    um_status status = um_group_status(comm->group);
    if (status == UM_OK) {
        if (collective->signature.kind != UM_KIND_SEND_RECV)
            um_group_count_collective(comm->group);
        status = engine ? engine->run(engine, collective)
                        : um_group_all_gather(comm->group, NULL, NULL, 0);
    }
    um_group_end_call(comm->group, engine && engine->wait ? UM_QUEUED : before);
    return status;
}

static um_buffer buffer_of(const um_tensor *tensor) {
    return tensor ? (um_buffer){tensor->base, tensor->offset_bytes} : (um_buffer){0};
}

static um_status run_on(um_comm *comm, const um_comm_operand *in, const um_comm_operand *out,
                        um_collective *collective) {
    UM_TRY(um_comm_check_places(comm, in, out, collective));
    const um_comm_operand *either = in->tensor ? in : out;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every call has one, and it is checked
    const um_device device = either->tensor->device;
    um_engine *engine = device.backend == UM_CPU ? comm->cpu_engine : comm->device_engine;
    if (!engine)
        return um_fail(UM_UNSUPPORTED,
                       "%s is on %s, for which this communicator has no engine (%s)", either->name,
                       um_device_label(device).text, comm->info.note);
    collective->in = buffer_of(in->tensor);
    collective->out = buffer_of(out->tensor);
    return run(comm, engine, collective);
}

static um_status check_reduction(int32_t reduction, int32_t dtype) {
    if (reduction < UM_SUM || reduction > UM_AVG)
        return um_fail(UM_INVALID, "reduction=%d is not a um_reduction", reduction);
    if (dtype == UM_E2M1 || dtype == UM_E2M1_X2)
        return um_fail(UM_INVALID, "%s values can be moved but not reduced", um_dtype_name(dtype));
    if ((dtype == UM_C64 || dtype == UM_C128) && (reduction == UM_MAX || reduction == UM_MIN))
        return um_fail(UM_INVALID, "%s values are complex, so they have no %s",
                       um_dtype_name(dtype), reduction == UM_MAX ? "max" : "min");
    return UM_OK;
}

/* Finds the number of elements in a block. */
static um_status check_sizes(const um_comm *comm, int kind, const um_comm_operand *in,
                             const um_comm_operand *out, int64_t *count) {
    const int32_t ranks = comm->info.ranks;
    const bool stacks_in = um_kind_stacks_in(kind), stacks_out = um_kind_stacks_out(kind);
    const um_comm_operand *first = stacks_in && !stacks_out ? out : in,
                          *second = first == in ? out : in;
    *count = first->count;
    if (stacks_in && stacks_out) {
        *count /= ranks;
        if (*count * ranks != in->count)
            return um_fail(UM_INVALID, "%s has %" PRId64 " elements, which %d ranks cannot share",
                           in->name, in->count, ranks);
    }
    if (!second->tensor)
        return UM_OK;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `second` may be absent
    if (second->tensor->dtype != first->tensor->dtype)
        return um_fail(UM_INVALID, "%s has dtype %s but %s has %s; they must be the same",
                       second->name, um_dtype_name(second->tensor->dtype), first->name,
                       um_dtype_name(first->tensor->dtype));
    const int64_t wanted = stacks_in || stacks_out ? *count * ranks : *count;
    if (second->count != wanted)
        return um_fail(UM_INVALID,
                       "%s has %" PRId64 " elements; it must have %" PRId64 ", as many as %s%s",
                       second->name, second->count, wanted, first->name,
                       stacks_in == stacks_out ? "" : " for each rank");
    return UM_OK;
}

static um_status collect(um_comm *comm, int kind, const um_tensor *in_tensor,
                         const um_tensor *out_tensor, int32_t reduction, int32_t root,
                         const um_call *call) {
    um_collective collective = {.sent.peer = -1, .received.peer = -1, .call = call};
    UM_TRY(begin(comm, &collective));
    UM_TRY(um_comm_check_rank(comm, "root", root));
    um_comm_operand in = {.name = um_kind_stacks_in(kind) ? "in_stack" : "in"},
                    out = {.name = um_kind_stacks_out(kind) ? "out_stack" : "out"};
    if (kind == UM_KIND_BROADCAST)
        in.name = out.name = "data";
    const bool is_root = comm->info.rank == root;
    if (is_root || kind != UM_KIND_SCATTER) {
        in.tensor = in_tensor;
        UM_TRY(um_comm_check_operand(comm, &in));
    }
    if (is_root || (kind != UM_KIND_GATHER && kind != UM_KIND_REDUCE)) {
        out.tensor = out_tensor;
        UM_TRY(um_comm_check_operand(comm, &out));
    }
    const int32_t dtype = (kind == UM_KIND_SCATTER ? out_tensor : in_tensor)->dtype;
    collective.signature =
        (um_signature){(uint8_t)kind, (uint8_t)dtype, (uint8_t)reduction, 0, root, 0};
    UM_TRY(check_sizes(comm, kind, &in, &out, &collective.signature.count));
    if (um_kind_reduces(kind))
        UM_TRY(check_reduction(reduction, dtype));
    return run_on(comm, &in, &out, &collective);
}

um_status um_comm_broadcast(um_comm *comm, const um_tensor *data, int32_t root,
                            const um_call *call) {
    return collect(comm, UM_KIND_BROADCAST, data, data, 0, root, call);
}

um_status um_comm_reduce(um_comm *comm, const um_tensor *in, const um_tensor *out,
                         int32_t reduction, int32_t root, const um_call *call) {
    return collect(comm, UM_KIND_REDUCE, in, out, reduction, root, call);
}

um_status um_comm_all_reduce(um_comm *comm, const um_tensor *in, const um_tensor *out,
                             int32_t reduction, const um_call *call) {
    return collect(comm, UM_KIND_ALL_REDUCE, in, out, reduction, 0, call);
}

um_status um_comm_reduce_scatter(um_comm *comm, const um_tensor *in_stack, const um_tensor *out,
                                 int32_t reduction, const um_call *call) {
    return collect(comm, UM_KIND_REDUCE_SCATTER, in_stack, out, reduction, 0, call);
}

um_status um_comm_all_gather(um_comm *comm, const um_tensor *in, const um_tensor *out_stack,
                             const um_call *call) {
    return collect(comm, UM_KIND_ALL_GATHER, in, out_stack, 0, 0, call);
}

um_status um_comm_scatter(um_comm *comm, const um_tensor *in_stack, const um_tensor *out,
                          int32_t root, const um_call *call) {
    return collect(comm, UM_KIND_SCATTER, in_stack, out, 0, root, call);
}

um_status um_comm_gather(um_comm *comm, const um_tensor *in, const um_tensor *out_stack,
                         int32_t root, const um_call *call) {
    return collect(comm, UM_KIND_GATHER, in, out_stack, 0, root, call);
}

um_status um_comm_all_to_all(um_comm *comm, const um_tensor *in_stack, const um_tensor *out_stack,
                             const um_call *call) {
    return collect(comm, UM_KIND_ALL_TO_ALL, in_stack, out_stack, 0, 0, call);
}

um_status um_comm_barrier(um_comm *comm) {
    um_collective barrier = {
        .signature.kind = UM_KIND_BARRIER, .sent.peer = -1, .received.peer = -1};
    UM_TRY(begin(comm, &barrier));
    return run(comm, comm->cpu_engine, &barrier);
}

static um_status check_message(const um_comm *comm, um_comm_operand *operand, const char *peer_name,
                               int32_t peer, um_message *message) {
    UM_TRY(um_comm_check_rank(comm, peer_name, peer));
    UM_TRY(um_comm_check_operand(comm, operand));
    *message = (um_message){peer,
                            {.kind = UM_KIND_SEND_RECV,
                             .dtype = (uint8_t)operand->tensor->dtype,
                             .count = operand->count}};
    return UM_OK;
}

/* A direction that the call lacks has a NULL peer. */
static um_status pass(um_comm *comm, const um_tensor *in_tensor, const int32_t *to,
                      const um_tensor *out_tensor, const int32_t *from, const um_call *call) {
    um_collective collective = {
        .signature.kind = UM_KIND_SEND_RECV, .sent.peer = -1, .received.peer = -1, .call = call};
    um_comm_operand in = {.name = "in", .tensor = in_tensor},
                    out = {.name = "out", .tensor = out_tensor};
    UM_TRY(begin(comm, &collective));
    if (to)
        UM_TRY(check_message(comm, &in, "to", *to, &collective.sent));
    if (from)
        UM_TRY(check_message(comm, &out, "from", *from, &collective.received));
    const int32_t rank = comm->info.rank;
    if ((collective.sent.peer == rank) != (collective.received.peer == rank))
        return um_fail(UM_INVALID, "%s=%d is this rank; only send_recv can be, in both directions",
                       collective.sent.peer == rank ? "to" : "from", rank);
    int64_t count;
    if (collective.sent.peer == rank)
        UM_TRY(check_sizes(comm, UM_KIND_SEND_RECV, &in, &out, &count));
    return run_on(comm, &in, &out, &collective);
}

um_status um_comm_send(um_comm *comm, const um_tensor *in, int32_t to, const um_call *call) {
    return pass(comm, in, &to, NULL, NULL, call);
}

um_status um_comm_recv(um_comm *comm, const um_tensor *out, int32_t from, const um_call *call) {
    return pass(comm, NULL, NULL, out, &from, call);
}

um_status um_comm_send_recv(um_comm *comm, const um_tensor *in, int32_t to, const um_tensor *out,
                            int32_t from, const um_call *call) {
    return pass(comm, in, &to, out, &from, call);
}
