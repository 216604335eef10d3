#include "sparse/product/job.h"

const um_kernel um_spgemm_gpu_kernels[] = {{0}};

int64_t um_spgemm_gpu_analysis_bytes(const um_spgemm_job *job) { return 0; }

um_status um_spgemm_gpu_check(const um_spgemm_job *job) { return UM_OK; }
