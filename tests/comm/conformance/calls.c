#include "calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool stacks_in(call_kind kind) {
    return kind == SCATTER || kind == ALL_TO_ALL || kind == REDUCE_SCATTER;
}

static bool stacks_out(call_kind kind) {
    return kind == GATHER || kind == ALL_GATHER || kind == ALL_TO_ALL;
}

static int64_t block_bytes(const test_call *call) {
    return call->count * um_dtype_bytes(call->dtype);
}

int64_t in_room(const test_call *call, int32_t ranks) {
    const bool is_stack = call->in_place ? has_stack(call->kind) : stacks_in(call->kind);
    return block_bytes(call) * (is_stack ? ranks : 1) + MOST_SHIFT_BYTES;
}

int64_t out_room(const test_call *call, int32_t ranks) {
    return call->in_place
               ? 0
               : block_bytes(call) * (stacks_out(call->kind) ? ranks : 1) + MOST_SHIFT_BYTES;
}

/* The rank whose message this one gets, or -1. */
static int32_t sender_to(const test_call *call, int32_t ranks, int32_t rank) {
    if (call->kind == RING)
        return (rank + ranks - call->root) % ranks;
    if (call->kind == RELAY)
        return ranks > 1 ? (rank + ranks - 1) % ranks : -1;
    return call->kind == PAIRS && (rank ^ 1) < ranks ? rank ^ 1 : -1;
}

static int64_t message_bytes(const test_call *call, int32_t sender) {
    return sender < 0 ? 0 : (call->count >> sender % 2) * um_dtype_bytes(call->dtype);
}

static int64_t shifted(const test_call *call, int64_t at, int32_t steps) {
    return at + (call->is_shifted ? steps % 4 * um_dtype_bytes(call->dtype) : 0);
}

span in_span(const test_call *call, int32_t ranks, int32_t rank) {
    const int64_t at = shifted(call, call->in_at, rank + 1), block = block_bytes(call);
    if (call->kind >= RING)
        return (span){at, message_bytes(call, rank)};
    if (stacks_in(call->kind))
        return (span){at, ranks * block};
    return (span){at + (call->in_place && stacks_out(call->kind) ? rank * block : 0), block};
}

span out_span(const test_call *call, int32_t ranks, int32_t rank) {
    const int64_t block = block_bytes(call), at = call->in_place
                                                      ? shifted(call, call->in_at, rank + 1)
                                                      : shifted(call, call->out_at, 3 * rank + 3);
    if (call->kind >= RING)
        return (span){at, message_bytes(call, sender_to(call, ranks, rank))};
    if (stacks_out(call->kind))
        return (span){at, ranks * block};
    return (span){at + (call->in_place && stacks_in(call->kind) ? rank * block : 0), block};
}

bool has_result(const test_call *call, int32_t rank) {
    return (call->kind != GATHER && call->kind != REDUCE) || rank == call->root;
}

arithmetic arithmetic_of(const test_rank *self, const test_call *call) {
    const int32_t engine =
        tested_engine(self) == UM_ENGINE_STAGED ? self->info.cpu_engine : tested_engine(self);
    return (arithmetic){call->dtype, call->reduction, self->ranks,
                        engine == UM_ENGINE_SHARED_MEMORY || engine == UM_ENGINE_CHANNELS};
}

static um_tensor tensor_at(const test_rank *self, int32_t dtype, span place) {
    const int64_t count = place.bytes / um_dtype_bytes(dtype), rows = count % 3 ? 1 : 3;
    um_tensor tensor =
        um_tensor_dense(self->pool, self->device, dtype, 2, (int64_t[]){rows, count / rows});
    tensor.offset_bytes = place.at;
    return tensor;
}

static um_status pass_messages(const test_rank *self, const test_call *call, const um_tensor *in,
                               const um_tensor *out, const um_call *how) {
    const int32_t from = sender_to(call, self->ranks, self->rank);
    if (call->kind == RING)
        return um_comm_send_recv(self->comm, in, (self->rank + call->root) % self->ranks, out, from,
                                 how);
    if (from < 0)
        return UM_OK;
    const int32_t to = call->kind == PAIRS ? from : (self->rank + 1) % self->ranks;
    const bool sends_first =
        call->kind == PAIRS ? (self->rank + call->root) % 2 : self->rank == call->root;
    um_status status = sends_first ? um_comm_send(self->comm, in, to, how) : UM_OK;
    if (status == UM_OK)
        status = um_comm_recv(self->comm, out, from, how);
    return status != UM_OK || sends_first ? status : um_comm_send(self->comm, in, to, how);
}

