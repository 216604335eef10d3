/* The conformance test through the HIP back end, on a stand-in runtime with two devices of
 * ARCHITECTURE whose kernels run in the simulator.
 * Usage: PROGRAM STAND_IN --device hip:N [the conformance test's other options] */
#include "../conformance/conformance.h"

#include "simulated.h"
#include "unmoat/device.h"

static int fail(const char *why) {
    printf("FAIL: %s\n", why);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    if (argc < 4)
        return fail("too few arguments");
    const int tested = strcmp(argv[3], "hip:1") == 0, callers = !tested;
    stand_in_state *stand_in = load_simulated(argv[1]);
    stand_in->current = callers;

    um_device_info info = {.size = sizeof info};
    if (um_device_describe((um_device){UM_HIP, tested}, &info) != UM_OK)
        return fail(um_last_error());
    if (!strstr(info.features, "matrix"))
        return fail("the matrix kernels were turned off when the device was opened");
    if (um_conformance_main(argc - 1, argv + 1) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    if (stand_in->current != callers || stand_in->launch_device != tested)
        return fail("the thread's device changed, or kernels ran on the wrong one");
    return stand_in->allocations ? fail("device memory leaked") : EXIT_SUCCESS;
}
