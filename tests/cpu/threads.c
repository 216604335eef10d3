/* Whose threads run a call, how many, and that none of it hangs across a fork.
 *
 *   test_threads MODULE [OPENMP]
 *
 * MODULE holds the library's thread code. OPENMP names a runtime to load as PyTorch does. Each
 * scenario runs in a fresh process, since what it loads and starts cannot be undone. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"
#include "module.h"

enum { TEAM = 3, TASKS = 100, ROUNDS = 200, CALLERS = 4, FORKS = 10, HANG_SECONDS = 120 };
enum { SKIPPED = 77 };

static const char *module_path, *openmp_path;
static const thread_module *module;
static int (*openmp_level)(void);
static void (*openmp_set_threads)(int);

static void *require_symbol(void *library, const char *name) {
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol) {
        printf("FAIL: cannot load %s\n", name);
        exit(1);
    }
    return symbol;
}

static void *load_module(void) {
    void *library = dlopen(module_path, RTLD_NOW);
    module = require_symbol(library, "module_functions");
    return library;
}

static void nothing(void *unused) {}

/* Leaves a team running, which is what a forked child then lacks. */
static void load_openmp(void) {
    if (!openmp_path)
        return;
    void *library = dlopen(openmp_path, RTLD_NOW | RTLD_GLOBAL);
    void (*parallel)(void (*)(void *), void *, unsigned, unsigned) =
        require_symbol(library, "GOMP_parallel");
    openmp_level = require_symbol(library, "omp_get_level");
    openmp_set_threads = require_symbol(library, "omp_set_num_threads");
    openmp_set_threads(TEAM);
    parallel(nothing, NULL, 0, 0);
}

static int default_threads(void) { return module->thread_count(&(um_call){0}); }
static int within_quota(int threads) {
    return threads < module->quota() ? threads : module->quota();
}

typedef struct {
    atomic_int arrived, in_openmp;
} meeting;

/* Returns only when all run at once, so it shows that the threads are real. */
static void meet(void *argument, int32_t index) {
    meeting *all = argument;
    all->in_openmp += openmp_level && openmp_level();
    for (all->arrived++; all->arrived < TEAM;)
        sched_yield();
}

/* How many of a team's tasks ran inside OpenMP. */
static int team_meets(void) {
    meeting all = {0};
    module->parallel(&(um_call){.threads = TEAM}, TEAM, meet, &all);
    return all.in_openmp;
}

static void count_run(void *runs, int32_t index) { ((atomic_int *)runs)[index]++; }

static bool each_task_runs_once(um_call call, int count) {
    atomic_int runs[TASKS + 1] = {0};
    module->parallel(&call, count, count_run, runs);
    for (int i = 0; i <= TASKS; i++)
        if (runs[i] != (i < count))
            return false;
    return true;
}

