/* The buffers that every step's entry point takes. */
#ifndef UM_SPARSE_STRUCTURE_STEP_ENTRY_H
#define UM_SPARSE_STRUCTURE_STEP_ENTRY_H

#include "sparse/structure/fields.h"
#include "sparse/structure/gpu/kernels/structure_args.h"

#define UM_STEP_PARAMETERS                                                                         \
    UM_BUFFER(uint8_t, from_pointers), UM_BUFFER(uint8_t, from_lines),                             \
        UM_BUFFER(uint8_t, from_indices), UM_BUFFER(uint8_t, from_values),                         \
        UM_BUFFER(uint8_t, to_pointers), UM_BUFFER(uint8_t, to_lines),                             \
        UM_BUFFER(uint8_t, to_indices), UM_BUFFER(uint8_t, to_values), UM_BUFFER(uint8_t, order),  \
        UM_BUFFER(int64_t, places), UM_ARGS(um_step_args)

/* Initializes an um_step_arrays. */
#define UM_GIVEN_ARRAYS                                                                            \
    {um_list_of(UM_AT(from_pointers), UM_AT(from_lines), UM_AT(from_indices), UM_AT(from_values),  \
                UM_GIVEN_ARGS->from),                                                              \
     um_list_of(UM_AT(to_pointers), UM_AT(to_lines), UM_AT(to_indices), UM_AT(to_values),          \
                UM_GIVEN_ARGS->to),                                                                \
     {UM_AT(order), UM_GIVEN_ARGS->order_bytes},                                                   \
     UM_AT(places)}

UM_INLINE bool um_is_called_off(const um_step_args *args, um_array gate) {
    return args->flags & (UM_STEP_IF_SHUT | UM_STEP_IF_OPEN) &&
           args->flags & (*(UM_GLOBAL uint32_t *)gate.at ? UM_STEP_IF_SHUT : UM_STEP_IF_OPEN);
}

UM_INLINE int64_t um_first_item(void) {
    return (int64_t)um_block() * UM_STEP_THREADS + um_thread();
}

UM_INLINE int64_t um_item_stride(void) { return (int64_t)um_blocks() * UM_STEP_THREADS; }

#endif
