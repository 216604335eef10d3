/* The check at opening, on a device whose matrix unit is right or, in the kernels whose names hold
 * the argument, is not what they take it to be. Either way a user's product must come out right. */
#include <string.h>

#include "../check.h"
#include "backend.h"
#include "conformance.h"
#include "simulator.h"
#include "unmoat/unmoat.h"

#include "linear/gpu/kernels/matrix_variants.h"
#include "linear/gpu/kernels/persistent_geometry.h"

#define NAME(name, ...) #name,
static const char *const entry_points[] = {
    UM_MATRIX_F16_VARIANTS(NAME) UM_MATRIX_BF16_VARIANTS(NAME) UM_PERSISTENT_F16_VARIANTS(NAME)
        UM_PERSISTENT_BF16_VARIANTS(NAME) "um_int8_matrix_few",
    "um_int8_matrix_many"};
static bool launched[UM_COUNT(entry_points)];
static const char *wrong_kernel;

static void watch(const um_launch *launch) {
    sim_swaps_sums = wrong_kernel && strstr(launch->function, wrong_kernel);
    for (int i = 0; i < UM_COUNT(entry_points); i++)
        launched[i] |= strcmp(launch->function, entry_points[i]) == 0;
}

int main(int argc, char **argv) {
    const um_device device = {UM_CUDA, 0};
    um_device_info info = {.size = sizeof info};
    wrong_kernel = argc > 1 ? argv[1] : NULL;
    sim_install_backend();
    sim_watch_launch = watch;
    if (!CHECK(um_device_describe(device, &info) == UM_OK))
        return report_checks();

    const bool replaced = strcmp(um_linear_kernel_name(device, 0), "q4_matrix") != 0;
    if (wrong_kernel) {
        CHECK_THAT(strstr(info.warning, wrong_kernel) && strstr(info.warning, "please report"),
                   "the warning is \"%s\"", info.warning);
        CHECK(replaced && strcmp(um_moe_kernel_name(device, 0), "q4_tiled") == 0);
    } else {
        CHECK_THAT(!*info.warning && !replaced, "the warning is \"%s\"", info.warning);
        for (int i = 0; i < UM_COUNT(entry_points); i++)
            CHECK_THAT(launched[i], "%s was not checked", entry_points[i]);
    }
    char *arguments[] = {
        argv[0], "--device", "cuda:0", "--size", "small", "--filter", "auto/forward-bf16-m1", NULL};
    return report_checks() || um_conformance_main(7, arguments);
}
