/* Chooses whose threads run a call, and how many. */
#include "core/threads.h"

#include <stdatomic.h>

#include "core/openmp.h"
#include "core/pool.h"
#include "core/process.h"

/* Lets a thread run at half the others' speed, as on a shared core, without a long tail. */
enum { SHARES_PER_WORKER = 2 };

static int64_t wanted_threads(const um_call *call) {
    if (call->threads)
        return call->threads;
    um_process process = um_process_get();
    if (process.threads_asked)
        return process.threads_asked;
    /* OpenMP has allowed for affinity, and may since have pinned this thread to one core. */
    int32_t openmp = um_openmp_threads();
    return um_min(openmp ? openmp : process.cpus_allowed, process.cpu_quota);
}

int32_t um_thread_count(const um_call *call) {
    return (int32_t)um_min(wanted_threads(call), UM_MAX_THREADS);
}

int32_t um_threads_for(const um_call *call, int64_t work, int64_t least) {
    return work < 2 * least ? 1 : (int32_t)um_min(um_thread_count(call), work / least);
}

static void run_at_once(const um_call *call, int32_t count, um_task task, void *argument) {
    if (count == 1)
        task(argument, 0);
    else if (call->parallel_for)
        call->parallel_for(call->parallel_context, count, task, argument);
    else if (um_process_get().forked || !um_openmp_run(count, task, argument))
        um_pool_run(count, task, argument);
}

typedef struct {
    um_range_task task;
    void *argument;
    int64_t count, step;
    int64_t shares; /* a range is this small a part of what is left */
    _Alignas(64) _Atomic int64_t next;
} ranges;

static void take_ranges(void *argument, int32_t worker) {
    ranges *all = argument;
    for (int64_t first = all->next; first < all->count;) {
        int64_t steps = um_max((all->count - first) / (all->step * all->shares), 1);
        int64_t end = um_min(first + steps * all->step, all->count);
        if (atomic_compare_exchange_weak(&all->next, &first, end)) {
            all->task(all->argument, worker, first, end);
            first = all->next;
        }
    }
}

void um_parallel_ranges(const um_call *call, int32_t workers, int64_t count, int64_t step,
                        um_range_task task, void *argument) {
    if (count <= 0)
        return;
    ranges all = {.task = task,
                  .argument = argument,
                  .count = count,
                  .step = step,
                  .shares = workers > 1 ? SHARES_PER_WORKER * workers : 1};
    run_at_once(call, (int32_t)um_min(workers, um_ceil_div(count, step)), take_ranges, &all);
}

typedef struct {
    um_task task;
    void *argument;
} indexed;

static void run_indices(void *argument, int32_t worker, int64_t first, int64_t end) {
    const indexed *each = argument;
    for (int64_t i = first; i < end; i++)
        each->task(each->argument, (int32_t)i);
}

void um_parallel(const um_call *call, int32_t count, um_task task, void *argument) {
    um_parallel_ranges(call, um_threads_for(call, count, 1), count, 1, run_indices,
                       &(indexed){task, argument});
}
