/* Which GPU kernel serves which call. */
#include "sparse/multiply/job.h"

const um_kernel um_sparse_multiply_gpu_kernels[] = {{0}};
const um_kernel um_sparse_sample_gpu_kernels[] = {{0}};

int64_t um_sparse_multiply_gpu_analysis_bytes(const um_job *job) { return 0; }
