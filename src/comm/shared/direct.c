/* All-gather by single copies: each rank posts its input's address, and the others read from it,
 * by pointer within a process and else by process_vm_readv. Nobody writes to a peer's memory. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>

#include "comm/shared/copies.h"

/* Below these, the second step and the system call cost more than the second copy. */
enum { LEAST_THREAD_BYTES = 4 << 10, LEAST_PROCESS_BYTES = 32 << 10 };
/* From this many in all outputs, the segment wins: each input is read from memory only once. */
enum { MOST_BYTES = 32 << 20 };

static bool is_thread(const um_shared *shared, int32_t peer) {
    return shared->members[peer].process == shared->members[shared->rank].process;
}

static bool read_process(const um_shared *shared, int32_t peer, char *to, const char *from,
                         int64_t bytes) {
    const struct iovec local = {to, bytes}, remote = {(void *)from, bytes};
    return process_vm_readv((pid_t)shared->members[peer].pid, &local, 1, &remote, 1, 0) == bytes;
}

/* Security settings often forbid it, and in another PID namespace it would read a stranger. So
 * each rank reads from each other something that only that one has. */
um_status um_direct_probe(um_shared *shared) {
    struct sample {
        const struct sample *address;
        int64_t rank;
    } own = {&own, shared->rank}, *all = calloc(shared->ranks, sizeof *all);
    um_status status = um_group_agree(
        shared->group, all ? UM_OK : um_fail(UM_OUT_OF_MEMORY, "no memory for a communicator"));
    if (status == UM_OK)
        status = um_group_all_gather(shared->group, &own, all, sizeof own);
    if (status == UM_OK && all) {
        bool can = !um_comm_is_disabled("single_copy");
        for (int32_t peer = 0; peer < shared->ranks && can; peer++) {
            struct sample seen;
            can = is_thread(shared, peer) ||
                  (read_process(shared, peer, (char *)&seen, (const char *)all[peer].address,
                                sizeof seen) &&
                   seen.address == all[peer].address && seen.rank == peer);
        }
        /* Not the group's status: a faster rank's first call may have failed by now. */
        const um_status verdict = um_group_agree(shared->group, can ? UM_OK : UM_UNSUPPORTED);
        shared->reads_directly = verdict == UM_OK;
        status = verdict == UM_UNSUPPORTED ? UM_OK : verdict;
    }
    free(all);
    return status;
}

bool um_direct_suits(const um_shared *shared, um_signature signature) {
    if (signature.kind != UM_KIND_ALL_GATHER || !shared->reads_directly)
        return false;
    const int64_t bytes = um_signature_bytes(signature);
    return bytes >= (shared->is_one_process ? LEAST_THREAD_BYTES : LEAST_PROCESS_BYTES) &&
           bytes < MOST_BYTES / shared->ranks / shared->ranks;
}

/* A thread that has returned may have unmapped its tensor. Either it sees the flag and waits, or
 * this sees that it has gone. */
static bool read_thread(um_shared *shared, char *to, const char *from, int64_t bytes) {
    um_desk *desk = &um_shared_area(shared, shared->rank)->desk;
    desk->is_borrowing = true;
    const bool is_there = !um_shared_hall(shared)->is_abandoned;
    if (is_there)
        memcpy(to, from, bytes);
    atomic_store_explicit(&desk->is_borrowing, false, memory_order_release);
    return is_there;
}

void um_direct_abandon(um_shared *shared) {
    um_shared_hall(shared)->is_abandoned = true;
    for (int32_t peer = 0; peer < shared->ranks; peer++)
        while (is_thread(shared, peer) && um_shared_area(shared, peer)->desk.is_borrowing)
            sched_yield(); /* for one copy, of bounded size, that waits for nothing */
}

/* A rank that gave up or was killed is the likely cause, so the group's news gets a moment. */
static um_status fail_to_read(um_shared *shared, int32_t peer, int error) {
    const struct timespec moment = {.tv_nsec = 1000000};
    for (int moments = 0; moments < 200 && um_group_status(shared->group) == UM_OK; moments++)
        nanosleep(&moment, NULL);
    errno = error;
    return um_group_fail(shared->group, "rank %d cannot read the input of rank %d: %m",
                         shared->rank, peer);
}

um_status um_direct_all_gather(um_shared *shared, const um_collective *collective) {
    const um_signature signature = collective->signature;
    const int32_t rank = shared->rank;
    const int64_t bytes = um_signature_bytes(signature);
    const char *in = um_buffer_pointer(collective->in);
    char *out = um_buffer_pointer(collective->out);
    memcpy(um_shared_note(shared, rank, shared->step + 1)->few, &in, sizeof in);
    um_shared_post(shared, signature);
    UM_TRY(um_shared_meet(shared, signature));
    for (int32_t i = 1; i < shared->ranks; i++) {
        const int32_t peer = (rank + i) % shared->ranks;
        const char *from;
        memcpy(&from, um_shared_note(shared, peer, shared->step)->few, sizeof from);
        errno = EFAULT; /* for a short read */
        if (!(is_thread(shared, peer)
                  ? read_thread(shared, out + peer * bytes, from, bytes)
                  : read_process(shared, peer, out + peer * bytes, from, bytes)))
            return fail_to_read(shared, peer, errno);
    }
    um_shared_post(shared, signature);
    um_copy_out(out + rank * bytes, in, bytes, false);
    UM_TRY(um_shared_meet(shared, signature));
    /* A peer may have tired of waiting for this rank, and changed its input before it was read. */
    if (um_shared_hall(shared)->is_abandoned)
        return um_group_fail_late(shared->group, UM_NOBODY);
    return UM_OK;
}
