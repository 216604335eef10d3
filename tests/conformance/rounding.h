/* What UM_CALL_8BIT_ACTIVATIONS allows a kernel to multiply in the place of its operands. */
#ifndef UM_TESTS_ROUNDING_H
#define UM_TESTS_ROUNDING_H

#include "packed.h"

/* In f32. Free its values. */
host_array rounded_activations(const host_array *x);
/* `decoded` is the f32 form of the weight in `operands`. */
void round_table(const host_array *decoded, const test_operand *operands,
                 const packed_layout *layout);

#endif
