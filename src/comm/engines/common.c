#include "comm/engines/common.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

bool um_signatures_agree(um_signature a, um_signature b) { return !memcmp(&a, &b, sizeof a); }

um_status um_compare_on_cpu(um_engine *cpu_engine, const um_collective *collective) {
    _Alignas(UM_WIDEST_ELEMENT) char nothing[UM_WIDEST_ELEMENT];
    um_collective bare = *collective;
    bare.signature.dtype |= UM_BARE;
    bare.sent.signature.dtype |= UM_BARE;
    bare.received.signature.dtype |= UM_BARE;
    bare.in = bare.out = (um_buffer){nothing, 0};
    return cpu_engine->run(cpu_engine, &bare);
}

um_status um_share_failure(um_group *group, um_status status) {
    if (status == UM_OK || status == UM_COMM_FAULT)
        return status;
    char cause[UM_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", um_last_error());
    return um_group_fail(group, "rank %d: %s", um_group_about(group)->rank, cause);
}

void um_poll_pause(double since) {
    const double waited = um_seconds() - since;
    if (waited < 2e-3)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = waited < 0.1 ? 50000 : 1000000}, NULL);
}
