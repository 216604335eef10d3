/* 8-bit blockwise quantisation, as in bitsandbytes. core.h has the rules that all calls share.
 *
 * n values are flattened and cut into blocks, a power of two from 32 to 4096; the last may be
 * short. Value i is map[codes[i]] * scales[i / block]. `codes` is u8, n; `scales` is f32,
 * ceil(n / block); `map` is f32, 256, ascending. They may have any shape that holds that count. */
#ifndef UNMOAT_BLOCKWISE_H
#define UNMOAT_BLOCKWISE_H

#include "core.h"

UM_BEGIN_DECLS

/* The 256 values of bitsandbytes' dynamic map, from about -1 or from 0, to 1. Host memory. */
UM_API const float *um_dynamic_map(int32_t is_signed);

/* `source` is f32, f16 or bf16. A scale is its block's largest magnitude, and a code that of the
 * entry nearest to value * (1 / scale), with ties to the even code. Subnormals flush; a NaN, and a
 * block of zeros, take code 0. The bits are the same on every device. `non_finite` is as for
 * um_quantize. */
UM_API um_status um_quantize_blockwise(const um_tensor *source, const um_tensor *map, int32_t block,
                                       const um_tensor *codes, const um_tensor *scales,
                                       const um_tensor *non_finite, const um_call *call);
UM_API um_status um_quantize_blockwise_plan(const um_tensor *source, const um_tensor *map,
                                            int32_t block, const um_tensor *codes,
                                            const um_tensor *scales, const um_tensor *non_finite,
                                            const um_call *call, um_plan *plan);

/* `out` is f32, f16 or bf16. */
UM_API um_status um_dequantize_blockwise(const um_tensor *codes, const um_tensor *scales,
                                         const um_tensor *map, int32_t block, const um_tensor *out,
                                         const um_call *call);
UM_API um_status um_dequantize_blockwise_plan(const um_tensor *codes, const um_tensor *scales,
                                              const um_tensor *map, int32_t block,
                                              const um_tensor *out, const um_call *call,
                                              um_plan *plan);

/* The kernels that `device` can run, in either direction, best first; NULL past the last. */
UM_API const char *um_blockwise_kernel_name(um_device device, int32_t index);

UM_END_DECLS

#endif
