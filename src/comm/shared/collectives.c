/* Collectives through the segment, a chunk to a step. A chunk of the input is posted before the
 * same chunk of the output is written, so any call may be in place. */
#include "comm/reduce.h"
#include "comm/shared/copies.h"

enum {
    /* Beyond this many bytes read needlessly, a second step costs less. */
    ONE_SHOT_EXCESS_BYTES = 16 << 10,
    /* Outputs that together exceed this would not stay in the cache. */
    STREAMED_BYTES = 32 << 20
};

typedef struct {
    um_shared *shared;
    um_signature signature;
    const char *in;
    char *out;
    int64_t bytes, element_bytes; /* of a block */
    bool streams;
} job;

UM_INLINE bool sends(const job *j, int32_t from, int32_t to) {
    return um_kind_sends(j->signature.kind, j->signature.root, from, to);
}

/* Where a rank's `bytes` for a step lie. A few arrive in the same cache line as the note's flag. */
UM_INLINE char *posted(const um_shared *shared, int32_t rank, uint64_t step, int64_t bytes) {
    um_note *note = um_shared_note(shared, rank, step);
    if (bytes <= (int64_t)sizeof note->more)
        return bytes <= (int64_t)sizeof note->few ? note->few : note->more;
    return um_shared_area(shared, rank)->slots + step % 2 * shared->ranks * shared->part_bytes;
}

/* Reduces `own` and what lies `offset` into each peer's post. */
static void reduce_posts(const job *j, int64_t post_bytes, int64_t offset, const char *own,
                         char *out, int64_t bytes) {
    um_shared *shared = j->shared;
    for (int32_t peer = 0; peer < shared->ranks; peer++)
        shared->sources[peer] = posted(shared, peer, shared->step, post_bytes) + offset;
    shared->sources[shared->rank] = own;
    um_reduce(j->signature.dtype, j->signature.reduction, shared->sources, shared->ranks, out,
              bytes >> __builtin_ctzll(j->element_bytes));
}

/* One step, in which each rank posts what others need of bytes [at, at + bytes) of its blocks. */
static um_status exchange(const job *j, int64_t at, int64_t bytes) {
    um_shared *shared = j->shared;
    const int32_t kind = j->signature.kind, rank = shared->rank, ranks = shared->ranks;
    const bool stacks_in = um_kind_stacks_in(kind), reduces = um_kind_reduces(kind);
    const int64_t post_bytes = stacks_in ? ranks * bytes : bytes;
    const int64_t own_offset = stacks_in ? rank * bytes : 0;
    const int64_t out_stride = um_kind_stacks_out(kind) ? j->bytes : 0;
    char *post = posted(shared, rank, shared->step + 1, post_bytes);
    for (int32_t peer = 0; peer < ranks; peer++) {
        if (peer == rank || !sends(j, rank, peer))
            continue;
        if (!stacks_in) {
            memcpy(post, j->in + at, bytes);
            break;
        }
        memcpy(post + peer * bytes, j->in + peer * j->bytes + at, bytes);
    }
    um_shared_post(shared, j->signature);

    const char *own = sends(j, rank, rank) ? j->in + (stacks_in ? rank * j->bytes : 0) + at : NULL;
    if (own && !reduces)
        um_copy_out(j->out + rank * out_stride + at, own, bytes, j->streams);
    UM_TRY(um_shared_meet(shared, j->signature));
    if (own && reduces)
        reduce_posts(j, post_bytes, own_offset, own, j->out + at, bytes);
    for (int32_t peer = 0; peer < ranks && !reduces; peer++)
        if (peer != rank && sends(j, peer, rank))
            um_copy_out(j->out + peer * out_stride + at,
                        posted(shared, peer, shared->step, post_bytes) + own_offset, bytes,
                        j->streams);
    return UM_OK;
}

/* Reduce-scatter and all-gather at once. Each rank reduces one part of every chunk. It posts its
 * input for the other ranks' parts, and in its own part the result for the chunk before. */
static um_status reduce_in_parts(const job *j) {
    um_shared *shared = j->shared;
    const int32_t rank = shared->rank, ranks = shared->ranks;
    const int64_t part =
        um_min(shared->part_bytes, um_round_up(um_ceil_div(j->bytes, ranks), UM_LINE_BYTES));
    const int64_t chunk = ranks * part;
    for (int64_t at = 0; at < j->bytes + chunk; at += chunk) {
        char *post = posted(shared, rank, shared->step + 1, chunk);
        for (int32_t peer = 0; peer < ranks && at + peer * part < j->bytes; peer++) {
            const int64_t first = at + peer * part;
            if (peer != rank)
                memcpy(post + peer * part, j->in + first, um_min(part, j->bytes - first));
        }
        um_shared_post(shared, j->signature);
        UM_TRY(um_shared_meet(shared, j->signature));

        for (int32_t i = 0; i < ranks && at && sends(j, rank, rank); i++) {
            const int32_t peer = (rank + i) % ranks;
            const int64_t first = at - chunk + peer * part;
            if (first < j->bytes)
                um_copy_out(j->out + first, posted(shared, peer, shared->step, chunk) + peer * part,
                            um_min(part, j->bytes - first), j->streams);
        }
        const int64_t first = at + rank * part;
        if (first < j->bytes)
            reduce_posts(j, chunk, rank * part, j->in + first,
                         posted(shared, rank, shared->step + 1, chunk) + rank * part,
                         um_min(part, j->bytes - first));
    }
    return UM_OK;
}

um_status um_shared_collect(um_shared *shared, const um_collective *collective) {
    const um_signature signature = collective->signature;
    const int32_t kind = signature.kind, ranks = shared->ranks;
    job j = {.shared = shared,
             .signature = signature,
             .in = um_buffer_pointer(collective->in),
             .out = um_buffer_pointer(collective->out),
             .element_bytes = um_dtype_bytes(signature.dtype)};
    j.bytes = signature.count * j.element_bytes;
    if (!j.bytes) {
        um_shared_post(shared, signature);
        return um_shared_meet(shared, signature);
    }
    const bool is_huge = j.bytes * (um_kind_stacks_out(kind) ? ranks : 1) >= STREAMED_BYTES / ranks;
    /* In place, the output has just been read into the cache. */
    j.streams = is_huge && (j.in != j.out || kind == UM_KIND_BROADCAST);
    if ((kind == UM_KIND_ALL_REDUCE || kind == UM_KIND_REDUCE) &&
        (is_huge || j.bytes * (ranks - 2) > ONE_SHOT_EXCESS_BYTES))
        return reduce_in_parts(&j);
    const int64_t chunk = shared->part_bytes * (um_kind_stacks_in(kind) ? 1 : ranks);
    for (int64_t at = 0; at < j.bytes; at += chunk)
        UM_TRY(exchange(&j, at, um_min(chunk, j.bytes - at)));
    return UM_OK;
}
