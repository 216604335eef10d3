/* Runs GPU kernels on the host, a fiber to a thread. models/ builds each vendor's primitives from
 * these functions.
 *
 * It is as unkind as the hardware is allowed to be. A wave runs as far ahead of the others as
 * barriers let it, in an order shuffled from UNMOAT_SIMULATOR_SEED. Shared memory starts as NaNs,
 * and an asynchronous copy spoils its destination at once and lands only when it is waited for. */
#ifndef UM_SIMULATOR_SIMULATOR_H
#define UM_SIMULATOR_SIMULATOR_H

#include <stdbool.h>
#include <stdint.h>

enum { SIM_MAX_CLUSTER = 8, SIM_MAX_THREADS = 1024 };

typedef struct {
    void (*kernel)(void); /* takes `parameter_count` pointers */
    void *const *parameters;
    int parameter_count;
    int blocks, threads, cluster, wave;
    int shared_bytes;
    bool overlaps;
    bool meets_peers; /* its blocks run in ascending order */
} sim_grid;

/* Several host threads may each run a grid. */
void sim_run(const sim_grid *launched);

/* Ends the process: a kernel that breaks the hardware's rules has no result to compare. */
__attribute__((noreturn)) void sim_fault(const char *what);

int sim_thread(void);
int sim_block(void);
int sim_blocks(void);
int sim_rank(void); /* of the block in its cluster */
uint8_t *sim_shared(void);
/* The same place in the shared memory of another block of the cluster. */
const void *sim_cluster_address(const void *own, int rank);

void sim_barrier(void);
void sim_cluster_barrier(void);
void sim_partial_barrier(int id, int threads, bool waits);
void sim_wait_for_inputs(void);
/* A fault in an overlapping kernel that has not yet waited for its inputs. */
void sim_touch_global_memory(void);

/* A thread that waits for another spins, and says when it has got past. A block in which all spin
 * and none gets past is deadlocked. */
void sim_spin(void);
void sim_progress(void);
/* Spins for another host thread. Its own deadline ends such a wait, so it is never a deadlock. */
void sim_await_peer(void);

/* Once the whole wave has arrived, calls `instruction` with every lane's operands. */
typedef void (*sim_instruction)(void *const *lanes, int wave);
void sim_wave(sim_instruction instruction, void *operands);
/* The value of lane `from`. */
uint32_t sim_shuffle(uint32_t value, int from);
/* A bit for each lane. */
uint64_t sim_vote(bool yes);

void sim_copy_async(void *to, const void *from, bool present);
void sim_copy_close_batch(void);
void sim_copy_wait(int pending);

/* Makes every matrix instruction swap two of its results, as if a kernel had its layout wrong. */
extern bool sim_swaps_sums;

/* Conversions, by the host's own rules. */
float sim_widen(bool is_f16, uint16_t bits);
uint16_t sim_narrow(bool is_f16, float value);

#endif
