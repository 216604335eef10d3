/* The scales of NF4 and FP4 as the kernels for few tokens take them: a float for each step. */
#ifndef UM_LINEAR_CPU_STEP_SCALES_H
#define UM_LINEAR_CPU_STEP_SCALES_H

#include "linear/cpu/few.h"

UM_INLINE bool has_step_scales(const um_cpu_product *product) {
    const um_scales *scales = &product->weight->scales;
    return !scales->codes && scales->groups_shift == um_few_step_shift(product);
}

/* The scales of steps [first, first + count), counted over the whole tensor. */
static void expand_absmax_scales(const um_cpu_product *product, int64_t first, int64_t count,
                                 float *out) {
    enum { LINE_CODES = 64, LINE_FLOATS = 16 };
    const um_scales scales = product->weight->scales;
    const int32_t shift = um_few_step_shift(product);
    bool step_is_block = scales.codes && scales.groups_shift == shift;
    for (int64_t i = 0; i < count; i += step_is_block ? LINE_CODES : LINE_FLOATS)
        um_prefetch_scale(&scales, (first + 2 * count + i) << shift);
    for (uint64_t step = (uint64_t)first, end = step + (uint64_t)count; step < end;)
        if (step_is_block && step % UM_LANES == 0 && step + UM_LANES <= end) {
            um_vec mapped = um_vec_gather(scales.map, scales.codes + step);
            um_vec_store(out, mapped * scales.floats[step / UM_NESTED_BLOCK] + scales.offset);
            step += UM_LANES, out += UM_LANES;
        } else {
            *out++ = um_group_scale(&scales, (int64_t)(step++ << shift));
        }
}

#endif
