/* The settings in which the calls are made. */
#include "scenarios.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static bool is_full(const test_rank *self) { return self->options->is_full; }

static void reductions(test_rank *self) { try_reductions(self, 1); }
static void sizes(test_rank *self) { try_sizes(self, is_full(self) ? 1 : 6); }
static void largest(test_rank *self) { try_largest(self, is_full(self) ? 1 : 2); }
static void chains(test_rank *self) { try_chains(self, is_full(self) ? 1024 : 64); }

static void sample(test_rank *self) {
    try_reductions(self, is_full(self) ? 3 : 16);
    try_sizes(self, is_full(self) ? 3 : 40);
    if (is_full(self))
        try_largest(self, 3);
    try_chains(self, is_full(self) ? 256 : 24);
}

/* Every kind, aligned and large enough to be read and written where it lies. */
static void bulk(test_rank *self) {
    const int64_t count = um_min(self->options->largest_bytes / self->ranks, 100000) / 16 * 4;
    batch calls = {0};
    for (call_kind kind = BROADCAST; kind < RING; kind++)
        batch_add(self, &calls,
                  (test_call){.kind = kind,
                              .dtype = kind == REDUCE ? UM_BF16 : UM_F32,
                              .reduction = reduces(kind) ? UM_SUM : 0,
                              .root = self->ranks / 2,
                              .count = count,
                              .in_place = kind == BROADCAST || kind == ALL_REDUCE});
    batch_run(self, &calls);
    sample(self);
}

static int32_t register_span(test_rank *self, span place, const um_comm_mapping *mapping) {
    um_tensor memory = um_tensor_dense(self->pool, self->device, UM_U8, 1, &place.bytes);
    int32_t region = 0;
    memory.offset_bytes = place.at;
    require_ok(self, um_comm_register(self->comm, &memory, mapping, &region), "um_comm_register");
    return region;
}

static void unregister(test_rank *self, int32_t region) {
    require_ok(self, um_comm_unregister(self->comm, region), "um_comm_unregister");
}

static void registered(test_rank *self) {
    const int32_t region = register_span(self, (span){0, pool_bytes(self->options)}, NULL);
    bulk(self);
    unregister(self, region);
}

/* Two regions of one allocation, which start at other places on each rank, and leave a gap. */
static void partly_registered(test_rank *self) {
    const int64_t skew = 4112 * (int64_t)self->rank, part = CHAIN_BYTES / 8;
    const int32_t low = register_span(self, (span){16 + skew, 4 * part}, NULL),
                  high = register_span(self, (span){5 * part - skew, 3 * part}, NULL);
    sample(self);
    unregister(self, low);
    try_chains(self, 16);
    unregister(self, high);
}

static void mapped(test_rank *self) {
    const simulator_hooks *simulator = self->options->simulator;
    const bool multicasts = simulator && simulator->bind_multicast;
    const span whole = {0, pool_bytes(self->options)};
    void *pools[MOST_RANKS];
    um_comm_mapping mapping = {.size = sizeof mapping, .peers = pools};
    host_all_gather(self, (const void *)&self->pool, (void *)pools, sizeof self->pool);
    if (multicasts)
        mapping.multicast = simulator->bind_multicast(pools, self->ranks, whole.bytes);
    const int32_t region = register_span(self, whole, &mapping);
    bulk(self);
    unregister(self, region);
    if (multicasts && self->ranks > 1 && !simulator->count_multicast_stores())
        fail(self, "no store went to the multicast address");
}

static void own_kernel(test_rank *self) { self->options->simulator->try_own_kernel(self); }

/* Opens a new communicator while UNMOAT_COMM_DISABLE is `feature`. */
static void rejoin_without(test_rank *self, const char *feature, int32_t engine) {
    leave(self);
    host_barrier(self);
    if (self->rank == 0 || self->options->start != AS_THREADS)
        setenv("UNMOAT_COMM_DISABLE", feature, 1);
    join(self, engine, self->options->timeout_seconds);
}

static void without_direct(test_rank *self) {
    rejoin_without(self, "direct", -1);
    registered(self);
    rejoin_without(self, "", -1);
}

static void without_packets(test_rank *self) {
    rejoin_without(self, "packets", -1);
    sample(self);
    rejoin_without(self, "", -1);
}

