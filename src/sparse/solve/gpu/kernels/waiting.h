/* A solve in one launch. A block takes a batch and a column by ticket, so whatever it waits for is
 * in the hands of a block that runs.
 *
 * The time is that of passing values on, once for each level. So a lane holds its entries before it
 * waits, and polls the values themselves, with no flag or fence: each starts as all ones, a NaN
 * that no result may equal. Within a batch they pass through shared memory. A wave polls, votes
 * and solves as one, since its lanes may depend on each other. */
#ifndef UM_SPARSE_SOLVE_GPU_KERNELS_WAITING_H
#define UM_SPARSE_SOLVE_GPU_KERNELS_WAITING_H

#include "sparse/solve/gpu/kernels/nodes.h"

/* What is loaded and stored whole. */
#if UM_NUMBER_BYTES == 4
typedef uint32_t cell;
#define load_cell um_load_fresh
#define store_cell um_store_fresh
#else
typedef uint64_t cell;
#define load_cell um_load_fresh64
#define store_cell um_store_fresh64
#endif

#define PENDING (~(cell)0)
enum { CELLS = UM_NUMBER_BYTES / sizeof(cell), BATCH_WAVES = UM_SOLVE_THREADS / UM_WAVE };

typedef union {
    um_number value;
    cell cells[CELLS];
} passed_number;

/* A lane's share of a node. An entry's input is from an earlier batch or from a slot. The other of
 * the two is all zeros, so that it can be put together without a choice. */
typedef struct {
    um_number values[UM_LANE_ENTRIES];
    passed_number earlier[UM_LANE_ENTRIES];
    int32_t sources[UM_LANE_ENTRIES];
    int32_t number, row, shift;
    bool leads; /* it is the node's first lane, and has yet to solve it */
    node_terms terms;
} lane_work;

typedef struct {
    int32_t first_node;
    uint32_t column;
    UM_LDS volatile cell *slots;
} batch_view;

UM_INLINE UM_GLOBAL um_number *solved_at(const solve_view *s, const batch_view *batch,
                                         int32_t number) {
    return s->solved + ((uint64_t)(uint32_t)number * (uint32_t)s->args->n + batch->column);
}

UM_INLINE bool is_pending(passed_number number) {
    return number.cells[0] == PENDING || number.cells[CELLS - 1] == PENDING;
}

UM_INLINE bool any_is_pending(const passed_number *numbers) {
    bool found = false;
    UM_UNROLL
    for (int i = 0; i < UM_LANE_ENTRIES; i++)
        found |= is_pending(numbers[i]);
    return found;
}

/* The first look at earlier batches may be through a cache, since a value that is there is final.
 */
UM_INLINE void load_lane(const solve_view *s, const batch_view *batch,
                         const UM_GLOBAL um_solve_wave *wave, lane_work *work) {
    const um_solve_wave own = wave[0];
    const int lane = um_lane() & ((1 << own.shift) - 1);
    work->shift = own.shift;
    const int64_t number = (int64_t)own.first_node + (um_lane() >> own.shift);
    const bool has_node = number < wave[1].first_node;
    work->number = has_node ? (int32_t)number : batch->first_node;
    work->leads = has_node && !lane;
    const um_solve_node node = node_at(s->schedule, s->args, work->number);
    const int64_t start = start_of(s, work->number), end = start_of(s, work->number + 1);
    work->row = work->leads ? node.row : UM_PART;

    int64_t places[UM_LANE_ENTRIES];
    UM_UNROLL
    for (int i = 0; i < UM_LANE_ENTRIES; i++) {
        const int entry = lane + (i << own.shift);
        const bool is_stored = has_node && entry < node.dependencies;
        work->sources[i] = is_stored ? source_of(s, start + entry) : -1;
        places[i] = is_stored ? place_of(s, start + entry) : UM_PART;
    }
    const diagonal_entries diagonal = find_diagonal(s, work->row, start + node.dependencies, end);
    UM_UNROLL
    for (int i = 0; i < UM_LANE_ENTRIES; i++) {
        work->values[i] = value_at(s, places[i]);
        work->earlier[i].value = um_zero();
        if ((uint32_t)work->sources[i] < (uint32_t)batch->first_node)
            work->earlier[i].value = *solved_at(s, batch, work->sources[i]);
    }
    work->terms = read_terms(s, work->row, batch->column, diagonal);
}

/* Returns whether the wave needs to again. */
UM_INLINE bool poll_earlier(const solve_view *s, const batch_view *batch, lane_work *work) {
    UM_UNROLL
    for (int i = 0; i < UM_LANE_ENTRIES; i++) {
        const bool polls = is_pending(work->earlier[i]);
        UM_UNROLL
        for (int c = 0; c < CELLS; c++)
            if (polls)
                work->earlier[i].cells[c] =
                    load_cell((UM_GLOBAL cell *)solved_at(s, batch, work->sources[i]) + c);
    }
    return um_vote(any_is_pending(work->earlier)) != 0;
}

