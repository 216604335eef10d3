#include "quant/job.h"
const um_kernel um_quantize_gpu_kernels[] = {{0}}, um_dequantize_gpu_kernels[] = {{0}};
