/* A large collective. A reduction has two phases: each rank reduces one *slice*, and stores it to
 * the ranks that want it.
 *
 * Where the headers show that every tensor is in reach, ranks read and write each other's, and meet
 * again only at the end. Otherwise each block passes a chunk at a time through its stages in the
 * peers' arenas, and meets the peers' blocks of its number after each. */
#ifndef UM_COMM_CHANNELS_BULK_H
#define UM_COMM_CHANNELS_BULK_H

#include "comm/channels/kernels/chunks.h"

typedef struct {
    int64_t offset, bytes;
} slice;

/* The part of the input that goes to a rank first. */
UM_INLINE slice slice_for(const um_collective_args *args, int rank) {
    slice part = {um_kind_stacks_in(args->kind) ? rank * args->bytes : 0, args->bytes};
    if (args->kind == UM_KIND_REDUCE || args->kind == UM_KIND_ALL_REDUCE) {
        part.offset = rank * args->slice_bytes;
        part.bytes = um_min64(args->slice_bytes, args->bytes - part.offset);
    }
    return part;
}

UM_INLINE int64_t out_offset_for(const um_collective_args *args, int sender) {
    return um_kind_stacks_out(args->kind) ? sender * args->bytes : 0;
}

/* Whether a rank gets the slice that another has reduced. */
UM_INLINE bool gets_slice(const um_collective_args *args, int reducer, int rank) {
    return args->kind == UM_KIND_REDUCE_SCATTER
               ? rank == reducer
               : um_kind_sends(args->kind, args->root, reducer, rank);
}

UM_INLINE char *address_of(const meeting *m, int rank, uint64_t place) {
    const uint64_t region = place >> UM_REGION_SHIFT, offset = place - (region << UM_REGION_SHIFT);
    return (char *)((uint64_t)m->arena->regions[region][rank] + offset);
}

/* Fills in `ins` and `outs`, if every rank's are in reach. */
UM_INLINE bool find_tensors(const meeting *m) {
    bool in_reach = true;
    UM_NO_UNROLL
    for (int rank = 0; rank < m->args->ranks; rank++)
        in_reach &= header_field(m, rank, 2) != UM_OUT_OF_REACH &&
                    header_field(m, rank, 3) != UM_OUT_OF_REACH;
    const int rank = um_thread();
    if (in_reach && rank < m->args->ranks) {
        um_peer_fence(); /* what came before its header */
        m->shared->ins[rank] = address_of(m, rank, header_field(m, rank, 2));
        m->shared->outs[rank] = address_of(m, rank, header_field(m, rank, 3));
    }
    um_global_barrier();
    return in_reach;
}

/* A multicast store lands at one offset of the region on every rank. */
UM_INLINE char *multicast_out(const meeting *m) {
    UM_NO_UNROLL
    for (int rank = 0; rank < m->args->ranks; rank++)
        if (header_field(m, rank, 3) != m->args->out_place)
            return 0;
    return m->args->multicast_out;
}

/* The transfer of a reduction or an all-gather, between the ranks' own tensors. */
UM_INLINE transfer direct_transfer(const meeting *m) {
    const um_collective_args *args = m->args;
    const slice own = slice_for(args, args->rank);
    const bool gathers = args->kind == UM_KIND_ALL_GATHER,
               to_all = gathers || args->kind == UM_KIND_ALL_REDUCE;
    const transfer t = {
        m->shared->ins + (gathers ? args->rank : 0),
        m->shared->outs + (to_all                         ? 0
                           : args->kind == UM_KIND_REDUCE ? args->root
                                                          : args->rank),
        gathers ? 1 : args->ranks,
        to_all ? args->ranks : 1,
        own.offset,
        args->kind == UM_KIND_REDUCE_SCATTER ? 0 : own.offset + out_offset_for(args, args->rank),
        own.bytes,
        to_all ? multicast_out(m) : 0};
    return t;
}

/* The root's data is pulled, so that every rank works. Other data is pushed. */
UM_INLINE void copy_directly(const meeting *m) {
    const um_collective_args *args = m->args;
    const bool pulls = args->kind == UM_KIND_BROADCAST || args->kind == UM_KIND_SCATTER;
    UM_NO_UNROLL
    for (int step = 0; step < args->ranks; step++) {
        const int peer = (args->rank + step) % args->ranks, from = pulls ? peer : args->rank,
                  to = pulls ? args->rank : peer;
        if (!um_kind_sends(args->kind, args->root, from, to))
            continue;
        char *target = m->shared->outs[to] + out_offset_for(args, from);
        const char *source = m->shared->ins[from] + slice_for(args, to).offset;
        for (int64_t at = (int64_t)um_block() * CHUNK; target != source && at < args->bytes;
             at += (int64_t)um_blocks() * CHUNK)
            copy_chunk(target + at, source + at, args->bytes - at);
    }
}

