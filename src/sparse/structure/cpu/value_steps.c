#include "sparse/structure/cpu/kernels.h"
#include "sparse/structure/values.h"

void UM_TYPED(um_cpu_value_steps)(const um_step_args *args, const um_step_arrays *arrays,
                                  int64_t first, int64_t end) {
    /* Copies, which no store can change, so that the loops keep them in registers. */
    const um_step_args own_args = *args;
    const um_step_arrays own_arrays = *arrays;
    um_do_values(&own_args, &own_arrays, first, end, 1);
}
