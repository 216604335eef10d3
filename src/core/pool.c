/* The caller posts tickets and takes them like any worker, then waits only for those that others
 * took. So a worker that is asleep, or could not be started, delays nothing. */
#include "core/pool.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/waiting.h"

/* Waking a thread takes longer than a small layer, so workers stay awake between layers. */
enum { AWAKE_NANOSECONDS = 500000, SPINS_PER_YIELD = 256 };

static struct {
    _Alignas(64) atomic_int tickets; /* not yet taken; below zero after a lost race */
    um_task task;
    void *argument;
    _Alignas(64) atomic_int unfinished;
    _Alignas(64) atomic_int sleepers;
    atomic_uint alarms; /* the futex that they sleep on */
    _Alignas(64) atomic_bool busy;
    int32_t workers;
} pool;

static void take_tickets(void) {
    for (int ticket; pool.tickets > 0 && (ticket = atomic_fetch_sub(&pool.tickets, 1)) > 0;) {
        pool.task(pool.argument, ticket - 1);
        atomic_fetch_sub(&pool.unfinished, 1);
    }
}

static bool spin_for_tickets(void) {
    for (int64_t end = um_nanoseconds() + AWAKE_NANOSECONDS; um_nanoseconds() < end; sched_yield())
        for (int i = 0; i < SPINS_PER_YIELD; i++, um_relax())
            if (pool.tickets > 0)
                return true;
    return false;
}

static void sleep_for_tickets(void) {
    unsigned alarms = pool.alarms;
    atomic_fetch_add(&pool.sleepers, 1);
    if (pool.tickets <= 0)
        syscall(SYS_futex, &pool.alarms, FUTEX_WAIT_PRIVATE, alarms, NULL, NULL, 0);
    atomic_fetch_sub(&pool.sleepers, 1);
}

static void *work(void *unused) {
    pthread_setname_np(pthread_self(), "unmoat");
    for (;;) {
        take_tickets();
        if (!spin_for_tickets())
            sleep_for_tickets();
    }
    return NULL;
}

/* Workers never end, so dlclose must not unmap their code. */
static void stay_loaded(void) {
    Dl_info library;
    if (dladdr(&pool, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void start_workers(int32_t wanted) {
    if (!pool.workers)
        stay_loaded();
    sigset_t all, before; /* the application's signals are for its own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t thread; pool.workers < wanted && !pthread_create(&thread, NULL, work, NULL);) {
        pthread_detach(thread);
        pool.workers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void wake_workers(int32_t wanted) {
    int32_t missing = wanted - (pool.workers - pool.sleepers);
    if (missing <= 0)
        return;
    atomic_fetch_add(&pool.alarms, 1);
    syscall(SYS_futex, &pool.alarms, FUTEX_WAKE_PRIVATE, missing, NULL, NULL, 0);
}

void um_pool_run(int32_t count, um_task task, void *argument) {
    if (atomic_exchange(&pool.busy, true)) {
        for (int32_t i = 0; i < count; i++)
            task(argument, i);
        return;
    }
    if (pool.workers < count - 1)
        start_workers(count - 1);
    pool.task = task;
    pool.argument = argument;
    pool.unfinished = count;
    pool.tickets = count;
    wake_workers(count - 1);
    take_tickets();
    for (unsigned spins = 1; pool.unfinished; spins++, um_relax())
        if (spins % SPINS_PER_YIELD == 0)
            sched_yield();
    pool.busy = false;
}

static void forget_workers(void) { memset(&pool, 0, sizeof pool); }

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}
