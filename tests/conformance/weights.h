/* Seeded contents for the operands that packed_add made. */
#ifndef UM_TESTS_WEIGHTS_H
#define UM_TESTS_WEIGHTS_H

#include "packed.h"

/* Finite, with each block's greatest possible value within a factor of 8 below `largest`, or near
 * 1/2 for NVFP4 with no tensor scale. If `dtype` is f16, MXFP8 keeps to its top seven binades. */
void fill_weight(const test_operand *operands, const packed_layout *layout, random_source *random,
                 float largest, int32_t dtype);

/* Small multiples of 1/32, so that sums with small integers are exact. */
void fill_exact_weight(const test_operand *operands, const packed_layout *layout,
                       random_source *random);

/* The rest change the scales of a filled, microscaled matrix or stack of them. */

/* Multiplies MX weight (row, column) by 2^(spread_exponent(row) + spread_exponent(column / 32)).
 * NVFP4 gets every finite, positive scale. */
void spread_scales(const test_operand *operands, const packed_layout *layout,
                   random_source *random);
int spread_exponent(int64_t index);

/* A few become NaN, at the ends of rows and of matrices, where a kernel's padding lies beside them,
 * and a few others large. */
void plant_rare_scales(const test_operand *operands, const packed_layout *layout,
                       random_source *random);

#endif
