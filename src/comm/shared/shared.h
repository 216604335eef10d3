/* The shared-memory engine. The ranks map one segment, in which each writes only its own *area*:
 *
 *   hall | area 0 | area 1 | ...        area = desk | notes | pieces | slot | slot
 *
 * A collective is a series of *steps*. In each, every rank posts a note with its signature, and
 * data in the note or in a slot, and then waits for all the other notes. A rank posts only when it
 * has read the step before, so two slots are enough, and nothing is acknowledged. */
#ifndef UM_COMM_SHARED_SHARED_H
#define UM_COMM_SHARED_SHARED_H

#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "comm/engine.h"
#include "core/status.h"

enum {
    UM_LINE_BYTES = 64,
    UM_APART_BYTES = 128, /* processors fetch lines in pairs */
    UM_PAGE_BYTES = 4096,
    UM_NOTES = 4,
    UM_PIECES = 4,
    UM_PIECE_BYTES = 64 << 10,
    UM_NOBODY = -1
};

/* A futex. It is rung only if somebody sleeps on it. */
typedef struct {
    alignas(UM_APART_BYTES) _Atomic uint32_t rings;
    _Atomic uint32_t sleepers;
} um_bell;

typedef struct {
    um_bell all_posted;
    _Atomic uint64_t step_rung; /* once is enough, and more would wake those at the next step */
    alignas(UM_APART_BYTES) atomic_bool is_abandoned; /* a rank has returned with a fault */
} um_hall;

typedef struct {
    alignas(UM_APART_BYTES) _Atomic uint64_t step;
    um_signature signature;
    char few[UM_LINE_BYTES - sizeof(uint64_t) - sizeof(um_signature)];
    char more[UM_PAGE_BYTES - UM_LINE_BYTES];
} um_note;

/* The directions of a send_recv that are not yet done. */
typedef struct {
    alignas(8) int32_t to;
    int32_t from;
} um_errands;

typedef struct {
    /* The message that this rank is sending, which only its receiver reads. */
    alignas(UM_APART_BYTES) _Atomic int32_t addressee; /* the receiver clears it at the end */
    _Atomic uint32_t pieces_written;
    um_signature signature;
    char few[UM_LINE_BYTES - sizeof(uint64_t) - sizeof(um_signature)];
    alignas(UM_APART_BYTES) _Atomic uint32_t pieces_taken; /* written by the receiver */

    um_bell message_moved;
    alignas(UM_APART_BYTES) _Atomic um_errands errands;
    atomic_bool is_borrowing; /* reading the tensor of another thread */
} um_desk;

typedef struct {
    um_desk desk;
    alignas(UM_PAGE_BYTES) um_note notes[UM_NOTES];
    char pieces[UM_PIECES][UM_PIECE_BYTES];
    char slots[];
} um_area;

typedef struct {
    um_engine engine;
    um_group *group;
    const um_member *members;
    int32_t ranks, rank;
    char *segment;
    int64_t segment_bytes, area_bytes;
    int64_t part_bytes; /* a slot has a part for each rank */
    uint64_t step;      /* the last that this rank has posted */
    bool is_crowded;    /* there are more ranks than CPUs */
    bool is_one_process, reads_directly;
    int32_t waits_without_yielding;
    const void *sources[]; /* [ranks], for um_reduce */
} um_shared;

UM_INLINE um_hall *um_shared_hall(const um_shared *shared) { return (um_hall *)shared->segment; }

UM_INLINE um_area *um_shared_area(const um_shared *shared, int32_t rank) {
    return (um_area *)(shared->segment + UM_PAGE_BYTES + rank * shared->area_bytes);
}

UM_INLINE um_note *um_shared_note(const um_shared *shared, int32_t rank, uint64_t step) {
    return &um_shared_area(shared, rank)->notes[step % UM_NOTES];
}

UM_INLINE bool um_shared_has_posted(const um_shared *shared, int32_t rank, uint64_t step) {
    return um_shared_note(shared, rank, step)->step == step;
}

/* Every rank gets the same zeroed memory, or all fail. It has no name, and ends with its last
 * mapping. */
um_status um_segment_map(um_group *group, int64_t bytes, char **segment);

/* What a wait looks at. It sets `awaited` to a rank that it still needs, or to UM_NOBODY. Unless
 * `is_thorough` it may overlook faults. */
typedef um_status um_shared_look(um_shared *shared, void *argument, bool is_thorough,
                                 int32_t *awaited);
um_status um_shared_wait(um_shared *shared, um_bell *bell, um_shared_look *look, void *argument);
/* To be called after the stores that sleepers wait for. */
bool um_bell_has_sleepers(um_bell *bell);
void um_bell_ring(um_bell *bell);

/* Begins the next step, whose data must be in place. */
void um_shared_post(um_shared *shared, um_signature signature);
/* Waits for every rank to post it, and checks their signatures. */
um_status um_shared_meet(um_shared *shared, um_signature signature);

um_status um_shared_collect(um_shared *shared, const um_collective *collective);
um_status um_shared_send_recv(um_shared *shared, const um_collective *collective);

/* Single copies, out of a peer's own tensor. The first is a collective call. */
um_status um_direct_probe(um_shared *shared);
bool um_direct_suits(const um_shared *shared, um_signature signature);
um_status um_direct_all_gather(um_shared *shared, const um_collective *collective);
/* Before returning a fault: afterwards no peer relies on this rank's tensors. */
void um_direct_abandon(um_shared *shared);

#endif
