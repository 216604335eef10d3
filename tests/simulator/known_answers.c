/* The check at opening, on a device whose matrix unit is right or, with "--wrong", is not what the
 * kernel takes it to be. Either way a user's product must come out right. */
#include <stdio.h>
#include <string.h>

#include "backend.h"
#include "conformance.h"
#include "simulator.h"
#include "unmoat/unmoat.h"

int main(int argc, char **argv) {
    const um_device device = {UM_CUDA, 0};
    um_device_info info = {.size = sizeof info};
    sim_swaps_sums = argc > 1 && strcmp(argv[1], "--wrong") == 0;
    sim_install_backend();
    if (um_device_describe(device, &info) != UM_OK)
        return 1;
    printf("warning: %s\nfirst kernel: %s\n", info.warning, um_linear_kernel_name(device, 0));

    bool warned = strstr(info.warning, "q4_matrix failed its known-answer check") &&
                  strstr(info.warning, "please report");
    bool replaced = strcmp(um_linear_kernel_name(device, 0), "q4_matrix") != 0;
    if (warned != sim_swaps_sums || replaced != sim_swaps_sums)
        return 1;
    char *arguments[] = {
        argv[0], "--device", "cuda:0", "--size", "small", "--filter", "auto/forward-bf16-m1", NULL};
    return um_conformance_main(7, arguments);
}