static bool child_succeeds(pid_t child) {
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* In a child, which must use our own pool whatever is loaded. */
static bool computes_after_fork(int generations) {
    fflush(stdout);
    pid_t child = fork();
    if (child)
        return child_succeeds(child);
    alarm(HANG_SECONDS);
    if (!module)
        load_module();
    _exit(team_meets() || (generations > 1 && !computes_after_fork(generations - 1)));
}

static void runs_every_task(void) {
    load_openmp();
    load_module();
    for (int round = 0; round < ROUNDS; round++)
        CHECK(each_task_runs_once((um_call){.threads = round % 7}, round % (TASKS + 1)));
    CHECK(team_meets() == (openmp_path ? TEAM : 0));
}

static void wakes_sleeping_workers(void) {
    load_module();
    for (int round = 0; round < 3; round++, usleep(20000))
        CHECK(team_meets() == 0);
}

static void run_here(void *most_at_once, int32_t count, um_task task, void *argument) {
    *(int *)most_at_once = count;
    while (count--)
        task(argument, count);
}

static void prefers_callers_threads(void) {
    load_openmp();
    load_module();
    int asked = 0;
    um_call call = {.parallel_for = run_here, .parallel_context = &asked, .threads = 2};
    CHECK(each_task_runs_once(call, TASKS));
    CHECK(asked == 2);
}

static void forks_between_calls(void) {
    load_openmp();
    load_module();
    int in_openmp = team_meets();
    CHECK(computes_after_fork(2));
    CHECK(team_meets() == in_openmp);
}

static void loads_after_fork(void) {
    load_openmp();
    CHECK(computes_after_fork(1));
}

static atomic_bool stop, lost_task;

static void *keep_calling(void *unused) {
    for (int round = 0; round < ROUNDS || !stop; round++)
        if (!each_task_runs_once((um_call){.threads = 2}, TASKS))
            lost_task = true;
    return NULL;
}

static void forks_among_callers(void) {
    load_module();
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        CHECK(!pthread_create(&callers[i], NULL, keep_calling, NULL));
#ifndef __SANITIZE_ADDRESS__ /* its allocator's locks do not survive such a fork */
    for (int i = 0; i < FORKS; i++)
        CHECK(computes_after_fork(1));
#endif
    stop = true;
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    CHECK(!lost_task);
}

static void survives_unloading(void) {
    void *library = load_module();
    CHECK(team_meets() == 0);
    CHECK(!dlclose(library));
    CHECK(dlopen(module_path, RTLD_NOW | RTLD_NOLOAD));
}

static void follows_affinity(void) {
    cpu_set_t set;
    CHECK(!sched_getaffinity(0, sizeof set, &set));
    load_module();
    CHECK(default_threads() == within_quota(CPU_COUNT(&set)));
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    pid_t child = fork();
    if (!child)
        _exit(sched_setaffinity(0, sizeof set, &set) || default_threads() != 1);
    CHECK(child_succeeds(child));
}

static void follows_variable(void) {
    setenv("UNMOAT_THREADS", "5", 1);
    load_openmp();
    load_module();
    CHECK(default_threads() == 5);
    CHECK(module->thread_count(&(um_call){.threads = 2}) == 2);
    CHECK(each_task_runs_once((um_call){0}, TASKS));
}

static void ignores_bad_variable(void) {
    setenv("UNMOAT_THREADS", "200 threads", 1);
    load_module();
    CHECK(default_threads() >= 1 && default_threads() != 200);
}

static void follows_late_openmp(void) {
    load_module();
    CHECK(team_meets() == 0);
    load_openmp();
    for (int round = 0; round < ROUNDS; round++)
        default_threads();
    for (int threads = 1; threads <= TEAM; threads++) {
        openmp_set_threads(threads);
        CHECK(default_threads() == within_quota(threads));
    }
    CHECK(team_meets() == TEAM);
}

enum { ALONE = 1, WITH_OPENMP = 2, EITHER = ALONE | WITH_OPENMP };

static const struct {
    const char *name;
    void (*run)(void);
    int when;
} scenarios[] = {
    {"runs_every_task", runs_every_task, EITHER},
    {"wakes_sleeping_workers", wakes_sleeping_workers, ALONE},
    {"prefers_callers_threads", prefers_callers_threads, EITHER},
    {"forks_between_calls", forks_between_calls, EITHER},
    {"loads_after_fork", loads_after_fork, EITHER},
    {"forks_among_callers", forks_among_callers, ALONE},
    {"survives_unloading", survives_unloading, ALONE},
    {"follows_affinity", follows_affinity, ALONE},
    {"follows_variable", follows_variable, EITHER},
    {"ignores_bad_variable", ignores_bad_variable, ALONE},
    {"follows_late_openmp", follows_late_openmp, WITH_OPENMP},
};

static bool passes_alone(char **argv, const char *scenario) {
    pid_t child = 0;
    setenv("SCENARIO", scenario, 1);
    return !posix_spawn(&child, argv[0], NULL, NULL, argv, environ) && child_succeeds(child);
}

int main(int argc, char **argv) {
    unsetenv("UNMOAT_THREADS");
    const char *chosen = getenv("SCENARIO");
    module_path = argv[1];
    openmp_path = argc > 2 ? argv[2] : NULL;
    if (!chosen && openmp_path && !dlopen(openmp_path, RTLD_NOW)) {
        printf("%s is not installed\n", openmp_path);
        return SKIPPED;
    }
    for (int i = 0; i < UM_COUNT(scenarios); i++)
        if (chosen && strcmp(chosen, scenarios[i].name) == 0) {
            alarm(HANG_SECONDS);
            scenarios[i].run();
            break;
        } else if (!chosen && scenarios[i].when & (openmp_path ? WITH_OPENMP : ALONE)) {
            CHECK_THAT(passes_alone(argv, scenarios[i].name), "%s", scenarios[i].name);
        }
    return report_checks();
}
