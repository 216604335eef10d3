/* The CPU's threads take ranges of each step's items. */
#include <string.h>

#include "sparse/structure/cpu/kernels.h"
#include "sparse/structure/findings.h"
#include "sparse/structure/moves.h"

enum { DIGIT_BITS = 11 };

/* Gives the first item that is left for the general way. */
static int64_t copy_alike(const um_step_args *args, const um_step_arrays *arrays, int64_t first,
                          int64_t end) {
    const um_array from[] = {arrays->from.indices, arrays->from.values, arrays->from.lines};
    const um_array to[] = {arrays->to.indices, arrays->to.values, arrays->to.lines};
    const int fields = from[2].bytes && to[2].bytes ? 3 : 2;
    end = um_min(end, um_live_count(args, arrays->from.pointers));
    if (end <= first || args->flags & UM_STEP_PADDED)
        return first;
    for (int i = 0; i < fields; i++)
        if (from[i].bytes != to[i].bytes)
            return first;
    for (int i = 0; i < fields; i++)
        if (to[i].bytes)
            memcpy(to[i].at + first * to[i].bytes, from[i].at + first * to[i].bytes,
                   (size_t)((end - first) * to[i].bytes));
    return end;
}

static void do_steps(void *argument, int32_t worker, int64_t first, int64_t end) {
    static um_value_steps *const typed[] = {UM_EACH_TYPED(um_cpu_value_steps)};
    const um_step *step = argument;
    const um_step_args args = step->args;
    const um_step_arrays arrays = {um_list_at(step->from, args.from), um_list_at(step->to, args.to),
                                   um_array_of((um_field){step->order, args.order_bytes}),
                                   um_address_of(step->places)};
    if (args.step == UM_STEP_COPY)
        first = copy_alike(&step->args, &arrays, first, end);
    if (args.step >= UM_STEP_MARK)
        typed[um_typed_index(step->dtype)](&step->args, &arrays, first, end);
    else
        um_do_moves(&args, &arrays, first, end, 1);
}

static um_status run_step(const um_job *job, const um_step *step) {
    um_run_ranges(job, step->args.items, do_steps, (void *)step);
    return UM_OK;
}

typedef struct {
    um_array pointers, lines;
    int64_t line_count;
} expansion;

static void expand_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const expansion of = *(const expansion *)argument;
    um_cursor cursor = {-1, 0};
    for (int64_t i = first; i < end; i++)
        um_put(of.lines, i, um_cursor_line(&cursor, of.pointers, of.line_count, i));
}

static um_status expand(const um_job *job, const um_entries *from, um_field lines,
                        um_buffer scratch) {
    um_run_ranges(job, from->count, expand_range,
                  &(expansion){um_array_of(from->pointers), um_array_of(lines), from->line_count});
    return UM_OK;
}

typedef struct {
    int64_t *counts, count;
    int32_t parts;
    int64_t starts[UM_MAX_THREADS];
} summing;

static void total_part(void *argument, int32_t part) {
    summing *sums = argument;
    const int64_t end = um_part_start(sums->count, sums->parts, part + 1);
    int64_t total = 0;
    for (int64_t i = um_part_start(sums->count, sums->parts, part); i < end; i++)
        total += sums->counts[i];
    sums->starts[part + 1] = total;
}

static void sum_part(void *argument, int32_t part) {
    const summing *sums = argument;
    const int64_t end = um_part_start(sums->count, sums->parts, part + 1);
    int64_t *counts = sums->counts, before = sums->starts[part];
    for (int64_t i = um_part_start(sums->count, sums->parts, part); i < end; i++) {
        const int64_t count = counts[i];
        counts[i] = before;
        before += count;
    }
    if (part == sums->parts - 1)
        counts[end] = before;
}

static um_status prefix_sum(const um_job *job, um_buffer counts, int64_t count, um_buffer scratch) {
    summing sums = {.counts = um_address_of(counts),
                    .count = count,
                    .parts = um_threads_for(job->call, count, 4 * UM_ENTRIES_PER_THREAD)};
    um_parallel(job->call, sums.parts - 1, total_part, &sums);
    for (int32_t part = 1; part < sums.parts; part++)
        sums.starts[part] += sums.starts[part - 1];
    um_parallel(job->call, sums.parts, sum_part, &sums);
    return UM_OK;
}

typedef struct {
    const um_step *step;
    um_findings found[UM_MAX_THREADS];
} inspection;

static void inspect_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    inspection *all = argument;
    const um_step_args args = all->step->args;
    const um_findings found =
        um_inspect(&args, um_list_at(all->step->from, args.from), first, end, 1);
    all->found[worker] = um_merge_findings(all->found[worker], found);
}

static um_status inspect(const um_job *job, const um_step *step, um_buffer scratch,
                         um_findings *found) {
    inspection all;
    const int32_t workers = um_threads_for(job->call, step->args.items, UM_ENTRIES_PER_THREAD);
    all.step = step;
    for (int32_t worker = 0; worker < workers; worker++)
        all.found[worker] = um_no_findings();
    um_parallel_ranges(job->call, workers, step->args.items, UM_RANGE_ITEMS, inspect_range, &all);
    *found = um_no_findings();
    for (int32_t worker = 0; worker < workers; worker++)
        *found = um_merge_findings(*found, all.found[worker]);
    return UM_OK;
}

static int64_t no_bytes(int64_t count) { return 0; }

const um_structure_device um_structure_cpu = {.step = run_step,
                                              .digit_bits = DIGIT_BITS,
                                              .takes_whole_keys = true,
                                              .pass_bytes = um_cpu_pass_bytes,
                                              .pass = um_cpu_pass,
                                              .sort_lines = um_cpu_sort_lines,
                                              .expand_bytes = no_bytes,
                                              .expand = expand,
                                              .prefix_sum_bytes = no_bytes,
                                              .prefix_sum = prefix_sum,
                                              .inspect = inspect};
