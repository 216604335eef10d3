#include "device/startup.h"

#include <stdio.h>

static unsigned forks;                     /* between the first process and this one */
static _Thread_local um_startup *starting; /* pthread_once passes no argument */

static void count_fork(void) { forks++; }
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

static void start(void) {
    um_startup *startup = starting;
    startup->forks_at_start = forks;
    if (startup->open() != UM_OK)
        snprintf(startup->why_unavailable, sizeof startup->why_unavailable, "%s", um_last_error());
}

um_status um_startup_ensure(um_startup *startup) {
    starting = startup;
    pthread_once(&startup->once, start);
    if (startup->why_unavailable[0])
        return um_fail(UM_UNAVAILABLE, "%s", startup->why_unavailable);
    if (startup->forks_at_start != forks)
        return um_fail(UM_UNAVAILABLE, UM_FORK_REFUSAL, startup->name);
    return UM_OK;
}
