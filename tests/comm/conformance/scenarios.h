#ifndef UM_TESTS_COMM_SCENARIOS_H
#define UM_TESTS_COMM_SCENARIOS_H

#include "batch.h"

/* The whole test, for one rank. */
void run_scenarios(test_rank *self);

/* Lists of calls, of which each runs about one in `one_in`. */
void try_reductions(test_rank *self, int one_in);
void try_sizes(test_rank *self, int one_in);
void try_largest(test_rank *self, int one_in);

/* Random calls whose tensors lie where earlier ones' did, in the first CHAIN_BYTES of the pool. */
void make_chain(test_rank *self, batch *chain, int count, bool has_barriers);
void try_chains(test_rank *self, int count);

/* Each makes its own communicators, and leaves a new one. */
void try_disagreements(test_rank *self);
void try_absence(test_rank *self);
void try_leaving(test_rank *self);

/* For a real NVIDIA GPU. The stream waits for no other. */
bool has_cuda_streams(const test_rank *self);
void open_cuda_stream(test_rank *self);
void try_fresh_streams(test_rank *self);
void try_graphs(test_rank *self);

#endif
