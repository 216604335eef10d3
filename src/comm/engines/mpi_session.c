/* MPI_Init_thread and MPI_Finalize wait for every process, have no deadline, and must be called by
 * the same thread. So a thread of ours, the keeper, calls both, and others wait for it. */
#include "comm/engines/mpi_session.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "comm/engines/common.h"

enum { UNSTARTED, STARTING, RUNNING, ENDED };
enum { SECONDS_AT_FAULTY_EXIT = 3 };

static atomic_int phase, start_error;
static atomic_bool is_unwell;
static sem_t time_to_end;
static pid_t owner;

void um_mpi_set_healthy(bool is_healthy) { is_unwell = !is_healthy; }

static bool has_finalized(void) {
    int finalized = 0;
    um_mpi.MPI_Finalized(&finalized);
    return finalized;
}

bool um_mpi_is_running(void) {
    int initialized = 0;
    um_mpi.MPI_Initialized(&initialized);
    return initialized && !has_finalized();
}

static bool outlasts(int waited_out, double seconds) {
    for (const double since = um_seconds(); phase == waited_out; um_poll_pause(since))
        if (um_seconds() - since > seconds)
            return true;
    return false;
}

/* A launcher kills every rank once one exits without finalising, and the others may have hours of
 * their own work left. So a rank that ends well waits for them, as in any program of MPI's. */
static void end_at_exit(int exit_status, void *unused) {
    if (getpid() != owner || phase != RUNNING)
        return;
    sem_post(&time_to_end);
    outlasts(RUNNING, exit_status || is_unwell ? SECONDS_AT_FAULTY_EXIT : __builtin_inf());
}

static void *keep(void *unused) {
    int provided;
    start_error = um_mpi.MPI_Init_thread(NULL, NULL, UM_MPI_THREAD_MULTIPLE, &provided);
    if (!start_error) {
        um_mpi.MPI_Comm_set_errhandler(um_mpi.world, um_mpi.errors_return);
        on_exit(end_at_exit, NULL); /* after MPI's own handlers, so that it runs before them */
        phase = RUNNING;
        while (sem_wait(&time_to_end))
            continue;
        if (!has_finalized())
            um_mpi.MPI_Finalize();
    }
    phase = ENDED;
    return NULL;
}

static um_status start_keeper(void) {
    Dl_info ours; /* the keeper and the handler must outlive any dlclose of this library */
    if (dladdr((void *)keep, &ours))
        dlopen(ours.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    owner = getpid();
    sem_init(&time_to_end, 0, 0);
    pthread_t keeper;
    if (pthread_create(&keeper, NULL, keep, NULL)) {
        phase = UNSTARTED;
        return um_fail(UM_OUT_OF_MEMORY, "cannot make a thread to start MPI");
    }
    pthread_detach(keeper);
    return UM_OK;
}

um_status um_mpi_begin(double timeout_seconds, int32_t *ranks, int32_t *rank) {
    UM_TRY(um_mpi_load());
    if (phase != STARTING && has_finalized())
        return um_fail(UM_UNAVAILABLE, "the program has finalised MPI, which cannot start again");
    if (phase == UNSTARTED && !um_mpi_is_running() &&
        atomic_compare_exchange_strong(&phase, &(int){UNSTARTED}, STARTING))
        UM_TRY(start_keeper());
    if (outlasts(STARTING, timeout_seconds))
        return um_fail(UM_COMM_FAULT,
                       "MPI did not start within %g s: some rank has not joined, and MPI does not "
                       "say which",
                       timeout_seconds);
    if (start_error)
        return um_fail(UM_UNAVAILABLE, "%s failed to start, with error %d", um_mpi.version,
                       start_error);
    um_mpi.MPI_Comm_size(um_mpi.world, ranks);
    um_mpi.MPI_Comm_rank(um_mpi.world, rank);
    /* Under another MPI's launcher, each process takes itself for the whole world. */
    if (*ranks == 1 && um_mpi_launched_ranks() > 1)
        return um_fail(UM_UNAVAILABLE,
                       "the launcher started %d ranks, but %s sees only one; use that library's "
                       "own mpiexec",
                       um_mpi_launched_ranks(), um_mpi.version);
    return UM_OK;
}
