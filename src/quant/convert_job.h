/* What casting and swizzling kernels are given. */
#ifndef UM_QUANT_CONVERT_JOB_H
#define UM_QUANT_CONVERT_JOB_H

#include "device/operation.h"
#include "quant/formats.h"

typedef struct {
    um_job job;
    int64_t count; /* of values, of which an element of UM_E2M1_X2 has two */
    int32_t source_dtype, out_dtype;
    um_buffer source, out;
} um_cast_job;

typedef struct {
    um_job job;
    int64_t matrices;
    um_scale_grid grid; /* with the layout of `swizzled` */
    bool undoes;        /* `plain` is the output */
    um_buffer plain, swizzled;
} um_swizzle_job;

UM_INLINE bool um_dtype_is_float4(int32_t dtype) { return dtype == UM_E2M1 || dtype == UM_E2M1_X2; }

bool um_swizzle_is_copy(const um_job *job);
bool um_swizzle_is_cdna4(const um_job *job);
/* The kernel for the plain layout, on every device. */
um_status um_swizzle_copy(const um_job *base);

extern const um_kernel um_cast_cpu_kernels[], um_cast_gpu_kernels[];
extern const um_kernel um_swizzle_cpu_kernels[], um_swizzle_gpu_kernels[];

#endif
