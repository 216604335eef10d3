/* Quantised tensors, in bitsandbytes' layout. core.h has the rules that all calls share. */
#ifndef UNMOAT_QUANT_H
#define UNMOAT_QUANT_H

#include "core.h"

UM_BEGIN_DECLS

typedef enum { UM_NF4 = 1, UM_FP4 = 2 } um_format;

#define UM_NESTED_BLOCK 256

/* n values, flattened and cut into blocks that may cross rows. Value 2i is the high nibble of
 * byte i, and decodes to table[code] * scale. Nested scales are themselves quantised:
 * scale[b] = nested_map[scales[b]] * nested_scales[b / 256] + nested_offset.
 *
 * The tensors are on one device. They may have any shape that holds the right count. */
typedef struct {
    uint32_t size;
    int32_t format; /* um_format */
    int32_t block;  /* a power of two from 32 to 4096 */
    int32_t ndim;
    int64_t shape[UM_MAX_DIMS];
    um_tensor data;          /* u8, ceil(n / 2) */
    um_tensor scales;        /* f32, or u8 if nested; ceil(n / block) */
    um_tensor nested_scales; /* f32, ceil(blocks / 256); absent unless nested */
    um_tensor nested_offset; /* f32, 1; absent unless nested */
    um_tensor nested_map;    /* f32, 256, ascending; if absent, um_nested_map() */
} um_quantized;

/* The 16 values of a format's codes, or NULL; the 256 of nested scales' codes. Host memory. */
UM_API const float *um_format_table(int32_t format);
UM_API const float *um_nested_map(void);

enum {
    /* nested_offset is an input, in place of the mean of the scales. */
    UM_QUANTIZE_GIVEN_OFFSET = 1
};

/* Encodes `source` (f32, f16 or bf16, of q's shape) into q's tensors; nested_map is only read.
 * The bits are the same on every device. `non_finite` is NULL or one i32, in-out: it is set to 1
 * if the source holds a NaN or an infinity, and otherwise left as it was. */
UM_API um_status um_quantize(const um_tensor *source, const um_quantized *q,
                             const um_tensor *non_finite, uint32_t flags, const um_call *call);
UM_API um_status um_quantize_plan(const um_tensor *source, const um_quantized *q,
                                  const um_tensor *non_finite, uint32_t flags, const um_call *call,
                                  um_plan *plan);

/* Decodes q into `out` (f32, f16 or bf16, of q's shape). */
UM_API um_status um_dequantize(const um_quantized *q, const um_tensor *out, const um_call *call);
UM_API um_status um_dequantize_plan(const um_quantized *q, const um_tensor *out,
                                    const um_call *call, um_plan *plan);

/* The kernels that `device` can run, best first; NULL past the last. */
UM_API const char *um_quantize_kernel_name(um_device device, int32_t index);
UM_API const char *um_dequantize_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
