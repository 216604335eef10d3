/* The typed steps. */
#include "kernel/kernel.h"

#include "sparse/structure/gpu/kernels/step_entry.h"
#include "sparse/structure/values.h"

UM_KERNEL(UM_STEP_THREADS, 4) UM_TYPED(um_structure_values)(UM_STEP_PARAMETERS) {
    const um_step_arrays arrays = UM_GIVEN_ARRAYS;
    um_wait_for_inputs();
    um_do_values(UM_GIVEN_ARGS, &arrays, um_first_item(), UM_GIVEN_ARGS->items, um_item_stride());
}
