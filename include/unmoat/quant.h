/* Quantised tensors, in their checkpoints' layouts. core.h has the rules that all calls share. */
#ifndef UNMOAT_QUANT_H
#define UNMOAT_QUANT_H

#include "random.h"

UM_BEGIN_DECLS

typedef enum {
    UM_NF4 = 1,
    UM_FP4 = 2, /* bitsandbytes', which is not e2m1 */
    UM_MXFP4 = 3,
    UM_NVFP4 = 4,
    UM_MXFP8_E4M3 = 5,
    UM_MXFP8_E5M2 = 6
} um_format;

/* For the byte scales of matrices, [..., rows, columns].
 *
 * CDNA4 pads each matrix with zeros to R, a multiple of 32 rows, and C, one of 8 columns. Scale
 * (r, c) is its byte (r/32 * C/8 + c/8) * 256 + c%4 * 64 + r%16 * 4 + c/4%2 * 2 + r/16%2. */
typedef enum { UM_SCALES_PLAIN = 0, UM_SCALES_CDNA4 = 1 } um_scale_layout;

#define UM_NESTED_BLOCK 256
#define UM_MX_BLOCK 32
#define UM_NVFP4_BLOCK 16

/* n values, flattened and cut into blocks. A value is that of its code times its block's scale.
 *
 * NF4 and FP4: blocks are a power of two from 32 to 4096, and may cross rows. Value 2i is the high
 * nibble of byte i. Scales are f32, or are nested, and so themselves quantised:
 * scale[b] = nested_map[scales[b]] * nested_scales[b / 256] + nested_offset.
 *
 * The rest are microscaled: the last dimension is a whole number of blocks, and value 2i of a
 * 4-bit format is the low nibble. An MX block is 32, and its scale 2^(scales[b] - 127), with 255
 * for NaN. An NVFP4 block is 16, and its scale the e4m3fn scales[b] times tensor_scale.
 *
 * The tensors are on one device. They may have any shape that holds the right count. */
typedef struct {
    uint32_t size;
    int32_t format; /* um_format */
    int32_t block;
    int32_t ndim;
    int64_t shape[UM_MAX_DIMS];
    um_tensor data;          /* u8, ceil(n / 2), or n for MXFP8 */
    um_tensor scales;        /* f32 or u8; ceil(n / block), and any padding of the layout */
    um_tensor nested_scales; /* f32, ceil(blocks / 256); absent unless nested */
    um_tensor nested_offset; /* f32, 1; absent unless nested */
    um_tensor nested_map;    /* f32, 256, ascending; if absent, um_nested_map() */
    um_tensor tensor_scale;  /* f32, 1; NVFP4 only; if absent, 1 */
    int32_t scale_layout;    /* um_scale_layout; microscaled formats only */
    uint32_t flags;          /* none yet */
} um_quantized;

/* The 16 values of a 4-bit format's codes, or NULL; the 256 of nested scales'. Host memory. */
UM_API const float *um_format_table(int32_t format);
UM_API const float *um_nested_map(void);

enum {
    /* nested_offset is an input, in place of the mean of the scales. */
    UM_QUANTIZE_GIVEN_OFFSET = 1,
    /* An MX scale rounds down, as the OCP specifies, which may clip. By default it rounds up. */
    UM_QUANTIZE_SCALES_ROUND_DOWN = 2
};

/* Encodes `source` (f32, f16 or bf16, of q's shape) into q's tensors, with plain scales; nested_map
 * and tensor_scale are only read. The bits are the same on every device. `non_finite` is NULL or
 * one i32, in-out: it is set to 1 if the source holds a NaN or an infinity, and otherwise left as
 * it was.
 *
 * An MX value near the largest of a dtype may round up, and decode to infinity in it. An NF4 or FP4
 * block with a value beyond 2^126 decodes to zeros, since its scale's reciprocal flushes. */
UM_API um_status um_quantize(const um_tensor *source, const um_quantized *q,
                             const um_tensor *non_finite, uint32_t flags, const um_call *call);
UM_API um_status um_quantize_plan(const um_tensor *source, const um_quantized *q,
                                  const um_tensor *non_finite, uint32_t flags, const um_call *call,
                                  um_plan *plan);

/* The same for a microscaled format, but a value rounds up or down at random, so that its mean is
 * right. No scale then clips, short of NVFP4's largest. The generator is 4x32 with all its words.
 * Value i takes word i from the position, which is first rounded up to a multiple of 4. */
UM_API um_status um_quantize_stochastic(const um_tensor *source, const um_quantized *q,
                                        const um_tensor *non_finite, const um_generator *generator,
                                        const um_call *call);
UM_API um_status um_quantize_stochastic_plan(const um_tensor *source, const um_quantized *q,
                                             const um_tensor *non_finite,
                                             const um_generator *generator, const um_call *call,
                                             um_plan *plan);

/* Decodes q into `out` (f32, f16 or bf16, of q's shape). */
UM_API um_status um_dequantize(const um_quantized *q, const um_tensor *out, const um_call *call);
UM_API um_status um_dequantize_plan(const um_quantized *q, const um_tensor *out,
                                    const um_call *call, um_plan *plan);

/* Converts between a float4 dtype and f32, f16, bf16 or the other float4, to nearest with ties to
 * even. Values beyond 6, and NaNs, become 6 of their sign. The shapes are the same, except that an
 * element of UM_E2M1_X2 stands for two along the last dimension. */
UM_API um_status um_cast(const um_tensor *source, const um_tensor *out, const um_call *call);
UM_API um_status um_cast_plan(const um_tensor *source, const um_tensor *out, const um_call *call,
                              um_plan *plan);

/* Between u8 scales[..., rows, columns] and the same in `layout`. For CDNA4, `swizzled` has shape
 * [..., R / 32, 32 * C]; for the plain layout, that of `scales`. */
UM_API um_status um_swizzle_scales(const um_tensor *scales, int32_t layout,
                                   const um_tensor *swizzled, const um_call *call);
UM_API um_status um_swizzle_scales_plan(const um_tensor *scales, int32_t layout,
                                        const um_tensor *swizzled, const um_call *call,
                                        um_plan *plan);
UM_API um_status um_unswizzle_scales(const um_tensor *swizzled, int32_t layout,
                                     const um_tensor *scales, const um_call *call);
UM_API um_status um_unswizzle_scales_plan(const um_tensor *swizzled, int32_t layout,
                                          const um_tensor *scales, const um_call *call,
                                          um_plan *plan);

/* The kernels that `device` can run, best first; NULL past the last. */
UM_API const char *um_quantize_kernel_name(um_device device, int32_t index);
UM_API const char *um_dequantize_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
