/* The analysis of a product, and the test of whether its copy of the values still holds. */
#include "kernel/atomic.h"

#include "sparse/multiply/gpu/kernels/multiply_args.h"

enum { THREADS = UM_MULTIPLY_THREADS, COMPARED_AT_ONCE = 4 };

/* The first row that starts at or after each mark. */
UM_KERNEL(THREADS, 1)
um_mark_tiles(UM_BUFFER(const int32_t, pointers), UM_BUFFER(int64_t, first_rows),
              UM_ARGS(um_mark_args)) {
    const um_mark_args *args = UM_GIVEN_ARGS;
    const int64_t mark = (int64_t)um_block() * THREADS + um_thread();
    UM_GLOBAL int64_t *rows = UM_AT(first_rows);
    um_wait_for_inputs();
    if (mark < args->marks)
        rows[mark] =
            um_index_search(UM_AT(pointers), args->wide, 0, args->rows, mark * UM_MARK_ENTRIES);
}

/* Each block adds 1 to `far_blocks` if its first value comes from far away. */
UM_KERNEL(THREADS, 4)
um_copy_values(UM_BUFFER(const int32_t, pointers), UM_BUFFER(const int32_t, order),
               UM_BUFFER(const uint32_t, values), UM_BUFFER(uint32_t, as_stored),
               UM_BUFFER(uint32_t, by_rows), UM_BUFFER(uint32_t, far_blocks),
               UM_ARGS(um_value_copy_args)) {
    const um_value_copy_args *args = UM_GIVEN_ARGS;
    const int64_t word = (int64_t)um_block() * THREADS + um_thread(),
                  entry = word >> args->word_bits;
    um_wait_for_inputs();
    if (word < args->words)
        UM_AT(as_stored)[word] = UM_AT(values)[word];
    if (entry >= um_index_at(UM_AT(pointers), args->wide, args->rows))
        return;
    const int64_t away =
        (um_index_at(UM_AT(order), args->wide, entry) - entry) * (1 << args->word_bits);
    UM_AT(by_rows)[word] = UM_AT(values)[word + away];
    if (um_thread() == 0 && (away < 0 ? -away : away) >= args->far_words)
        um_atomic_add(UM_AT(far_blocks), 1);
}

/* Sets `gathers`, which starts as 0, if a value has changed or the copy is not worth comparing. */
UM_KERNEL(THREADS, 4)
um_compare_values(UM_BUFFER(const uint32_t, values), UM_BUFFER(const uint32_t, as_stored),
                  UM_BUFFER(const uint32_t, far_blocks), UM_BUFFER(uint32_t, gathers),
                  UM_ARGS(um_value_copy_args)) {
    const um_value_copy_args *args = UM_GIVEN_ARGS;
    const int64_t pieces = args->words / 4, step = (int64_t)um_blocks() * THREADS,
                  first = (int64_t)um_block() * THREADS + um_thread();
    um_wait_for_inputs();
    uint32_t differs = (int64_t)*UM_AT(far_blocks) * 4 * THREADS < args->words;
    for (int64_t i = first; i < pieces && !differs; i += COMPARED_AT_ONCE * step) {
        um_u32x4 now[COMPARED_AT_ONCE], then[COMPARED_AT_ONCE];
        UM_UNROLL
        for (int j = 0; j < COMPARED_AT_ONCE; j++) {
            const int64_t at = i + j * step < pieces ? i + j * step : i;
            now[j] = um_load_once((const UM_GLOBAL um_u32x4 *)UM_AT(values) + at);
            then[j] = um_load_once((const UM_GLOBAL um_u32x4 *)UM_AT(as_stored) + at);
        }
        UM_UNROLL
        for (int j = 0; j < 4 * COMPARED_AT_ONCE; j++)
            differs |= now[j / 4].at[j % 4] ^ then[j / 4].at[j % 4];
    }
    if (4 * pieces + first < args->words)
        differs |= UM_AT(values)[4 * pieces + first] ^ UM_AT(as_stored)[4 * pieces + first];
    if (differs && !*UM_AT(gathers))
        *UM_AT(gathers) = 1;
}
