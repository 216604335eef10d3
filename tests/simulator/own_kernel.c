/* The kernel of examples/channel_kernel.h on simulated devices, between each two neighbours. */
#include "own_kernel.h"

#include <string.h>

#include "kernel/targets.h"
#include "simulator.h"

static bool all_hold(bool holds) {
    if (sim_thread() == 0)
        *sim_shared() = 1;
    sim_barrier();
    if (!holds)
        *sim_shared() = 0;
    sim_barrier();
    holds = *sim_shared();
    sim_barrier();
    return holds;
}

typedef struct {
    int x;
} coordinates;

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's
#define __global__ static
#define __syncthreads sim_barrier
#define __syncthreads_and all_hold
// NOLINTEND(bugprone-reserved-identifier)
#define threadIdx ((coordinates){sim_thread()})
#define blockIdx ((coordinates){sim_block()})
#include "../../examples/channel_kernel.h"

static void enter_trade(const um_channel *channel, const uint32_t *round) {
    trade(*channel, *round);
}

static void run_trade(um_channel *channel, uint32_t round) {
    sim_run(&(sim_grid){.kernel = (void (*)(void))enter_trade,
                        .parameters = (void *[]){channel, &round},
                        .parameter_count = 2,
                        .blocks = BLOCKS,
                        .threads = THREADS,
                        .cluster = 1,
                        .wave = UM_TARGET_WAVE(UM_TARGET),
                        .shared_bytes = 1,
                        .meets_peers = true});
}

static void check_round(test_rank *self, um_channel *channel, uint32_t round) {
    trade_memory *memory = (trade_memory *)channel->local;
    uint32_t wanted[BLOCKS][WORDS];
    fill_bytes((char *)memory->own, sizeof wanted, (uint64_t)self->rank << 32 | round);
    fill_bytes((char *)wanted, sizeof wanted, (uint64_t)channel->peer << 32 | round);
    run_trade(channel, round);
    require_ok(self, um_comm_wait(self->comm, NULL), "um_comm_wait");
    if (memcmp(memory->put, wanted, sizeof wanted) != 0 ||
        memcmp(memory->got, wanted, sizeof wanted) != 0 ||
        memcmp(memory->unpacked, wanted, sizeof wanted) != 0)
        fail(self, "round %u did not bring the peer's words", round);
    self->calls++;
}

void try_own_kernel(test_rank *self) {
    const int32_t peer = self->rank ^ 1;
    const um_tensor memory =
        um_tensor_dense(self->pool, self->device, UM_U8, 1, (int64_t[]){sizeof(trade_memory)});
    int32_t region;
    um_channel channel;
    memset(self->pool, 0, sizeof(trade_memory));
    require_ok(self, um_comm_register(self->comm, &memory, NULL, &region), "um_comm_register");
    if (peer < self->ranks) {
        require_ok(self, um_comm_channel(self->comm, region, peer, &channel), "um_comm_channel");
        for (uint32_t round = 1; round <= 4; round++)
            check_round(self, &channel, round);
    }
    require_ok(self, um_comm_unregister(self->comm, region), "um_comm_unregister");
}
