#include "simulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/floats.h"
#include "fiber.h"

enum { MAX_PARTIAL_BARRIERS = 16, MAX_WAVE = 64, MAX_COPIES = 256, COPY_BYTES = 16 };

typedef enum { READY, SPINNING, AT_WAVE, AT_BARRIER, AT_CLUSTER, ENDED } lane_state;

typedef struct {
    void *to;
    uint8_t bytes[COPY_BYTES];
    int batch;
} pending_copy;

typedef struct {
    fiber fiber;
    lane_state state;
    int thread, rank;
    bool has_waited;
    sim_instruction instruction;
    void *operands;
    int open_batch, copy_count;
    pending_copy copies[MAX_COPIES];
} lane;

bool sim_swaps_sums;

static _Thread_local const sim_grid *grid;
static _Thread_local lane (*lanes)[SIM_MAX_THREADS], *current;
static _Thread_local uint8_t *shared[SIM_MAX_CLUSTER]; /* NULL once the block has ended */
static _Thread_local struct {
    int arrived, rounds;
} partial_barriers[SIM_MAX_CLUSTER][MAX_PARTIAL_BARRIERS];
static _Thread_local bool progressed, awaits_peer;
static _Thread_local int first_block;
static _Thread_local uint64_t random_state;

void sim_fault(const char *what) {
    fprintf(stderr, "simulator fault: %s\n", what);
    _Exit(1);
}

int sim_thread(void) { return current->thread; }
int sim_block(void) { return first_block + current->rank; }
int sim_blocks(void) { return grid->blocks; }
int sim_rank(void) { return current->rank; }
uint8_t *sim_shared(void) { return shared[current->rank]; }
void sim_wait_for_inputs(void) { current->has_waited = true; }

float sim_widen(bool is_f16, uint16_t bits) {
    return is_f16 ? um_f16_to_f32(bits) : um_bf16_to_f32(bits);
}
uint16_t sim_narrow(bool is_f16, float value) {
    return is_f16 ? um_f32_to_f16(value) : um_f32_to_bf16(value);
}

const void *sim_cluster_address(const void *own, int rank) {
    if (rank < 0 || rank >= grid->cluster || !shared[rank])
        sim_fault("a read from a block that is not running in this cluster");
    return shared[rank] + ((const uint8_t *)own - sim_shared());
}

static void stop_at(lane_state state) {
    current->state = state;
    fiber_yield();
}

void sim_barrier(void) { stop_at(AT_BARRIER); }
void sim_cluster_barrier(void) { stop_at(AT_CLUSTER); }

void sim_spin(void) { stop_at(SPINNING); }
void sim_progress(void) { progressed = true; }

void sim_await_peer(void) {
    awaits_peer = true;
    sim_spin();
}

void sim_partial_barrier(int id, int threads, bool waits) {
    __auto_type barrier = &partial_barriers[current->rank][id];
    int round = barrier->rounds;
    if (++barrier->arrived == threads) {
        barrier->arrived = 0;
        barrier->rounds++;
    }
    while (waits && barrier->rounds == round)
        sim_spin();
    sim_progress();
}

void sim_touch_global_memory(void) {
    if (grid->overlaps && !current->has_waited)
        sim_fault("a copy before um_wait_for_inputs");
}

void sim_wave(sim_instruction instruction, void *operands) {
    current->instruction = instruction;
    current->operands = operands;
    stop_at(AT_WAVE);
    current->operands = NULL;
}

typedef struct {
    uint32_t value, result;
    int from;
} shuffle_operands;

static void shuffle(void *const *operands, int wave) {
    for (int i = 0; i < wave; i++) {
        shuffle_operands *own = operands[i];
        own->result = ((const shuffle_operands *)operands[own->from & (wave - 1)])->value;
    }
}

uint32_t sim_shuffle(uint32_t value, int from) {
    shuffle_operands operands = {.value = value, .from = from};
    sim_wave(shuffle, &operands);
    return operands.result;
}

static void vote(void *const *operands, int wave) {
    uint64_t bits = 0;
    for (int i = 0; i < wave; i++)
        bits |= *(uint64_t *)operands[i] << i;
    for (int i = 0; i < wave; i++)
        *(uint64_t *)operands[i] = bits;
}

uint64_t sim_vote(bool yes) {
    uint64_t bits = yes;
    sim_wave(vote, &bits);
    return bits;
}

void sim_copy_async(void *to, const void *from, bool present) {
    if (((uintptr_t)to | (uintptr_t)from) % COPY_BYTES)
        sim_fault("a misaligned asynchronous copy");
    sim_touch_global_memory();
    if (current->copy_count == MAX_COPIES)
        sim_fault("more copies on their way than the simulator holds");
    pending_copy *copy = &current->copies[current->copy_count++];
    *copy = (pending_copy){.to = to, .batch = current->open_batch};
    if (present)
        memcpy(copy->bytes, from, COPY_BYTES);
    memset(to, 0xff, COPY_BYTES);
}

void sim_copy_close_batch(void) { current->open_batch++; }

void sim_copy_wait(int pending) {
    int kept = 0;
    for (int i = 0; i < current->copy_count; i++) {
        const pending_copy *copy = &current->copies[i];
        if (copy->batch < current->open_batch - pending)
            memcpy(copy->to, copy->bytes, COPY_BYTES);
        else
            current->copies[kept++] = *copy;
    }
    current->copy_count = kept;
}

