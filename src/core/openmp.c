#include "core/openmp.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* OpenMP may be loaded after us, but a search that fails takes the loader's lock. */
enum { CALLS_PER_SEARCH = 64 };

typedef int (*query)(void);
/* GCC's entry point, which LLVM's and Intel's libraries also export. */
typedef void (*parallel_region)(void (*body)(void *), void *data, unsigned threads, unsigned flags);

static _Atomic(query) max_threads, team_size, team_member;
static _Atomic(parallel_region) parallel; /* set last */

static bool loaded(void) {
    static _Thread_local unsigned calls;
    if (atomic_load(&parallel))
        return true;
    if (calls++ % CALLS_PER_SEARCH)
        return false;
    parallel_region region = (parallel_region)dlsym(RTLD_DEFAULT, "GOMP_parallel");
    if (!region)
        return false;
    max_threads = (query)dlsym(RTLD_DEFAULT, "omp_get_max_threads");
    team_size = (query)dlsym(RTLD_DEFAULT, "omp_get_num_threads");
    team_member = (query)dlsym(RTLD_DEFAULT, "omp_get_thread_num");
    if (!max_threads || !team_size || !team_member)
        return false;
    atomic_store(&parallel, region);
    return true;
}

int32_t um_openmp_threads(void) { return loaded() ? max_threads() : 0; }

typedef struct {
    int32_t count;
    um_task task;
    void *argument;
} tasks;

static void run_share(void *data) {
    const tasks *all = data;
    int32_t size = team_size();
    for (int32_t i = team_member(); i < all->count; i += size)
        all->task(all->argument, i);
}

bool um_openmp_run(int32_t count, um_task task, void *argument) {
    if (um_openmp_threads() < count)
        return false;
    /* Always the whole team: libgomp ends the threads that a smaller one leaves out. */
    parallel(run_share, &(tasks){count, task, argument}, 0, 0);
    return true;
}
