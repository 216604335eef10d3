/* The collectives' conformance test on simulated devices. */
#include "kernel/targets.h"
#include "multicast.h"
#include "own_kernel.h"
#include "peers.h"

int main(int argc, char **argv) {
    static const simulator_hooks hooks = {UM_TARGET == UM_TARGET_SM90 ? sim_multicast_bind : NULL,
                                          sim_multicast_stores, try_own_kernel};
    sim_install_peers();
    return comm_conformance_main(argc, argv, &hooks);
}
