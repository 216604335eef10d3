/* A quantised tensor as the first five operands of a case. */
#ifndef UM_TESTS_PACKED_H
#define UM_TESTS_PACKED_H

#include "suite.h"

enum { DATA, SCALES, NESTED_SCALES, NESTED_OFFSET, NESTED_MAP, PACKED_OPERANDS };

typedef enum { PLAIN, NESTED, NESTED_OWN_MAP } scale_kind;

typedef struct {
    int32_t format, block;
    scale_kind scales;
} encoding;

typedef struct {
    encoding encoding;
    int32_t ndim;
    int64_t shape[2];
} packed_layout;

/* "nf4-b64-nested", for case names. */
typedef struct {
    char text[32];
} encoding_text;

encoding_text encoding_describe(encoding as);

/* Adds the operands, zeroed but for the map, which is always an input. */
void packed_add(test_case *test, const packed_layout *layout, operand_role role);
/* Random codes, and scales from a quarter of `largest_scale` up to it. */
void packed_fill(const test_case *test, random_source *random, float largest_scale);

um_quantized packed_quantized(const packed_layout *layout, const um_tensor *tensors);
/* What the CPU's reference kernel decodes the operands to. */
host_array packed_decode(const test_case *test, const packed_layout *layout, int32_t dtype);

#endif
