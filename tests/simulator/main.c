/* The conformance test on a simulated device. A tuned kernel that fails the check at opening is
 * hidden from that test, so it must fail here. */
#include <stdio.h>

#include "backend.h"
#include "conformance.h"
#include "unmoat/unmoat.h"

int main(int argc, char **argv) {
    um_device_info info = {.size = sizeof info};
    sim_install_backend();
    if (um_device_describe((um_device){UM_CUDA, 0}, &info) != UM_OK || info.warning[0]) {
        printf("FAIL opening the device: %s\n", info.warning[0] ? info.warning : um_last_error());
        return 1;
    }
    return um_conformance_main(argc, argv);
}
