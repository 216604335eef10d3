/* Waiting: spin, then yield, then sleep. And the steps of collectives. */
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "comm/shared/shared.h"
#include "core/waiting.h"

enum {
    SPINS = 512,
    YIELDING_NANOSECONDS = 1000000,
    /* A yield to a busy stranger loses a whole time slice, where a sleeper is woken at once. */
    SLOW_YIELD_NANOSECONDS = 1000000,
    WAITS_AFTER_A_SLOW_YIELD = 256,
    NAP_NANOSECONDS = 10000000 /* faults do not ring the bell */
};

bool um_bell_has_sleepers(um_bell *bell) {
    atomic_thread_fence(memory_order_seq_cst);
    return bell->sleepers;
}

void um_bell_ring(um_bell *bell) {
    bell->rings++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static um_status wait_by_yielding(um_shared *shared, um_shared_look *look, void *argument,
                                  int32_t *awaited) {
    if (shared->waits_without_yielding) {
        shared->waits_without_yielding--;
        return UM_OK;
    }
    const int64_t start = um_nanoseconds();
    for (int64_t now = start; now - start < YIELDING_NANOSECONDS && *awaited != UM_NOBODY;) {
        const int64_t before = now;
        sched_yield();
        now = um_nanoseconds();
        if (now - before > SLOW_YIELD_NANOSECONDS)
            shared->waits_without_yielding = WAITS_AFTER_A_SLOW_YIELD;
        UM_TRY(look(shared, argument, false, awaited));
    }
    return UM_OK;
}

static um_status wait_by_sleeping(um_shared *shared, um_bell *bell, um_shared_look *look,
                                  void *argument) {
    const struct timespec nap = {.tv_nsec = NAP_NANOSECONDS};
    um_group_wait wait = {0};
    for (int32_t awaited = UM_NOBODY;;) {
        const uint32_t rings = bell->rings;
        const int32_t before = awaited;
        UM_TRY(look(shared, argument, true, &awaited));
        if (awaited == UM_NOBODY)
            return UM_OK;
        wait.peer_has_gone &= awaited == before;
        UM_TRY(um_group_keep_waiting(shared->group, awaited, &wait));
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT, rings, &nap, NULL, 0);
    }
}

UM_INLINE um_status wait_for(um_shared *shared, um_bell *bell, um_shared_look *look,
                             void *argument) {
    int32_t awaited;
    for (int spins = shared->is_crowded ? 0 : SPINS;; spins--) {
        UM_TRY(look(shared, argument, false, &awaited));
        if (awaited == UM_NOBODY)
            return UM_OK;
        if (!spins)
            break;
        um_relax();
    }
    UM_TRY(wait_by_yielding(shared, look, argument, &awaited));
    if (awaited == UM_NOBODY)
        return UM_OK;
    bell->sleepers++;
    atomic_thread_fence(memory_order_seq_cst);
    const um_status status = wait_by_sleeping(shared, bell, look, argument);
    bell->sleepers--;
    return status;
}

um_status um_shared_wait(um_shared *shared, um_bell *bell, um_shared_look *look, void *argument) {
    return wait_for(shared, bell, look, argument);
}

void um_shared_post(um_shared *shared, um_signature signature) {
    um_note *note = um_shared_note(shared, shared->rank, ++shared->step);
    note->signature = signature;
    atomic_store_explicit(&note->step, shared->step, memory_order_release);
}

/* It looks at every note each time, so that their cache misses overlap. */
static um_status look_at_notes(um_shared *shared, void *argument, bool is_thorough,
                               int32_t *awaited) {
    const um_signature *own = argument;
    *awaited = UM_NOBODY;
    for (int32_t peer = 0; peer < shared->ranks; peer++) {
        const um_note *note = um_shared_note(shared, peer, shared->step);
        if (peer == shared->rank)
            continue;
        if (note->step == shared->step) {
            if (!um_signatures_agree(*own, note->signature))
                return um_group_fail_disagreement(shared->group, *own, peer, note->signature);
        } else if (*awaited == UM_NOBODY ||
                   (is_thorough && um_group_has_gone(shared->group, peer))) {
            *awaited = peer;
        }
    }
    return UM_OK;
}

/* Whoever posts last sees all the notes, and so ends its wait at once and rings. */
um_status um_shared_meet(um_shared *shared, um_signature signature) {
    um_bell *bell = &um_shared_hall(shared)->all_posted;
    const um_status status = wait_for(shared, bell, look_at_notes, &signature);
    if (um_bell_has_sleepers(bell) &&
        atomic_exchange(&um_shared_hall(shared)->step_rung, shared->step) != shared->step)
        um_bell_ring(bell);
    return status;
}
