#include "sparse/solve/cpu/kernels.h"

#define SWEEPS(sweeper, is_threaded)                                                               \
    .workspace = um_solve_cpu_workspace, .run = um_solve_cpu_run,                                  \
    .variant = &(const um_solve_variant) {                                                         \
        {UM_EACH_TYPED(sweeper)}, is_threaded                                                      \
    }

const um_kernel um_solve_cpu_kernels[] = {
    {.name = "levels", SWEEPS(um_solve_sweep, true)},
    {.name = "reference", SWEEPS(um_solve_reference, false)},
    {0},
};

const um_kernel um_factor_cpu_kernels[] = {
    {.name = "levels", SWEEPS(um_factor_sweep, true)},
    {.name = "reference", SWEEPS(um_factor_reference, false)},
    {0},
};
