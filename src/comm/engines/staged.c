/* A device's tensors, through the host's memory and the CPU's engine, a chunk at a time.
 *
 * A call that fits in one chunk is one call of that engine. A longer one is first compared whole,
 * since ranks that disagree on the count may well agree on its first chunks. A chunk of a stack is
 * the same part of every block, so in place nothing is written before it has been read. */
#include <stdlib.h>

#include "comm/engines/common.h"

enum { HALF_BYTES = 4 << 20, LEAST_BLOCK_BYTES = 4096 };

typedef struct {
    um_engine engine;
    um_engine_setting setting;
    int32_t ranks, rank;
    int64_t block_bytes; /* of one block of a stack's chunk */
    char *in, *out;      /* the halves of the scratch */
} staged_engine;

/* One tensor of a call. */
typedef struct {
    um_buffer device;
    char *host;
    int32_t blocks; /* 0 if this rank has no use for it */
    int64_t block_bytes;
} side;

static um_status copy_chunk(const um_context *context, side tensor, bool is_input, int64_t at,
                            int64_t chunk_bytes, void *stream) {
    int64_t bytes = um_piece_bytes(tensor.block_bytes, at, chunk_bytes);
    if (tensor.blocks && bytes == tensor.block_bytes) {
        bytes *= tensor.blocks;
        tensor.blocks = 1;
    }
    for (int64_t block = 0; block < tensor.blocks && bytes; block++) {
        const um_buffer place = um_buffer_at(tensor.device, block * tensor.block_bytes + at);
        char *host = tensor.host + block * bytes;
        UM_TRY(is_input ? context->ops->read(context, place, host, bytes, stream)
                        : context->ops->write(context, place, host, bytes, stream));
    }
    return UM_OK;
}

static um_signature chunk_of(um_signature whole, int64_t at, int64_t chunk_bytes) {
    if (whole.count)
        whole.count = um_piece_bytes(um_signature_bytes(whole), at, chunk_bytes) /
                      um_dtype_bytes(whole.dtype);
    return whole;
}

/* `chunk` is the call for the CPU's engine, but for its buffers. */
static um_status move_chunk(const staged_engine *staged, um_collective chunk, side in, side out,
                            int64_t in_at, int64_t out_at, int64_t chunk_bytes) {
    const um_context *context = staged->setting.context;
    um_engine *cpu_engine = staged->setting.cpu_engine;
    chunk.in = (um_buffer){in.device.base ? in.host : NULL, 0};
    chunk.out = (um_buffer){out.device.base ? out.host : NULL, 0};
    UM_TRY(copy_chunk(context, in, true, in_at, chunk_bytes, chunk.call->stream));
    UM_TRY(cpu_engine->run(cpu_engine, &chunk));
    return copy_chunk(context, out, false, out_at, chunk_bytes, chunk.call->stream);
}

static um_status run_collective(const staged_engine *staged, const um_collective *collective) {
    const int kind = collective->signature.kind, root = collective->signature.root;
    const int64_t bytes = um_signature_bytes(collective->signature);
    const int32_t in_blocks = um_kind_stacks_in(kind) ? staged->ranks : 1,
                  out_blocks = um_kind_stacks_out(kind) ? staged->ranks : 1;
    const bool gives = um_kind_sends(kind, root, staged->rank, root),
               takes = kind == UM_KIND_BROADCAST ? staged->rank != root
                                                 : um_kind_sends(kind, root, root, staged->rank);
    const side in = {collective->in, staged->in, gives ? in_blocks : 0, bytes},
               out = {collective->out, kind == UM_KIND_BROADCAST ? staged->in : staged->out,
                      takes ? out_blocks : 0, bytes};
    const int64_t chunk_bytes =
        staged->block_bytes * (in_blocks > 1 || out_blocks > 1 ? 1 : staged->ranks);
    if (bytes > chunk_bytes)
        UM_TRY(um_compare_on_cpu(staged->setting.cpu_engine, collective));
    for (int64_t at = 0; at < um_max(bytes, 1); at += chunk_bytes) {
        um_collective chunk = *collective;
        chunk.signature = chunk_of(collective->signature, at, chunk_bytes);
        UM_TRY(move_chunk(staged, chunk, in, out, at, at, chunk_bytes));
    }
    return UM_OK;
}

/* A long message starts a chunk early, with its bare signature. */
static int64_t first_byte(um_message message, int64_t chunk_bytes) {
    return um_message_bytes(message) > chunk_bytes ? -chunk_bytes : 0;
}

static um_message step_of(um_message whole, int64_t at, int64_t chunk_bytes) {
    if (at < 0)
        whole.signature.dtype |= UM_BARE;
    else if (at < um_max(um_message_bytes(whole), 1))
        whole.signature = chunk_of(whole.signature, at, chunk_bytes);
    else
        whole.peer = -1;
    return whole;
}

/* Each direction has steps of its own, since the two peers know nothing of each other. */
static um_status run_messages(const staged_engine *staged, const um_collective *collective) {
    const int64_t chunk_bytes = staged->block_bytes * staged->ranks;
    int64_t in_at = first_byte(collective->sent, chunk_bytes),
            out_at = first_byte(collective->received, chunk_bytes);
    for (;; in_at += chunk_bytes, out_at += chunk_bytes) {
        um_collective chunk = *collective;
        chunk.sent = step_of(collective->sent, in_at, chunk_bytes);
        chunk.received = step_of(collective->received, out_at, chunk_bytes);
        if (chunk.sent.peer < 0 && chunk.received.peer < 0)
            return UM_OK;
        const side in = {collective->in, staged->in, in_at >= 0,
                         um_message_bytes(collective->sent)},
                   out = {collective->out, staged->out, out_at >= 0,
                          um_message_bytes(collective->received)};
        UM_TRY(move_chunk(staged, chunk, in, out, in_at, out_at, chunk_bytes));
    }
}

static um_status run(um_engine *engine, const um_collective *collective) {
    const staged_engine *staged = (const staged_engine *)engine;
    return um_share_failure(staged->setting.group, collective->signature.kind == UM_KIND_SEND_RECV
                                                       ? run_messages(staged, collective)
                                                       : run_collective(staged, collective));
}

static void close_staged(um_engine *engine) {
    free(((staged_engine *)engine)->in);
    free(engine);
}

um_status um_staged_open(const um_engine_setting *setting, um_engine **engine) {
    const um_group_facts *facts = um_group_about(setting->group);
    const int64_t block_bytes =
                      um_share_of_scratch(HALF_BYTES, facts->ranks, LEAST_BLOCK_BYTES, HALF_BYTES),
                  half_bytes = block_bytes * facts->ranks;
    staged_engine *staged = malloc(sizeof *staged);
    char *scratch = malloc((size_t)(2 * half_bytes));
    const um_status status = um_group_agree(
        setting->group, staged && scratch
                            ? UM_OK
                            : um_fail(UM_OUT_OF_MEMORY, "out of memory on the host for staging"));
    if (status != UM_OK || !staged || !scratch) {
        free(staged);
        free(scratch);
        return status;
    }
    *staged = (staged_engine){.engine = {UM_ENGINE_STAGED, 2 * half_bytes, run, NULL, close_staged},
                              .setting = *setting,
                              .ranks = facts->ranks,
                              .rank = facts->rank,
                              .block_bytes = block_bytes,
                              .in = scratch,
                              .out = scratch + half_bytes};
    *engine = &staged->engine;
    return UM_OK;
}
