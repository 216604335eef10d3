/* What the engines of this folder share. */
#ifndef UM_COMM_ENGINES_COMMON_H
#define UM_COMM_ENGINES_COMMON_H

#include "comm/engine.h"
#include "core/waiting.h"

/* A multiple of every dtype's size. */
enum { UM_WIDEST_ELEMENT = 16 };

/* A rank's part of `total` bytes of scratch, within bounds. */
UM_INLINE int64_t um_share_of_scratch(int64_t total, int32_t ranks, int64_t least, int64_t most) {
    return um_min(um_max(total / ranks / 256 * 256, least), most);
}

/* How much of `bytes` lies in the piece that starts at `at`. */
UM_INLINE int64_t um_piece_bytes(int64_t bytes, int64_t at, int64_t piece) {
    return um_max(um_min(bytes - at, piece), 0);
}

/* Has a CPU's engine compare the call with those of the other ranks, and move nothing. */
um_status um_compare_on_cpu(um_engine *cpu_engine, const um_collective *collective);

/* Passes the time between two polls of a wait that began at `since`: the longer it has lasted, the
 * less CPU it takes. */
void um_poll_pause(double since);

#endif
