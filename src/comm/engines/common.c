#include "comm/engines/common.h"

#include <sched.h>
#include <time.h>

um_status um_compare_on_cpu(um_engine *cpu_engine, const um_collective *collective) {
    _Alignas(UM_WIDEST_ELEMENT) char nothing[UM_WIDEST_ELEMENT];
    um_collective bare = *collective;
    bare.signature.dtype |= UM_BARE;
    bare.sent.signature.dtype |= UM_BARE;
    bare.received.signature.dtype |= UM_BARE;
    bare.in = bare.out = (um_buffer){nothing, 0};
    return cpu_engine->run(cpu_engine, &bare);
}

void um_poll_pause(double since) {
    const double waited = um_seconds() - since;
    if (waited < 2e-3)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = waited < 0.1 ? 50000 : 1000000}, NULL);
}
