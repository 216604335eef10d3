#include "copy_engine.h"

#include <stddef.h>
#include <string.h>

#include "simulator.h"

enum { LINE_BYTES = 128, SWIZZLE_BYTES = 8 * LINE_BYTES, MAX_BOXES = 512, INITIALISED = 0x5a };

typedef struct {
    int32_t bytes;
    uint32_t arrivals : 11, pending : 11, parity : 1, initialised : 9;
} mbarrier;

typedef struct {
    uint8_t *to;
    const uint8_t *from; /* for a plain run of bytes; otherwise there is a map */
    sim_tile_map map;
    int bytes, column, row;
    mbarrier *barrier;
} box;

static _Thread_local box boxes[MAX_BOXES];
static _Thread_local int box_count;

static mbarrier *checked(uint64_t *barrier) {
    if (((mbarrier *)barrier)->initialised != INITIALISED)
        sim_fault("an mbarrier was used before it was set up");
    return (mbarrier *)barrier;
}

static void end_phase_if_due(mbarrier *barrier) {
    if (barrier->pending || barrier->bytes)
        return;
    barrier->pending = barrier->arrivals;
    barrier->parity ^= 1;
}

void sim_mbarrier_init(uint64_t *barrier, int arrivals) {
    *(mbarrier *)barrier = (mbarrier){0, (uint32_t)arrivals, (uint32_t)arrivals, 0, INITIALISED};
}

void sim_mbarrier_arrive(uint64_t *barrier, int expected_bytes) {
    mbarrier *state = checked(barrier);
    if (!state->pending)
        sim_fault("more arrivals than an mbarrier expects");
    state->bytes += expected_bytes;
    state->pending--;
    end_phase_if_due(state);
}

uint8_t *sim_swizzled(const uint8_t *address) {
    ptrdiff_t offset = address - sim_shared();
    return sim_shared() + (offset ^ offset / LINE_BYTES % 8 * 16);
}

static void start(box copy) {
    if (box_count == MAX_BOXES)
        sim_fault("more boxes on their way than the simulator holds");
    boxes[box_count++] = copy;
    memset(copy.to, 0xff, (size_t)copy.bytes);
}

void sim_copy_box(uint8_t *to, const um_tile_map *map, int column, int row, uint64_t *barrier) {
    sim_touch_global_memory();
    if ((to - sim_shared()) % SWIZZLE_BYTES || column % 16)
        sim_fault("a misaligned box");
    box copy = {.to = to, .column = column, .row = row, .barrier = checked(barrier)};
    memcpy(&copy.map, map, sizeof copy.map);
    copy.bytes = copy.map.box_rows * LINE_BYTES;
    start(copy);
}

void sim_copy_bytes(uint8_t *to, const uint8_t *from, int bytes, uint64_t *barrier) {
    if ((to - sim_shared()) % 16 || (uintptr_t)from % 16 || bytes % 16)
        sim_fault("a misaligned copy");
    start((box){.to = to, .from = from, .bytes = bytes, .barrier = checked(barrier)});
}

static void land(const box *copy) {
    const sim_tile_map *map = &copy->map;
    if (copy->from)
        memcpy(copy->to, copy->from, (size_t)copy->bytes);
    for (int at = 0; !copy->from && at < copy->bytes; at += 16) {
        int64_t row = copy->row + at / LINE_BYTES;

        int64_t column = copy->column + at % LINE_BYTES;
        if (row < map->rows && column < map->row_bytes)
            memcpy(sim_swizzled(copy->to + at), map->base + row * map->row_bytes + column, 16);
        else
            memset(sim_swizzled(copy->to + at), 0, 16);
    }
    copy->barrier->bytes -= copy->bytes;
    end_phase_if_due(copy->barrier);
}

void sim_mbarrier_wait(uint64_t *barrier, int parity) {
    mbarrier *state = checked(barrier);
    while (state->parity == parity) {
        int kept = 0;
        for (int i = 0; i < box_count; i++)
            if (boxes[i].barrier == state)
                land(&boxes[i]);
            else
                boxes[kept++] = boxes[i];
        box_count = kept;
        if (state->parity == parity)
            sim_spin();
    }
    sim_progress();
}