/* On x86-64 a function ignores pointers past those that it declares. */
typedef void (*any_kernel)(void *, void *, void *, void *, void *, void *, void *, void *, void *,
                           void *, void *);

#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
static void lane_body(void) {
    for (;;) {
        void *p[11] = {0};
        memcpy((void *)p, (const void *)grid->parameters,
               (size_t)grid->parameter_count * sizeof *p);
        ((any_kernel)grid->kernel)(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9],
                                   p[10]);
        if (grid->overlaps && !current->has_waited)
            sim_fault("an overlapping kernel ended without um_wait_for_inputs");
        if (current->copy_count)
            sim_fault("a thread ended with copies on their way");
        stop_at(ENDED);
    }
}

static int random_below(int limit) {
    if (!random_state) {
        const char *seed = getenv("UNMOAT_SIMULATOR_SEED");
        random_state = 2 * (seed ? strtoull(seed, NULL, 10) : 0) + 1;
    }
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (int)((random_state >> 33) % (uint64_t)limit);
}

static void shuffled(int *order, int count) {
    for (int i = 0; i < count; i++) {
        int j = random_below(i + 1);
        order[i] = j < i ? order[j] : i;
        order[j] = i;
    }
}

static int count_in(const lane *first, int count, lane_state state) {
    int found = 0;
    for (int i = 0; i < count; i++)
        found += first[i].state == state;
    return found;
}

static void release(lane *first, int count) {
    for (int i = 0; i < count; i++)
        first[i].state = READY;
}

/* Until every lane has ended, stands at a barrier, or waits for another wave. */
static void run_wave(lane *wave) {
    for (;;) {
        int scramble = random_below(grid->wave);
        for (int i = 0; i < grid->wave; i++) {
            // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): both are below the wave's width
            current = &wave[(i ^ scramble) & (MAX_WAVE - 1)];
            progressed |= current->state == READY;
            if (current->state == READY || current->state == SPINNING)
                fiber_resume(&current->fiber);
        }
        if (!count_in(wave, grid->wave, AT_WAVE) || count_in(wave, grid->wave, SPINNING))
            return;
        void *operands[MAX_WAVE];
        for (int i = 0; i < grid->wave; i++) {
            if (wave[i].state != AT_WAVE || wave[i].instruction != wave->instruction)
                sim_fault("only part of a wave reached a wave-wide instruction");
            operands[i] = wave[i].operands;
        }
        wave->instruction(operands, grid->wave); // NOLINT(clang-analyzer-core.CallAndMessage)
        release(wave, grid->wave);
    }
}

/* Until it ends, or stands at a cluster barrier; returns which. */
static lane_state run_block(lane *block) {
    for (unsigned naps = 0;;) {
        int order[SIM_MAX_THREADS], waves = grid->threads / grid->wave;
        shuffled(order, waves);
        progressed = awaits_peer = false;
        for (int i = 0; i < waves; i++)
            run_wave(block + (ptrdiff_t)order[i] * grid->wave);
        if (count_in(block, grid->threads, SPINNING)) {
            if (!progressed && !awaits_peer)
                sim_fault("a deadlock");
            if (!progressed)
                usleep(20 * (naps < 100 ? ++naps : naps));
            continue;
        }
        if (count_in(block, grid->threads, block->state) != grid->threads)
            sim_fault("only part of a block reached a barrier");
        if (block->state != AT_BARRIER)
            return block->state;
        release(block, grid->threads);
    }
}

static void start_block(int rank) {
    void *memory;
    if (posix_memalign(&memory, 16, (size_t)grid->shared_bytes))
        sim_fault("the host is out of memory");
    shared[rank] = memset(memory, 0xff, (size_t)grid->shared_bytes);
    for (int i = 0; i < grid->threads; i++) {
        lane *fresh = &lanes[rank][i];
        if (!fresh->fiber.stack)
            fiber_create(&fresh->fiber, lane_body);
        fresh->thread = i;
        fresh->rank = rank;
        fresh->has_waited = false;
    }
}

static void run_cluster(void) {
    for (int rank = 0; rank < grid->cluster; rank++)
        start_block(rank);
    for (int ended = 0; !ended;) {
        int order[SIM_MAX_CLUSTER] = {0};
        shuffled(order, grid->cluster);
        for (int i = 0; i < grid->cluster; i++) {
            release(lanes[order[i]], grid->threads);
            if (run_block(lanes[order[i]]) != ENDED)
                continue;
            free(shared[order[i]]);
            shared[order[i]] = NULL;
            ended++;
        }
        if (ended && ended < grid->cluster)
            sim_fault("only part of a cluster reached a barrier");
    }
}

void sim_run(const sim_grid *launched) {
    grid = launched;
    if (grid->blocks < 1 || grid->cluster < 1 || grid->blocks < grid->cluster ||
        grid->threads > SIM_MAX_THREADS || grid->threads % grid->wave ||
        grid->cluster > SIM_MAX_CLUSTER || grid->blocks % grid->cluster)
        sim_fault("a launch beyond the target's limits");
    if (!lanes)
        lanes = mmap(NULL, SIM_MAX_CLUSTER * sizeof *lanes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lanes == MAP_FAILED)
        sim_fault("the host is out of memory");
    int clusters = grid->blocks / grid->cluster,
        start = grid->meets_peers ? 0 : random_below(clusters);
    for (int i = 0; i < clusters; i++) {
        first_block = (start + i) % clusters * grid->cluster;
        run_cluster();
    }
}
