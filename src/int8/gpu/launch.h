/* The GPU kernels of LLM.int8, for the rows of table.c. */
#ifndef UM_INT8_GPU_LAUNCH_H
#define UM_INT8_GPU_LAUNCH_H

#include "int8/job.h"

bool um_int8_gpu_codec_fits(const um_job *base);
int64_t um_int8_gpu_codec_workspace(const um_job *base);
um_status um_int8_gpu_codec_run(const um_job *base);

/* The `variant` of a product's row. */
typedef struct um_int8_multiplier um_int8_multiplier;
extern const um_int8_multiplier um_int8_by_few, um_int8_by_blas, um_int8_by_many, um_int8_by_dots;

int64_t um_int8_gpu_product_workspace(const um_job *base);
um_status um_int8_gpu_product_run(const um_job *base);
um_status um_int8_gpu_rescale(const um_int8_codec_job *job);

#endif
