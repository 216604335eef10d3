/* A pass of counting sort. Each thread takes a run of the entries, with counters of its own. */
#include <stdlib.h>
#include <string.h>

#include "sparse/structure/cpu/kernels.h"

enum { MOST_PARTS = 64, LOOK_AHEAD = 16, SAMPLES = 64 };

typedef struct {
    um_step_args args;
    um_list from, to;
    um_array pointers;
    int32_t parts, shift;
    bool looks_ahead;
    uint64_t mask;
    int64_t bins, live;
    int64_t *counters;          /* [parts][bins] */
    int64_t starts[MOST_PARTS]; /* of each part of the bins */
} sorting;

/* Whole keys have a last bin for padding. */
static int64_t bin_count(const um_pass *pass) {
    return pass->bits ? (int64_t)1 << pass->bits : pass->from.index_count + 1;
}

/* Counters are cleared and added up, so there are no more of them than entries. */
static int64_t most_parts(const um_pass *pass) {
    const int64_t least = um_max(bin_count(pass), UM_ENTRIES_PER_THREAD);
    return um_max(um_min(pass->from.count / least, MOST_PARTS), 1);
}

int64_t um_cpu_pass_bytes(const um_job *job, const um_pass *pass) {
    return most_parts(pass) * bin_count(pass) * (int64_t)sizeof(int64_t);
}

UM_INLINE int64_t bin_of(const sorting *sort, int64_t key) {
    const uint64_t digit = (uint64_t)key >> sort->shift & sort->mask;
    return digit < (uint64_t)sort->bins ? (int64_t)digit : sort->bins - 1;
}

static void count_part(void *argument, int32_t part) {
    const sorting sort = *(const sorting *)argument;
    const int64_t end = um_part_start(sort.args.count, sort.parts, part + 1);
    int64_t *counters = sort.counters + part * sort.bins;
    memset(counters, 0, (size_t)sort.bins * sizeof *counters);
    for (int64_t i = um_part_start(sort.args.count, sort.parts, part); i < end; i++)
        counters[bin_of(&sort, i < sort.live ? um_get(sort.from.indices, i) : -1)]++;
}

static void total_bins(void *argument, int32_t part) {
    sorting *sort = argument;
    const int64_t first = um_part_start(sort->bins, sort->parts, part);
    const int64_t end = um_part_start(sort->bins, sort->parts, part + 1);
    int64_t total = 0;
    for (int32_t owner = 0; owner < sort->parts; owner++)
        for (int64_t bin = first; bin < end; bin++)
            total += sort->counters[owner * sort->bins + bin];
    sort->starts[part + 1] = total;
}

static void place_bins(void *argument, int32_t part) {
    const sorting sort = *(const sorting *)argument;
    const int64_t end = um_part_start(sort.bins, sort.parts, part + 1);
    int64_t place = sort.starts[part];
    for (int64_t bin = um_part_start(sort.bins, sort.parts, part); bin < end; bin++) {
        if (sort.pointers.bytes)
            um_put(sort.pointers, bin, place);
        for (int32_t owner = 0; owner < sort.parts; owner++) {
            int64_t *counter = &sort.counters[owner * sort.bins + bin];
            const int64_t count = *counter;
            *counter = place;
            place += count;
        }
    }
}

/* Whether many of a sample of keys are far from the next few, and so would miss the cache. */
static bool are_scattered(const sorting *sort) {
    const int64_t stride = sort->live / SAMPLES;
    int far = 0;
    for (int sample = 0; sample < SAMPLES && stride > 2 * LOOK_AHEAD; sample++) {
        const int64_t at = sample * stride, bin = bin_of(sort, um_get(sort->from.indices, at));
        bool is_far = true;
        for (int64_t i = at + 1; i <= at + 2 * LOOK_AHEAD; i++)
            is_far &= llabs(bin_of(sort, um_get(sort->from.indices, i)) - bin) > LOOK_AHEAD;
        far += is_far;
    }
    return far > SAMPLES / 4;
}

UM_INLINE void move_entries(const sorting *sort, um_list from, um_list to, int32_t part) {
    const int64_t end = um_part_start(sort->args.count, sort->parts, part + 1);
    const int64_t line_count = sort->args.line_count;
    int64_t *counters = sort->counters + part * sort->bins;
    const bool looks_ahead = sort->looks_ahead;
    um_cursor cursor = {-1, 0};
    for (int64_t i = um_part_start(sort->args.count, sort->parts, part); i < end; i++) {
        if (looks_ahead && i + 2 * LOOK_AHEAD < um_min(end, sort->live)) {
            const int64_t later = counters[bin_of(sort, um_get(from.indices, i + LOOK_AHEAD))];
            __builtin_prefetch(&counters[bin_of(sort, um_get(from.indices, i + 2 * LOOK_AHEAD))],
                               1);
            __builtin_prefetch(to.lines.at + later * to.lines.bytes, 1);
            __builtin_prefetch(to.values.at + later * to.values.bytes, 1);
            if (to.indices.bytes)
                __builtin_prefetch(to.indices.at + later * to.indices.bytes, 1);
        }
        const int64_t key = i < sort->live ? um_get(from.indices, i) : -1;
        const int64_t place = counters[bin_of(sort, key)]++;
        if (to.indices.bytes)
            um_put(to.indices, place, key);
        um_put(to.lines, place,
               from.pointers.bytes ? um_cursor_line(&cursor, from.pointers, line_count, i)
                                   : um_get(from.lines, i));
        um_move_value(from.values, i, to.values, place, i < sort->live);
    }
}

/* A transposition with 32-bit indices has a copy of its own, in which the widths are constants. */
static void move_part(void *argument, int32_t part) {
    const sorting sort = *(const sorting *)argument;
    const um_list from = sort.from, to = sort.to;
    const um_widths narrow_from = {4, 0, 4, from.values.bytes},
                    narrow_to = {0, 4, 0, to.values.bytes};
    if (memcmp(&sort.args.from, &narrow_from, sizeof narrow_from) == 0 &&
        memcmp(&sort.args.to, &narrow_to, sizeof narrow_to) == 0)
        move_entries(
            &sort, um_list_of(from.pointers.at, NULL, from.indices.at, from.values.at, narrow_from),
            um_list_of(NULL, to.lines.at, NULL, to.values.at, narrow_to), part);
    else
        move_entries(&sort, from, to, part);
}

um_status um_cpu_pass(const um_job *job, const um_pass *pass, um_buffer scratch) {
    const um_step step = um_step_new(UM_STEP_COPY, &pass->from, &pass->to);
    sorting sort = {.args = step.args,
                    .from = um_list_at(step.from, step.args.from),
                    .to = um_list_at(step.to, step.args.to),
                    .pointers = um_array_of(pass->pointers),
                    .parts = (int32_t)um_min(um_thread_count(job->call), most_parts(pass)),
                    .shift = pass->shift,
                    .mask = pass->bits ? ((uint64_t)1 << pass->bits) - 1 : UINT64_MAX,
                    .bins = bin_count(pass),
                    .counters = um_address_of(scratch)};
    sort.live = um_live_count(&sort.args, sort.from.pointers);
    sort.looks_ahead = are_scattered(&sort);
    um_parallel(job->call, sort.parts, count_part, &sort);
    um_parallel(job->call, sort.parts - 1, total_bins, &sort);
    for (int32_t part = 1; part < sort.parts; part++)
        sort.starts[part] += sort.starts[part - 1];
    um_parallel(job->call, sort.parts, place_bins, &sort);
    um_parallel(job->call, sort.parts, move_part, &sort);
    return UM_OK;
}
