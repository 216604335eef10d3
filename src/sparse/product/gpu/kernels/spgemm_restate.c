/* Typed. */
#include "kernel/kernel.h"
#include "sparse/product/restate.h"

UM_KERNEL(UM_RESTATE_THREADS, 4)
UM_TYPED(um_spgemm_restate_factor)(UM_BUFFER(const int32_t, pointers),
                                   UM_BUFFER(const int32_t, indices),
                                   UM_BUFFER(const int32_t, below_pointers),
                                   UM_BUFFER(const int32_t, below_indices),
                                   UM_BUFFER(const um_number, values),
                                   UM_BUFFER(const um_number, below_values),
                                   UM_BUFFER(int32_t, to_pointers), UM_BUFFER(int32_t, to_indices),
                                   UM_BUFFER(um_number, to_values), UM_ARGS(um_restate_args)) {
    const um_restating all = {UM_AT(pointers),      UM_AT(indices),    UM_AT(below_pointers),
                              UM_AT(below_indices), UM_AT(values),     UM_AT(below_values),
                              UM_AT(to_pointers),   UM_AT(to_indices), UM_AT(to_values)};
    const int64_t first =
        ((int64_t)um_block() * UM_RESTATE_THREADS + um_thread()) * UM_RESTATE_ITEMS;
    um_restate(UM_GIVEN_ARGS, &all, first, first + UM_RESTATE_ITEMS);
}
