/* A rank and rank 0 each prove that they hold the token, by a keyed hash of two fresh random
 * numbers, so the token itself is never sent. That keeps out whoever can merely reach the port.
 * It hides nothing and signs nothing afterwards: one who reads the traffic can try guesses of the
 * token at leisure, and one who alters it can take over a connection. Nor does it cover the
 * sockets of MPI or NCCL. */
#ifndef UM_COMM_GROUP_TOKEN_H
#define UM_COMM_GROUP_TOKEN_H

#include "core/status.h"

typedef struct {
    uint64_t words[2];
} um_key;

/* What both ends of a connection vouch for. */
typedef struct {
    uint64_t challenges[2]; /* rank 0's, and the other's */
    int32_t ranks, rank;
} um_claim;

/* SipHash-2-4. */
uint64_t um_hash(um_key key, const void *bytes, size_t size);
um_key um_key_of(const char *token);
/* One word, so comparing two takes the same time wherever they differ. */
uint64_t um_proof(um_key key, um_claim claim, bool is_by_rank_0);
um_status um_random_fill(void *bytes, size_t size);

#endif
