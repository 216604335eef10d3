/* The ROCM handlers, on a stand-in HIP runtime whose kernels run in the simulator.
 * Usage: PROGRAM STAND_IN */
#include "../check.h"
#include "../hip/simulated.h"
#include "stand_in_xla.h"

static int strays;
static xla_execution execution = {.device = {UM_HIP, 1}, .stream = &strays};
static stand_in_state *stand_in;

static void simulate_and_watch(const stand_in_launch *launch) {
    strays += stand_in->launch_stream != execution.stream || stand_in->launch_device != 1;
    simulate(launch);
}

int main(int argc, char **argv) {
    stand_in = load_simulated(argv[argc - 1]);
    CHECK(um_device_prepare(execution.device) == UM_OK);
    stand_in->run = simulate_and_watch;
    const int launches = stand_in->launches, loads = stand_in->loads;

    const char *fault = xla_run_layer(&execution, UM_XLA_GIVEN_WORKSPACE, 1);
    CHECK_THAT(!fault && !execution.allocations, "given a workspace: %s",
               fault ? fault : "it allocated");
    fault = xla_run_layer(&execution, 0, 2);
    CHECK_THAT(!fault && execution.allocations && !execution.held, "borrowing: %s",
               fault ? fault : "it leaked");
    CHECK(stand_in->launches > launches && !strays && stand_in->loads == loads &&
          stand_in->current == 0);

    execution.refuses_memory = true;
    CHECK(xla_run_layer(&execution, 0, 3) && strstr(execution.message, "XLA has no memory"));
    stand_in->launch_result = 719;
    CHECK(xla_run_layer(&execution, 0, 4) && execution.code == UM_FFI_INTERNAL &&
          strstr(execution.message, "unmoat: "));
    CHECK(!stand_in->allocations);
    return report_checks();
}
