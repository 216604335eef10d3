/* Sorting the pairs by expert: each gets a place, or -1 if it has no expert, its row of activations
 * is copied there, and the places are cut into tiles. No atomics, so the order never varies. */
#include "linear/gpu/kernels/steps.h"
#include "moe/gpu/kernels/pairs.h"

typedef struct {
    int before, total;
} scanned;

/* The whole block calls it. */
UM_INLINE scanned scan(int value, int threads, UM_LDS um_sort_shared *shared) {
    const int thread = um_thread();
    shared->values[thread] = value;
    um_barrier();
    scanned result = {0, 0};
    UM_UNROLL
    for (int i = 0; i < 15; i++)
        result.before += i < thread % 16 ? shared->values[(thread & -16) + i] : 0;
    if (thread % 16 == 15)
        shared->sums[thread / 16] = result.before + value;
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < threads / 16; i++) {
        result.before += i < thread / 16 ? shared->sums[i] : 0;
        result.total += shared->sums[i];
    }
    return result;
}

enum { LOADS = 8 };

/* Loads first, so that the loads overlap. Past the end it gives an expert above all others. */
UM_INLINE void load_experts(const UM_GLOBAL uint8_t *ids, const um_routing_args *routing, int first,
                            int *experts) {
    const int pairs = routing->tokens * routing->top_k;
    UM_UNROLL
    for (int i = 0; i < LOADS; i++)
        experts[i] = um_expert_of(ids, routing, um_min(first + i * UM_SORT_THREADS, pairs - 1));
    UM_UNROLL
    for (int i = 0; i < LOADS; i++)
        experts[i] = first + i * UM_SORT_THREADS < pairs ? experts[i] : routing->experts + 1;
}

/* A block to an expert, and one for none. starts[e] is the first place of expert e. */
UM_KERNEL(UM_SORT_THREADS, 4)
um_count_pairs(UM_BUFFER(const uint8_t, ids), UM_BUFFER(int32_t, places),
               UM_BUFFER(int32_t, starts), UM_ARGS(um_routing_args)) {
    const um_routing_args *routing = UM_GIVEN_ARGS;
    UM_LDS um_sort_shared *shared = (UM_LDS um_sort_shared *)UM_GIVEN_SHARED;
    const int expert = um_block(), pairs = routing->tokens * routing->top_k;
    UM_GLOBAL int32_t *all_places = UM_AT(places);
    int experts[LOADS], lower = 0, own = 0;
    um_wait_for_inputs();
    for (int first = um_thread(); first < pairs; first += LOADS * UM_SORT_THREADS) {
        load_experts(UM_AT(ids), routing, first, experts);
        UM_UNROLL
        for (int i = 0; i < LOADS; i++) {
            lower += experts[i] < expert;
            own += experts[i] == expert;
        }
    }
    const int start = scan(lower, UM_SORT_THREADS, shared).total;
    int place = start + scan(own, UM_SORT_THREADS, shared).before;
    if (um_thread() == 0)
        UM_AT(starts)[expert] = start;
    for (int first = um_thread(); first < pairs && own; first += LOADS * UM_SORT_THREADS) {
        load_experts(UM_AT(ids), routing, first, experts);
        UM_UNROLL
        for (int i = 0; i < LOADS; i++)
            if (experts[i] == expert)
                all_places[first + i * UM_SORT_THREADS] = expert < routing->experts ? place++ : -1;
    }
}

/* An entry's last field is left alone, since another thread may write the list's length there. */
UM_INLINE void list_tile(UM_GLOBAL um_token_tile *tile, int expert, int first, int tokens) {
    tile->expert = expert;
    tile->first = first;
    tile->tokens = tokens;
}

UM_INLINE void list_counted_tiles(const um_rows_args *args, const UM_GLOBAL int32_t *starts,
                                  UM_GLOBAL um_token_tile *tiles, UM_LDS um_sort_shared *shared) {
    const int experts = args->routing.experts, size = 1 << args->tile_shift;
    int length = 0;
    for (int first = 0; first < experts; first += UM_MOE_THREADS) {
        const int expert = first + um_thread();
        const int start = starts[um_min(expert, experts)],
                  end = starts[um_min(expert + 1, experts)];
        const scanned counted =
            scan((end - start + size - 1) >> args->tile_shift, UM_MOE_THREADS, shared);
        for (int place = start, i = length + counted.before; place < end; place += size, i++)
            list_tile(tiles + i, expert, place, um_min(size, end - place));
        length += counted.total;
    }
    if (um_thread() == 0)
        tiles->list_length = length;
}