UM_INLINE char *stage_in(um_mailbox *box, int turn) { return box->stages[um_block()][turn % 2]; }

/* Sends each peer its chunk of the input, from byte `at` of its slice. */
UM_INLINE void stage_inputs(const meeting *m, int64_t at, int turn) {
    const um_collective_args *args = m->args;
    UM_NO_UNROLL
    for (int step = 1; step < args->ranks; step++) {
        const int peer = (args->rank + step) % args->ranks;
        const slice part = slice_for(args, peer);
        if (args->reduction || um_kind_sends(args->kind, args->root, args->rank, peer))
            copy_chunk(stage_in(m->shared->outboxes[peer], turn), m->in + part.offset + at,
                       part.bytes - at);
    }
}

/* Takes the peers' chunks of the result: their inputs, or the slices that they have reduced. */
UM_INLINE void take_stages(const meeting *m, int64_t at, int turn) {
    const um_collective_args *args = m->args;
    UM_NO_UNROLL
    for (int peer = 0; peer < args->ranks; peer++) {
        const slice part = slice_for(args, args->reduction ? peer : args->rank);
        const bool is_own = peer == args->rank;
        if (!um_kind_sends(args->kind, args->root, peer, args->rank) || (is_own && args->reduction))
            continue;
        char *to = m->out + (args->reduction ? part.offset : out_offset_for(args, peer)) + at;
        const char *from =
            is_own ? m->in + part.offset + at : stage_in(um_mailbox_of(m->arena, peer), turn);
        if (to != from)
            copy_chunk(to, from, part.bytes - at);
    }
}

/* The transfer that reduces the staged chunks of this rank's slice, into the next stages. */
UM_INLINE transfer staged_transfer(const meeting *m, int64_t at, int turn) {
    const um_collective_args *args = m->args;
    const slice own = slice_for(args, args->rank);
    const int rank = um_thread();
    if (rank < args->ranks) {
        const bool is_own = rank == args->rank;
        m->shared->sources[rank] =
            is_own ? m->in + own.offset + at : stage_in(um_mailbox_of(m->arena, rank), turn);
        if (gets_slice(args, args->rank, rank))
            m->shared->targets[args->kind == UM_KIND_ALL_REDUCE ? rank : 0] =
                is_own ? m->out + (args->kind == UM_KIND_REDUCE_SCATTER ? 0 : own.offset) + at
                       : stage_in(m->shared->outboxes[rank], turn + 1);
    }
    um_barrier();
    const transfer t = {m->shared->sources,
                        m->shared->targets,
                        args->ranks,
                        args->kind == UM_KIND_ALL_REDUCE ? args->ranks : 1,
                        0,
                        0,
                        own.bytes - at,
                        0};
    return t;
}

UM_INLINE void move_directly(const meeting *m) {
    if (!m->args->reduction && m->args->kind != UM_KIND_ALL_GATHER) {
        copy_directly(m);
        return;
    }
    transfer t = direct_transfer(m);
    for (int64_t step = (int64_t)um_block() * CHUNK; (t.bytes -= step) > 0;
         step = (int64_t)um_blocks() * CHUNK) {
        t.source_offset += step;
        t.target_offset += step;
        move_chunk(&t, m->args->dtype, m->args->reduction);
    }
}

UM_INLINE void move_through_stages(const meeting *m) {
    const um_collective_args *args = m->args;
    const int64_t longest = slice_for(args, 0).bytes;
    int turn = 0;
    for (int64_t at = (int64_t)um_block() * CHUNK; at < longest;
         at += (int64_t)um_blocks() * CHUNK) {
        stage_inputs(m, at, turn);
        if (!meet_at(m, um_block()))
            return;
        if (args->reduction) {
            const transfer t = staged_transfer(m, at, turn);
            move_chunk(&t, args->dtype, args->reduction);
            turn ^= 1;
            if (args->kind == UM_KIND_REDUCE_SCATTER)
                continue;
            if (!meet_at(m, um_block()))
                return;
        }
        take_stages(m, at, turn);
        turn ^= 1;
    }
}

UM_KERNEL(THREADS, 3) um_collect_bulk(COLLECTIVE_PARAMETERS) {
    meeting m = GIVEN_MEETING;
    if (!m.args->kind)
        return;
    if (um_block() == 0)
        um_peer_fence(); /* before its header */
    if (!open_meeting(&m) || !await_headers(&m))
        return;
    const bool is_direct = find_tensors(&m);
    if (is_direct)
        move_directly(&m);
    else
        move_through_stages(&m);
    um_global_barrier();
    if (um_thread() == 0) {
        um_peer_fence();
        m.shared->is_last = close_meeting(&m);
        um_peer_fence();
    }
    um_barrier();
    if (is_direct && m.shared->is_last)
        meet_at(&m, UM_BULK_BLOCKS);
}

#endif