static void without_peer_access(test_rank *self) {
    rejoin_without(self, "peer_access,nccl", UM_ENGINE_AUTO);
    if (tested_engine(self) != UM_ENGINE_STAGED || !strstr(self->info.note, "peer access"))
        fail(self, "the engine is %s, with the note \"%s\"", um_engine_name(tested_engine(self)),
             self->info.note);
    sample(self);
    rejoin_without(self, "", -1);
}

static bool has_channels(const test_rank *self) {
    return tested_engine(self) == UM_ENGINE_CHANNELS;
}

static bool shares_addresses(const test_rank *self) {
    return has_channels(self) && self->options->start == AS_THREADS;
}

static bool is_simulated(const test_rank *self) {
    return has_channels(self) && self->options->simulator;
}

static bool is_on_cuda_streams(const test_rank *self) {
    return has_channels(self) && has_cuda_streams(self);
}

static bool can_fault(const test_rank *self) {
    return has_channels(self) && self->ranks > 1 && !is_launched(self->options);
}

static const struct {
    const char *name;
    void (*run)(test_rank *self);
    bool (*applies)(const test_rank *self); /* NULL for always */
} scenarios[] = {
    {"calls/reductions", reductions, NULL},
    {"calls/sizes", sizes, NULL},
    {"calls/largest", largest, NULL},
    {"calls/chains", chains, NULL},
    {"memory/registered", registered, has_channels},
    {"memory/partly_registered", partly_registered, has_channels},
    {"memory/mapped", mapped, shares_addresses},
    {"memory/own_kernel", own_kernel, is_simulated},
    {"without/direct", without_direct, has_channels},
    {"without/packets", without_packets, has_channels},
    {"without/peer_access", without_peer_access, has_channels},
    {"faults/disagreements", try_disagreements, can_fault},
    {"faults/absence", try_absence, can_fault},
    {"faults/leaving", try_leaving, can_fault},
    {"fresh_streams", try_fresh_streams, is_on_cuda_streams},
    {"graphs", try_graphs, is_on_cuda_streams},
};

static void open_device(test_rank *self) {
    um_device_info info = {.size = sizeof info};
    int32_t devices = 0;
    if (um_device_count(self->device.backend, &devices) == UM_UNAVAILABLE) {
        printf("skipped: %s\n", um_last_error());
        _exit(SKIPPED);
    }
    if (self->device.index < 0)
        self->device.index = self->rank % (int32_t)um_max(devices, 1);
    require_ok(self, um_device_describe(self->device, &info), "opening the device");
    if (has_cuda_streams(self))
        open_cuda_stream(self);
    require_ok(self,
               um_memory_allocate(self->device, pool_bytes(self->options), (void **)&self->pool),
               "allocating the pool");
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void run_scenario(test_rank *self, int number) {
    const int64_t calls = self->calls, failures = self->failures;
    const double start = seconds_now();
    self->scenario = scenarios[number].name;
    self->random = self->options->seed << 16 | (uint64_t)self->ranks << 8 | (uint64_t)number;
    scenarios[number].run(self);
    if (self->rank == 0)
        printf("%s %s: %" PRId64 " calls, %.1f s\n", self->failures == failures ? "ok" : "FAIL",
               self->scenario, self->calls - calls, seconds_now() - start);
}

void run_scenarios(test_rank *self) {
    open_device(self);
    join(self, -1, self->options->timeout_seconds);
    if (self->rank == 0)
        printf("%d ranks, by %s %s\n", self->ranks, um_engine_name(tested_engine(self)),
               self->info.note);
    self->found = allocate(pool_bytes(self->options));
    for (int32_t rank = 0; rank < self->ranks; rank++)
        self->models[rank] = allocate(pool_bytes(self->options));
    bool has_run = false;
    for (int i = 0; i < UM_COUNT(scenarios); i++)
        if (strstr(scenarios[i].name, self->options->filter) &&
            (!scenarios[i].applies || scenarios[i].applies(self))) {
            run_scenario(self, i);
            has_run = true;
        }
    if (!has_run)
        fail(self, "no scenario fits the filter");
    leave(self);
    host_barrier(self);
    require_ok(self, um_memory_free(self->device, self->pool), "freeing the pool");
    free(self->found);
    for (int32_t rank = 0; rank < self->ranks; rank++)
        free(self->models[rank]);
}
