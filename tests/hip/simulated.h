/* A stand-in runtime with two devices of ARCHITECTURE, whose kernels run in the simulator. It takes
 * the place of the embedded images, so one file of a program includes it. */
#ifndef UM_TESTS_HIP_SIMULATED_H
#define UM_TESTS_HIP_SIMULATED_H

#include <string.h>

#include "device/images.h"
#include "kernel/targets.h"
#include "simulator.h"
#include "stand_in_runtime.h"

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

static stand_in_state *load_simulated(const char *path) {
    stand_in_state *state = stand_in_load(path);
    state->architectures[0] = state->architectures[1] = ARCHITECTURE ":xnack-";
    state->run = simulate;
    return state;
}

#endif
