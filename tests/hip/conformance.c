/* The conformance test through the HIP back end, on a stand-in runtime with two devices of
 * ARCHITECTURE whose kernels run in the simulator.
 * Usage: PROGRAM STAND_IN --device hip:N [the conformance test's other options] */
#include "../conformance/conformance.h"

#include <string.h>

#include "device/images.h"
#include "kernel/targets.h"
#include "simulator.h"
#include "stand_in_runtime.h"
#include "unmoat/device.h"

#define IMAGE(module) {ARCHITECTURE, #module, ARCHITECTURE},
const um_image um_images[] = {
#include "modules.inc"
    {0}};

static void simulate(const stand_in_launch *launch) {
    sim_grid grid = {
        .kernel = (void (*)(void))dlsym(RTLD_DEFAULT, launch->function),
        .parameters = launch->parameters,
        .parameter_count = launch->parameter_count,
        .blocks = launch->blocks,
        .threads = launch->threads,
        .cluster = 1,
        .wave = UM_TARGET_WAVE(UM_TARGET),
        .shared_bytes = launch->shared_bytes,
    };
    if (!grid.kernel)
        sim_fault("a launch of a kernel that this target lacks");
    sim_run(&grid);
}

static int fail(const char *why) {
    printf("FAIL: %s\n", why);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    if (argc < 4)
        return fail("too few arguments");
    const int tested = strcmp(argv[3], "hip:1") == 0, callers = !tested;
    stand_in_state *stand_in = stand_in_load(argv[1]);
    stand_in->architectures[0] = stand_in->architectures[1] = ARCHITECTURE ":xnack-";
    stand_in->current = callers;
    stand_in->run = simulate;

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
