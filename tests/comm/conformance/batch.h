/* Calls that are made one after another, with no wait between them. The whole pool is then compared
 * with its model, so every byte that is not an output is a canary. */
#ifndef UM_TESTS_COMM_BATCH_H
#define UM_TESTS_COMM_BATCH_H

#include "calls.h"

/* Few enough that a GPU's queue of launches never fills. */
enum { BATCH_CALLS = 128, CHAIN_BYTES = 1 << 20 };

typedef struct {
    test_call calls[BATCH_CALLS];
    int count;
    int64_t bytes;   /* of the pool, from its start */
    bool is_chained; /* calls use each other's memory, and ranks dawdle. No floats are reduced */
} batch;

UM_INLINE int64_t pool_bytes(const test_options *options) {
    return 2 * options->largest_bytes + CHAIN_BYTES;
}

/* Gives the call memory of its own. It first runs the batch if that is full. */
void batch_add(test_rank *self, batch *calls, test_call call);
/* The three steps below, after which the batch is empty. */
void batch_run(test_rank *self, batch *calls);

/* Fills the pool with new values, and works out the model. */
void batch_prepare(test_rank *self, const batch *calls);
void batch_issue(test_rank *self, const batch *calls);
void batch_check(test_rank *self, const batch *calls);

#endif