/* With few pairs, no more than threads, every block sorts for itself, which saves a launch. */
typedef struct {
    int expert, start, earlier, count;
} standing;

UM_INLINE standing standing_of(const UM_LDS int32_t *experts, int pairs, int pair) {
    standing own = {experts[pair], 0, 0, 0};
    for (int first = 0; first < pairs; first += 4) {
        const um_u32x4 others = *(const UM_LDS um_u32x4 *)(experts + first);
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            own.start += (int)others.at[i] < own.expert;
            own.count += (int)others.at[i] == own.expert;
            own.earlier += (int)others.at[i] == own.expert && first + i < pair;
        }
    }
    return own;
}

/* The first pair of each tile lists it. */
UM_INLINE void list_few_tiles(const um_rows_args *args, standing own, UM_GLOBAL int32_t *places,
                              UM_GLOBAL um_token_tile *tiles, UM_LDS um_sort_shared *shared) {
    const int pairs = args->routing.tokens * args->routing.top_k, size = 1 << args->tile_shift;
    const int place = own.start + own.earlier;
    const bool is_routed = own.expert < args->routing.experts;
    const bool leads = is_routed && !(own.earlier & (size - 1));
    UM_LDS int32_t *leaders = shared->values + UM_MOE_THREADS;
    leaders[um_thread()] = leads ? place : pairs;
    um_barrier();
    int index = 0, length = 0;
    for (int first = 0; first < pairs; first += 4) {
        const um_u32x4 others = *(const UM_LDS um_u32x4 *)(leaders + first);
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            index += (int)others.at[i] < place;
            length += (int)others.at[i] < pairs;
        }
    }
    if (um_thread() < pairs)
        places[um_thread()] = is_routed ? place : -1;
    if (leads)
        list_tile(tiles + index, own.expert, place, um_min(size, own.count - own.earlier));
    if (um_thread() == 0)
        tiles->list_length = length;
}

/* The blocks of each pair's row, and then, unless that is done, one that lists the tiles. */
UM_KERNEL(UM_MOE_THREADS, 8)
um_gather_rows(UM_BUFFER(const uint8_t, ids), UM_BUFFER(int32_t, places),
               UM_BUFFER(const int32_t, starts), UM_BUFFER(um_token_tile, tiles),
               UM_BUFFER(const uint8_t, in), UM_BUFFER(uint8_t, rows), UM_ARGS(um_rows_args)) {
    const um_rows_args *args = UM_GIVEN_ARGS;
    const um_routing_args *routing = &args->routing;
    UM_LDS um_sort_shared *shared = (UM_LDS um_sort_shared *)UM_GIVEN_SHARED;
    const um_row_part part = um_row_part_of(args);
    const int pairs = routing->tokens * routing->top_k;
    const bool lists = part.row == pairs, copies = !lists && part.first < args->width;
    float values[8] = {0};
    um_wait_for_inputs();
    if (copies)
        um_load_steps(UM_AT(in), args->dtype, args->width, part.row / args->row_pairs, part.first,
                      values);
    int place = -1;
    if (args->places == UM_PLACES_TO_FIND) {
        shared->values[um_thread()] =
            um_thread() < pairs ? um_expert_of(UM_AT(ids), routing, um_thread()) : routing->experts;
        um_barrier();
        const standing own = standing_of(shared->values, pairs, lists ? um_thread() : part.row);
        place = own.expert < routing->experts ? own.start + own.earlier : -1;
        if (lists)
            list_few_tiles(args, own, UM_AT(places), UM_AT(tiles), shared);
    } else if (lists) {
        list_counted_tiles(args, UM_AT(starts), UM_AT(tiles), shared);
    } else {
        place = UM_AT(places)[part.row];
    }
    if (copies && place >= 0)
        um_store_steps(UM_AT(rows), args->dtype, args->step_order, args->width, place, part.first,
                       values);
}
