/* The analysis of a product: the first row that starts at or after each mark. */
#include "kernel/kernel.h"

#include "sparse/multiply/gpu/kernels/multiply_args.h"

UM_KERNEL(UM_MULTIPLY_THREADS, 1)
um_mark_tiles(UM_BUFFER(const int32_t, pointers), UM_BUFFER(int64_t, first_rows),
              UM_ARGS(um_mark_args)) {
    const um_mark_args *args = UM_GIVEN_ARGS;
    const int64_t mark = (int64_t)um_block() * UM_MULTIPLY_THREADS + um_thread();
    um_wait_for_inputs();
    if (mark < args->marks)
        UM_AT(first_rows)
        [mark] =
            um_index_search(UM_AT(pointers), args->wide, 0, args->rows, mark * UM_MARK_ENTRIES);
}
