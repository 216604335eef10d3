#include "int8/job.h"

const um_kernel um_int8_codec_gpu_kernels[] = {
    {0},
};

const um_kernel um_int8_linear_gpu_kernels[] = {
    {0},
};
