/* A quantised tensor as six neighbouring operands of a case. */
#ifndef UM_TESTS_PACKED_H
#define UM_TESTS_PACKED_H

#include "small_float_model.h"
#include "suite.h"

enum { DATA, SCALES, NESTED_SCALES, NESTED_OFFSET, NESTED_MAP, TENSOR_SCALE, PACKED_OPERANDS };

typedef enum {
    PLAIN,
    NESTED,
    NESTED_OWN_MAP,
    CDNA4,
    SCALED, /* NVFP4 with a tensor scale */
    SCALED_CDNA4
} scale_kind;

typedef struct {
    int32_t format, block;
    scale_kind scales;
} encoding;

/* For tables of cases. */
#define NF4(block, scales) {UM_NF4, block, scales}
#define MXFP4(scales) {UM_MXFP4, UM_MX_BLOCK, scales}
#define NVFP4(scales) {UM_NVFP4, UM_NVFP4_BLOCK, scales}
#define E4M3(scales) {UM_MXFP8_E4M3, UM_MX_BLOCK, scales}
#define E5M2(scales) {UM_MXFP8_E5M2, UM_MX_BLOCK, scales}

typedef struct {
    encoding encoding;
    int32_t ndim;
    int64_t shape[3];
} packed_layout;

/* "nf4-b64-nested", for case names. */
typedef struct {
    char text[32];
} encoding_text;

encoding_text encoding_describe(encoding as);

UM_INLINE bool is_microscaled(encoding as) { return as.format >= UM_MXFP4; }
UM_INLINE bool has_byte_codes(encoding as) { return as.format >= UM_MXFP8_E4M3; }
UM_INLINE bool has_tensor_scale(encoding as) { return as.scales >= SCALED; }
UM_INLINE bool is_swizzled(encoding as) { return as.scales == CDNA4 || as.scales == SCALED_CDNA4; }
UM_INLINE encoding microscaled(int32_t format, scale_kind scales) {
    return (encoding){format, format == UM_NVFP4 ? UM_NVFP4_BLOCK : UM_MX_BLOCK, scales};
}
/* The type of a microscaled format's values. */
float_model element_model(encoding as);

/* Where CDNA4 puts element `index` of scales[..., rows, columns]. */
int64_t cdna4_place(int64_t rows, int64_t columns, int64_t index);
/* Zeroed, for scales[..., rows, columns]. */
host_array cdna4_new(int32_t ndim, const int64_t *shape);

/* Adds the operands, zeroed but for the map and the tensor scale, which are always inputs. */
void packed_add(test_operand *operands, const packed_layout *layout, operand_role role);
int64_t packed_blocks(const packed_layout *layout);
/* The byte of a microscaled block's scale, in either layout. */
uint8_t *packed_microscale(const test_operand *operands, const packed_layout *layout,
                           int64_t block);

/* A stack of matrices is as deep as its data, so that a check can cut the operands alone. */
um_quantized packed_quantized(const packed_layout *layout, const um_tensor *tensors);

/* Decodes by the formats' definitions, without the library's kernels. */
void packed_values(const test_operand *operands, const packed_layout *layout, int64_t first,
                   int64_t count, float *values);
host_array packed_decode(const test_operand *operands, const packed_layout *layout, int32_t dtype);

#endif