UM_INLINE void publish(const solve_view *s, const batch_view *batch, const lane_work *work,
                       um_number sum) {
    passed_number result;
    result.value = node_value(work->terms, sum);
    UM_UNROLL
    for (int c = 0; c < CELLS; c++) {
        const cell bits = result.cells[c] == PENDING ? PENDING - 1 : result.cells[c];
        batch->slots[(work->number - batch->first_node) * CELLS + c] = bits;
        store_cell((UM_GLOBAL cell *)solved_at(s, batch, work->number) + c, bits);
    }
}

UM_INLINE um_number node_sum(const lane_work *work, const passed_number *inputs) {
    um_number sum = um_zero();
    UM_UNROLL
    for (int i = 0; i < UM_LANE_ENTRIES; i++)
        sum = um_multiply_add(work->values[i], inputs[i].value, sum);
    UM_UNROLL
    for (int step = 0; step < UM_WIDEST_SHIFT; step++) {
        if (step == work->shift)
            break;
        sum = um_plus(sum, um_shuffle_number(sum, um_lane() ^ 1 << step));
    }
    return sum;
}

UM_INLINE void solve_wave(const solve_view *s, const batch_view *batch, lane_work *work) {
    const uint64_t own_lanes = (((uint64_t)1 << (1 << work->shift)) - 1) << um_lane();
    int slots[UM_LANE_ENTRIES];
    UM_UNROLL
    for (int i = 0; i < UM_LANE_ENTRIES; i++) {
        const int slot = work->sources[i] - batch->first_node;
        slots[i] = um_keep((slot < 0 ? UM_ZERO_SLOT : slot) * CELLS);
    }
    bool awaits_earlier = true;
    for (uint64_t before = ~(uint64_t)0; before;) {
        if (awaits_earlier)
            awaits_earlier = poll_earlier(s, batch, work);
        passed_number inputs[UM_LANE_ENTRIES];
        UM_UNROLL
        for (int i = 0; i < UM_LANE_ENTRIES * CELLS; i++)
            inputs[i / CELLS].cells[i % CELLS] = work->earlier[i / CELLS].cells[i % CELLS] |
                                                 batch->slots[slots[i / CELLS] + i % CELLS];
        const uint64_t waiting = um_vote(any_is_pending(inputs));
        if (waiting == before) {
            um_pause();
            continue;
        }
        before = waiting;
        const um_number sum = node_sum(work, inputs);
        if (work->leads && !(waiting & own_lanes)) {
            publish(s, batch, work, sum);
            work->leads = false;
        }
    }
    /* Only now, so that the scattered store holds up no other node of the wave. */
    if (work->row != UM_PART) {
        passed_number result;
        UM_UNROLL
        for (int c = 0; c < CELLS; c++)
            result.cells[c] = batch->slots[(work->number - batch->first_node) * CELLS + c];
        s->x[work->row * s->args->n + batch->column] = result.value;
    }
}

/* Most blocks are many levels early. If all their lanes polled, they would crowd the cache's
 * queues, and slow the few whose turn it is. So first one wave polls one node. */
UM_INLINE cell look_at_gate(const solve_view *s, const batch_view *batch, int32_t gate) {
    if (gate == UM_NO_GATE || um_wave() != 0)
        return 0;
    return load_cell((UM_GLOBAL cell *)solved_at(s, batch, gate));
}

UM_INLINE void solve_batches(const solve_view *s, UM_GLOBAL uint32_t *tickets,
                             UM_LDS uint8_t *shared) {
    UM_LDS cell *slots = (UM_LDS cell *)shared;
    UM_LDS uint32_t *taken = (UM_LDS uint32_t *)(slots + UM_TICKET_SLOT * CELLS);
    if (um_thread() < CELLS)
        slots[UM_ZERO_SLOT * CELLS + um_thread()] = 0;
    for (;;) {
        if (um_thread() == 0)
            *taken = um_atomic_add(tickets, 1) + 1; /* it starts as all ones too */
        um_barrier();
        const uint32_t ticket = *taken, index = ticket / (uint32_t)s->args->n;
        if (ticket >= s->args->tickets)
            return;
        const UM_GLOBAL um_solve_wave *waves =
            (const UM_GLOBAL um_solve_wave *)(s->schedule + s->args->at.waves) +
            (int64_t)index * BATCH_WAVES;
        const int32_t gate = words_at(s->schedule, s->args->at.gates)[index];
        const batch_view batch = {waves->first_node, ticket - index * (uint32_t)s->args->n, slots};
        UM_UNROLL
        for (int c = 0; c < CELLS; c++)
            slots[um_thread() * CELLS + c] = PENDING;
        cell at_gate = look_at_gate(s, &batch, gate);
        lane_work work;
        load_lane(s, &batch, waves + um_wave(), &work);
        for (; at_gate == PENDING; at_gate = look_at_gate(s, &batch, gate))
            um_pause();
        um_barrier();
        solve_wave(s, &batch, &work);
    }
}

#endif
