/* What the kernels of the 8-bit blockwise codec are given. */
#ifndef UM_QUANT_BLOCKWISE_JOB_H
#define UM_QUANT_BLOCKWISE_JOB_H

#include "device/operation.h"

#include "quant/blockwise_args.h"

typedef struct {
    um_job job;
    um_blockwise_args args;
    bool decodes; /* `values` is the output */
    um_buffer values, map, codes, scales, non_finite;
} um_blockwise_job;

um_status um_blockwise_reference(const um_job *base);
um_status um_blockwise_avx2(const um_job *base);
um_status um_blockwise_portable(const um_job *base);

extern const um_kernel um_blockwise_cpu_kernels[], um_blockwise_gpu_kernels[];

#endif