um_status make_call(const test_rank *self, const test_call *call) {
    const um_tensor in = tensor_at(self, call->dtype, in_span(call, self->ranks, self->rank)),
                    out = tensor_at(self, call->dtype, out_span(call, self->ranks, self->rank));
    const um_call given = {.size = sizeof given, .stream = self->stream},
                  *how = self->stream || !call->omits_unused ? &given : NULL;
    const bool omits = call->omits_unused && self->rank != call->root;
    um_comm *comm = self->comm;
    switch (call->kind) {
    case BROADCAST:
        return um_comm_broadcast(comm, &in, call->root, how);
    case SCATTER:
        return um_comm_scatter(comm, omits ? NULL : &in, &out, call->root, how);
    case GATHER:
        return um_comm_gather(comm, &in, omits ? NULL : &out, call->root, how);
    case ALL_GATHER:
        return um_comm_all_gather(comm, &in, &out, how);
    case ALL_TO_ALL:
        return um_comm_all_to_all(comm, &in, &out, how);
    case REDUCE:
        return um_comm_reduce(comm, &in, omits ? NULL : &out, call->reduction, call->root, how);
    case ALL_REDUCE:
        return um_comm_all_reduce(comm, &in, &out, call->reduction, how);
    case REDUCE_SCATTER:
        return um_comm_reduce_scatter(comm, &in, &out, call->reduction, how);
    case BARRIER:
        return self->info.cpu_engine == UM_ENGINE_NONE ? UM_OK : um_comm_barrier(comm);
    default:
        return pass_messages(self, call, &in, &out, how);
    }
}

static void find_result(const test_rank *self, const test_call *call, int32_t rank, char *result) {
    const int64_t block = block_bytes(call);
    const char *sources[MOST_RANKS];
    for (int32_t from = 0; from < self->ranks; from++)
        sources[from] = self->models[from] + in_span(call, self->ranks, from).at +
                        (stacks_in(call->kind) ? rank * block : 0);
    const int32_t sender = call->kind >= RING ? sender_to(call, self->ranks, rank) : call->root;
    if (reduces(call->kind))
        reduce_values(arithmetic_of(self, call), sources, result, call->count);
    else if (stacks_out(call->kind))
        for (int32_t from = 0; from < self->ranks; from++)
            memcpy(result + from * block, sources[from], (size_t)block);
    else if (sender >= 0)
        memcpy(result, sources[sender], (size_t)out_span(call, self->ranks, rank).bytes);
}

void model_call(const test_rank *self, const test_call *call, int32_t first, int32_t end) {
    char *results[MOST_RANKS] = {0};
    for (int32_t rank = first; rank < end; rank++) {
        if (!has_result(call, rank) || (call->kind == ALL_REDUCE && rank > first))
            continue;
        results[rank] = allocate(out_span(call, self->ranks, rank).bytes);
        find_result(self, call, rank, results[rank]);
    }
    for (int32_t rank = first; rank < end; rank++) {
        const span out = out_span(call, self->ranks, rank);
        const char *result = results[call->kind == ALL_REDUCE ? first : rank];
        if (result)
            memcpy(self->models[rank] + out.at, result, (size_t)out.bytes);
    }
    for (int32_t rank = first; rank < end; rank++)
        free(results[rank]);
}

call_text describe_call(const test_call *call) {
    static const char *const kinds[] = {"broadcast",  "scatter", "gather",     "all_gather",
                                        "all_to_all", "reduce",  "all_reduce", "reduce_scatter",
                                        "ring",       "relay",   "pairs",      "barrier"},
                             *const reductions[] = {"", " sum", " prod", " max", " min", " avg"};
    call_text made;
    snprintf(made.text, sizeof made.text, "%s%s of %" PRId64 " %s, root %d%s%s", kinds[call->kind],
             reductions[call->reduction], call->count, um_dtype_name(call->dtype), call->root,
             call->in_place ? ", in place" : "", call->is_shifted ? ", shifted" : "");
    return made;
}
